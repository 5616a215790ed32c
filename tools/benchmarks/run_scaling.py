"""Measures how the cost of `run` grows when a program has ten times as much of something."""

import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from common.ratios import MAPBENCH, interleaved, ratio, timed

KINDS = ("processes", "threads", "mappings", "descriptors", "RAM files")
FEW = 200
RATIO_MAX = 15


def cpu_seconds(program: Path, kind: str, count: int) -> float:
    """With --json, so that no constant cost of the scripts flatters the ratio."""
    return timed([MAPBENCH, "run", "-r", "1", "--json", f"{program} '{kind}' {count}"]).cpu


def main() -> int:
    worst = 0.0
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "many"
        subprocess.run(["cc", "-O2", "-D_GNU_SOURCE", "-pthread", "-o", program,
                        Path(__file__).with_name("many.c")], check=True)
        print(f"\n{'run: ten times the':40}{'from':>9}  CPU time, the program's included")
        for kind in sys.argv[1:] or KINDS:
            few, many = interleaved([partial(cpu_seconds, program, kind, count)
                                     for count in (FEW, 10 * FEW)])
            print(f"{kind:40}{FEW:>9,}{ratio(many, few)}  {min(few):.2f} to {min(many):.2f} s",
                  flush=True)
            worst = max(worst, statistics.median(a / b for a, b in zip(many, few)))
    return int(worst > RATIO_MAX)


if __name__ == "__main__":
    sys.exit(main())
