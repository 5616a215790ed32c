"""report.html: one file, with nothing to fetch, that reads without its script too."""

import base64
import hashlib
import re
from pathlib import Path

from base.units import show
from page import bench_page, markup, profiles, run_page
from page.markup import Places, anchor, escaped, folded
from results.results import Result
from views import bench_tables, elf_tables, profile_tables, run_tables
from views.views import View, other_results, provenance

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-%s'"


def _command_of(result: Result) -> str:
    return result.text("repeat" if result.text("kind") == "run" else "command")


def _places(view: View) -> Places:
    shown = [] if view.is_difference else run_tables.in_focus(view.results) + [
        result for workload in bench_tables.workloads(view.results) for result in workload.results]
    profiled = {profiles.key(result) for result in shown if profile_tables.profiles_of(result)}
    return {result.name: {words: key for words, key, exists in (
        ("profile", profiles.key(result), profiles.key(result) in profiled),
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


def _result_sections(results: list[Result], folder: Path, places: Places) -> dict[str, str]:
    return {
        **bench_page.sections(results, folder, places),
        "Relocations": markup.tables(elf_tables.startup_costs(results)),
        "Other results": markup.tables(other_results(results)),
    }


def _sections(view: View, folder: Path, files: list[str]) -> dict[str, str]:
    alarms = "".join(f'<p class="alarm" role="alert">{escaped(text)}</p>' for text in view.warnings)
    places = _places(view)
    tables = markup.tables(view.answer, places) * (not view.is_of_runs)
    return {
        "The answer": alarms + run_page.answer(view) + tables
        + markup.paragraphs([] if view.is_difference else bench_tables.glossary(view.results)),
        **run_page.sections(view, folder, places),
        **({} if view.is_difference else _result_sections(view.results, folder, places)),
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
