"""Whether a difference between two results is more than their runs' own."""

import math

from base import catalog
from base.tables import Cell
from base.units import show
from results.results import Result

RSS_PARTS = ("peak_rss_anonymous_bytes", "peak_rss_file_bytes")
LEGEND = ("Figures are medians, +/- half the range of the runs. = is exactly equal. ~ is within "
          "noise, by a rank test. ? means too few runs to tell.")
Z_OF_5_PERCENT = 1.96


def resolution(result: Result, metric: str) -> float:
    """The smallest difference that the method can resolve."""
    if not catalog.is_noisy(metric):
        return 0
    if metric in ("wall_seconds", "cpu_seconds"):
        return 0.002 if metric == "wall_seconds" else 0.004
    if "_bytes" not in metric:
        return 0
    # The kernel counts pages in batches that grow with the CPUs; each side may be one off.
    batch = max(32, 2 * result.environment.get("cpus", 1))
    return float(2 * batch * result.environment.get("page_bytes", 4096))


def spread(runs: list[float]) -> float:
    return max(runs) - min(runs) if runs else 0


def ranks_differ(first: list[float], second: list[float]) -> bool:
    """The Mann-Whitney test, at 5%. It takes four runs a side, and one wild run cannot sway it."""
    pairs = len(first) * len(second)
    wins = sum((a > b) - (a < b) for a in first for b in second)
    return abs(wins) - 1 > Z_OF_5_PERCENT * math.sqrt(pairs * (len(first) + len(second) + 1) / 3)


def missed_the_peak(result: Result, metric: str) -> bool:
    """Whether the result says so, or it is a sampled part of RSS and the parts fall well short."""
    if result.lower_bound(metric):
        return True
    parts = sum(result.metric(part) or 0 for part in RSS_PARTS)
    whole = result.metric("peak_rss_bytes") or 0
    return metric in RSS_PARTS and whole - parts > max(resolution(result, metric), whole / 20)


def figure(result: Result, metric: str) -> Cell:
    value = result.metric(metric)
    if value is not None and missed_the_peak(result, metric):
        return Cell(f"at least {show(value, metric)}", value)
    if value is None or len(result.runs(metric)) < 2:
        return Cell.of(value, metric)
    half_range = 50 * spread(result.runs(metric)) / value if value else 0
    return Cell(f"{show(value, metric)} +/-{half_range:.0f}%", value)


def change(reference: Result, result: Result, metric: str) -> list[Cell]:
    """The difference and its share. They have no value unless they stand out."""
    before, after = reference.metric(metric), result.metric(metric)
    sides = reference, result
    if before is None or after is None or any(missed_the_peak(side, metric) for side in sides):
        return [Cell("-"), Cell("-")]
    runs = [side.runs(metric) for side in sides]
    noise = max(resolution(side, metric) for side in sides)
    if not ranks_differ(*runs):
        noise = max(noise, *map(spread, runs))
    if abs(after - before) <= noise:
        return [Cell("~" if noise else "=")] * 2
    doubt = " ?" if catalog.is_noisy(metric) and min(map(len, runs)) < 3 else ""
    share = 100 * (after - before) / before if before else None
    return [Cell.change(after - before, metric),
            Cell("new") if share is None else Cell(f"{share:+.1f}%{doubt}", share)]
