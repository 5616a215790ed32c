"""The commands that present results: render, diff, and the last step of bench, run and elf."""

import shutil
import sys
from pathlib import Path

from base import tables
from base.console import RED, note, warn
from base.failure import OVER_BUDGET, BadInput, BrokenMeasurement, require
from base.files import print_text, refuse_to_overwrite, write_text
from base.settings import Settings
from results import results as results_file, wrappers
from results.findings import Kind
from results.results import Result
from views import differences, profile_tables, verdicts, views
from views.views import View

EXPORTS = {"markdown": "tables.md", "csv": "tables.csv", "text": "tables.txt"}
PAGE = "report.html"


def formatted(view: View, form: str, is_short: bool = False) -> str:
    if form == "json":
        found = [verdicts.as_json(finding) for finding in view.findings]
        return results_file.to_json(view.results, found if view.is_difference else None)
    if form == "markdown":
        return tables.as_markdown(view.for_export(with_details=True))
    if form == "csv":
        return tables.as_csv(view.for_export(with_details=True))
    if form == "text":
        return tables.as_text(view.for_export(with_details=False), tables.MAIL_COLUMNS,
                              with_commands=False)
    columns = shutil.get_terminal_size((130, 24)).columns if sys.stdout.isatty() else 130
    return tables.as_text(view.for_terminal(is_short), max(columns, 40), with_commands=True)


def _write_report(view: View, folder: Path) -> None:
    require("matplotlib")
    from page import page  # matplotlib takes half a second to load, and tables do not need it

    for form, name in EXPORTS.items():
        write_text(folder / name, formatted(view, form))
    write_text(folder / PAGE, page.render(view, folder, [results_file.NAME, *EXPORTS.values()]))
    note(f"wrote {folder / PAGE}")


def _show(view: View, settings: Settings, is_short: bool) -> None:
    print_text(formatted(view, settings.text("format", "table"), is_short))
    if settings.flag("output"):
        _write_report(view, Path(settings.text("output")))


def _check_folder(settings: Settings, may_be_an_input: bool) -> None:
    """A folder must not show one invocation's results beside another's report."""
    if not settings.flag("output"):
        return
    folder = Path(settings.text("output"))
    inputs = [results_file.file_of(path) for path in settings.all("results")]
    refuse_to_overwrite((folder / name for name in (PAGE, *EXPORTS.values())), inputs)
    there = folder / results_file.NAME
    if there.exists() and not (may_be_an_input and there.resolve() in (
            Path(path).resolve() for path in inputs)):
        raise BadInput(f"{folder} holds other results; choose another folder with -o")


def _load(paths: list[str]) -> list[Result]:
    results = results_file.merged(results_file.load(paths))
    if not results:
        raise BadInput(f"there are no results in {', '.join(paths)}")
    return results


def render(settings: Settings) -> None:
    _check_folder(settings, may_be_an_input=True)
    results = wrappers.alike(_load(settings.all("results")), settings.all("wrapper"))
    _show(views.of_results(results), settings, is_short=False)


def diff(settings: Settings) -> int:
    _check_folder(settings, may_be_an_input=False)
    old, new = (_load([path]) for path in settings.all("results"))
    both = wrappers.alike(old + new, settings.all("wrapper"))
    view = differences.view(both[:len(old)], both[len(old):])
    if settings.flag("threshold"):
        view.threshold = float(settings.text("threshold").rstrip("% ")) / 100
    for warning in view.warnings:
        warn(warning)
    _show(view, settings, is_short=not settings.flag("verbose"))
    if view.threshold is None:
        return 0
    if any("incomplete" in result.head for result in old + new):
        raise BrokenMeasurement("incomplete results cannot be held to --threshold")
    grown = [finding for finding in view.findings if finding.is_over(view.threshold)]
    for finding in grown:
        note(verdicts.sentence(finding), "over the threshold: ", RED)
    for finding in view.findings if not grown else ():
        if finding.kind == Kind.UNKNOWN:
            raise BrokenMeasurement(f"{finding.result.name} has no sound figure to hold to "
                                    "--threshold")
    return OVER_BUDGET if grown else 0


def finish(settings: Settings) -> None:
    """Shows freshly measured results, whose folder is not yet marked as complete."""
    path = settings.text("results")
    results = results_file.results_in(results_file.load_document(path), Path(path).parent)
    for result in results if settings.flag("output") else []:
        for profile in profile_tables.profiles_of(result):
            if base := profile_tables.base_of(result, profile, results):
                name = profile["proto"].removesuffix(".pb.gz") + ".diff.txt"
                shown = profile_tables.differences(*base, result, profile, most=None)
                write_text(result.folder / name, tables.as_text(shown, 130, with_commands=False))
    if settings.text("format") != "json":
        results = wrappers.alike(results, [])
    _show(views.of_results(results), settings, is_short=not settings.flag("verbose"))
