"""The table of who holds each byte of the footprint, and what needs saying of it."""

from collections import Counter
from dataclasses import replace

from base.names import short_paths, shortened
from base.tables import Cell, Table
from base.units import show_bytes
from results import holders
from results.chains import JOINT, SMALLER_ONES
from results.holders import Holder
from results.results import Result
from views import profile_tables

ROWS_SHOWN = 10
CALLERS_SHOWN = 2
MOST = 0.5
NOTABLE_KIND = 0.01  # of a table
NOTABLE_FREE = 0.25  # of the peak
NOTABLE_FREE_BYTES = 4 << 20  # allocators keep a few MiB at hand in any program
SAME_FOOTPRINT = 0.05  # two executions may differ by this, or by NOTABLE_FREE_BYTES
TITLES = {"peak": "Who holds the footprint at its peak", "end": "Who holds it at the end",
          "growth": "Who gained it after start-up"}
KINDS = {"blocks": "in live blocks", "objects": "in live objects",
         "overhead": "of the allocator's overhead", "free": "free in the allocator",
         "copies": "of copy-on-write", "pages": "of other pages", "kernel": "in the kernel",
         "runtime": "of garbage or free space in the language's heap"}
RELATIONS = {"pages": "first touched by ", "copies": "written by ", "free": "pinned by "}
RETURNED_BY = {"glibc": "malloc_trim", "jemalloc": "a purge of its arenas",
               "tcmalloc": "ReleaseFreeMemory", "mimalloc": "a purge delay of 0"}


def _place(holder: Holder, files: dict[str, str]) -> str:
    """With the callers that most of it came through."""
    if not holder.function:
        return holder.label
    where = f" {files[holder.file]}:{holder.line}" if holder.where else ""
    names, callee = [holder.function + where], holder
    while (len(names) <= CALLERS_SHOWN and callee.function != "main" and callee.callers
           and callee.callers[0].size / holder.size > MOST):
        callee = callee.callers[0]
        names.append(callee.name)
    return JOINT.join(names)


def _returnable(result: Result, rows: list[Holder]) -> str:
    means = RETURNED_BY.get(result.text("allocator"), "the allocator")
    doubt = "about " * (result.text("allocator") != "glibc")  # the others' slabs are estimated
    return (f"{means} could return {doubt}{show_bytes(sum(row.returnable for row in rows))} of "
            "that now")


def _by_kind(result: Result, rows: list[Holder], moment: str) -> list[str]:
    sizes = {kind: holders.total(rows, kind) for kind in KINDS}
    whole = sum(abs(size) for size in sizes.values())
    retained = sum(row.size for row in rows if row.is_allocators_free)
    sizes |= {"free": retained, "runtime": sizes["free"] - retained}
    parts = [f"{show_bytes(size)} {KINDS[kind]}"
             + f" ({_returnable(result, rows)})" * (kind == "free" and moment != "growth")
             for kind, size in sizes.items() if abs(size) > NOTABLE_KIND * whole]
    return [f"In all, {', '.join(parts)}."] if parts[1:] or sizes["free"] > MOST * whole else []


def _other_execution(result: Result, rows: list[Holder], moment: str) -> list[str]:
    usual = result.metric("peak_footprint_bytes") or 0
    differs = abs(holders.total(rows) - usual) > max(SAME_FOOTPRINT * usual, NOTABLE_FREE_BYTES)
    if moment != "peak" or not differs:
        return []
    return ["The profiler's own memory is left out." if "once" in result.data.get("settings", {})
            else f"This is the profiled execution; the usual peak is {show_bytes(usual)}."]


def _on_runtimes(result: Result, rows: list[Holder]) -> list[str]:
    sampled = ["Sampled rows are estimates of what outlives a garbage collection."]
    return sampled * any(row.is_sampled for row in rows) + [
        f"The functions of its {runtime} code are not named: {reason}."
        for runtime, reason in result.data.get("unadapted", {}).items()]


def table(result: Result, moment: str, most: int = ROWS_SHOWN) -> list[Table]:
    """Its rows add up, as the smaller ones share the last."""
    rows, profile = holders.rows(result, moment), holders.profile_of(result, moment)
    if not rows:
        return []
    whole = holders.total(rows)
    shown = [row for row in rows if row.label != SMALLER_ONES][:most]
    files = short_paths(file for row in rows for file in row.files())
    made = Table(f"{TITLES[moment]}: {result.text('label') or result.name}",
                 ["holder", "kind", "bytes", "share", "blocks"], names_functions=True)

    def add(name: str, kind: str, size: int, blocks: int) -> None:
        made.add(name, Cell(kind), Cell.of(size, "_bytes"),
                 Cell.of(100 * size / whole, "_percent") if whole > 0 else Cell(""),
                 Cell.of(blocks, "") if blocks else Cell(""))

    for row in shown:
        add(RELATIONS.get(row.kind, "") * bool(row.function) + _place(row, files),
            row.kind + ", sampled" * row.is_sampled, row.size, row.blocks)
    blocks = sum(row.blocks for row in rows)
    if len(shown) < len(rows):
        add(SMALLER_ONES, "", whole - holders.total(shown), blocks - sum(r.blocks for r in shown))
    add("total", "", whole, blocks)
    made.notes = [*_by_kind(result, rows, moment), *_other_execution(result, rows, moment),
                  *profile_tables.notes_on_growth(result, profile), *_on_runtimes(result, shown),
                  *profile_tables.notes_on_names(profile, (name for name, _ in made.rows))]
    made.command = profile_tables.pprof_command(profile)
    return [made]


def difference(before: Result | None, result: Result, moment: str) -> list[Table]:
    base = holders.as_profile(before, moment) if before else None
    profile = holders.as_profile(result, moment)
    return profile_tables.differences(before, base, result, profile) if (
        before and base and profile) else []


def moments(result: Result) -> list[str]:
    """Those that have a table. An end that only repeats the peak has none."""
    return [moment for moment in holders.KEYS if holders.rows(result, moment) and (
        moment != "end" or holders.rows(result, moment) != holders.rows(result, "peak"))]


def differences(before: Result | None, result: Result) -> list[Table]:
    return [made for moment in moments(result) for made in difference(before, result, moment)]


def tables(before: Result | None, result: Result) -> list[Table]:
    return [made for moment in moments(result)
            for made in table(result, moment) + difference(before, result, moment)]


def short(before: Result | None, result: Result, moment: str, most: int) -> list[Table]:
    """The one table that says most. The end's is not shown, so its fragmentation is a note."""
    compared = difference(before, result, moment) if moment != "growth" else []
    notes = [] if compared or of_free_memory(result) else _free_memory(result, "end", True)
    return [replace(made, command="", notes=made.notes + notes)
            for made in compared or table(result, moment, most)]


def _free_memory(result: Result, moment: str, only_if_pinned: bool = False) -> list[str]:
    rows = [row for row in holders.rows(result, moment) if row.is_allocators_free]
    free = holders.total(rows)
    if free < max(NOTABLE_FREE * holders.total(holders.rows(result, "peak")), NOTABLE_FREE_BYTES):
        return []
    pinned = Counter[str]()
    for row in rows:
        pinned[row.function] += row.size
    name, size = pinned.most_common(1)[0]
    cause = f", most of it pinned by blocks from {shortened(name)}" * (
        bool(name) and size > MOST * free)
    return [f"{'At its peak' if moment == 'peak' else 'At the end'}, {show_bytes(free)} is freed "
            f"memory that the allocator retains{cause}; {_returnable(result, rows)}."
            ] * bool(cause or not only_if_pinned)


def of_free_memory(result: Result) -> list[str]:
    """Fragmentation, where there is much of it. Only a server lives on in its final state."""
    return _free_memory(result, "peak") or _free_memory(result, "end") * bool(result.text("leak"))
