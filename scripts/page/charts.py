"""The report's charts, each an SVG narrow enough for a phone."""

import io
import textwrap
import warnings
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from base import catalog
from base.console import inert
from base.units import show, show_bytes
from results.results import Result, category_name
from views.bench_tables import Workload

MIB = 1 << 20
# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ["#e69f00", "#d55e00", "#0072b2", "#cc79a7", "#009e73", "#56b4e9", "#777777", "#b8a900"]
DASHES = ["-", "--", ":"]
REPLAY_CAPTION = "Each strategy replays the trace in one process of its own."
CAPTIONS = {"heap": "The heap of the largest process, in the execution with the probe.",
            "rss": "The RSS of the largest process, in the plain execution."}
STYLE = {
    "font.size": 9, "axes.spines.top": False, "axes.spines.right": False,
    "axes.titlelocation": "left", "axes.titleweight": "bold", "axes.titlesize": 10,
    "axes.grid": True, "axes.axisbelow": True, "grid.color": "#e6e6e6", "legend.frameon": False,
    "legend.fontsize": 8, "svg.fonttype": "none", "svg.hashsalt": "mapbench",
    "text.parse_math": False,  # a $ in a name is not a formula
}
matplotlib.rcParams.update(STYLE)
warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, not matplotlib


@dataclass
class Chart:
    description: str
    svg: str
    caption: str  # which processes and which execution it shows


def _short(text: str, width: int) -> str:
    return "\n".join(textwrap.wrap(inert(text), width, max_lines=12, placeholder="..."))


def new_axes(title: str, x_label: str, y_label: str = "") -> Any:
    axes = Figure(figsize=(4.4, 2.6)).subplots()
    axes.set(title=_short(title, 40), xlabel=x_label, ylabel=y_label)
    return axes


def finish(axes: Any, legend: dict[str, Any], figures: dict[str, str], columns: int = 3,
           caption: str = REPLAY_CAPTION) -> Chart:
    """`figures` say in words what the chart shows, for those who cannot see it."""
    if legend:
        axes.legend(list(legend.values()), [" " + _short(name, 50) for name in legend],
                    ncol=columns, loc="upper center", bbox_to_anchor=(0.45, -0.3), columnspacing=1,
                    handlelength=1.4 if columns > 1 else 3, handletextpad=0.5)
    out = io.StringIO()
    # The picture grows to hold all its text. Asking savefig for that would draw it twice.
    whole = axes.get_tightbbox(FigureCanvasAgg(axes.figure).get_renderer(),
                               bbox_extra_artists=[axes.get_legend()] if legend else [])
    axes.figure.savefig(out, format="svg", metadata={"Date": None, "Creator": None},
                        bbox_inches=whole.transformed(axes.figure.dpi_scale_trans.inverted())
                        .padded(0.12))
    title = axes.get_title(loc="left").replace("\n", " ")
    return Chart(f"{title}. " + "; ".join(" ".join(item) for item in figures.items()) + ".",
                 out.getvalue(), caption)


def _line_style(name: str, position: int) -> dict[str, Any]:
    """A strategy keeps its look from chart to chart. `clone` mostly lies beneath `perf`."""
    known = list(catalog.strategies)
    index = known.index(name) if name in known else position + 1
    dashes = DASHES[name.startswith("array") if name in known
                    else position // len(COLOURS) % len(DASHES)]
    return {"color": COLOURS[index % len(COLOURS)], "linewidth": 3.5 if name == "clone" else 1.5,
            "linestyle": dashes}


def heap_by_category(workload: Workload) -> Chart:
    axes = new_axes(f"{workload.title}: peak heap", "MiB")
    results = workload.by_strategy()
    ends = [0.0] * len(results)
    legend = {}
    for index, metric in enumerate(workload.results[0].categories()):
        sizes = [(result.metric(metric) or 0) / MIB for result in results.values()]
        if any(sizes):
            legend[category_name(metric)] = axes.barh(
                range(len(results)), sizes, left=ends, color=COLOURS[index % len(COLOURS)])
            ends = [end + size for end, size in zip(ends, sizes)]
    for row, end in enumerate(ends):
        axes.annotate(show_bytes(end * MIB), (end, row), (3, 0), textcoords="offset points",
                      va="center", fontsize=8)
    axes.set_yticks(range(len(results)), [_short(name, 18) for name in results])
    axes.set_xlim(0, 1.25 * max(ends) or 1)
    axes.invert_yaxis()
    axes.grid(axis="y", visible=False)
    return finish(axes, legend, {name: show_bytes(end * MIB) for name, end in zip(results, ends)})


def timelines(title: str, results: dict[str, Result], which: str) -> list[Chart]:
    """Nothing if no result has that timeline."""
    curves = {name: result.data["timelines"][which] for name, result in results.items()
              if which in result.data.get("timelines", {})}
    names, most = list(curves), len(COLOURS) * len(DASHES)
    return [_timeline(title, {name: curves[name] for name in names[first:first + most]}, which)
            for first in range(0, len(names), most)]


def _timeline(title: str, curves: dict[str, Any], which: str) -> Chart:
    by_record = next(iter(curves.values()))["unit"] == "records"
    runs = {curve["run"] for curve in curves.values() if "run" in curve}
    title += f", run {' and '.join(map(str, sorted(runs)))}" if runs else ""
    axes = new_axes(title, "thousands of records" if by_record else "seconds", "MiB")
    legend = {}
    for position, (name, curve) in enumerate(curves.items()):
        sizes = [size / MIB for size in curve["bytes"]]
        legend[name], = axes.plot([i * curve["step"] / 1000 for i in range(len(sizes))], sizes,
                                  **_line_style(name, position))
    axes.set_ylim(bottom=0)
    peaks = {
        name: f"peaks at {show_bytes(max(curve['bytes'], default=0))}"
        for name, curve in curves.items()}
    return finish(axes, legend, peaks, *((3, REPLAY_CAPTION) if by_record
                                         else (1, CAPTIONS[which])))


def growth(axis: str, curves: dict[str, dict[int, float]]) -> Chart:
    axes = new_axes(f"Model bytes against {axis}", f"{axis} (both axes are logarithmic)")
    legend = {}
    for position, (name, points) in enumerate(curves.items()):
        legend[name], = axes.loglog(*zip(*sorted(points.items())), marker="o", markersize=3,
                                    **_line_style(name, position))
    sizes = sorted({size for points in curves.values() for size in points})
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.set_yscale("log", base=4)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: show_bytes(value)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_minor_locator(NullLocator())
    return finish(axes, legend, {
        name: f"from {show_bytes(points[min(points)])} to {show_bytes(points[max(points)])}"
        for name, points in curves.items()})


def rss_by_allocator(workload: Workload) -> Chart:
    axes = new_axes(f"{workload.title}: peak RSS", "", "MiB")
    strategies, allocators = list(workload.by_strategy()), workload.allocators()
    width = 0.8 / len(allocators)
    legend = {}
    for index, allocator in enumerate(allocators):
        legend[allocator] = axes.bar(
            [x - 0.4 + (index + 0.5) * width for x in range(len(strategies))],
            [(workload.figure(name, allocator, "peak_rss_bytes").value or 0) / MIB
             for name in strategies], width, color=COLOURS[(index + 4) % len(COLOURS)])
    axes.set_xticks(range(len(strategies)), [_short(name, 18) for name in strategies],
                    rotation=35, ha="right", fontsize=7)
    axes.grid(axis="x", visible=False)
    sizes = {name: workload.figure(name, allocators[0], "peak_rss_bytes").value
             for name in strategies}
    return finish(axes, legend, {name: f"{show_bytes(size or 0)} under {allocators[0]}"
                                 for name, size in sizes.items()}, 4)


def memory_against_time(workload: Workload) -> Chart:
    axes = new_axes(f"{workload.title}: size and speed", "replay time in ms", "peak heap in MiB")
    legend, figures = {}, {}
    for position, (name, result) in enumerate(workload.by_strategy().items()):
        seconds, size = result.metric("wall_seconds") or 0, result.metric("peak_heap_bytes") or 0
        legend[name] = axes.scatter(1000 * seconds, size / MIB,
                                    color=_line_style(name, position)["color"],
                                    marker="s" if name.startswith("array") else "o")
        figures[name] = f"{show_bytes(size)} in {show(seconds, '_seconds')}"
    axes.set_xlim(left=0)
    axes.set_ylim(bottom=0)
    return finish(axes, legend, figures, caption=f"{REPLAY_CAPTION} Times are medians.")
