"""The charts of replays. No strategy is known by its colour alone."""

from typing import Any, Iterable

from matplotlib.ticker import FuncFormatter, NullLocator

from base.units import show, show_bytes
from page.charts import COLOURS, MIB, Chart, finish, new_axes, short
from results.results import category_name
from views.bench_tables import REFERENCES, Workload

CAPTION = "Each strategy replays the trace in one process of its own."
# Those of Okabe and Ito's colours that stay furthest apart for every kind of colour blindness.
LINE_COLOURS = ["#000000", "#e69f00", "#0072b2", "#56b4e9", "#cc3311"]
DASHES = ["-", (0, (5, 2)), (0, (1, 1)), (0, (5, 1.5, 1, 1.5)), (0, (2.5, 2.5))]
MARKERS = "os^Dx"
MARKERS_PER_LINE = 6


def _panels(references: dict[str, str]) -> list[tuple[str, list[str]]]:
    """The strategies by their reference, which comes first, and few enough to tell apart."""
    panels = []
    for reference in sorted(set(references.values()), key=lambda name: name != "array"):
        others = [name for name in references if references[name] == reference != name]
        room = len(LINE_COLOURS) - 1
        panels += [(REFERENCES.get(reference, reference),
                    [reference] * (reference in references) + others[first:first + room])
                   for first in range(0, max(len(others), 1), room)]
    return panels


def _style(position: int) -> dict[str, Any]:
    return {"color": LINE_COLOURS[position], "linestyle": DASHES[position], "linewidth": 1.3,
            "marker": MARKERS[position], "markersize": 4.5, "markerfacecolor": "none"}


def _name_rows(axes: Any, names: Iterable[str], ends: list[float], labels: Iterable[str]) -> None:
    for row, (end, label) in enumerate(zip(ends, labels)):
        axes.annotate(label, (end, row), (3, 0), textcoords="offset points", va="center",
                      fontsize=8)
    axes.set_yticks(range(len(ends)), [short(name, 18) for name in names])
    axes.set_xlim(0, 1.25 * max(ends) or 1)
    axes.invert_yaxis()
    axes.grid(axis="y", visible=False)


def heap_by_category(workload: Workload) -> Chart:
    axes = new_axes(f"{workload.title}: peak heap", "MiB")
    results = workload.by_strategy()
    ends = [0.0] * len(results)
    legend = {}
    for index, metric in enumerate(workload.results[0].categories()):
        sizes = [(result.metric(metric) or 0) / MIB for result in results.values()]
        if any(sizes):
            legend[category_name(metric)] = axes.barh(
                range(len(results)), sizes, left=ends, color=COLOURS[index % len(COLOURS)],
                edgecolor="white", linewidth=0.4)
            ends = [end + size for end, size in zip(ends, sizes)]
    figures = {name: show_bytes(end * MIB) for name, end in zip(results, ends)}
    _name_rows(axes, results, ends, figures.values())
    return finish(axes, legend, figures, 3, CAPTION)


def times(workload: Workload) -> Chart:
    axes = new_axes(f"{workload.title}: replay time", "ms")
    results = workload.by_strategy()
    medians = [result.metric("wall_seconds") or 0 for result in results.values()]
    runs = [[*result.runs("wall_seconds"), median]
            for result, median in zip(results.values(), medians)]
    axes.barh(range(len(results)), [1000 * median for median in medians], color=COLOURS[5],
              xerr=[[1000 * abs(end(each) - each[-1]) for each in runs] for end in (min, max)],
              capsize=2)
    figures = {name: show(median, "_seconds") for name, median in zip(results, medians)}
    _name_rows(axes, results, [1000 * max(each) for each in runs], figures.values())
    is_single = all(len(result.runs("wall_seconds")) < 2 for result in results.values())
    return finish(axes, {}, figures, 1, f"Under {workload.allocators()[0]}. " + (
        "From one run each, so a difference may be noise." if is_single else
        "Bars are medians; whiskers reach the fastest and the slowest run."))


def heap_over_the_replay(workload: Workload) -> list[Chart]:
    """All on one scale."""
    results = {name: result for name, result in workload.by_strategy().items()
               if result.data.get("timelines", {}).get("heap", {}).get("bytes")}
    curves = {name: result.data["timelines"]["heap"] for name, result in results.items()}
    drawn = []
    for against, names in _panels({name: r.reference_strategy for name, r in results.items()}):
        axes = new_axes(f"{workload.title}: heap, beside {against}", "thousands of records", "MiB")
        legend = {}
        for position, name in enumerate(names):
            sizes = [size / MIB for size in curves[name]["bytes"]]
            # Each has its markers elsewhere, so that a line beneath another still shows.
            gap = max(len(sizes) // MARKERS_PER_LINE, 1)
            legend[name], = axes.plot(
                [i * curves[name]["step"] / 1000 for i in range(len(sizes))], sizes,
                markevery=(gap * position // len(names), gap), **_style(position))
        axes.set_ylim(0, 1.05 * max(max(curve["bytes"]) for curve in curves.values()) / MIB or 1)
        drawn.append(finish(axes, legend, {
            name: f"peaks at {show_bytes(max(curves[name]['bytes']))}" for name in names}, 2,
            CAPTION))
    return drawn


def growth(axis: str, curves: dict[str, dict[int, float]],
           references: dict[str, str]) -> list[Chart]:
    """All on one scale."""
    sizes = sorted({size for points in curves.values() for size in points})
    amounts = [max(amount, 1) for points in curves.values() for amount in points.values()]
    drawn = []
    for against, names in _panels({name: references[name] for name in curves}):
        axes = new_axes(f"Model bytes against {axis}, beside {against}",
                        f"{axis} (both axes are logarithmic)")
        legend = {name: axes.loglog(*zip(*sorted(curves[name].items())), **_style(position))[0]
                  for position, name in enumerate(names)}
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.set_yscale("log", base=4)
        axes.set_ylim(min(amounts) / 1.5, max(amounts) * 1.5)
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: show_bytes(value)))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_minor_locator(NullLocator())
        ends = {name: [show_bytes(curves[name][end(curves[name])]) for end in (min, max)]
                for name in names}
        drawn.append(finish(axes, legend, {name: "from {} to {}".format(*ends[name])
                                           for name in names}, 2, CAPTION))
    return drawn
