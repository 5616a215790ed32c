"""The tables of heap profiles: who holds the peak, and how that differs from the reference."""

import shlex
from pathlib import Path

from base.tables import Cell, Table
from results.results import Json, Result, reference_of

ROWS_SHOWN = 10
CALLERS_SHOWN = 2


def label(result: Result, profile: Json) -> str:
    name = result.text("label") or f"{result.text('workload')}/{result.text('strategy')}"
    return f"{name} ({profile['profiler']}{', sampled' if profile.get('sampled') else ''})"


def profiles_of(result: Result | None) -> list[Json]:
    found = result.items("profiles") if result else []
    return [profile for profile in found if {"functions", "profiler"} <= profile.keys()]


def comparable(reference: Result | None, result: Result) -> list[tuple[Json, Json]]:
    """Their profiles by one profiler, the most exact last."""
    pairs = [(base, profile) for profile in profiles_of(result) for base in profiles_of(reference)
             if base["profiler"] == profile["profiler"]]
    return sorted(pairs, key=lambda pair: not pair[1].get("sampled"))


def base_of(result: Result, profile: Json, results: list[Result]) -> tuple[Result, Json] | None:
    reference = reference_of(result, [other for other in results if other.items("profiles")])
    bases = [base for base, own in comparable(reference, result) if own is profile]
    return (reference, bases[0]) if reference and bases else None


def place(site: Json) -> str:
    """A site's function, with its file and line if they are known."""
    where = f" {Path(str(site['file'])).name}:{site.get('line', '?')}" if "file" in site else ""
    return f"{site['function']}{where}"


def _with_callers(site: Json) -> str:
    return " < ".join(filter(None,
                             [place(site), *site["called_from"].split(" < ")[:CALLERS_SHOWN]]))


def _notes(profile: Json) -> list[str]:
    return [f"{module} shows as offsets, because {advice}."
            for module, advice in profile.get("unnamed", {}).items()]


def _command(profile: Json) -> str:
    """It gives pprof's own table."""
    folder, pprof = Path(profile.get("folder", "")), profile.get("pprof", "pprof")
    if pprof in ("pprof", "go tool pprof"):
        path = shlex.quote(str(folder / profile.get("proto", "")))
        return f"{pprof} -top {path}" if "top" in profile else ""
    if not {"program", "dump"} <= profile.keys():
        return ""
    return shlex.join([pprof, "--text", profile["program"], str(folder / profile["dump"])])


def top(result: Result, profile: Json) -> Table:
    total = sum(profile["functions"].values())
    rows = [(_with_callers(site), site["bytes"]) for site in profile.get("sites", [])]
    table = Table(f"Heap at the peak: {label(result, profile)}", ["caller", "bytes", "share"],
                  notes=_notes(profile), command=_command(profile))
    for name, size in (rows or list(profile["functions"].items()))[:ROWS_SHOWN]:
        table.add(name, Cell.of(size, "_bytes"), Cell.of(100 * size / (total or 1), "_percent"))
    table.add("total", Cell.of(total, "_bytes"), Cell(""))
    return table


def _changes(before: Json, after: Json) -> list[tuple[str, int, int]]:
    """By name, because no two builds share their addresses, or even their lines."""
    rows = [(name, before.get(name, 0), after.get(name, 0)) for name in {**before, **after}]
    return sorted((row for row in rows if row[1] != row[2]), key=lambda row: -abs(row[2] - row[1]))


def _callers(base: Json, profile: Json) -> list[tuple[str, int, int]]:
    return _changes(base["callers"], profile["callers"])


def _changed_site(function: str, grown: Json, other: Json) -> Json | None:
    """The function's largest site that has no twin of its size on the other side."""
    own, others = ([site for site in profile.get("sites", []) if site["function"] == function]
                   for profile in (grown, other))
    twins = {site["bytes"] for site in others}
    same_line = {site.get("line"): site["bytes"] for site in others}
    changed: list[Json] = [site for site in own if site["bytes"] not in twins] or own
    changed.sort(key=lambda site: int(same_line.get(site.get("line"), 0) - site["bytes"]))
    return changed[0] if changed else None


def _site_of(row: tuple[str, int, int], base: Json, profile: Json) -> Json:
    function, before, after = row
    site = _changed_site(function, *((profile, base) if after > before else (base, profile)))
    return site or {"function": function, "called_from": ""}


def culprit(reference: Result, result: Result) -> str:
    """The function and line with most of the difference; empty if there is none such."""
    for base, profile in comparable(reference, result)[-1:]:
        rows = _callers(base, profile)
        if rows and 2 * abs(rows[0][2] - rows[0][1]) > abs(sum(b - a for _, a, b in rows)):
            return place(_site_of(rows[0], base, profile))
    return ""


def differences(reference: Result, base: Json, result: Result, profile: Json,
                most: int | None = ROWS_SHOWN) -> list[Table]:
    table = Table(f"By caller, from A: {label(reference, base)} to B: {label(result, profile)}",
                  ["caller", "A", "B", "change"])
    rows = _callers(base, profile)[:most]
    totals = ("total", sum(base["functions"].values()), sum(profile["functions"].values()))
    for name, a, b in [*rows, totals]:
        table.add(name, Cell.of(a, "_bytes"), Cell.of(b, "_bytes"), Cell.change(b - a, "_bytes"))
    sites = [_site_of(row, base, profile) for row in rows]
    if any("file" in site or site["called_from"] for site in sites):
        table.columns.append("where")
        table.words_from = len(table.columns) - 1
        for (_, cells), site in zip(table.rows, [*sites, None]):
            cells.append(
                Cell(_with_callers(site).removeprefix(site["function"]).strip() if site else ""))
    return [table]


def of_profile(result: Result, profile: Json, results: list[Result]) -> list[Table]:
    base = base_of(result, profile, results)
    return [top(result, profile), *(differences(*base, result, profile) if base else [])]


def profiles(shown: list[Result], results: list[Result]) -> list[Table]:
    return [table for result in shown for profile in profiles_of(result)
            for table in of_profile(result, profile, results)]
