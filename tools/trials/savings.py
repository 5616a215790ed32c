"""Judges run --savings by what mending a generated program really saves: savings.py [FIRST_SEED]"""

import itertools
import os
import random
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Callable, Iterator, TypeVar

from trials import twins

WASTEFUL, WASTEFUL_TARGET, TIGHT = 100, 95, 20
TOLERANCE = 0.15
TIGHT_SHARE = 0.02

T = TypeVar("T")


def programs(kinds: list[str], seeds: range) -> list[twins.Program]:
    """Each kind meets each allocator."""
    pairs = itertools.cycle(itertools.product(twins.ALLOCATORS, kinds))
    return [twins.generate(kind, seed, allocator, random.Random(seed).randint(12, 32))
            for seed, (allocator, kind) in zip(seeds, pairs)]


def tried(judge: Callable[[twins.Program, Path], T], kinds: list[str],
          seeds: range) -> Iterator[tuple[int, twins.Program, T]]:
    def in_a_folder(program: twins.Program) -> T:
        with tempfile.TemporaryDirectory() as name:
            return judge(program, Path(name))

    generated = programs(kinds, seeds)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        yield from zip(seeds, generated, pool.map(in_a_folder, generated))


def try_wasteful(seeds: range) -> bool:
    errors = []
    for seed, program, outcome in tried(twins.compare, list(twins.WASTES), seeds):
        if outcome.is_in_place and abs(outcome.error) <= TOLERANCE:
            errors.append(abs(outcome.error))
        else:
            print(f"seed {seed}, {program.kind} under {program.allocator}: the twin saves "
                  f"{outcome.really_saved:,}, but the first row is {outcome.row}", flush=True)
    print(f"{len(errors)} of {len(seeds)} first rows are in place and within {TOLERANCE:.0%}; "
          f"their median error is {statistics.median(errors):.1%}")
    return len(errors) >= WASTEFUL_TARGET


def try_tight(seeds: range) -> bool:
    shares: list[float] = []
    for seed, program, result in tried(partial(twins.measure, is_mended=False), ["tight"], seeds):
        shares.append(max((row["bytes"] for row in result["savings"]), default=0)
                      / result["metrics"]["peak_footprint_bytes"])
        if shares[-1] > TIGHT_SHARE:
            print(f"seed {seed}, tight under {program.allocator}: {result['savings'][0]}")
    print(f"the largest row of {len(seeds)} tight programs is {max(shares):.1%} of the footprint")
    return max(shares) <= TIGHT_SHARE


def main(first_seed: int) -> int:
    return int(not all([try_tight(range(first_seed, first_seed + TIGHT)),
                        try_wasteful(range(first_seed, first_seed + WASTEFUL))]))


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 0))
