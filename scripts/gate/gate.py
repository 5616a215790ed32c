"""Checks results against budgets."""

import difflib
from dataclasses import dataclass, field, replace
from enum import Enum
from fractions import Fraction
from typing import Iterator

from base.catalog import is_noisy
from base.failure import BROKEN_MEASUREMENT, OVER_BUDGET
from base.units import show_bytes, show_exactly
from gate import blame
from gate.budgets import Baseline, Budgets, Rule
from results import findings
from results.findings import FOOTPRINT, FOOTPRINT_SLACK, GROWTH, HEAP, RATES, Finding, Kind
from results.results import Result, grouped, is_category, is_part, workloads_with_several_traces
from views import verdicts

TIGHTEN_BELOW = Fraction(9, 10)  # of a baseline
LOOSE_BELOW = Fraction(1, 2)  # of a hand-set limit
HINTS_GIVEN = 5  # each costs a search through all names


class Verdict(Enum):
    OK = "ok"
    TIGHTEN = "tighten"
    ADVISORY = "advisory"
    OVER = "OVER"
    BROKEN = "BROKEN"


@dataclass
class Check:
    verdict: Verdict
    name: str
    metric: str
    message: str
    details: list[str] = field(default_factory=list)
    figures: tuple[float | None, float] | None = None  # its baseline if it has one, and its value
    finding: Finding | None = None  # that it fails by


def exit_status(checks: list[Check]) -> int:
    verdicts = {check.verdict for check in checks}
    if Verdict.BROKEN in verdicts:
        return BROKEN_MEASUREMENT
    return OVER_BUDGET if Verdict.OVER in verdicts else 0


def soundness(results: list[Result]) -> Iterator[Check]:
    """What makes a result unfit to gate, or to become a baseline, whatever its figures."""
    if not results:
        yield Check(Verdict.BROKEN, "results", "", "there are none")
    for workload in workloads_with_several_traces(results):
        yield Check(Verdict.BROKEN, workload, "trace", "its results come from different traces")
    for result in results:
        if result.data.get("partial"):
            yield Check(Verdict.BROKEN, result.name, "partial", "its trace is partial")
        if result.metric("samples") == 0:
            yield Check(Verdict.BROKEN, result.name, "samples", "its trace has no samples")
        if result.metric("samples_after_forgotten_exit"):
            yield Check(Verdict.BROKEN, result.name, "samples_after_forgotten_exit",
                        "some samples may be misattributed; replay a file, not a pipe")
        if result.text("unfinished"):
            yield Check(Verdict.BROKEN, result.name, "unfinished", result.text("unfinished"))
        if result.data.get("same_output") is False:
            yield Check(Verdict.OVER, result.name, "output", "its output differs")


class Gate:
    def __init__(self, results: list[Result], budgets: Budgets) -> None:
        self.budgets = budgets
        self.results = results
        self.by_name = grouped(results, lambda result: result.name)
        self.hints_left = HINTS_GIVEN
        self.overridden: set[tuple[str, str]] = set()  # by max_increase: result and metric
        self.enforced: set[str] = set()  # results that a limit is held against

    def _base(self, rule: Rule, result: Result, stars: tuple[str, ...]) -> tuple[float | None, str]:
        """What the rule's amount is multiplied by, and what that is."""
        if rule.limit == "max_increase":
            baseline = self.budgets.baselines.get(result.name)
            return baseline.metrics.get(rule.metric) if baseline else None, "its baseline"
        if rule.limit == "max_per_fork":
            return result.metric("forks") or None, "its forks"
        if rule.limit == "max_ratio":
            other = rule.other_name(stars)
            values = [r.metric(rule.metric) for r in self.by_name.get(other, [])]
            known = [value for value in values if value is not None]
            return min(known) if known and known == values else None, other
        return 1, ""

    def _check(self, rule: Rule, result: Result, stars: tuple[str, ...]) -> Check:
        metric = rule.metric
        value, (base, source) = result.metric(metric), self._base(rule, result, stars)
        if value is None:
            why = result.data.get("missing", {}).get(metric)
            return Check(Verdict.BROKEN, result.name, metric,
                         "the result has no such metric" + (f": {why}" if why else ""))
        doubt = result.lower_bound(metric)
        if base is None and doubt:
            return Check(Verdict.BROKEN, result.name, metric, f"it has only a lower bound: {doubt}")
        if base is None:
            advice = "; run gate --update" if rule.limit == "max_increase" else ""
            return Check(Verdict.BROKEN, result.name, metric, f"no figure for {source}{advice}")

        is_increase = rule.limit == "max_increase"
        limit = Fraction(str(base)) * (1 + rule.amount if is_increase else rule.amount)
        origin = {
            "max": "",
            "max_increase": f", baseline + {float(100 * rule.amount):g}%",
            "max_ratio": f", {float(rule.amount):g} of {source}",
            "max_per_fork": f", {float(rule.amount):g} for each of {base:,.0f} forks",
        }[rule.limit]
        slack = FOOTPRINT_SLACK if is_increase and rule.amount and metric == FOOTPRINT else 0
        if slack and limit < base + slack:
            limit, origin = Fraction(str(base + slack)), f", baseline + {show_bytes(slack)}"
        message = (f"{'at least ' * bool(doubt)}{show_exactly(value, metric)}; "
                   f"limit {show_exactly(float(limit), metric)}")
        baseline = self.budgets.baselines.get(result.name)
        check = Check(Verdict.OK, result.name, metric, message + origin,
                      figures=(baseline.metrics.get(metric) if baseline else None, value))

        excess = float(Fraction(str(value)) - limit)
        if excess > 0:
            check.verdict = Verdict.ADVISORY if rule.advisory else Verdict.OVER
            share = f", {100 * excess / limit:.1f}% of the limit" if limit else ""
            check.details = [f"over by {show_exactly(excess, metric)}{share}"]
            if "_bytes" in metric and not rule.advisory:
                check.details += blame.explain(result, baseline, metric)
        elif doubt and not rule.advisory:
            check.verdict, check.details = Verdict.BROKEN, [f"it may be higher: {doubt}"]
        elif is_increase and value < base * TIGHTEN_BELOW and not is_noisy(metric):
            check.verdict = Verdict.TIGHTEN
            check.details = [f"{100 - 100 * value / base:.0f}% below its baseline; "
                             "tighten the budget with --update"]
        elif rule.limit == "max" and "*" not in rule.pattern and value < limit * LOOSE_BELOW:
            check.verdict = Verdict.TIGHTEN
            check.details = ["under half of its limit; consider tightening it"]
        return check

    def _as_held(self, rule: Rule, result: Result) -> Rule:
        """One that names no metric means the program's memory, wherever that lies."""
        baseline = self.budgets.baselines.get(result.name)
        has_base = rule.limit != "max_increase" or (baseline and FOOTPRINT in baseline.metrics)
        is_of_footprint = not rule.names_metric and result.heap_misses_most and has_base
        return replace(rule, metric=FOOTPRINT) if is_of_footprint else rule

    def _rule_checks(self, rule: Rule) -> Iterator[Check]:
        pieces = rule.pattern.split("*")
        telling = max(pieces, key=len)
        candidates = ([
            result for name, group in self.by_name.items() if telling in name
            for result in group] if pieces[1:] else self.by_name.get(rule.pattern, []))
        matches = [(result, stars) for result in candidates
                   if (stars := rule.match(result.name)) is not None]
        if not matches:
            self.hints_left -= 1
            names = list(self.by_name) if self.hints_left >= 0 else []
            close = difflib.get_close_matches(rule.pattern, names, 1, cutoff=0)
            yield Check(Verdict.BROKEN, rule.pattern, rule.metric, "this rule matches no result"
                        + "".join(f"; the nearest name is {name}" for name in close))
        for result, stars in matches:
            held = self._as_held(rule, result)
            self.enforced |= {result.name, rule.other_name(stars)}
            if rule.limit == "max_increase":
                self.overridden.add((result.name, held.metric))
            yield self._check(held, result, stars)

    def _findings(self, result: Result, baseline: Baseline) -> list[Finding] | None:
        """None unless the footprint is enforced. Any other tolerance then holds as written."""
        is_enforced = (FOOTPRINT in self.budgets.tolerances.keys() - self.budgets.advisory
                       and FOOTPRINT in baseline.metrics)
        return findings.of_pairs([(baseline.as_result(result), result)]) if is_enforced else None

    def _tolerance_check(self, result: Result, metric: str, found: list[Finding] | None) -> Check:
        """Those of the footprint and the heap are thresholds, as that of diff is."""
        tolerance = self.budgets.tolerances[metric]
        check = self._check(Rule(result.name, metric, "max_increase", tolerance,
                                 advisory=metric in self.budgets.advisory), result, ())
        if found and check.verdict == Verdict.OVER and metric in (FOOTPRINT, HEAP) and tolerance:
            check.finding = next((one for one in found if one.is_over(float(tolerance), metric)),
                                 None)
            if not check.finding and not result.lower_bound(metric):
                check.verdict = Verdict.ADVISORY
                check.details = ["the runs of the footprint do not bear out that much growth"]
        return check

    def _leak_checks(self, result: Result, found: list[Finding]) -> Iterator[Check]:
        for leak in (one for one in found if one.kind == Kind.LEAK):
            is_new = leak.is_over(float(self.budgets.tolerances[FOOTPRINT]))
            yield Check(Verdict.OVER if is_new else Verdict.ADVISORY, result.name, "leak",
                        verdicts.sentence(leak), finding=leak if is_new else None)

    def _baseline_checks(self, name: str, baseline: Baseline) -> Iterator[Check]:
        if name not in self.by_name:
            yield Check(Verdict.BROKEN, name, "", "it has a baseline, but the result is missing")
        for result in self.by_name.get(name, []):
            found = self._findings(result, baseline)
            for metric in self.budgets.tolerances:
                is_known = metric in baseline.metrics or metric in result.data["metrics"]
                if is_known and (name, metric) not in self.overridden:
                    self.enforced |= set() if metric in self.budgets.advisory else {name}
                    yield self._tolerance_check(result, metric, found)
            if found and (name, GROWTH) not in self.overridden:
                yield from self._leak_checks(result, found)
            yield from self._untolerated(result, baseline)

    def _untolerated(self, result: Result, baseline: Baseline) -> Iterator[Check]:
        """A figure that nothing would check, unless it is only there to say what grew."""
        for metric, before in baseline.metrics.items():
            now = result.metric(metric)
            is_checked = (metric in self.budgets.tolerances
                          or (result.name, metric) in self.overridden)
            explains = is_category(metric) or is_part(metric) or metric in RATES
            if not is_checked and not explains and now is not None and now > before:
                yield Check(
                    Verdict.ADVISORY if metric in self.budgets.advisory else Verdict.BROKEN,
                    result.name, metric, f"{show_exactly(now, metric)} is above its baseline of "
                    f"{show_exactly(before, metric)}, "
                    "and no [tolerance] says how far it may be")

    def checks(self) -> list[Check]:
        checks = [check for rule in self.budgets.rules for check in self._rule_checks(rule)]
        for name, baseline in self.budgets.baselines.items():
            checks += self._baseline_checks(name, baseline)
        if not checks:
            checks.append(Check(Verdict.BROKEN, "budgets", "", "they check nothing"))
        else:
            checks += [Check(Verdict.BROKEN, result.name, "", "nothing is enforced for it; run "
                             "gate --update, or give it a [[budget]]")
                       for result in self.results
                       if result.text("kind") == "run" and result.name not in self.enforced]
        return [*soundness(self.results), *checks]
