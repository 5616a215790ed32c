"""The commands that present results: render, and the last step of bench, run and elf."""

import shutil
import sys
from pathlib import Path

import pprof
import profile_tables
import results as results_file
import tables
import views
from console import note
from failure import BadInput
from files import write_text
from results import Result

COMMIT_MESSAGE_COLUMNS = 72
EXPORTS = {"markdown": "tables.md", "csv": "tables.csv", "text": "tables.txt"}


def formatted(results: list[Result], form: str) -> str:
    if form == "json":
        return results_file.to_json(results)
    if form == "markdown":
        return tables.as_markdown(views.for_export(results, with_details=True))
    if form == "csv":
        return tables.as_csv(views.for_export(results, with_details=True))
    if form == "text":
        return tables.as_text(views.for_export(results, with_details=False),
                              COMMIT_MESSAGE_COLUMNS, with_commands=False)
    columns = shutil.get_terminal_size((130, 24)).columns if sys.stdout.isatty() else 130
    return tables.as_text(views.for_terminal(results), max(columns, 40), with_commands=True)


def _write_report(results: list[Result], folder: Path) -> None:
    import page  # matplotlib takes half a second to load, and tables do not need it

    write_text(folder / "report.html", page.render(results))
    for form, name in EXPORTS.items():
        write_text(folder / name, formatted(results, form))


def _write_differences(results: list[Result], folder: Path) -> None:
    for result in results:
        for profile in profile_tables.profiles_of(result):
            if table := profile_tables.difference(result, profile, results, most=None):
                write_text((folder / profile["dump"]).with_suffix(".diff.txt"),
                           tables.as_text([table], 130, with_commands=False))


def _show(results: list[Result], form: str, folder: Path | None) -> None:
    if folder:
        _write_report(results, folder)
    print(formatted(results, form), end="", flush=True)
    if folder:
        note(f"wrote {folder / 'report.html'}")


def render(paths: list[str], form: str, folder: Path | None) -> None:
    results = results_file.merged(results_file.load(paths))
    if not results:
        raise BadInput(f"there are no results in {', '.join(paths)}")
    _show(results, form, folder)


def finish(path: str, form: str, folder: Path | None) -> None:
    """Completes freshly measured results with what pprof says of their dumps."""
    results = results_file.load([path])
    if folder:
        if count := sum(len(result.items("profiles")) for result in results):
            note(f"running pprof on {count} heap profile{'s' * (count > 1)}")
        pprof.add_functions(results, folder)
        write_text(folder / "results.json", results_file.to_json(results))
        _write_differences(results, folder)
    _show(results, form, folder)
