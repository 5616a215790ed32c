"""What changed, and how much it matters. Nothing else decides whether memory grew.

The opening lines, --threshold, the gate, bisection and the page render or filter these findings.
"""

import math
from dataclasses import dataclass, field
from enum import Enum
from typing import Iterable, Iterator

from base import catalog
from results import noise
from results.noise import Estimate
from results.results import Result, of_kind, reference_of

FOOTPRINT, HEAP, RSS = "peak_footprint_bytes", "peak_heap_bytes", "peak_rss_bytes"
MODEL = "peak_model_bytes"
RATES = [f"footprint_growth{part}_bytes_per_second" for part in ("", "_low", "_high")]
GROWTH = RATES[0]
OUTPUT = "output"  # in place of a metric
FOOTPRINT_SLACK = 1 << 20  # small programs vary by more than any percentage
LEAK_HORIZON_SECONDS = 3600  # a leak ranks by what it costs in this time


class Kind(Enum):
    REGRESSION = "regression"
    LEAK = "leak"
    SAVING = "saving"
    MOVED = "moved"
    UNKNOWN = "unknown"
    UNCHANGED = "unchanged"


KIND_BY_SIGN = {1: Kind.REGRESSION, -1: Kind.SAVING, 0: Kind.UNCHANGED}


@dataclass(frozen=True)
class Finding:
    kind: Kind
    before: Result | None
    result: Result
    metric: str
    change: Estimate | None = None  # of a leak, its rate
    # By metric: the largest threshold, as a fraction, that this is over.
    excess: dict[str, float] = field(default_factory=dict)

    def is_over(self, threshold: float, metric: str | None = None) -> bool:
        return any(share >= threshold for name, share in self.excess.items()
                   if metric in (None, name))


def _share(part: float, whole: float | None) -> float:
    return part / whole if whole else math.inf


def _exact_heap(before: Result, after: Result) -> Estimate | None:
    """None for the small heap of a runtime with threads, such as node's, which never repeats."""
    is_racy = any(side.heap_misses_most and (side.metric("most_threads") or 1) > 1
                  for side in (before, after))
    return None if is_racy else noise.difference(before, after, HEAP)


def _excess(before: Result, footprint: Estimate, heap: Estimate | None) -> dict[str, float]:
    """The heap counts against the program's whole size, and only as far as the footprint allows."""
    size = before.metric(FOOTPRINT) or 0
    found = {}
    if footprint.sign > 0 and footprint.value > FOOTPRINT_SLACK:
        found[FOOTPRINT] = _share(footprint.value, size)
    if heap and heap.sign > 0:
        found[HEAP] = min(_share(heap.value, max(size, before.metric(HEAP) or 0)),
                          _share(footprint.high, size))
    return found


def _by_footprint(before: Result, after: Result, footprint: Estimate) -> Finding:
    heap = _exact_heap(before, after)
    metric, change = (HEAP, heap) if heap and heap.sign and not footprint.sign else (FOOTPRINT,
                                                                                     footprint)
    is_resident = all((side.metric(HEAP) or 0) <= (side.metric(FOOTPRINT) or 0)
                      for side in (before, after))
    if is_resident and not footprint.low <= change.value <= footprint.high:
        return Finding(Kind.MOVED, before, after, metric, change)
    return Finding(KIND_BY_SIGN[change.sign], before, after, metric, change,
                   _excess(before, footprint, heap) if change.sign > 0 else {})


def _without_footprint(before: Result, after: Result) -> Iterator[Finding]:
    """The heaps decide, or else whichever other figure of memory has changed most."""
    def known(metrics: Iterable[str]) -> dict[str, Estimate]:
        return {metric: change for metric in metrics
                if (change := noise.difference(before, after, metric))}

    heaps = known([HEAP, MODEL])
    others = known(metric for metric in after.data["metrics"] if metric == RSS
                   or metric.endswith("_bytes") and not catalog.is_noisy(metric))
    changes = heaps if any(change.sign for change in heaps.values()) else heaps | others
    if changes:
        metric, change = max(changes.items(), key=lambda item: (
            item[0] in heaps and item[1].sign > 0, abs(item[1].value * item[1].sign)))
        yield Finding(KIND_BY_SIGN[change.sign], before, after, metric, change,
                      {name: _share(heap.value, before.metric(name))
                       for name, heap in heaps.items() if heap.sign > 0})
    if before.lower_bound(FOOTPRINT) or after.lower_bound(FOOTPRINT):
        yield Finding(Kind.UNKNOWN, before, after, FOOTPRINT)
    elif not heaps:
        yield Finding(Kind.UNKNOWN, before, after, HEAP)


def growth_of(result: Result | None) -> Estimate | None:
    """A server's rate. One that is not known to leak may leak as much as its upper end."""
    rate, low, high = (result.metric(name) if result else None for name in RATES)
    return None if rate is None or low is None or high is None else Estimate(rate, low, high)


def _of_leaks(before: Result | None, after: Result) -> Iterator[Finding]:
    old, new = growth_of(before), growth_of(after)
    if new and after.text("leak") == "yes":
        is_worse = old and new.low > old.high
        yield Finding(Kind.LEAK, before, after, GROWTH, new, {} if not (old and is_worse) else {
            GROWTH: _share(new.value - old.value, old.value if old.low else 0)})
    if before and old and new and before.text("leak") == "yes" and old.low > new.high:
        yield Finding(Kind.SAVING, before, after, GROWTH,
                      Estimate(new.value - old.value, new.low - old.high, new.high - old.low))


def _of_pair(before: Result | None, after: Result) -> Iterator[Finding]:
    differs = after.text("kind") == "run" and after.data.get("same_output") is False
    if differs:
        yield Finding(Kind.REGRESSION, before, after, OUTPUT)
    found = list(_of_leaks(before, after))
    if before:
        footprint = noise.difference(before, after, FOOTPRINT)
        found += [_by_footprint(before, after, footprint)] if footprint else _without_footprint(
            before, after)
    yield from (finding for finding in found if not (differs and finding.kind == Kind.SAVING))


def rank(finding: Finding) -> tuple[bool, int, float]:
    size = abs(finding.change.value) if finding.change else 0
    kind = Kind.REGRESSION if finding.kind == Kind.LEAK else finding.kind
    return (finding.metric != OUTPUT, list(Kind).index(kind),
            -size * (LEAK_HORIZON_SECONDS if finding.metric == GROWTH else 1))


def of_pairs(pairs: Iterable[tuple[Result | None, Result]]) -> list[Finding]:
    """The most harmful first. No pair has any bearing on the findings of another."""
    return sorted((finding for pair in pairs for finding in _of_pair(*pair)), key=rank)


def of_runs(results: list[Result]) -> list[Finding]:
    """Each command against its reference."""
    runs = of_kind(results, "run")
    return of_pairs((reference_of(run, runs), run) for run in runs)
