"""The tables of real programs: what run measures."""

from results import Result, grouped, of_kind, reference_of
from tables import Cell, Table
from units import show

RSS_RESOLUTION = 256 * 1024
RSS_PARTS = ("peak_rss_anonymous_bytes", "peak_rss_file_bytes")

# Label, metric, and the smallest difference that the method can resolve.
ROWS = [
    ("peak heap", "peak_heap_bytes", 0.0),
    ("allocations", "allocations", 0.0),
    ("peak RSS", "peak_rss_bytes", RSS_RESOLUTION),
    ("anonymous RSS", "peak_rss_anonymous_bytes", RSS_RESOLUTION),
    ("file-backed RSS", "peak_rss_file_bytes", RSS_RESOLUTION),
    ("RSS, all processes", "peak_tree_rss_bytes", RSS_RESOLUTION),
    ("wall time", "wall_seconds", 0.002),
    ("CPU time", "cpu_seconds", 0.004),
]

LEGEND = [
    "Figures are medians, +/- half the range of the runs. ~ is within noise: no more than the "
    "range of either side. ? means too few runs to tell.",
    "For a process tree, peaks are those of the largest process; allocations and CPU time are "
    "sums. RSS by kind and for all processes is sampled, so it can miss a brief peak.",
]


def spread(runs: list[float]) -> float:
    return max(runs) - min(runs) if runs else 0


def missed_the_peak(result: Result, metric: str) -> bool:
    """Whether it is a sampled part of RSS, and the parts fall well short of the exact whole."""
    parts = sum(result.metric(part) or 0 for part in RSS_PARTS)
    whole = result.metric("peak_rss_bytes") or 0
    return metric in RSS_PARTS and whole - parts > max(RSS_RESOLUTION, whole / 20)


def figure(result: Result, metric: str) -> Cell:
    value = result.metric(metric)
    if value is not None and missed_the_peak(result, metric):
        return Cell(f"at least {show(value, metric)}", value)
    if value is None or len(result.runs(metric)) < 2:
        return Cell.of(value, metric)
    half_range = 50 * spread(result.runs(metric)) / value if value else 0
    return Cell(f"{show(value, metric)} +/-{half_range:.0f}%", value)


def change(reference: Result, result: Result, metric: str, resolution: float) -> list[Cell]:
    before, after = reference.metric(metric), result.metric(metric)
    if before is None or after is None or any(missed_the_peak(side, metric)
                                              for side in (reference, result)):
        return [Cell("-"), Cell("-")]
    runs = reference.runs(metric), result.runs(metric)
    if abs(after - before) <= max(resolution, *map(spread, runs)):
        return [Cell("~"), Cell("~")]
    doubt = " ?" if resolution and min(map(len, runs)) < 3 else ""
    share = 100 * (after - before) / before if before else None
    return [Cell.change(after - before, metric),
            Cell("new") if share is None else Cell(f"{share:+.1f}%{doubt}", share)]


def _table(title: str, columns: list[str], shown: list[Result]) -> Table:
    table = Table(title, ["", *columns])
    has_tree = any((result.metric("processes") or 0) > 1 for result in shown)
    for label, metric, resolution in ROWS:
        if has_tree or metric != "peak_tree_rss_bytes":
            changes = change(shown[0], shown[1], metric, resolution) if shown[1:] else []
            table.add(label, *(figure(result, metric) for result in shown), *changes)
    verdicts = [result.data["same_output"] for result in shown if "same_output" in result.data]
    if verdicts:
        table.notes.append("The output is the same." if all(verdicts) else
                           "THE OUTPUT DIFFERS, so no saving here counts.")
    return table


def comparisons(results: list[Result]) -> list[Table]:
    runs = of_kind(results, "run")
    followers = grouped(runs, lambda result: result.text("reference"))
    tables = []
    for result in runs:
        reference = reference_of(result, runs)
        count = len(result.runs("wall_seconds"))
        setting = f"({result.text('allocator')}, {count} run{'s' * (count != 1)})"
        if reference:
            title = f"A: {reference.text('label')}; B: {result.text('label')} {setting}"
            tables.append(_table(title, ["A", "B", "change", "of A"], [reference, result]))
        elif result.name not in followers:
            tables.append(_table(f"{result.text('label')} {setting}", ["median"], [result]))
    if tables:
        tables[-1].notes += LEGEND
    return tables
