"""The tables of heap profiles: the top functions, and their change from the reference."""

import shlex
from pathlib import Path

from results import Json, Result, reference_of
from tables import Cell, Table

FUNCTIONS_SHOWN = 10


def _label(result: Result, profile: Json) -> str:
    name = result.text("label") or f"{result.text('workload')}/{result.text('strategy')}"
    return f"{name} ({profile['profiler']}{', sampled' if profile['sampled'] else ''})"


def _notes(*profiles: Json) -> list[str]:
    return [f"{profile['program']} is stripped; install its debug symbols, or build it, to see "
            "its functions." for profile in profiles if profile.get("stripped")]


def top(result: Result, profile: Json) -> Table:
    functions = profile["functions"]
    total = sum(functions.values())
    dump = str(Path(profile["folder"]) / profile["dump"])
    table = Table(f"Heap at the peak: {_label(result, profile)}", ["function", "bytes", "share"],
                  notes=_notes(profile),
                  command=shlex.join([profile["pprof"], "--text", profile["program"], dump]))
    for name, size in list(functions.items())[:FUNCTIONS_SHOWN]:
        table.add(name, Cell.of(size, "_bytes"), Cell.of(100 * size / total, "_percent"))
    table.add("total", Cell.of(total, "_bytes"), Cell(""))
    return table


def difference(result: Result, profile: Json, results: list[Result],
               most: int | None = FUNCTIONS_SHOWN) -> Table | None:
    """By name, because pprof's --base goes by address, which no two builds share."""
    reference = reference_of(result, [other for other in results if other.items("profiles")])
    base = next((p for p in profiles_of(reference) if p["profiler"] == profile["profiler"]), None)
    if not reference or not base:
        return None
    before, after = base["functions"], profile["functions"]
    changes: dict[str, int] = {
        name: after.get(name, 0) - before.get(name, 0) for name in {**before, **after}}
    table = Table(f"By function, from A: {_label(reference, base)} to B: {_label(result, profile)}",
                  ["function", "A", "B", "change"])
    rows = [(name, before.get(name, 0), after.get(name, 0))
            for name in sorted(changes, key=lambda name: -abs(changes[name])) if changes[name]]
    for name, a, b in [*rows[:most], ("total", sum(before.values()), sum(after.values()))]:
        table.add(name, Cell.of(a, "_bytes"), Cell.of(b, "_bytes"), Cell.change(b - a, "_bytes"))
    return table


def profiles_of(result: Result | None) -> list[Json]:
    return [p for p in result.items("profiles") if "functions" in p] if result else []


def profiles(shown: list[Result], results: list[Result]) -> list[Table]:
    tables = (table for result in shown for profile in profiles_of(result)
              for table in (top(result, profile), difference(result, profile, results)))
    return [table for table in tables if table]
