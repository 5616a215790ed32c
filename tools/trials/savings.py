"""Judges run --savings by what mending a generated program really saves: savings.py [FIRST_SEED]"""

import itertools
import random
import statistics
import sys
import tempfile
from pathlib import Path

from trials import twins

WASTEFUL, WASTEFUL_TARGET, TIGHT = 100, 95, 20
TOLERANCE = 0.15
TIGHT_SHARE = 0.02


def programs(kinds: list[str], seeds: range) -> list[twins.Program]:
    """Each kind meets each allocator."""
    pairs = itertools.cycle(itertools.product(twins.ALLOCATORS, kinds))
    return [twins.generate(kind, seed, allocator, random.Random(seed).randint(12, 32))
            for seed, (allocator, kind) in zip(seeds, pairs)]


def try_wasteful(folder: Path, seeds: range) -> bool:
    errors = []
    for seed, program in zip(seeds, programs(list(twins.WASTES), seeds)):
        outcome = twins.compare(program, folder)
        if outcome.is_in_place and abs(outcome.error) <= TOLERANCE:
            errors.append(abs(outcome.error))
        else:
            print(f"seed {seed}, {program.kind} under {program.allocator}: the twin saves "
                  f"{outcome.really_saved:,}, but the first row is {outcome.row}", flush=True)
    print(f"{len(errors)} of {len(seeds)} first rows are in place and within {TOLERANCE:.0%}; "
          f"their median error is {statistics.median(errors):.1%}")
    return len(errors) >= WASTEFUL_TARGET


def try_tight(folder: Path, seeds: range) -> bool:
    shares: list[float] = []
    for seed, program in zip(seeds, programs(["tight"], seeds)):
        result = twins.measure(program, folder, is_mended=False)
        shares.append(max((row["bytes"] for row in result["savings"]), default=0)
                      / result["metrics"]["peak_footprint_bytes"])
        if shares[-1] > TIGHT_SHARE:
            print(f"seed {seed}, tight under {program.allocator}: {result['savings'][0]}")
    print(f"the largest row of {len(seeds)} tight programs is {max(shares):.1%} of the footprint")
    return max(shares) <= TIGHT_SHARE


def main(first_seed: int) -> int:
    with tempfile.TemporaryDirectory() as name:
        return int(not all([try_wasteful(Path(name), range(first_seed, first_seed + WASTEFUL)),
                            try_tight(Path(name), range(first_seed, first_seed + TIGHT))]))


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 0))
