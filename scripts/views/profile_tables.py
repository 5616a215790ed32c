"""The tables of profiles: who holds the memory, and how that differs from the reference."""

import shlex
from collections import Counter
from pathlib import Path
from typing import Iterable

from base.tables import Cell, Table
from results import chains, noise
from results.holders import HOLDERS
from results.profiles import chains_of, snapshot, view_of
from results.results import Json, Result, reference_of
from views import places

ROWS_SHOWN = 10
TITLES = {"pages": "Who brought in the pages of all processes, at their peak",
          "pages-growth": "Pages gained after start-up",
          "tree": "Heap of all processes at their peak", "peak": "Heap at the peak",
          "end": "Heap left at the end", "growth": "Heap gained after start-up",
          "holders": "The footprint at its peak", "holders-end": "The footprint at the end",
          "holders-growth": "Footprint gained after start-up"}
PAGE_RANKINGS = {
    "copied_by": ("Whose writes copied pages that a fork had shared", "caller"),
    "copied_from": ("Who had first filled the pages that were copied", "caller"),
    "data_symbols": ("Pages of the binaries' own data that were written to", "first written")}
PAGES_LEGEND = ("Each page is charged to the stack that touched it first, or whose write copied "
                "it. That need not be who holds it now.")


def label(result: Result, profile: Json) -> str:
    name = result.text("label") or f"{result.text('workload')}/{result.text('strategy')}"
    if profile["profiler"] == HOLDERS:
        return name
    return f"{name} ({profile['profiler']}{', sampled' if profile.get('sampled') else ''})"


def total(profile: Json) -> float:
    return float(sum(profile["functions"].values()))


def profiles_of(result: Result | None) -> list[Json]:
    """The whole tree's comes first. One that only repeats the peak is left out."""
    found = [profile for key in ("profiles", "snapshots") for profile in result.items(key)
             if {"functions", "profiler"} <= profile.keys()] if result else []
    peaks = [profile["stacks"] for profile in found if view_of(profile) == "peak"]
    return sorted((profile for profile in found
                   if view_of(profile) not in ("tree", "end") or profile["stacks"] not in peaks),
                  key=lambda profile: list(TITLES).index(view_of(profile)))


def comparable(reference: Result | None, result: Result) -> list[tuple[Json, Json]]:
    """Their profiles by one profiler and of one view."""
    pairs = []
    for profile in profiles_of(result) if reference else ():
        view = view_of(profile)
        assert reference
        bases = [snapshot(reference, view)] if view != "peak" else [
            base for base in profiles_of(reference)
            if (base["profiler"], view_of(base)) == (profile["profiler"], view)]
        pairs += [(base, profile) for base in bases if base is not None]
    return pairs


def best_pairs(reference: Result, result: Result) -> list[tuple[Json, Json]]:
    """For each view that changed, the pair by the most exact profiler."""
    pairs = sorted(comparable(reference, result), key=lambda pair: (
        not pair[1].get("sampled"), pair[1]["profiler"] == "exact"))
    best = {view_of(profile): (base, profile) for base, profile in pairs}
    return [best[view] for view in TITLES if view in best and chains_of(best[view][0]) != chains_of(
        best[view][1])]


def size_of_change(base: Json, profile: Json) -> float:
    return abs(total(profile) - total(base))


def base_of(result: Result, profile: Json, results: list[Result]) -> tuple[Result, Json] | None:
    reference = reference_of(result, [other for other in results if other.items("profiles")])
    bases = [base for base, own in comparable(reference, result) if own is profile]
    return (reference, bases[0]) if reference and bases else None


def notes_on_names(profile: Json, shown: Iterable[str]) -> list[str]:
    """Only on the modules whose offsets are in those rows."""
    text = " " + " ".join(shown)
    return [f"{module} shows as offsets, because {advice}."
            for module, advice in profile.get("unnamed", {}).items() if f" {module}+0x" in text]


def notes_on_growth(result: Result, profile: Json) -> list[str]:
    """A server has one rate, that of its floor, so a table of growth has bytes and no time."""
    is_apart = ("once" not in result.data.get("settings", {})
                and result.text("allocator") != "attached")
    return ["This is the profiled execution, which runs slower and so may gain less."] * (
        "seconds" in profile and is_apart)


def pprof_command(profile: Json) -> str:
    """It gives pprof's own table."""
    folder, pprof = Path(profile.get("folder", "")), profile.get("pprof", "pprof")
    if pprof in ("pprof", "go tool pprof"):
        path = shlex.quote(str(folder / profile.get("proto", "")))
        has_table = ("proto" if profile.get("profiler") == HOLDERS else "top") in profile
        return f"{pprof} -top {path}" if has_table else ""
    if not {"program", "dump"} <= profile.keys():
        return ""
    return shlex.join([pprof, "--text", profile["program"], str(folder / profile["dump"])])


def top(result: Result, profile: Json, most: int = ROWS_SHOWN) -> Table:
    whole, rows = total(profile), dict(places.of_sites(profile).most_common(most))
    notes = [*[PAGES_LEGEND] * (view_of(profile) == "pages"), *notes_on_growth(result, profile),
             *notes_on_names(profile, rows)]
    table = Table(f"{TITLES[view_of(profile)]}: {label(result, profile)}",
                  ["caller", "bytes", "share"], notes=notes,
                  command=pprof_command(profile), names_functions=True)
    for name, size in rows.items():
        table.add(name, Cell.of(size, "_bytes"), Cell.of(100 * size / (whole or 1), "_percent"))
    table.add("total", Cell.of(whole, "_bytes"), Cell(""))
    return table


def _page_rankings(profile: Json, base: Json | None = None) -> list[Table]:
    """Those that hold a fiftieth of the pages, on either side."""
    tables = []
    for key, (title, heading) in PAGE_RANKINGS.items():
        before, after = (Counter[str](side.get(key, {})) for side in (base or {}, profile))
        if 50 * max(before.total(), after.total()) <= max(total(side) for side in
                                                          (base or profile, profile)):
            continue
        rows = sorted(before | after, key=lambda name: -abs(after[name] - before[name]))
        tables.append(Table(title, [heading, *(["A", "B", "change"] if base else ["bytes"])],
                            names_functions=True))
        for name, old, new in [*((name, before[name], after[name]) for name in rows[:ROWS_SHOWN]),
                               ("total", before.total(), after.total())]:
            cells = Cell.of(old, "_bytes"), Cell.of(new, "_bytes"), Cell.change(new - old, "_bytes")
            tables[-1].add(name, *(cells if base else cells[1:2]))
    return tables


def names_compare(base: Json, profile: Json) -> bool:
    """pprof left template arguments out, so a function may only seem to be new."""
    return base.get("names_from") == profile.get("names_from") or (
        base["callers"].keys() <= profile["callers"].keys())


def differences(reference: Result, base: Json, result: Result, profile: Json,
                most: int | None = ROWS_SHOWN) -> list[Table]:
    what = "" if view_of(profile) == "peak" else f"{TITLES[view_of(profile)]}. "
    table = Table(f"{what}By caller, from A: {label(reference, base)} to "
                  f"B: {label(result, profile)}", ["caller", "A", "B", "change"],
                  names_functions=True)
    before, after = chains_of(base), chains_of(profile)
    seconds = min((side["seconds"] for side in (base, profile) if "seconds" in side), default=1)
    whole = chains.Change(["total"], 0, sum(before.values()), sum(after.values()), "total")

    def is_noise(change: chains.Change) -> bool:
        return bool(profile.get("sampled")) and noise.is_sampling_error(change.before, change.after)

    found = [change for change in places.Builds(base, profile).by_line(
        chains.changes(before, after)) if not is_noise(change)]
    if "seconds" in profile:
        table.notes = ["These are the gains of the profiled executions, in equal times."]
    if profile.get("sampled"):
        table.notes += ["Changes that sampling alone could give are left out, or shown as ~."]
    if not names_compare(base, profile):
        found, table.notes = [], ["The two name their functions differently, so only the totals "
                                  "compare. Measure both with one version of mapbench."]
    shown = sorted(found[:most], key=lambda change: change.growth * whole.growth < 0)
    for change in [*shown, *[whole] * ("seconds" not in profile)]:
        old, new = (round(size * seconds) for size in (change.before, change.after))
        table.add(change.place, Cell.of(old, "_bytes"), Cell.of(new, "_bytes"),
                  Cell("~") if is_noise(change) else Cell.change(new - old, "_bytes"))
    return [table, *_page_rankings(profile, base)]


def of_profile(result: Result, profile: Json, results: list[Result]) -> list[Table]:
    base = base_of(result, profile, results)
    return [top(result, profile),
            *(differences(*base, result, profile) if base else _page_rankings(profile))]


def profiles(shown: list[Result], results: list[Result]) -> list[Table]:
    return [table for result in shown for profile in profiles_of(result)
            for table in of_profile(result, profile, results)]
