"""The proof that the series is never worse than the base, in memory or in time."""

import hashlib
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from perf import proof
from perf.shapes import Shape
from perf.tree import say

RSS_LIMIT, CPU_LIMIT = 1.05, 1.15
# For CI, whose traces are so small that the pages of perf's own code, which vary with the page
# cache, are most of the RSS.
UNTIMED_RSS_LIMIT = 1.2
# Other work only ever adds to a run's cost, so each side's least counts. More rounds are run only
# while the series is over a limit.
TIMED_ROUNDS, MOST_ROUNDS = 3, 50


@dataclass
class Cost:
    rss: float
    cpu: float


def _run(perf: Path, shape: Shape) -> tuple[Cost, bytes]:
    """Through GNU time, since a child of this process would start with this one's peak RSS."""
    with tempfile.TemporaryFile() as output, tempfile.NamedTemporaryFile("r") as peak:
        child = subprocess.Popen(
            ["time", "--format=%M", f"--output={peak.name}",
             *proof.command(perf, shape.reading, shape.trace)],
            stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.DEVNULL)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        output.seek(0)
        text = output.read()
        if child.returncode or b"%" not in text:
            sys.exit(f"bench-perf: {perf} gives no report of the shape '{shape.name}'")
        return (Cost(int(peak.read()), usage.ru_utime + usage.ru_stime),
                hashlib.sha256(text).digest())


def ratio(base: list[Cost], patched: list[Cost]) -> Cost:
    return Cost(min(cost.rss for cost in patched) / min(cost.rss for cost in base),
                min(cost.cpu for cost in patched) / min(cost.cpu for cost in base))


def is_within_limits(found: Cost, timed: bool) -> bool:
    return (found.rss <= RSS_LIMIT and found.cpu <= CPU_LIMIT if timed
            else found.rss <= UNTIMED_RSS_LIMIT)


def compare(base: Path, patched: Path, shape: Shape, timed: bool) -> Cost:
    before, after = list[Cost](), list[Cost]()
    for rounds in range(1, MOST_ROUNDS + 1):
        (old, expected), (new, output) = _run(base, shape), _run(patched, shape)
        if output != expected:
            sys.exit(f"bench-perf: the report of the shape '{shape.name}' differs")
        before.append(old)
        after.append(new)
        found = ratio(before, after)
        if is_within_limits(found, timed) and (not timed or rounds >= TIMED_ROUNDS):
            break
    say(f"{shape.name:48} RSS {found.rss:.2f}x" + f", CPU {found.cpu:.2f}x" * timed)
    return found


def never_worse(base: Path, patched: Path, shapes: list[Shape], timed: bool) -> Cost:
    """Returns the highest ratios. Only optimised builds are worth timing."""
    found = {shape.name: compare(base, patched, shape, timed) for shape in shapes}
    if worse := [name for name, cost in found.items() if not is_within_limits(cost, timed)]:
        sys.exit(f"bench-perf: the series costs more than the base on {worse}")
    return Cost(max(cost.rss for cost in found.values()), max(cost.cpu for cost in found.values()))
