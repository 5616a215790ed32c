"""The charts of real programs: over time, and along the commits."""

from dataclasses import dataclass

from base.units import show, show_bytes
from page import charts
from page.charts import COLOURS, MIB, Chart
from results.findings import GROWTH, growth_of
from results.results import Result, grouped, reference_of
from views import run_tables
from views.run_breakdowns import FOOTPRINT_PARTS

HEADROOM = 1.05


@dataclass
class Timeline:
    """Of the footprint. Each point holds until the next."""

    parts: dict[str, list[float]]
    step: float  # in seconds
    run: int

    @property
    def totals(self) -> list[float]:
        return list(map(sum, zip(*self.parts.values())))

    @property
    def seconds(self) -> float:
        return len(self.totals) * self.step


def _timeline_of(result: Result) -> Timeline | None:
    known = result.data.get("timelines", {})
    curves = {part: curve for part in FOOTPRINT_PARTS
              if (curve := known.get(f"footprint_{part}")) and any(curve["bytes"])}
    for first in curves.values():
        return Timeline({part: curve["bytes"] for part, curve in curves.items()},
                        first["step"] / 1000, first.get("run", 1))
    return None


def _leak_line(timeline: Timeline, rate: float) -> tuple[list[float], list[float]]:
    """At the rate that the findings give, along the floor of the half that they looked at."""
    later = list(enumerate(timeline.totals))[len(timeline.totals) // 2:]
    offset = min(size - rate * i * timeline.step for i, size in later)
    ends = [timeline.seconds / 2, timeline.seconds]
    return ends, [(offset + rate * seconds) / MIB for seconds in ends]


def _caption(result: Result, timeline: Timeline) -> str:
    runs = len(result.runs("peak_footprint_bytes"))
    when = ("while they were watched" if result.text("allocator") == "attached" else
            f"in run {timeline.run}, the nearest of {runs} to the median" if runs > 1 else
            "in its one run")
    leak = f" Leak: {run_tables.figure(result, GROWTH).text}." * bool(result.text("leak"))
    return f"All processes together, {when}.{leak}"


def _footprint(result: Result, timeline: Timeline, alike: list[Timeline]) -> Chart:
    axes = charts.new_axes(f"Footprint over time: {result.text('label')}", "seconds", "MiB")
    count = len(timeline.totals)
    areas = axes.stackplot(
        [i * timeline.step for i in range(count + 1)],
        [[size / MIB for size in (*row[:count], row[count - 1])]
         for row in timeline.parts.values()], step="post",
        colors=[COLOURS[list(FOOTPRINT_PARTS).index(part)] for part in timeline.parts])
    legend = {FOOTPRINT_PARTS[part]: area for part, area in zip(timeline.parts, areas)}
    is_in_footprint = result.text("leak") == "yes" and not result.text("leak_hidden_in")
    if is_in_footprint and (growth := growth_of(result)):
        legend[f"the leak, {show(growth.value, GROWTH)}"], = axes.plot(
            *_leak_line(timeline, growth.value), color="black", linestyle="--")
    axes.set_xlim(0, max(other.seconds for other in alike) or 1)
    axes.set_ylim(0, HEADROOM * max(max(other.totals) for other in alike) / MIB or 1)
    return charts.finish(axes, legend, {"It peaks at": show_bytes(max(timeline.totals))}, 2,
                         _caption(result, timeline))


def footprints(shown: list[Result]) -> list[Chart]:
    """Stacked by part, and all on one scale."""
    timelines = {result: timeline for result in shown if (timeline := _timeline_of(result))}
    return [_footprint(result, timeline, list(timelines.values()))
            for result, timeline in timelines.items()]


def largest_processes(runs: list[Result]) -> list[Chart]:
    """The heap and RSS of each command, in one chart with those that it is compared with."""
    drawn = []
    groups = grouped(run_tables.in_focus(runs), lambda run: (reference_of(run, runs) or run).name)
    for first, group in groups.items():
        labelled = {r.text("label"): r for r in runs if r.name == first or r in group}
        for which, title in (("heap", "Heap"), ("rss", "RSS")):
            drawn += charts.timelines(f"{title} over time, {group[0].text('allocator')}",
                                      labelled, which)
    return drawn


def series(title: str, steps: list[Result]) -> Chart:
    axes = charts.new_axes(f"By commit: {title}", "", "MiB")
    commits = [step.text("commit")[:7] for step in steps]
    legend, figures = {}, {}
    for colour, (name, metric) in zip(COLOURS[1:], run_tables.series_metrics(steps).items()):
        points = [(x, size / MIB) for x, step in enumerate(steps)
                  if (size := step.metric(metric)) is not None]
        if points:
            legend[name], = axes.plot(*zip(*points), color=colour, marker="o", markersize=3)
            first, last = (show_bytes(points[end][1] * MIB) for end in (0, -1))
            figures[name] = f"from {first} to {last}"
    every = len(steps) // 12 + 1
    axes.set_xticks(range(0, len(steps), every), commits[::every], rotation=35, ha="right",
                    fontsize=7)
    axes.set_ylim(bottom=0)
    return charts.finish(axes, legend, figures,
                         caption="Medians of each commit's runs. The footprint is of all "
                                 "processes; the heap and RSS are of the largest.")
