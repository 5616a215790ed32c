"""How far a difference between two results can be trusted."""

import math
from dataclasses import dataclass

from base import catalog
from base.tables import Cell
from base.units import show
from results.results import Result

RSS_PARTS = ("peak_rss_anonymous_bytes", "peak_rss_file_bytes")
FEWEST_RUNS = 3  # that show a spread
LEGEND = ("Figures are medians, +/- half the range of the runs. = is exactly equal. ~ is within "
          f"noise, by a rank test. ? needs {FEWEST_RUNS} runs to tell.")
Z_OF_5_PERCENT = 1.96
RUNS_PAIRED = 200  # a side; every pair is looked at, and more would add nothing
SAMPLE_BYTES = 1 << 14  # the mean distance between two samples of a sampled profile
SAMPLING_DEVIATIONS = 3  # a table has tens of rows, and none should stand out by chance


@dataclass(frozen=True)
class Estimate:
    """A value, and the interval that the runs allow."""

    value: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """0 if it may be no change at all."""
        return (self.low > 0) - (self.high < 0)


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


def _shifts_by_rank(first: list[float], second: list[float]) -> tuple[float, float] | None:
    """The shifts that the Mann-Whitney test accepts at 5%. It takes four runs a side, and one
    wild run cannot sway it."""
    first, second = first[:RUNS_PAIRED], second[:RUNS_PAIRED]
    shifts = sorted(after - before for before in first for after in second)
    deviation = math.sqrt(len(shifts) * (len(first) + len(second) + 1) / 12)
    outside = math.ceil((len(shifts) - 1) / 2 - Z_OF_5_PERCENT * deviation) - 1
    return (shifts[outside], shifts[-1 - outside]) if outside >= 0 else None


def missed_the_peak(result: Result, metric: str) -> bool:
    """Whether the result says so, or it is a sampled part of RSS and the parts fall well short."""
    if result.lower_bound(metric):
        return True
    parts = sum(result.metric(part) or 0 for part in RSS_PARTS)
    whole = result.metric("peak_rss_bytes") or 0
    return metric in RSS_PARTS and whole - parts > max(resolution(result, metric), whole / 20)


def difference(before: Result, after: Result, metric: str) -> Estimate | None:
    """None unless both sides have a sound figure."""
    old, new, sides = before.metric(metric), after.metric(metric), (before, after)
    if old is None or new is None or any(
            missed_the_peak(side, metric) or side.upper_bound(metric) for side in sides):
        return None
    value, runs = new - old, [side.runs(metric) for side in sides]
    widest, least = max(map(spread, runs)), max(resolution(side, metric) for side in sides)
    low, high = _shifts_by_rank(*runs) or (value - widest, value + widest)
    return Estimate(value, min(low, value - least), max(high, value + least))


def has_too_few_runs(before: Result, after: Result, metric: str) -> bool:
    return catalog.is_noisy(metric) and min(len(before.runs(metric)),
                                            len(after.runs(metric))) < FEWEST_RUNS


def is_sampling_error(before: float, after: float) -> bool:
    """Whether two sampled sizes may be of the same thing. Samples come as a Poisson process."""
    return abs(after - before) <= SAMPLING_DEVIATIONS * math.sqrt(SAMPLE_BYTES * (before + after))


def figure(result: Result, metric: str) -> Cell:
    value = result.metric(metric)
    if value is not None and missed_the_peak(result, metric):
        return Cell(f"at least {show(value, metric)}", value)
    if value is not None and result.upper_bound(metric):
        return Cell(f"at most {show(value, metric)}", value)
    if value is None or len(result.runs(metric)) < 2:
        return Cell.of(value, metric)
    half_range = 50 * spread(result.runs(metric)) / value if value else 0
    return Cell(f"{show(value, metric)} +/-{half_range:.0f}%", value)


def change(reference: Result, result: Result, metric: str) -> list[Cell]:
    """The difference and its share. They have no value unless they stand out."""
    found, before = difference(reference, result, metric), reference.metric(metric)
    if found is None:
        return [Cell("-"), Cell("-")]
    if not found.sign:
        return [Cell("~" if found.low < found.high else "=")] * 2
    doubt = " ?" * has_too_few_runs(reference, result, metric)
    share = 100 * found.value / before if before else None
    return [Cell.change(found.value, metric),
            Cell("new") if share is None else Cell(f"{share:+.1f}%{doubt}", share)]
