"""The tables of replays: what bench and replay measure."""

from dataclasses import dataclass

from base import catalog
from base.tables import Cell, Table
from base.units import show_bytes
from results import noise
from results.results import Result, grouped, of_kind, reference_of

LEGEND = [
    "peak heap: the most bytes requested and not yet freed; the same under every allocator.",
    "model: the same for threads and maps alone, whose peak may come at another moment.",
    "saved: peak heap against the strategy under 'against': 'array' copies maps as perf 6.12 to "
    "7.3 do, and 'perf' as 6.1 does. The percentage is of that replay's heap, which lacks stock "
    "perf's larger symbols and its histogram.",
    "differ: samples in which the command, or any frame's DSO or offset, is not perf's.",
    "RSS: the most pages in memory, under each allocator. RSS and time are medians, +/- half "
    "the range of the runs.",
]
REFERENCES = {"array": "today's perf (6.12 to 7.3)", "perf": "perf 6.1"}


@dataclass
class Workload:
    name: str
    results: list[Result]

    @property
    def title(self) -> str:
        return self.results[0].title

    def by_strategy(self) -> dict[str, Result]:
        """The heap does not depend on the allocator, so one result can stand for each."""
        groups = grouped(self.results, lambda result: result.text("strategy"))
        return {strategy: results[0] for strategy, results in groups.items()}

    def allocators(self) -> list[str]:
        return list(grouped(self.results, lambda result: result.text("allocator")))

    def figure(self, strategy: str, allocator: str, metric: str) -> Cell:
        return next((noise.figure(r, metric) for r in self.results
                     if (r.text("strategy"), r.text("allocator")) == (strategy, allocator)),
                    Cell("-"))

    def saving(self, result: Result, base: str = "peak_heap_bytes") -> list[Cell]:
        """Bytes saved, and their share of the reference's `base`."""
        reference = reference_of(result, self.results)
        before = reference.metric("peak_heap_bytes") if reference else None
        whole = reference.metric(base) if reference else None
        after = result.metric("peak_heap_bytes")
        if before is None or after is None:
            return [Cell("-"), Cell("-")]
        share = 100 * (before - after) / whole if whole else None
        return [Cell.of(before - after, "_bytes"), Cell.of(share, "_percent")]


def workloads(results: list[Result]) -> list[Workload]:
    """Recordings come first."""
    replays = [result for result in of_kind(results, "replay") if "sweep" not in result.data]
    replays.sort(key=lambda result: result.is_synthetic)
    return [Workload(*item) for item in grouped(replays, lambda r: r.text("workload")).items()]


def cells(result: Result, *metrics: str) -> list[Cell]:
    return [Cell.of(result.metric(metric), metric) for metric in metrics]


def glossary(results: list[Result]) -> list[str]:
    lines = {r.text("strategy"): r.text("summary") or catalog.strategies.get(r.text("strategy"))
             for r in of_kind(results, "replay")}
    return [f"{name}: {line}." for name, line in lines.items() if line]


def _notes(workload: Workload) -> list[str]:
    notes = ["The trace is partial."] if workload.results[0].data.get("partial") else []
    stocked = [r for r in workload.by_strategy().values() if r.metric("stock_perf_heap_bytes")]
    if stocked:
        heap, rss = cells(stocked[0], "stock_perf_heap_bytes", "stock_perf_rss_bytes")
        shares = [f"{r.text('strategy')} {workload.saving(r, 'stock_perf_heap_bytes')[1].text}"
                  for r in stocked if r.text("strategy") != r.reference_strategy]
        version = stocked[0].environment.get("versions", {}).get("perf", "")
        notes.append(f"Stock perf report {version}: {heap.text} heap, {rss.text} RSS. "
                     f"Saved, as a share of that heap: {', '.join(shares) or 'nothing'}.")
    return notes + [f"The first that differs: {r.text('first_difference')}."
                    for r in workload.by_strategy().values() if r.text("first_difference")]


def strategies(workload: Workload) -> Table:
    first, allocators = workload.results[0], workload.allocators()
    samples, symbolized, forks = cells(first, "samples", "symbolized_percent", "forks")
    table = Table(
        f"{workload.title}: {forks.text} forks, {samples.text} samples "
        f"({symbolized.text} symbolized)",
        ["strategy", "peak heap", "model", "against", "saved", "of replay", "differ",
         f"time {allocators[0]}"],
        notes=_notes(workload))
    for strategy, result in workload.by_strategy().items():
        table.add(strategy, *cells(result, "peak_heap_bytes", "peak_model_bytes"),
                  Cell("-" if strategy == result.reference_strategy else result.reference_strategy),
                  *workload.saving(result), *cells(result, "samples_attributed_differently"),
                  workload.figure(strategy, allocators[0], "wall_seconds"), about=result.name)
    return table


def rss(workload: Workload) -> Table:
    table = Table(f"{workload.name}: peak RSS by allocator", ["strategy", *workload.allocators()])
    for strategy in workload.by_strategy():
        table.add(strategy, *(workload.figure(strategy, allocator, "peak_rss_bytes")
                              for allocator in workload.allocators()))
    return table


def allocator_matrix(workload: Workload) -> Table:
    table = Table(f"{workload.name}: allocators", [
        "strategy/allocator", "requested", "held", "peak RSS", "allocations", "time"])
    for result in workload.results:
        table.add(f"{result.text('strategy')}/{result.text('allocator')}",
                  *cells(result, "peak_heap_bytes", "allocator_held_bytes"),
                  noise.figure(result, "peak_rss_bytes"), *cells(result, "allocations"),
                  noise.figure(result, "wall_seconds"), about=result.name)
    return table


def copies(workload: Workload) -> Table:
    table = Table(f"{workload.name}: what the forks cost", [
        "strategy", "maps copied", "copied on write", "forks spared by exec", "by never writing"])
    for strategy, result in workload.by_strategy().items():
        table.add(strategy, *cells(result, "maps_copied", "cow_copies", "copies_avoided_by_exec",
                                   "copies_avoided_unwritten"))
    return table


def counters(workload: Workload) -> Table:
    return Table(f"{workload.name}: what the plug-ins count", [], notes=[
        f"{strategy} counts: " + ", ".join(f"{name} {count:,}" for name, count in counts.items())
        + "." for strategy, result in workload.by_strategy().items()
        if (counts := result.data.get("counters"))])


def details(workload: Workload) -> list[Table]:
    return [
        table for table in (allocator_matrix(workload), copies(workload), counters(workload))
        if table.rows or table.notes]


def sweeps(results: list[Result]) -> dict[str, dict[str, dict[int, float]]]:
    """Model bytes by axis, strategy and size."""
    found: dict[str, dict[str, dict[int, float]]] = {}
    for result in results:
        if sweep := result.data.get("sweep"):
            points = found.setdefault(sweep["axis"], {}).setdefault(result.text("strategy"), {})
            size = sweep["forks" if sweep["axis"] == "forks" else "maps"]
            points[size] = result.metric("peak_model_bytes") or 0
    return found


def growth(results: list[Result]) -> list[Table]:
    tables = []
    for axis, curves in sweeps(results).items():
        sizes = sorted({size for points in curves.values() for size in points})
        other = "maps" if axis == "forks" else "forks"
        fixed = next(r.data["sweep"][other] for r in results
                     if r.data.get("sweep", {}).get("axis") == axis)
        tables.append(Table(f"Model bytes against the number of {axis}, with {fixed:,} {other} "
                            "(synthetic prefork)",
                            ["strategy", *(f"{size:,}" for size in sizes)]))
        for strategy, points in curves.items():
            tables[-1].add(strategy, *(Cell.of(points.get(size), "_bytes") for size in sizes))
    return tables


def build_ids(results: list[Result]) -> list[Table]:
    table = Table("Listing build-ids: by hits, or every mapped file", [
        "method", "peak heap", "peak RSS", "time", "files", "archive"])
    listings = of_kind(results, "buildids")
    for result in listings:
        table.add(result.name, *cells(result, "peak_heap_bytes", "peak_rss_bytes", "wall_seconds",
                                      "files", "archive_bytes"))
    for workload, group in grouped(listings, lambda result: result.text("workload")).items():
        methods = {result.text("method"): result for result in group}
        if {"hits", "mmaps"} <= methods.keys():
            files, size = ((methods["mmaps"].metric(m) or 0) - (methods["hits"].metric(m) or 0)
                           for m in ("files", "archive_bytes"))
            table.notes.append(f"On {workload}, an archive by mmaps would carry {files:,.0f} "
                               f"more files and {show_bytes(size)} more.")
    return [table] if table.rows else []
