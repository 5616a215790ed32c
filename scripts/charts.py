"""The report's charts, each an SVG narrow enough for a phone."""

import io
import textwrap
import warnings
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from bench_tables import Workload
from console import inert
from results import Result, category_name
from units import show_bytes

MIB = 1 << 20
# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ["#e69f00", "#d55e00", "#0072b2", "#cc79a7", "#009e73", "#56b4e9", "#777777", "#f0e442"]
STRATEGY_ORDER = ["clone", "perf", "shared", "skip-exec", "lean"]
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


def _short(text: str, width: int) -> str:
    return "\n".join(textwrap.wrap(inert(text), width, max_lines=2, placeholder="..."))


def _axes(title: str, x_label: str, y_label: str = "") -> Any:
    axes = Figure(figsize=(4.4, 3.1), layout="constrained").subplots()
    axes.set(title=_short(title, 40), xlabel=x_label, ylabel=y_label)
    return axes


def _finish(axes: Any, legend: dict[str, Any], columns: int = 3) -> Chart:
    axes.legend(list(legend.values()), [" " + _short(name, 50) for name in legend], ncol=columns,
                loc="upper center", bbox_to_anchor=(0.45, -0.24), columnspacing=1,
                handlelength=1.4, handletextpad=0.5)
    out = io.StringIO()
    axes.figure.savefig(out, format="svg", metadata={"Date": None, "Creator": None})
    return Chart(axes.get_title(loc="left"), out.getvalue())


def _line_style(name: str, position: int) -> dict[str, Any]:
    """The first two strategies mostly coincide, so one is drawn wide beneath the other."""
    index = STRATEGY_ORDER.index(name) if name in STRATEGY_ORDER else position + 1
    return {"color": COLOURS[index % len(COLOURS)], "linewidth": 3.5 if name == "clone" else 1.5}


def heap_by_category(workload: Workload) -> Chart:
    axes = _axes(f"{workload.name}: peak heap", "MiB")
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
    axes.set_yticks(range(len(results)), [_short(name, 12) for name in results])
    axes.set_xlim(0, 1.25 * max(ends) or 1)
    axes.invert_yaxis()
    axes.grid(axis="y", visible=False)
    return _finish(axes, legend)


def timelines(title: str, results: dict[str, Result], which: str) -> list[Chart]:
    """Nothing if no result has that timeline."""
    curves = {name: result.data["timelines"][which] for name, result in results.items()
              if which in result.data.get("timelines", {})}
    if not curves:
        return []
    by_record = next(iter(curves.values()))["unit"] == "records"
    axes = _axes(title, "thousands of records" if by_record else "seconds", "MiB")
    legend = {}
    for position, (name, curve) in enumerate(list(curves.items())[:len(COLOURS) - 1]):
        sizes = [size / MIB for size in curve["bytes"]]
        legend[name], = axes.plot([i * curve["step"] / 1000 for i in range(len(sizes))], sizes,
                                  **_line_style(name, position))
    axes.set_ylim(bottom=0)
    return [_finish(axes, legend, 3 if by_record else 1)]


def growth(axis: str, curves: dict[str, dict[int, float]]) -> Chart:
    axes = _axes(f"Model bytes against {axis}", f"{axis} (both axes are logarithmic)")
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
    return _finish(axes, legend)


def rss_by_allocator(workload: Workload) -> Chart:
    axes = _axes(f"{workload.name}: peak RSS", "strategy", "MiB")
    strategies, allocators = list(workload.by_strategy()), workload.allocators()
    width = 0.8 / len(allocators)
    legend = {}
    for index, allocator in enumerate(allocators):
        legend[allocator] = axes.bar(
            [x - 0.4 + (index + 0.5) * width for x in range(len(strategies))],
            [(workload.figure(name, allocator, "peak_rss_bytes") or 0) / MIB
             for name in strategies], width, color=COLOURS[(index + 4) % len(COLOURS)])
    axes.set_xticks(range(len(strategies)), [_short(name, 12) for name in strategies])
    axes.grid(axis="x", visible=False)
    return _finish(axes, legend, 4)
