"""mapbench diff: two saved results, side by side."""

from dataclasses import replace

from base import catalog
from base.failure import BadInput
from base.tables import Table
from results import findings, noise
from results.results import Result
from views import holder_tables, profile_tables, run_tables, verdicts, views
from views.views import View

Pair = tuple[Result, Result]


def _pair(old: Result, new: Result) -> Pair:
    """Copies, in which the new one is compared with the old one and with nothing else."""
    def side(result: Result, age: str) -> Result:
        data = {
            key: value
            for key, value in result.data.items() if key not in ("reference", "commit")}
        label = f"{age} {result.text('label') or result.name}"
        return replace(result, data={**data, "name": f"{result.name} ({age})", "label": label})

    before, after = side(old, "old"), side(new, "new")
    after.data["reference"] = before.name
    return before, after


def _warnings(old: Result, new: Result) -> list[str]:
    found = []
    if views.machine(old) != views.machine(new):
        found.append("The machines differ, so RSS and time may not compare: "
                     f"{views.machine(old)}; then {views.machine(new)}.")
    if old.data.get("trace", {}).get("xxh64") != new.data.get("trace", {}).get("xxh64"):
        found.append(f"The traces of {new.text('workload') or new.name} differ, so its figures "
                     "do not compare.")
    elif old.text("attribution") != new.text("attribution"):
        found.append(f"The samples of {new.name} no longer resolve the same.")
    if old.text("allocator") != new.text("allocator"):
        found.append(f"The allocators differ: {old.text('allocator')}, then "
                     f"{new.text('allocator')}.")
    before, after = (result.data.get("settings") for result in (old, new))
    if before and after and before != after:
        names = sorted({name for name, _ in before.items() ^ after.items()})
        found.append(f"The settings of {new.name} differ: {', '.join(names)}.")
    return found


def _changed(pairs: list[Pair]) -> list[Table]:
    table = Table("What changed", ["result and metric", "old", "new", "change", "of old"])
    quiet = 0
    for old, new in pairs:
        rows = len(table.rows)
        for metric in {**old.data["metrics"], **new.data["metrics"]}:
            change = noise.change(old, new, metric)
            is_gone = (old.metric(metric) is None) != (new.metric(metric) is None)
            is_quotable = (not catalog.is_noisy(metric)
                           or metric in ("peak_rss_bytes", "wall_seconds"))
            if is_quotable and (is_gone or change[0].value):
                table.add(f"{run_tables.saved_name(new)} {metric}",
                          *(noise.figure(side, metric) for side in (old, new)), *change)
        quiet += len(table.rows) == rows
    table.notes = [f"{quiet} of {len(pairs)} results have not changed beyond noise.", noise.LEGEND]
    return [table] if pairs else []


def view(old: list[Result], new: list[Result]) -> View:
    by_name = {result.name: result for result in old}
    matched = [(by_name[result.name], result) for result in new if result.name in by_name]
    if len(old) == len(new) == 1:
        matched = [(old[0], new[0])]
    if not matched:
        raise BadInput(f"the two have no result of one name: one has {old[0].name}, the other "
                       f"{new[0].name}; name commands alike with run -n")
    paired = {id(result) for pair in matched for result in pair}
    warnings = [warning for pair in matched for warning in _warnings(*pair)]
    for age, side in (("old", old), ("new", new)):
        if alone := [result.name for result in side if id(result) not in paired]:
            more = f" and {len(alone) - 1} more" if alone[1:] else ""
            warnings.append(f"Only the {age} results have {alone[0]}{more}.")

    pairs = [_pair(*pair) for pair in matched]
    results = [result for pair in pairs for result in pair]
    others = _changed([pair for pair in pairs if pair[1].text("kind") != "run"])
    compared = [replace(table, command="") for table in run_tables.comparisons(results)]
    commands = [Table(f"The {age} results came from", [], command=command)
                for age, side in (("old", old[0]), ("new", new[0]))
                if (command := side.text("repeat") or side.environment.get("command"))]
    held = [table for pair in pairs for table in holder_tables.differences(*pair)]
    stacks = [table for before, after in pairs
              for base, profile in profile_tables.best_pairs(before, after)
              for table in profile_tables.differences(before, base, after, profile)]
    found = findings.of_pairs(pairs)
    are_runs = all(result.text("kind") == "run" for result in results)
    lead = verdicts.lead(results, found) if are_runs else verdicts.lines_of(
        [finding for finding in found if finding.change] or found)
    return View(results, lead, answer=compared + others + commands, rest=held + stacks,
                warnings=list(dict.fromkeys(warnings)) + views.warnings_of(results),
                is_difference=True, findings=found)
