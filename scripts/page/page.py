"""report.html: one file, with no script and nothing to fetch."""

import base64
import os
import re
from pathlib import Path
from typing import Iterable

from base.units import show
from page import charts, flames, markup
from page.markup import escaped, folded
from results.results import Json, Result, grouped, of_kind, reference_of
from views import bench_tables, elf_tables, profile_tables, run_breakdowns, run_tables
from views.views import View, other_results, provenance

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
PPROF_LINES = 25
PPROF_BYTES = 1 << 16


def _charts(drawn: Iterable[charts.Chart]) -> str:
    # As images, so that no name inside a chart can reach the page.
    images = "".join(
        f'<img alt="{escaped(chart.description)}" '
        f'src="data:image/svg+xml;base64,{base64.b64encode(chart.svg.encode()).decode()}">\n'
        for chart in drawn)
    return f'<div class="charts">{images}</div>' if images else ""


def _run_charts(results: list[Result]) -> list[charts.Chart]:
    runs = of_kind(results, "run")
    drawn = [charts.series(name, steps) for name, steps in run_tables.series(runs).items()]
    groups = grouped(run_tables.in_focus(runs), lambda run: (reference_of(run, runs) or run).name)
    for first, group in groups.items():
        labelled = {r.text("label"): r for r in runs if r.name == first or r in group}
        drawn += [chart for result in labelled.values() for chart in charts.footprint(result)]
        for which, title in (("heap", "Heap"), ("rss", "RSS")):
            drawn += charts.timelines(f"{title} over time, {group[0].text('allocator')}",
                                      labelled, which)
    return drawn


def _own_file(result: Result, name: str | None) -> Path | None:
    """Results may come from anyone, so only a file in their own folder of profiles counts."""
    if not name or not re.fullmatch(r"profiles/[\w.+-]+", name):
        return None
    path = result.folder / name
    return path if os.path.isfile(path) and not path.is_symlink() else None


def _flame_difference(reference: Result, base: Json, result: Result, profile: Json) -> str:
    if not base["stacks"] or not profile["stacks"]:
        return ""
    return flames.graph(
        f"From {profile_tables.label(reference, base)} to "
        f"{profile_tables.label(result, profile)}", profile["stacks"], base["stacks"])


def _profile(result: Result, profile: Json, results: list[Result], folder: Path) -> str:
    base = profile_tables.base_of(result, profile, results)
    files = {key: path for key in ("dump", "proto", "folded", "top")
             if (path := _own_file(result, profile.get(key)))}
    top = ""
    if "top" in files:
        with files["top"].open(errors="replace") as file:
            top = "\n".join(file.read(PPROF_BYTES).splitlines()[:PPROF_LINES])
    return (markup.tables(profile_tables.of_profile(result, profile, results))
            + flames.graph(profile_tables.label(result, profile), profile["stacks"])
            + (_flame_difference(*base, result, profile) if base else "")
            + folded("pprof's own table", markup.preformatted(top, "mail"))
            + markup.links({path.name: os.path.relpath(path, folder) for path in files.values()}))


def _profiles(shown: list[Result], results: list[Result], folder: Path) -> str:
    return "".join(_profile(result, profile, results, folder)
                   for result in shown for profile in profile_tables.profiles_of(result))


def _commands(results: list[Result]) -> str:
    """Each result's command, under the figure that it gives."""
    entries = []
    for result in results:
        metric = next((m for m in ("peak_heap_bytes", "predicted_heap_bytes", "relocations")
                       if result.metric(m) is not None), None)
        command = result.text("repeat" if result.text("kind") == "run" else "command")
        value = result.metric(metric) if metric else None
        if command:
            exact = "--json" in command.split()  # or it prints a table, with round figures
            figure = "" if value is None else (
                f": {metric} " + (f"{value:,.0f}" if exact else show(value, str(metric))))
            entries.append(f"<dt>{escaped(result.name + figure)}</dt>"
                           f"<dd>{markup.preformatted(command, 'command')}</dd>")
    return folded("The command for each result", f"<dl>{''.join(entries)}</dl>" if entries else "")


def _difference_sections(view: View) -> dict[str, str]:
    pairs = zip(view.results[::2], view.results[1::2])
    return {"Stacks": markup.tables(view.rest) + "".join(
        _flame_difference(old, base, new, profile) for old, new in pairs
        for base, profile in profile_tables.best_pairs(old, new)),
        "Memory over time": _charts(_run_charts(view.results))}


def _workload_tables(workload: bench_tables.Workload) -> str:
    return markup.table(bench_tables.strategies(workload)) + folded(
        "By allocator, and what each operation costs",
        markup.tables(bench_tables.details(workload)))


def _result_sections(results: list[Result], folder: Path) -> dict[str, str]:
    workloads = bench_tables.workloads(results)
    timelines = (chart for w in workloads
                 for chart in charts.timelines(w.title, w.by_strategy(), "heap"))
    growth = (charts.growth(*item) for item in bench_tables.sweeps(results).items())
    profiles = (folded(f"{w.title}: callers, flame graphs and differences",
                       _profiles(w.results, w.results, folder)) for w in workloads)
    return {
        "Peak heap by category": _charts(map(charts.heap_by_category, workloads)),
        "Heap over the replay": _charts(timelines),
        "Memory over time": _charts(_run_charts(results)),
        "Where it goes": markup.tables(run_breakdowns.breakdowns(results)),
        "Growth": _charts(growth) + markup.tables(bench_tables.growth(results)),
        "Memory against time": _charts(map(charts.memory_against_time, workloads)),
        "Strategies and allocators": _charts(map(charts.rss_by_allocator, workloads))
        + "".join(map(_workload_tables, workloads))
        + markup.paragraphs(bench_tables.LEGEND if workloads else []),
        "Heap profiles": _profiles(run_tables.in_focus(results), results, folder)
        + "".join(profiles),
        "Build-ids": markup.tables(bench_tables.build_ids(results)),
        "Relocations": markup.tables(elf_tables.startup_costs(results)),
        "Other results": markup.tables(other_results(results)),
    }


def _sections(view: View, folder: Path, files: list[str]) -> dict[str, str]:
    alarms = "".join(f'<p class="alarm" role="alert">{escaped(text)}</p>' for text in view.warnings)
    details = (_difference_sections(view) if view.is_difference
               else _result_sections(view.results, folder))
    return {
        "The answer": alarms + markup.paragraphs(view.lead, "lead") + markup.tables(view.answer)
        + markup.paragraphs([] if view.is_difference else bench_tables.glossary(view.results)),
        **details,
        "Versions, and how to repeat this": markup.paragraphs(
            ["Run any command on this page from the folder in which the measuring command below "
             "was run. Paths that are not absolute start there."])
        + markup.tables(provenance(view.results)) + _commands(view.results)
        + markup.links({name: name for name in files if (folder / name).exists()}),
    }


def render(view: View, folder: Path, files: list[str]) -> str:
    """`folder` is where the page goes, and `files` are those there that it may link to."""
    style = (Path(__file__).parent / "report.css").read_text(encoding="utf-8")
    sections = [(re.sub(r"\W+", "-", title.lower()), title, content)
                for title, content in _sections(view, folder, files).items() if content]
    contents = "".join(f'<a href="#{key}">{title}</a>' for key, title, _ in sections)
    body = "".join(f'<section id="{key}"><h2>{title}</h2>\n{content}</section>\n'
                   for key, title, content in sections)
    return ('<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">\n'
            f"<title>mapbench report</title><style>{style}</style></head>\n"
            f'<body><h1>mapbench report</h1>\n<nav aria-label="Contents">{contents}</nav>\n'
            f"<main>{body}</main></body></html>\n")
