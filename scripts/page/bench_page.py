"""The sections of the page that are about replays."""

from pathlib import Path

from page import bench_charts, markup, profiles
from page.markup import Places, folded
from results.results import Result, grouped, of_kind
from views import bench_tables
from views.bench_tables import Workload


def _profiles(workload: Workload, folder: Path) -> str:
    return folded("Callers, flame graphs and differences", "".join(
        folded(group[0].text("strategy"), profiles.of_results(group, workload.results, folder), key)
        for key, group in grouped(workload.results, profiles.key).items()))


def _workload(workload: Workload, folder: Path, places: Places) -> str:
    return (markup.charts([bench_charts.heap_by_category(workload), bench_charts.times(workload)])
            + markup.charts(bench_charts.heap_over_the_replay(workload))
            + markup.table(bench_tables.strategies(workload), places)
            + folded("RSS, allocators, and what the forks cost", markup.tables(
                [bench_tables.rss(workload), *bench_tables.details(workload)], places))
            + _profiles(workload, folder))


def _workloads(workloads: list[Workload], folder: Path, places: Places) -> str:
    """The first is the one that the answer speaks of. The others are folded."""
    if not workloads:
        return ""
    others = "".join(folded(workload.title, _workload(workload, folder, places))
                     for workload in workloads[1:])
    return (_workload(workloads[0], folder, places)
            + folded("What the columns mean", markup.paragraphs(bench_tables.LEGEND))
            + (others and f"<h3>Other workloads</h3>{others}"))


def _growth(results: list[Result]) -> str:
    references = {r.text("strategy"): r.reference_strategy for r in of_kind(results, "replay")
                  if "sweep" in r.data}
    return "".join(
        folded(f"With the number of {axis}",
               markup.charts(bench_charts.growth(axis, curves, references)) + markup.table(table))
        for (axis, curves), table in zip(bench_tables.sweeps(results).items(),
                                         bench_tables.growth(results)))


def sections(results: list[Result], folder: Path, places: Places) -> dict[str, str]:
    return {"By workload": _workloads(bench_tables.workloads(results), folder, places),
            "Growth": _growth(results),
            "Build-ids": markup.tables(bench_tables.build_ids(results))}
