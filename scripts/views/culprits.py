"""The place that holds most of a finding, or of a figure, where one does."""

from collections import Counter
from dataclasses import dataclass

from results import chains, holders
from results.findings import FOOTPRINT, GROWTH, Finding, Kind, growth_of
from results.profiles import HOLDER_VIEWS, best_views, chains_of, snapshot
from results.results import Result
from views import places, profile_tables

MOST, MUCH = 0.5, 0.3
# A place that gained this many times the leak's rate took a step of its own, and is not the leak.
LEAK_OVERSHOOT = 2


@dataclass(frozen=True)
class Culprit:
    place: str
    size: float


def _of_change(before: Result, after: Result, metric: str, change: float) -> Culprit | None:
    for view in best_views(metric):
        base, profile = snapshot(before, view), snapshot(after, view)
        if not base or not profile or not profile_tables.names_compare(base, profile):
            continue
        for found in chains.culprits(chains.changes(chains_of(base), chains_of(profile)),
                                     change)[:1]:
            if found.growth / change > MOST and found.functions != [chains.SMALLER_ONES]:
                builds = places.Builds(base, profile)
                most = next((line for line in builds.by_line([found])
                             if line.growth / change > MOST), builds.whole(found))
                return Culprit(most.place, most.growth)
        if view in HOLDER_VIEWS.values():
            break
    return None


def of_figure(result: Result, metric: str) -> Culprit | None:
    size, growth = result.metric(metric) or 0, growth_of(result)
    ceiling = LEAK_OVERSHOOT * growth.high if growth and metric == GROWTH else float("inf")
    surplus = holders.surplus(result) * (metric == FOOTPRINT)
    for view in best_views(metric):
        profile = snapshot(result, view) or {}
        for name, held in Counter[str](profile.get("callers", {})).most_common():
            rate = held / profile.get("seconds", 1)
            if MOST * size + surplus < rate <= ceiling and not name.startswith(("(", "[")):
                return Culprit(name, rate)
        if profile and view in HOLDER_VIEWS.values():
            break
    return None


def largest_function(result: Result) -> Culprit | None:
    """Of live memory at the peak, if it holds much. Garbage may leave it just short of most."""
    rows, sizes = holders.rows(result, "peak"), Counter[str]()
    for row in rows:
        if row.function and row.kind in ("blocks", "objects", "pages"):
            sizes[row.function] += row.size
    return next((Culprit(name, size) for name, size in sizes.most_common(1)
                 if MUCH * holders.total(rows) < size < (result.metric(FOOTPRINT) or 0)), None)


def of_finding(finding: Finding) -> Culprit | None:
    if finding.kind == Kind.LEAK:
        return of_figure(finding.result, GROWTH)
    if not (finding.before and finding.change and finding.change.sign):
        return None
    if finding.metric == GROWTH:
        return of_figure(finding.before, GROWTH)
    return _of_change(finding.before, finding.result, finding.metric, finding.change.value)
