"""The tables of real programs: what run measures."""

from base.tables import Cell, Table
from base.units import show
from results import findings, noise
from results.findings import FOOTPRINT, GROWTH, RSS
from results.results import Result, grouped, of_kind, reference_of

FOOTPRINT_ROWS = {"peak footprint": FOOTPRINT}
SERVER_ROWS = {"leak": GROWTH}
HEAP_ROWS = {"peak heap": "peak_heap_bytes", "allocations": "allocations"}
RSS_ROWS = {"peak RSS": "peak_rss_bytes", "anonymous RSS": "peak_rss_anonymous_bytes",
            "file-backed RSS": "peak_rss_file_bytes"}
TREE_ROWS = {"processes": "processes", "heap, whole tree": "peak_tree_heap_bytes",
             "PSS, whole tree": "peak_tree_pss_bytes",
             "of it anonymous": "peak_tree_pss_anonymous_bytes"}
END_ROWS = {"footprint at the end": "final_footprint_bytes", "heap at the end": "final_heap_bytes",
            "RSS at the end": "final_rss_bytes"}
TIME_ROWS = {"wall time": "wall_seconds", "CPU time": "cpu_seconds"}
LIMIT = "suggested_limit_bytes"
LIMIT_ROWS = {"container limit": LIMIT}
MAIN_ROWS = ["peak footprint", "peak heap", "peak RSS", "processes", "leak", "container limit",
             "wall time", "CPU time"]
AGES = (" (old)", " (new)")  # that diff adds to names

FOOTPRINT_LEGEND = ("The footprint is what all its processes hold at one moment that the kernel "
                    "cannot drop, each page counted once. The heap is what was requested from "
                    "malloc. RSS is the pages that one process has in memory, those of files too.")
TREE_LEGEND = ("The whole tree is all processes at one moment, with what they share counted once; "
               "the peak heap and RSS are those of the largest process. Allocations and CPU time "
               "are sums. PSS is like RSS, but divides each shared page among its users.")


def is_tree(result: Result) -> bool:
    return (result.metric("processes") or 0) > 1 or len(result.items("programs")) > 1


def _notes(shown: list[Result]) -> list[str]:
    notes = []
    for result in shown:
        for reason in dict.fromkeys(result.data.get("missing", {}).values()):
            notes.append(f"Some figures of {result.text('label')} are left out: {reason}.")
        for reason in dict.fromkeys(result.data.get("at_least", {}).values()):
            notes.append(f"Some figures of {result.text('label')} may be too low: {reason}.")
        for reason in dict.fromkeys(result.data.get("at_most", {}).values()):
            notes.append(f"The times of {result.text('label')} may be too high: {reason}.")
        if "once" in result.data.get("settings", {}):
            notes.append("All is from one execution, so RSS and time include the probe's own.")
    verdicts = [result.data["same_output"] for result in shown if "same_output" in result.data]
    if verdicts:
        notes.append("The output is the same." if all(verdicts) else
                     "THE OUTPUT DIFFERS, so no saving here counts.")
    return list(dict.fromkeys(notes))


def rows_for(shown: list[Result]) -> dict[str, str]:
    rows = FOOTPRINT_ROWS | HEAP_ROWS | RSS_ROWS
    if any(map(is_tree, shown)):
        has_pss = any(result.metric("peak_tree_pss_bytes") for result in shown)
        rows |= TREE_ROWS if has_pss else {"RSS, all processes": "peak_tree_rss_bytes"}
    if any(result.metric("final_rss_bytes") or result.metric("final_footprint_bytes")
           for result in shown):
        rows |= END_ROWS
    return {label: metric for label, metric in (rows | SERVER_ROWS | LIMIT_ROWS
                                                | TIME_ROWS).items()
            if any(result.metric(metric) is not None or metric in result.data.get("missing", {})
                   for result in shown)}


def figure(result: Result, metric: str) -> Cell:
    """A leak alone has a rate, and has no limit: the table and the opening tell one story."""
    growth, answer = findings.growth_of(result), result.text("leak")
    if metric == LIMIT and answer == "yes":
        return Cell("none, as it leaks")
    if metric != GROWTH or not answer:
        return noise.figure(result, metric)
    if answer == "unknown" or not growth:
        return Cell("unknown")
    return (Cell.of(growth.value, GROWTH) if answer == "yes"
            else Cell(f"no, under {show(growth.high, GROWTH)}", 0))


def _changes(before: Result, after: Result, metric: str) -> list[Cell]:
    """The findings speak of leaks, and a limit only follows from the footprint."""
    is_compared = metric not in (SERVER_ROWS | LIMIT_ROWS).values()
    return noise.change(before, after, metric) if is_compared else [Cell("")] * 2


def _table(title: str, columns: list[str], shown: list[Result]) -> Table:
    table = Table(title, ["", *columns], notes=_notes(shown),
                  about=[result.name for result in shown])
    for label, metric in rows_for(shown).items():
        changes = _changes(shown[0], shown[1], metric) if shown[1:] else []
        table.add(label, *(figure(result, metric) for result in shown), *changes)
    return table


def saved_name(result: Result) -> str:
    return result.name.removesuffix(AGES[1])


def subjects(runs: list[Result]) -> list[Result]:
    """All but those that others are compared with."""
    references = {run.text("reference") for run in runs}
    return [run for run in runs if run.name not in references or run.text("reference")]


def first_regression(results: list[Result]) -> list[Result]:
    return [
        result for result in of_kind(results, "run")
        if result.text("commit") and result.text("commit") == result.head.get("first_regression")]


def in_focus(results: list[Result]) -> list[Result]:
    """The runs that get tables of their own. Of a long series, that is the worst step."""
    runs = of_kind(results, "run")
    if culprits := first_regression(runs):
        return culprits
    if len({result.text("commit") for result in runs}) <= 2:
        return runs
    return [finding.result for finding in findings.of_runs(runs)][:1] or runs[-1:]


def _comparisons(results: list[Result]) -> list[Table]:
    runs = of_kind(results, "run")
    followers = grouped(runs, lambda result: result.text("reference"))
    tables = []
    for result in in_focus(runs):
        reference = reference_of(result, runs)
        count = len(result.runs("wall_seconds")) or 1
        setting = f"({result.text('allocator')}, {count} run{'s' * (count != 1)})"
        if reference:
            title = f"A: {reference.text('label')}; B: {result.text('label')} {setting}"
            if reference.text("allocator") != result.text("allocator"):
                title = "; ".join(f"{letter}: {side.text('label')} ({side.text('allocator')})"
                                  for letter, side in zip("AB", (reference, result)))
            tables.append(_table(title, ["A", "B", "change", "of A"], [reference, result]))
        elif result.name not in followers:
            tables.append(_table(f"{result.text('label')} {setting}", ["median"], [result]))
    return tables


def comparisons(results: list[Result]) -> list[Table]:
    runs, tables = of_kind(results, "run"), _comparisons(results)
    if tables:
        tables[0].notes += [FOOTPRINT_LEGEND, *[TREE_LEGEND] * any(map(is_tree, runs)),
                            noise.LEGEND]
        tables[-1].command = runs[-1].text("repeat")
    return tables


def ranking_metric(group: list[Result]) -> str:
    return FOOTPRINT if all(run.metric(FOOTPRINT) for run in group) else RSS


def allocator_groups(results: list[Result]) -> list[list[Result]]:
    """One command under several allocators or settings, smallest first."""
    runs = [run for run in of_kind(results, "run") if not run.name.endswith(AGES)]
    groups = []
    for group in grouped(runs, lambda run: run.text("commit") + run.text("command")).values():
        if len({(run.text("allocator"), str(run.data.get("settings"))) for run in group}) > 1:
            metric = ranking_metric(group)
            groups.append(sorted(group, key=lambda run: run.metric(metric) or float("inf")))
    return groups


def allocator_label(result: Result, rivals: list[Result]) -> str:
    tuning = [f"{name}={value}" for name, value in result.data.get("settings", {}).items()
              if any(rival.data.get("settings", {}).get(name) != value for rival in rivals)]
    return " ".join([result.text("allocator"), *tuning])


def rankings(results: list[Result]) -> list[Table]:
    tables = []
    for group in allocator_groups(results):
        columns = {"peak RSS": "peak_rss_bytes", "final RSS": "final_rss_bytes",
                   "overhead": "rss_allocator_overhead_bytes", **TIME_ROWS}
        if ranking_metric(group) == FOOTPRINT:
            columns = FOOTPRINT_ROWS | columns
        tables.append(Table(f"Allocators, smallest first: {group[0].text('command')}",
                            ["allocator", *columns],
                            notes=["Overhead is what the allocator has resident beyond the "
                                   "requested heap, where RSS is highest."]))
        for result in group:
            tables[-1].add(allocator_label(result, group),
                           *(noise.figure(result, metric) for metric in columns.values()),
                           about=result.name)
    return tables


def series(results: list[Result]) -> dict[str, list[Result]]:
    """Each command's results along the commits."""
    committed = [result for result in of_kind(results, "run") if result.text("commit")]
    return grouped(committed, lambda result: f"{result.text('label').rpartition(' @ ')[0]} "
                                             f"({result.text('allocator')})")


def series_metrics(steps: list[Result]) -> dict[str, str]:
    has_footprint = any(step.metric("peak_footprint_bytes") is not None for step in steps)
    return {"peak heap": "peak_heap_bytes",
            **(FOOTPRINT_ROWS if has_footprint else {}), "peak RSS": "peak_rss_bytes"}


def _series_tables(results: list[Result]) -> list[Table]:
    tables = []
    for name, steps in series(results).items():
        columns = series_metrics(steps)
        tables.append(Table(f"By commit: {name}",
                            ["commit", *(text for what in columns for text in (what, "change"))]))
        for before, result in zip([steps[0], *steps], steps):
            tables[-1].add(f"{result.text('commit')[:10]} {result.text('subject')[:40]}", *(
                cell for metric in columns.values() for cell in (
                    noise.figure(result, metric),
                    Cell("") if before is result else noise.change(before, result, metric)[0])),
                about=result.name)
    return tables


def _overview(runs: list[Result]) -> Table:
    """A row for each command, where a table for each would fill screens."""
    columns = {label: metric for label, metric in rows_for(runs).items()
               if label in ("peak heap", "peak RSS", "leak", "wall time")}
    table = Table("", ["command", "peak footprint", "change", *columns], notes=_notes(runs))
    is_mixed = len({run.text("allocator") for run in runs}) > 1
    for run in runs:
        before = reference_of(run, runs)
        table.add(run.name if is_mixed else run.text("label"), figure(run, FOOTPRINT),
                  noise.change(before, run, FOOTPRINT)[0] if before else Cell(""),
                  *(figure(run, metric) for metric in columns.values()), about=run.name)
    return table


def main_tables(runs: list[Result]) -> list[Table]:
    """The figures that most people came for."""
    tables, others = _comparisons(runs), _series_tables(runs) + rankings(runs)
    if len(tables) != 1:
        covered = {name for table in others for name in table.rows_about.values()}
        return others if len(covered) == len(runs) else [_overview(runs), *others]
    left_out = ["processes"] * (not any(map(is_tree, runs)))
    tables[0].rows = [row for row in tables[0].rows
                      if row[0] in MAIN_ROWS and row[0] not in left_out]
    return tables + others


def answer(results: list[Result]) -> list[Table]:
    return comparisons(results) + _series_tables(results) + rankings(results)
