"""A gate's verdict for the terminal, a job summary, JUnit readers and Bencher."""

import json
import sys
from collections import Counter
from xml.etree import ElementTree

from base.console import GREEN, RED, YELLOW, coloured, inert
from base.tables import markdown_text
from base.units import show
from gate.gate import Check, Verdict, exit_status
from results import findings
from results.results import Result

COLOURS = {Verdict.OK: GREEN, Verdict.TIGHTEN: GREEN, Verdict.ADVISORY: YELLOW,
           Verdict.OVER: RED, Verdict.BROKEN: RED}


def _summary(checks: list[Check]) -> str:
    counts = Counter(check.verdict for check in checks)
    outcome = {0: "PASS", 1: "FAIL", 3: "BROKEN"}[exit_status(checks)]
    others = {Verdict.BROKEN: "could not be checked", Verdict.ADVISORY: "advisory"}
    return f"{outcome}: {len(checks)} checks; {counts[Verdict.OVER]} over budget" + "".join(
        f", {counts[verdict]} {words}" for verdict, words in others.items() if counts[verdict])


def _worst_first(checks: list[Check]) -> list[Check]:
    return sorted(checks, key=lambda check: -list(Verdict).index(check.verdict))


def _rise(check: Check) -> float:
    before, now = check.figures or (None, 0)
    return 0 if before is None else (now - before) / (before or 1)


def _moved(check: Check) -> str:
    before, now, share = _comparison(check)
    if not before or not _rise(check):
        return f"is {now}"
    return f"went from {before} to {now}" + f" ({share})" * bool(share)


def _failure(check: Check) -> str:
    if not check.figures:
        return f"{check.name} fails: {check.message.removesuffix('.')}."
    causes = [detail for detail in check.details if detail.startswith("stack that grew")]
    cause = "".join(f" The {text.replace(':', ' most is', 1)}." for text in causes[:1])
    return f"{check.name} is over budget: its {check.metric} {_moved(check)}.{cause}"


def _harm(check: Check) -> tuple[object, ...]:
    """Differing output, then in the order of the findings, then limits of other kinds."""
    if check.finding:
        return 1, findings.rank(check.finding), check.metric != check.finding.metric
    return 2 * bool(check.figures), -_rise(check)


def _opening(checks: list[Check]) -> list[str]:
    """A line for each result that fails."""
    if broken := [check for check in checks if check.verdict == Verdict.BROKEN]:
        return [f"There is no verdict, as {broken[0].name} could not be checked."]
    worst: dict[str, Check] = {}
    for check in sorted((check for check in checks if check.verdict == Verdict.OVER), key=_harm):
        worst.setdefault(check.name, check)
    return list(map(_failure, worst.values())) or ["All that is enforced is within budget."]


def for_terminal(checks: list[Check], verbose: bool) -> str:
    lines = list(map(inert, _opening(checks)))
    for check in reversed(_worst_first(checks[::-1])):
        if verbose or check.verdict != Verdict.OK:
            label = coloured(f"{check.verdict.value:9}", COLOURS[check.verdict], sys.stdout)
            lines.append(label + inert(f"{check.name} {check.metric}".strip()
                                       + f": {check.message}"))
            lines += [" " * 9 + inert(detail) for detail in check.details]
    return "\n".join([*lines, _summary(checks)])


def _comparison(check: Check) -> list[str]:
    if not check.figures:
        return [""] * 3
    before, now = check.figures
    return ["" if before is None else show(before, check.metric), show(now, check.metric),
            f"{100 * (now - before) / before:+.1f}%" if before else ""]


def _markdown_table(checks: list[Check]) -> str:
    rows = [[check.verdict.value, check.name, check.metric, *_comparison(check),
             "; ".join([check.message, *check.details])] for check in checks]
    return ("| verdict | result | metric | baseline | now | change | details |\n"
            "| --- | --- | --- | ---: | ---: | ---: | --- |\n"
            + "".join("| " + " | ".join(map(markdown_text, row)) + " |\n" for row in rows))


def as_markdown(checks: list[Check]) -> str:
    notable = [check for check in _worst_first(checks) if check.verdict != Verdict.OK]
    passed = [check for check in checks if check.verdict == Verdict.OK]
    opening = "\n\n".join(map(markdown_text, _opening(checks)))
    text = f"## Memory budgets\n\n{opening}\n\n{_summary(checks)}\n\n"
    text += _markdown_table(notable) + "\n" if notable else ""
    if passed:
        text += (f"<details><summary>{len(passed)} within budget</summary>\n\n"
                 f"{_markdown_table(passed)}\n</details>\n\n")
    return text


def as_junit(checks: list[Check]) -> str:
    counts = Counter(check.verdict for check in checks)
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="mapbench gate", tests=str(len(checks)),
                                   failures=str(counts[Verdict.OVER]),
                                   errors=str(counts[Verdict.BROKEN]))
    uses: Counter[tuple[str, str]] = Counter()
    for check in checks:
        key = inert(check.name), inert(check.metric or check.name)
        uses[key] += 1  # GitLab shows only the first case of a name
        case = ElementTree.SubElement(suite, "testcase", classname=key[0],
                                      name=key[1] + f" ({uses[key]})" * (uses[key] > 1))
        tag = {Verdict.OVER: "failure", Verdict.BROKEN: "error"}.get(check.verdict)
        child = (ElementTree.SubElement(case, tag, message=inert(check.message)) if tag
                 else ElementTree.SubElement(case, "system-out"))
        child.text = "\n".join(map(inert, [check.message, *check.details]))
    ElementTree.indent(root)
    return ('<?xml version="1.0" encoding="UTF-8"?>\n'
            + ElementTree.tostring(root, encoding="unicode") + "\n")


def as_bencher(results: list[Result], checks: list[Check]) -> str:
    """The figures that were checked, with the range of their runs."""
    checked = {(check.name, check.metric) for check in checks}
    benchmarks: dict[str, dict[str, dict[str, float]]] = {}
    for result in results:
        for metric in result.data["metrics"]:
            value = result.metric(metric)
            if value is not None and (result.name, metric) in checked:
                runs = result.runs(metric) or [value]
                benchmarks.setdefault(result.name, {})[metric] = {
                    "value": value, "lower_value": min(runs), "upper_value": max(runs)}
    return json.dumps(benchmarks, indent=1) + "\n"
