"""The report's charts, each an SVG narrow enough for a phone."""

import io
import textwrap
import warnings
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from base.console import inert
from base.units import show_bytes
from results.results import Result

MIB = 1 << 20
# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ["#e69f00", "#d55e00", "#0072b2", "#cc79a7", "#009e73", "#56b4e9", "#777777", "#b8a900"]
DASHES = ["-", "--", ":"]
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


def short(text: str, width: int) -> str:
    return "\n".join(textwrap.wrap(inert(text), width, max_lines=12, placeholder="..."))


def new_axes(title: str, x_label: str, y_label: str = "") -> Any:
    axes = Figure(figsize=(4.4, 2.6)).subplots()
    axes.set(title=short(title, 40), xlabel=x_label, ylabel=y_label)
    return axes


def finish(axes: Any, legend: dict[str, Any], figures: dict[str, str], columns: int = 3,
           caption: str = "") -> Chart:
    """`figures` say in words what the chart shows, for those who cannot see it."""
    if legend:
        axes.legend(list(legend.values()), [" " + short(name, 50) for name in legend],
                    ncol=columns, loc="upper center", bbox_to_anchor=(0.45, -0.3), columnspacing=1,
                    handlelength=1.4 if columns > 2 else 3.5, handletextpad=0.5)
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


def _line_style(position: int) -> dict[str, Any]:
    return {"color": COLOURS[(position + 1) % len(COLOURS)], "linewidth": 1.5,
            "linestyle": DASHES[position // len(COLOURS) % len(DASHES)]}


def timelines(title: str, results: dict[str, Result], which: str) -> list[Chart]:
    """Nothing if no result has that timeline."""
    curves = {name: result.data["timelines"][which] for name, result in results.items()
              if which in result.data.get("timelines", {})}
    names, most = list(curves), len(COLOURS) * len(DASHES)
    return [_timeline(title, {name: curves[name] for name in names[first:first + most]}, which)
            for first in range(0, len(names), most)]


def _timeline(title: str, curves: dict[str, Any], which: str) -> Chart:
    runs = {curve["run"] for curve in curves.values() if "run" in curve}
    title += f", run {' and '.join(map(str, sorted(runs)))}" if runs else ""
    axes = new_axes(title, "seconds", "MiB")
    legend = {}
    for position, (name, curve) in enumerate(curves.items()):
        sizes = [size / MIB for size in curve["bytes"]]
        legend[name], = axes.plot([i * curve["step"] / 1000 for i in range(len(sizes))], sizes,
                                  **_line_style(position))
    axes.set_ylim(bottom=0)
    peaks = {
        name: f"peaks at {show_bytes(max(curve['bytes'], default=0))}"
        for name, curve in curves.items()}
    return finish(axes, legend, peaks, 1, CAPTIONS[which])
