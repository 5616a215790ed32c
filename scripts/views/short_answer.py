"""What run and diff print by default after the findings: about one screen."""

from dataclasses import replace

from base.tables import Table
from results.findings import FOOTPRINT, GROWTH, Finding, Kind
from results.profiles import view_of, views_of_metric
from results.results import Result, of_kind, reference_of
from views import holder_tables, profile_tables, run_tables, saving_tables

ROWS_SHOWN = 5
MORE = "--verbose prints every table."


def _top_of(table: Table) -> Table:
    """Its first rows, and any total."""
    totals = [row for row in table.rows[ROWS_SHOWN:] if row[0] == "total"]
    return replace(table, rows=table.rows[:ROWS_SHOWN] + totals, command="")


def _stacks(before: Result | None, result: Result, metric: str) -> list[Table]:
    """The one table of stacks that says most about that metric."""
    views = [*views_of_metric(metric), "peak", "end"]
    if before and metric != GROWTH:
        pairs = [pair for pair in profile_tables.best_pairs(before, result)
                 if view_of(pair[1]) in views]
        if pairs:
            base, profile = max(pairs, key=lambda pair: profile_tables.size_of_change(*pair))
            return profile_tables.differences(before, base, result, profile)[:1]
    profiles = [profile for profile in profile_tables.profiles_of(result)
                if view_of(profile) in (views[:2] if metric == GROWTH else views)]
    best = max(profiles, default=None,
               key=lambda profile: (not profile.get("sampled"), profile_tables.total(profile)))
    return [profile_tables.top(result, best, ROWS_SHOWN)] if best else []


def _culprits(before: Result | None, result: Result, metric: str) -> list[Table]:
    """Who holds the memory of the result that matters most, and what could be saved."""
    moment = {FOOTPRINT: "peak", GROWTH: "growth"}.get(metric)
    held = holder_tables.short(before, result, moment, ROWS_SHOWN - 1) if moment else []
    return [_top_of(table) for table in held or _stacks(before, result, metric)]


def tables(results: list[Result], found: list[Finding]) -> list[Table]:
    runs = of_kind(results, "run")
    shown = run_tables.in_focus(runs)
    news = [finding for finding in found
            if finding.result in shown and finding.change and finding.kind != Kind.UNCHANGED]
    result = news[0].result if news else shown[-1]
    metric = news[0].metric if news else "peak_footprint_bytes"
    return [*saving_tables.explained(shown), *run_tables.main_tables(runs),
            *_culprits(reference_of(result, runs), result, metric), Table("", [], notes=[MORE])]
