"""The tables of replays: what bench and replay measure."""

from dataclasses import dataclass

from results import REFERENCE_STRATEGY, Result, grouped, of_kind, reference_of
from tables import Cell, Table
from units import show_bytes

LEGEND = [
    "peak heap: the most bytes requested and not yet freed; the same under every allocator.",
    "model: the same for threads and maps alone, whose peak may come at another moment.",
    f"saved: peak heap against the reference, '{REFERENCE_STRATEGY}', which copies maps as perf "
    "6.1 does. The percentage is of that replay's heap, which lacks stock perf's larger symbols "
    "and its histogram.",
    "differ: samples whose command, DSO or offset is not what the reference gives.",
    "RSS: peak resident memory under each allocator. RSS and time are medians.",
]


@dataclass
class Workload:
    name: str
    results: list[Result]

    def by_strategy(self) -> dict[str, Result]:
        """The heap does not depend on the allocator, so one result can stand for each."""
        groups = grouped(self.results, lambda result: result.text("strategy"))
        return {strategy: results[0] for strategy, results in groups.items()}

    def allocators(self) -> list[str]:
        return list(grouped(self.results, lambda result: result.text("allocator")))

    def figure(self, strategy: str, allocator: str, metric: str) -> float | None:
        return next((r.metric(metric) for r in self.results
                     if (r.text("strategy"), r.text("allocator")) == (strategy, allocator)), None)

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

    def winner(self) -> Result:
        return min(self.by_strategy().values(), key=lambda result: (
            result.metric("peak_heap_bytes") or 0, result.text("strategy") != REFERENCE_STRATEGY))


def workloads(results: list[Result]) -> list[Workload]:
    replays = [result for result in of_kind(results, "replay") if "sweep" not in result.data]
    return [Workload(*item) for item in grouped(replays, lambda r: r.text("workload")).items()]


def cells(result: Result, *metrics: str) -> list[Cell]:
    return [Cell.of(result.metric(metric), metric) for metric in metrics]


def answer(results: list[Result]) -> list[Table]:
    table = Table("The smallest strategy on each workload", [
        "workload", "winner", "differ", "saved", "of replay", "of stock perf", "peak heap"])
    for workload in workloads(results):
        if len(workload.by_strategy()) > 1:
            winner = workload.winner()
            table.add(workload.name, Cell(winner.text("strategy")),
                      *cells(winner, "samples_attributed_differently"), *workload.saving(winner),
                      workload.saving(winner, "stock_perf_heap_bytes")[1],
                      *cells(winner, "peak_heap_bytes"))
    table.notes = ["Savings are against the reference strategy's replay. 'of stock perf' is their "
                   "share of the installed perf report's peak heap, measured on recordings. "
                   "'differ' counts samples attributed differently."]
    return [table] if table.rows else []


def _notes(workload: Workload) -> list[str]:
    first = workload.results[0]
    notes = ["The trace is partial."] if first.data.get("partial") else []
    heap, rss = first.metric("stock_perf_heap_bytes"), first.metric("stock_perf_rss_bytes")
    if heap and rss:
        shares = [f"{strategy} {workload.saving(result, 'stock_perf_heap_bytes')[1].text}"
                  for strategy, result in workload.by_strategy().items()
                  if strategy != REFERENCE_STRATEGY]
        notes.append(f"Stock perf report: {show_bytes(heap)} heap, {show_bytes(rss)} RSS. "
                     f"Saved, as a share of that heap: {', '.join(shares) or 'nothing'}.")
    return notes


def strategies(workload: Workload) -> Table:
    first, allocators = workload.results[0], workload.allocators()
    samples, symbolized, forks = cells(first, "samples", "symbolized_percent", "forks")
    table = Table(
        f"{workload.name}: {forks.text} forks, {samples.text} samples "
        f"({symbolized.text} symbolized)",
        ["strategy", "peak heap", "model", "saved", "of replay", "differ",
         *(f"RSS {allocator}" for allocator in allocators), f"time {allocators[0]}"],
        notes=_notes(workload))
    for strategy, result in workload.by_strategy().items():
        table.add(strategy, *cells(result, "peak_heap_bytes", "peak_model_bytes"),
                  *workload.saving(result), *cells(result, "samples_attributed_differently"),
                  *(Cell.of(workload.figure(strategy, allocator, "peak_rss_bytes"), "_bytes")
                    for allocator in allocators),
                  Cell.of(workload.figure(strategy, allocators[0], "wall_seconds"), "_seconds"))
    return table


def allocator_matrix(workload: Workload) -> Table:
    table = Table(f"{workload.name}: allocators", [
        "strategy/allocator", "requested", "held", "peak RSS", "allocations", "time"])
    for result in workload.results:
        table.add(f"{result.text('strategy')}/{result.text('allocator')}",
                  *cells(result, "peak_heap_bytes", "allocator_held_bytes", "peak_rss_bytes",
                         "allocations", "wall_seconds"))
    return table


def copies(workload: Workload) -> Table:
    table = Table(f"{workload.name}: what the forks cost", [
        "strategy", "maps copied", "copied on write", "forks spared by exec", "by never writing"])
    for strategy, result in workload.by_strategy().items():
        table.add(strategy, *cells(result, "maps_copied", "cow_copies", "copies_avoided_by_exec",
                                   "copies_avoided_unwritten"))
    return table


def sweeps(results: list[Result]) -> dict[str, dict[str, dict[int, float]]]:
    """Model bytes by axis, strategy and size."""
    found: dict[str, dict[str, dict[int, float]]] = {}
    for result in results:
        if sweep := result.data.get("sweep"):
            points = found.setdefault(sweep["axis"], {}).setdefault(result.text("strategy"), {})
            points[sweep[sweep["axis"]]] = result.metric("peak_model_bytes") or 0
    return found


def growth(results: list[Result]) -> list[Table]:
    tables = []
    for axis, curves in sweeps(results).items():
        sizes = sorted({size for points in curves.values() for size in points})
        tables.append(Table(f"Model bytes against the number of {axis} (prefork)",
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
