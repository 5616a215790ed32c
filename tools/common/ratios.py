"""Times commands in turn, so that a drift in the machine's speed falls on all alike."""

import os
import resource
import statistics
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, NamedTuple, Sequence, Iterator

ROOT = Path(__file__).resolve().parents[2]
MAPBENCH = ROOT / "build/mapbench"
NOBODY = ["setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups"]
ROUNDS = int(os.environ.get("RUNS", 5))


class Times(NamedTuple):
    wall: float
    cpu: float


def childrens_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(command: Sequence[str | Path]) -> Times:
    wall_before, cpu_before = time.monotonic(), childrens_cpu_seconds()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return Times(time.monotonic() - wall_before, childrens_cpu_seconds() - cpu_before)


def interleaved(ways: Sequence[Callable[[], float]]) -> list[list[float]]:
    """Each way's figure in each round."""
    return [list(runs) for runs in zip(*([way() for way in ways] for _ in range(ROUNDS)))]


def ratio(runs: Sequence[float], base: Sequence[float]) -> str:
    """The median over the rounds, and the range."""
    ratios = [a / b for a, b in zip(runs, base)]
    return f"{statistics.median(ratios):6.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"


@contextmanager
def busy_cores(count: int) -> Iterator[None]:
    spinners = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(count)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()
