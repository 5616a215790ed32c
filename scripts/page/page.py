"""report.html: one file, with nothing to fetch, that reads without its script too."""

import base64
import hashlib
import os
import re
from pathlib import Path
from typing import Iterable

from base.units import show
from page import charts, flames, markup
from page.markup import Places, anchor, escaped, folded
from results.results import Json, Result, grouped, of_kind, reference_of
from views import bench_tables, elf_tables, profile_tables, run_breakdowns, run_tables
from views.views import View, other_results, provenance

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-%s'"
PPROF_LINES = 25
PPROF_BYTES = 1 << 16


def _charts(drawn: Iterable[charts.Chart]) -> str:
    # As images, so that no name inside a chart can reach the page.
    images = "".join(
        f'<figure><img alt="{escaped(chart.description)}" '
        f'src="data:image/svg+xml;base64,{base64.b64encode(chart.svg.encode()).decode()}">'
        f"<figcaption>{escaped(chart.caption)}</figcaption></figure>\n"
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


def _flames(title: str, profile: Json, base: Json | None = None) -> str:
    def stacks(side: Json) -> dict[str, float]:
        return {stack: size / side.get("seconds", 1) for stack, size in side["stacks"].items()}

    return flames.graph(title, stacks(profile), base and stacks(base),
                        "_bytes_per_second" if "seconds" in profile else "_bytes")


def _flame_difference(reference: Result, base: Json, result: Result, profile: Json) -> str:
    if not base["stacks"] or not profile["stacks"]:
        return ""
    return _flames(f"From {profile_tables.label(reference, base)} to "
                   f"{profile_tables.label(result, profile)}", profile, base)


def _profile(result: Result, profile: Json, results: list[Result], folder: Path) -> str:
    base = profile_tables.base_of(result, profile, results)
    files = {key: path for key in ("dump", "proto", "folded", "top")
             if (path := _own_file(result, profile.get(key)))}
    top = ""
    if "top" in files:
        with files["top"].open(errors="replace") as file:
            top = "\n".join(file.read(PPROF_BYTES).splitlines()[:PPROF_LINES])
    return (markup.tables(profile_tables.of_profile(result, profile, results))
            + _flames(profile_tables.label(result, profile), profile)
            + (_flame_difference(*base, result, profile) if base else "")
            + folded("pprof's own table", markup.preformatted(top, "mail"))
            + markup.links({path.name: os.path.relpath(path, folder) for path in files.values()}))


def _profiles(shown: list[Result], results: list[Result], folder: Path) -> str:
    return "".join(_profile(result, profile, results, folder)
                   for result in shown for profile in profile_tables.profiles_of(result))


def _profile_key(result: Result) -> str:
    """A strategy's profiles are shown together, whichever allocator each came from."""
    is_replay = result.text("kind") == "replay"
    return anchor("profile", f"{result.text('workload')}/{result.text('strategy')}" if is_replay
                  else result.name)


def _run_profiles(results: list[Result], folder: Path) -> str:
    return "".join(f'<div id="{_profile_key(result)}">{content}</div>'
                   for result in run_tables.in_focus(results)
                   if (content := _profiles([result], results, folder)))


def _strategy_profiles(workload: bench_tables.Workload, folder: Path) -> str:
    return folded(f"{workload.title}: callers, flame graphs and differences", "".join(
        folded(group[0].text("strategy"), _profiles(group, workload.results, folder), key)
        for key, group in grouped(workload.results, _profile_key).items()))


def _command_of(result: Result) -> str:
    return result.text("repeat" if result.text("kind") == "run" else "command")


def _places(view: View) -> Places:
    shown = [] if view.is_difference else run_tables.in_focus(view.results) + [
        result for workload in bench_tables.workloads(view.results) for result in workload.results]
    profiled = {_profile_key(result) for result in shown if profile_tables.profiles_of(result)}
    return {result.name: {words: key for words, key, exists in (
        ("profile", _profile_key(result), _profile_key(result) in profiled),
        ("command", anchor("command", result.name), _command_of(result))) if exists}
        for result in view.results}


def _commands(results: list[Result]) -> str:
    """Each result's command, under the figure that it gives."""
    entries = []
    for result in results:
        metric = next((m for m in ("peak_heap_bytes", "predicted_heap_bytes", "relocations")
                       if result.metric(m) is not None), None)
        command = _command_of(result)
        value = result.metric(metric) if metric else None
        if command:
            exact = "--json" in command.split()  # or it prints a table, with round figures
            figure = "" if value is None else (
                f": {metric} " + (f"{value:,.0f}" if exact else show(value, str(metric))))
            entries.append(f'<dt id="{anchor("command", result.name)}">'
                           f"{escaped(result.name + figure)}</dt>"
                           f"<dd>{markup.command(command)}</dd>")
    return folded("The command for each result", f"<dl>{''.join(entries)}</dl>" if entries else "")


def _difference_sections(view: View) -> dict[str, str]:
    pairs = zip(view.results[::2], view.results[1::2])
    return {"Stacks": markup.tables(view.rest) + "".join(
        _flame_difference(old, base, new, profile) for old, new in pairs
        for base, profile in profile_tables.best_pairs(old, new)),
        "Memory over time": _charts(_run_charts(view.results))}


def _workload_tables(workload: bench_tables.Workload, places: Places) -> str:
    return markup.table(bench_tables.strategies(workload), places) + folded(
        "By allocator, and what the forks cost",
        markup.tables(bench_tables.details(workload), places))


def _result_sections(results: list[Result], folder: Path, places: Places) -> dict[str, str]:
    workloads = bench_tables.workloads(results)
    timelines = (chart for w in workloads
                 for chart in charts.timelines(w.title, w.by_strategy(), "heap"))
    growth = (charts.growth(*item) for item in bench_tables.sweeps(results).items())
    return {
        "Peak heap by category": _charts(map(charts.heap_by_category, workloads)),
        "Heap over the replay": _charts(timelines),
        "Memory over time": _charts(_run_charts(results)),
        "Where it goes": markup.tables(run_breakdowns.breakdowns(results)),
        "Growth": _charts(growth) + markup.tables(bench_tables.growth(results)),
        "Memory against time": _charts(map(charts.memory_against_time, workloads)),
        "Strategies and allocators": _charts(map(charts.rss_by_allocator, workloads))
        + "".join(_workload_tables(workload, places) for workload in workloads)
        + markup.paragraphs(bench_tables.LEGEND if workloads else []),
        "Profiles": _run_profiles(results, folder)
        + "".join(_strategy_profiles(workload, folder) for workload in workloads),
        "Build-ids": markup.tables(bench_tables.build_ids(results)),
        "Relocations": markup.tables(elf_tables.startup_costs(results)),
        "Other results": markup.tables(other_results(results)),
    }


def _sections(view: View, folder: Path, files: list[str]) -> dict[str, str]:
    alarms = "".join(f'<p class="alarm" role="alert">{escaped(text)}</p>' for text in view.warnings)
    places = _places(view)
    details = (_difference_sections(view) if view.is_difference
               else _result_sections(view.results, folder, places))
    return {
        "The answer": alarms + markup.paragraphs(view.lead, "lead")
        + markup.tables(view.answer, places)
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
    style, script = (Path(__file__).with_name(name).read_text(encoding="utf-8")
                     for name in ("report.css", "report.js"))
    policy = POLICY % base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    name = escaped(view.title)
    sections = [(re.sub(r"\W+", "-", title.lower()), title, content)
                for title, content in _sections(view, folder, files).items() if content]
    contents = "".join(f'<a href="#{key}">{title}</a>' for key, title, _ in sections)
    body = "".join(f'<section id="{key}"><h2>{title}</h2>\n{content}</section>\n'
                   for key, title, content in sections)
    return ('<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
            f"<title>{name}</title><style>{style}</style></head>\n"
            f'<body><h1>{name}</h1>\n<nav aria-label="Contents">{contents}</nav>\n'
            f"<main>{body}</main><script>{script}</script></body></html>\n")
