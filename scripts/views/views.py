"""Which tables a set of results gets, and in what order."""

import json
from dataclasses import dataclass, field

from base.tables import Table
from results import findings
from results.findings import Finding
from results.results import Result, grouped, of_kind, reference_of
from views import (bench_answer, bench_tables, elf_tables, holder_tables, perf_tables,
                   profile_tables, run_breakdowns, run_tables, saving_tables, short_answer,
                   verdicts)

KINDS_WITH_TABLES = ("replay", "buildids", "run", "elf", "perf")


@dataclass
class View:
    results: list[Result]
    lead: list[str]  # the answer, in sentences
    answer: list[Table]
    rest: list[Table] = field(default_factory=list)
    details: list[Table] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    is_difference: bool = False
    findings: list[Finding] = field(default_factory=list)
    threshold: float | None = None  # as a fraction

    def _opening(self) -> list[Table]:
        return ([Table("", [], notes=self.lead)] * bool(self.lead)
                + [Table("WARNING", [], notes=self.warnings)] * bool(self.warnings))

    @property
    def is_of_runs(self) -> bool:
        return of_kind(self.results, "run") == self.results

    def for_terminal(self, is_short: bool) -> list[Table]:
        """Replays have screens of tables, so their answer comes last, where it stays in view."""
        if is_short and self.is_of_runs:
            shown = self._opening() + short_answer.tables(self.results, self.findings)
        elif of_kind(self.results, "replay") and not self.is_difference:
            shown = self.rest + self.answer + self._opening()
        else:
            shown = self._opening() + self.answer + self.rest
        return [table.with_short_names() for table in shown]

    def for_export(self, with_details: bool) -> list[Table]:
        return (self._opening() + self.answer + self.rest + (self.details if with_details else [])
                + provenance(self.results))

    @property
    def title(self) -> str:
        """What was measured, to tell one page from another."""
        names = [workload.name for workload in bench_tables.workloads(self.results)] or list(
            dict.fromkeys(r.text("label") or r.text("workload") or r.name for r in self.results))
        kind = "diff" if self.is_difference else self.results[0].text("kind").replace("replay",
                                                                                      "bench")
        more = f" and {len(names) - 2} more" if names[2:] else ""
        return f"mapbench {kind}: {', '.join(names[:2])}{more}"


def other_results(results: list[Result]) -> list[Table]:
    tables = []
    for result in results:
        if result.text("kind") not in KINDS_WITH_TABLES:
            tables.append(Table(result.name, ["metric", "value"]))
            for metric in result.data["metrics"]:
                tables[-1].add(metric, *bench_tables.cells(result, metric))
    return tables


def machine(result: Result) -> str:
    known = result.environment
    return f"{known.get('cpu')}, {known.get('cpus')} CPUs, Linux {known.get('kernel')}"


def provenance(results: list[Result]) -> list[Table]:
    tables = []
    for group in grouped(results, lambda result: json.dumps(result.environment)).values():
        known = group[0].environment
        versions = ", ".join(f"{name} {text}" for name, text in known.get("versions", {}).items())
        if "cpu" in known:
            tables.append(Table(f"Measured on {machine(group[0])}", [],
                                notes=[f"Versions: {versions}."], command=known.get("command", "")))
    return tables


def warnings_of(results: list[Result]) -> list[str]:
    """What makes figures unfit to quote."""
    causes = {str(r.head["incomplete"]) for r in results if "incomplete" in r.head}
    return [*(f"These results are incomplete: {cause}" for cause in sorted(causes)),
            *(f"THE OUTPUT OF {r.name} DIFFERS, so no saving of it counts."
              for r in results if r.data.get("same_output") is False
              and r.metric("samples_attributed_differently") is None),
            *(f"The figures of {r.name} may be too low: {r.text('unfinished')}."
              for r in results if r.text("unfinished")),
            *(f"Watching changed what {r.name} did: {r.text('disturbed')}."
              for r in results if r.text("disturbed"))]


def of_results(results: list[Result]) -> View:
    workloads = bench_tables.workloads(results)
    strategies = [table for workload in workloads
                  for table in (bench_tables.strategies(workload), bench_tables.rss(workload))]
    strategies += [table for table in map(bench_tables.counters, workloads[:1]) if table.notes]
    legend = [Table("Columns", [], notes=bench_tables.LEGEND)] if strategies else []
    found = findings.of_runs(results)
    return View(
        results,
        lead=perf_tables.lead(results) + bench_answer.lead(results) + saving_tables.lead(results)
        + verdicts.lead(results, found),
        answer=perf_tables.edits(results) + bench_answer.answer(results)
        + saving_tables.tables(results) + run_tables.answer(results),
        rest=[table for result in run_tables.in_focus(results)
              for table in holder_tables.tables(reference_of(result, results), result)]
        + run_breakdowns.breakdowns(results)
        + profile_tables.profiles(run_tables.in_focus(results), results)
        + bench_tables.growth(results) + bench_tables.build_ids(results)
        + elf_tables.startup_costs(results) + other_results(results) + strategies + legend,
        details=[table for workload in workloads for table in (
            *bench_tables.details(workload),
            *profile_tables.profiles(of_kind(workload.results, "replay"), workload.results))],
        warnings=warnings_of(results), findings=found)
