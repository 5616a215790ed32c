"""mapbench gate, from its files to its exit status."""

import sys
from pathlib import Path

from base.console import warn
from base.failure import BadInput, Failure, require
from base.files import (STANDARD, append_text, print_text, refuse_to_overwrite, sole_writer,
                        write_text)
from base.settings import Settings
from gate import budgets, gate, gate_output
from results import results as results_file
from results.findings import FOOTPRINT
from results.results import Result

OUTPUTS = ("markdown", "junit", "bencher")


def _checks(results: list[Result], path: str, updates: bool) -> list[gate.Check]:
    if path == STANDARD and updates:
        raise BadInput("--update needs the budgets in a file")
    if not (updates or path == STANDARD or Path(path).exists()):
        raise BadInput(f"there is no {path}; --update would create it")
    if updates:
        if unsound := list(gate.soundness(results)):
            return unsound
        require("tomlkit")
        from gate import budgets_update
        with sole_writer(path):
            budgets_update.update(path, results)
    parsed = budgets.parse(budgets.read(path), path, results_file.known_metrics(results))
    checks = gate.Gate(results, parsed).checks()
    if ungated := sorted({r.name for r in results} - {check.name for check in checks}):
        more = f" and {len(ungated) - 1} more" if ungated[1:] else ""
        warn(f"there is no budget for {ungated[0]}{more}")
    held = {check.name for check in checks if check.metric == FOOTPRINT}
    if loose := [r.name for r in results if r.metric(FOOTPRINT) and r.name not in held]:
        warn(f"the footprint of {loose[0]} is not checked, so memory outside its heap may grow "
             "unseen; gate --update adds it")
    return checks


def _run(settings: Settings, outputs: dict[str, str]) -> int:
    results = results_file.load(settings.all("results"), must_be_complete=True)
    checks = _checks(results, settings.text("budgets"), settings.flag("update"))
    verdict = gate_output.for_terminal(checks, settings.flag("verbose")) + "\n"
    if STANDARD in outputs.values():
        print(verdict, end="", file=sys.stderr)
    else:
        print_text(verdict)
    if "markdown" in outputs:
        append_text(outputs["markdown"], gate_output.as_markdown(checks))
    if "bencher" in outputs:
        write_text(outputs["bencher"], gate_output.as_bencher(results, checks))
    if "junit" in outputs:
        write_text(outputs["junit"], gate_output.as_junit(checks))
    return gate.exit_status(checks)


def run(settings: Settings) -> int:
    outputs = {name: settings.text(name) for name in OUTPUTS if settings.flag(name)}
    refuse_to_overwrite(outputs.values(), [settings.text("budgets"),
                                           *map(results_file.file_of, settings.all("results"))])
    try:
        return _run(settings, outputs)
    except Failure as failure:
        if "junit" in outputs:  # or CI would show the last, green one
            broken = gate.Check(gate.Verdict.BROKEN, "mapbench gate", "", str(failure))
            write_text(outputs["junit"], gate_output.as_junit([broken]))
        raise
