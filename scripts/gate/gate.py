"""Checks results against budgets."""

import difflib
from dataclasses import dataclass, field
from enum import Enum
from fractions import Fraction
from typing import Iterator

from base.catalog import is_noisy
from base.failure import BROKEN_MEASUREMENT, OVER_BUDGET
from base.units import show_bytes, show_exactly
from gate.budgets import Baseline, Budgets, Rule
from results.results import (Result, category_name, grouped, is_category, stack_name,
                             workloads_with_several_traces)
from views.profile_tables import place

TIGHTEN_BELOW = Fraction(9, 10)  # of a baseline
LOOSE_BELOW = Fraction(1, 2)  # of a hand-set limit
CULPRITS_SHOWN = 5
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


def _growth(what: str, before: dict[str, float], after: dict[str, float]) -> list[str]:
    grown = sorted(((size - before.get(name, 0), name) for name, size in after.items()),
                   reverse=True)[:CULPRITS_SHOWN]
    listed = ", ".join(f"{name} +{show_bytes(size)}" for size, name in grown if size > 0)
    return [f"{what}: {listed}"] if listed else []


def _grown_stacks(result: Result, before: dict[str, float]) -> list[str]:
    sites = {stack_name(site): site for site in reversed(result.sites())}
    grown = sorted(((size - before.get(name, 0), name) for name, size in result.stacks().items()),
                   reverse=True)[:CULPRITS_SHOWN]
    return [f"{'stack that grew' if before else 'large stack'}: +{show_bytes(size)} in "
            + stack_name({**sites[name], "function": place(sites[name])})
            for size, name in grown if size > grown[0][0] / 100 > 0]


def _culprits(result: Result, baseline: Baseline | None) -> list[str]:
    def categories(metrics: dict[str, float]) -> dict[str, float]:
        return {category_name(key): size for key, size in metrics.items() if is_category(key)}

    before = categories(baseline.metrics) if baseline else {}
    functions = baseline.functions if baseline else {}
    return (_growth("categories that grew" if before else "largest categories", before,
                    categories(result.categories()))
            + _growth("functions that grew" if functions else "largest functions", functions,
                      dict(result.functions()))
            + _grown_stacks(result, baseline.stacks if baseline else {}))


class Gate:
    def __init__(self, results: list[Result], budgets: Budgets) -> None:
        self.budgets = budgets
        self.results = results
        self.by_name = grouped(results, lambda result: result.name)
        self.hints_left = HINTS_GIVEN
        self.overridden: set[tuple[str, str]] = set()  # by max_increase: result and metric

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
        message = f"{show_exactly(value, metric)}; limit {show_exactly(float(limit), metric)}"
        check = Check(Verdict.OK, result.name, metric, message + origin)

        excess = float(Fraction(str(value)) - limit)
        if excess > 0:
            check.verdict = Verdict.ADVISORY if rule.advisory else Verdict.OVER
            share = f", {100 * excess / limit:.1f}% of the limit" if limit else ""
            check.details = [f"over by {show_exactly(excess, metric)}{share}"]
            if metric.endswith("_bytes") and not rule.advisory:
                check.details += _culprits(result, self.budgets.baselines.get(result.name))
        elif is_increase and value < base * TIGHTEN_BELOW and not is_noisy(metric):
            check.verdict = Verdict.TIGHTEN
            check.details = [f"{100 - 100 * value / base:.0f}% below its baseline; "
                             "tighten the budget with --update"]
        elif rule.limit == "max" and "*" not in rule.pattern and value < limit * LOOSE_BELOW:
            check.verdict = Verdict.TIGHTEN
            check.details = ["under half of its limit; consider tightening it"]
        return check

    def _rule_checks(self, rule: Rule) -> Iterator[Check]:
        pieces = rule.pattern.split("*")
        telling = max(pieces, key=len)
        candidates = ([
            result for name, group in self.by_name.items() if telling in name
            for result in group] if pieces[1:] else self.by_name.get(rule.pattern, []))
        matches = [(result, stars) for result in candidates
                   if (stars := rule.match(result.name)) is not None]
        if rule.limit == "max_increase":
            self.overridden |= {(result.name, rule.metric) for result, _ in matches}
        if not matches:
            self.hints_left -= 1
            names = list(self.by_name) if self.hints_left >= 0 else []
            close = difflib.get_close_matches(rule.pattern, names, 1, cutoff=0)
            yield Check(Verdict.BROKEN, rule.pattern, rule.metric, "this rule matches no result"
                        + "".join(f"; the nearest name is {name}" for name in close))
        for result, stars in matches:
            yield self._check(rule, result, stars)

    def _baseline_checks(self, name: str, baseline: Baseline) -> Iterator[Check]:
        if name not in self.by_name:
            yield Check(Verdict.BROKEN, name, "", "it has a baseline, but the result is missing")
        for result in self.by_name.get(name, []):
            for metric, tolerance in self.budgets.tolerances.items():
                is_known = metric in baseline.metrics or metric in result.data["metrics"]
                if is_known and (name, metric) not in self.overridden:
                    yield self._check(Rule(name, metric, "max_increase", tolerance,
                                           advisory=metric in self.budgets.advisory), result, ())
            yield from self._untolerated(result, baseline)

    def _untolerated(self, result: Result, baseline: Baseline) -> Iterator[Check]:
        """A figure that nothing would check, unless it is only there to say what grew."""
        for metric, before in baseline.metrics.items():
            now = result.metric(metric)
            is_checked = (metric in self.budgets.tolerances
                          or (result.name, metric) in self.overridden)
            if not is_checked and not is_category(metric) and now is not None and now > before:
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
        return [*soundness(self.results), *checks]
