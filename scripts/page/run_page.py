"""The page of run and diff: the answer, one picture of where the footprint is, then the detail."""

from pathlib import Path

from base.tables import MAIL_COLUMNS, as_text
from base.units import show_bytes
from page import markup, profiles, run_charts, shares
from page.markup import Places, escaped, folded
from results import holders
from results.findings import Finding
from results.results import Result, of_kind, reference_of
from views import (holder_tables, profile_tables, run_breakdowns, run_tables, saving_tables,
                   verdicts)
from views.views import View


def _line(text: str, finding: Finding | None, threshold: float | None) -> str:
    if not finding:
        return markup.paragraphs([text], "lead")
    is_over = threshold is not None and finding.is_over(threshold)
    return (f'<p class="lead finding" data-kind="{finding.kind.value}">{escaped(text)}'
            + ' <strong class="over">It is over the threshold.</strong>' * is_over + "</p>")


def answer(view: View) -> str:
    found = {verdicts.sentence(finding): finding for finding in view.findings}
    short = as_text(view.for_terminal(is_short=True)[:-1], MAIL_COLUMNS, with_commands=False)
    return ("".join(_line(text, found.get(text), view.threshold) for text in view.lead)
            + markup.for_mail(short, "answer") * view.is_of_runs)


def _shown(runs: list[Result]) -> dict[str, Result]:
    """Those in focus and what they are compared with, by names that tell them apart."""
    focus = run_tables.in_focus(runs)
    shown = [run for run in runs if run in focus or any(
        reference_of(other, runs) is run for other in focus)]
    by_label = {run.text("label"): run for run in shown}
    return by_label if len(by_label) == len(shown) else {run.name: run for run in shown}


def _holders_at(moment: str, before: Result | None, run: Result, folder: Path) -> str:
    """What changed comes first, where there is something to compare with."""
    profile, base = holders.profile_of(run, moment), before and holders.profile_of(before, moment)
    compared = holder_tables.difference(before, run, moment) if moment != "growth" else []
    graph = (profiles.flame_difference(before, base, run, profile) if before and base and profile
             else "") or (profiles.flame(run, profile) if profile else "")
    return (markup.tables(compared + holder_tables.table(run, moment)) + graph
            + profiles.files(run, profile, folder))


def _holders(before: Result | None, run: Result, folder: Path) -> str:
    """The moment that the answer speaks of is open."""
    leading = "growth" if run.text("leak") == "yes" and holders.rows(run, "growth") else "peak"
    parts = {moment: _holders_at(moment, before, run, folder)
             for moment in holder_tables.moments(run)}
    return parts.pop(leading, "") + "".join(
        folded(f"{holder_tables.TITLES[moment]}: {run.text('label')}", part)
        for moment, part in parts.items())


def _savings(run: Result, folder: Path) -> str:
    """As paragraphs, since the evidence and the remedy are sentences."""
    entries = [f'<dt><b>{show_bytes(saving.bytes)}</b> {escaped(saving.kind.replace("_", " "))}: '
               f"{escaped(saving.place)}</dt><dd>{escaped(saving.evidence)} "
               f"<em>{escaped(saving.remedy)}</em></dd>" for saving in saving_tables.savings(run)]
    if not entries:
        return ""
    largest, rest = entries[:saving_tables.ROWS_EXPLAINED], entries[saving_tables.ROWS_EXPLAINED:]
    return (f'<h3>{escaped(run.text("label"))}</h3><dl class="savings">{"".join(largest)}</dl>'
            + folded(f"{len(rest)} smaller ones",
                     f'<dl class="savings">{"".join(rest)}</dl>' * bool(rest))
            + profiles.files(run, run.data.get("savings_summary", {}), folder))


def _stacks(view: View, run: Result, folder: Path) -> str:
    before = reference_of(run, view.results)
    if not view.is_difference:
        return folded(run.name, profiles.of_results([run], view.results, folder), profiles.key(run))
    return "" if not before else folded(run_tables.saved_name(run), "".join(
        markup.tables(profile_tables.differences(before, base, run, profile))
        + profiles.flame_difference(before, base, run, profile)
        for base, profile in profile_tables.best_pairs(before, run)))


def sections(view: View, folder: Path, places: Places) -> dict[str, str]:
    runs = of_kind(view.results, "run")
    shown = _shown(runs)
    over_time = markup.charts(run_charts.footprints(list(shown.values())))
    by_commit = markup.charts(run_charts.series(*item) for item in run_tables.series(runs).items())
    subjects = [run for run in run_tables.in_focus(runs) if run in run_tables.subjects(runs)]
    listed = saving_tables.tables(runs)
    figures = [table for table in view.answer if table not in listed]
    is_server = any(run.text("leak") for run in runs)
    return {
        "Where the footprint is": shares.picture(shown) + over_time * is_server + by_commit,
        "Who holds it": "".join(_holders(reference_of(run, runs), run, folder) for run in subjects),
        "What could be saved": "".join(_savings(run, folder) for run in subjects),
        "Figures": markup.tables(figures, places) * view.is_of_runs,
        "Memory over time": over_time * (not is_server) + folded(
            "The heap and RSS of the largest process",
            markup.charts(run_charts.largest_processes(runs))),
        "Parts and processes": "".join(
            folded(label, markup.tables(run_breakdowns.of_result(run)))
            for label, run in shown.items()),
        "Call stacks": "".join(_stacks(view, run, folder) for run in (
            view.results if view.is_difference else run_tables.in_focus(runs))),
    }
