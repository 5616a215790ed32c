"""What run --savings found: for each row its place, its evidence and its remedy."""

from dataclasses import dataclass
from typing import Callable

from base.names import short_paths, shortened
from base.tables import Cell, Table
from base.units import show_bytes
from results.results import Json, Result
from views.profile_tables import notes_on_names

ROWS_EXPLAINED = 5
ROWS_LISTED = 30
FIELDS_NAMED = 12
LITTLE = 0.05  # of the footprint: less is seldom worth a patch
NOTABLE = 0.01  # of the footprint: a smaller row is listed, but not explained
NOISE_BYTES = 256 << 10  # a smaller saving would be hard to tell in a footprint
MOSTLY = 0.5


@dataclass(frozen=True)
class Saving:
    bytes: float
    kind: str
    place: str
    evidence: str
    remedy: str


def _blocks(row: Json) -> str:
    least, most = (row.get(f"{end}_block_bytes", 0) for end in ("least", "most"))
    sizes = show_bytes(most) if least == most else f"{show_bytes(least)} to {show_bytes(most)}"
    count = row.get("blocks", 0)
    of_type = f" ({shortened(row['type'])})" if "type" in row else ""
    return f"{count:,} block{'s' * (count != 1)} of {sizes}{of_type}"


def _later(row: Json) -> str:
    followed, written = row.get("followed", 0), row.get("written", 0)
    if written:
        return f"; {written:,} of {followed:,} sampled are written later, and not counted."
    return f"; none of {followed:,} sampled is written later." if followed else "."


def _duplicates(row: Json) -> tuple[str, str]:
    repeats = row.get("repeats", 0)
    copies = "is a copy" if repeats == 1 else "are copies"
    evidence = f"{_blocks(row)}, of which {repeats:,} {copies}"
    if row.get("indirect_repeats", 0) > MOSTLY * repeats:
        evidence += " once what they point to is shared"
    return (evidence + _later(row),
            "Share the copies, with copy-on-write."
            if row.get("written") else "Share or intern the copies.")


def _fields(fields: list[Json]) -> str:
    """The largest: by name, or else by offset."""
    largest = sorted(fields, key=lambda field: -int(field["bytes"]))[:FIELDS_NAMED]
    offsets = [f"{field['offset']}-{field['offset'] + field['bytes'] - 1}"
               for field in fields if field in largest and "name" not in field]
    words = [field["name"] for field in largest if "name" in field]
    words += ["bytes " + ", ".join(offsets)] * bool(offsets)
    more = len(fields) - len(largest)
    return ", ".join(words) + f" and {more} more" * bool(more)


def _constant_fields(row: Json) -> tuple[str, str]:
    state = "always zero" if row.get("zero") else "the same in all"
    return (f"{_blocks(row)}, of which {show_bytes(row.get('constant_bytes', 0))} are {state}: "
            f"{_fields(row.get('fields', []))}.", "Drop the constant fields, or move them out.")


def _never_written(row: Json) -> tuple[str, str]:
    mean = " on average" if row.get("blocks", 0) > 1 else ""
    return (f"{_blocks(row)}, whose last {show_bytes(row.get('tail_bytes', 0))}{mean} are "
            f"unwritten or zero{_later(row)}", "Trim the unused tails, or grow by less.")


def _overhead(row: Json) -> tuple[str, str]:
    smaller = (f" At {row['fitting_bytes']:,} B they would fit a smaller size class."
               if "fitting_bytes" in row else "")
    return (f"The allocator's headers and rounding for {_blocks(row)}.{smaller}",
            "Pack the blocks in an array or an arena.")


def _free(row: Json) -> tuple[str, str]:
    if row.get("returnable_bytes", 0) >= row["bytes"]:
        return ("Whole free pages, which the allocator could return now.",
                "Call malloc_trim, or the allocator's purge, before the peak.")
    if "function" not in row:
        return "Free memory that the allocator keeps for reuse.", "Try another allocator."
    return ("Free memory that stays, as these blocks lie scattered in it.",
            "Allocate these blocks apart from short-lived ones.")


def _same_pages(row: Json) -> tuple[str, str]:
    if row.get("copied_bytes", 0) > MOSTLY * row["bytes"]:
        return ("Copy-on-write copies that still equal the parent's pages, as when a reference "
                "count goes up and down.", "Do not write to this data after the fork.")
    return (f"Private pages that up to {row.get('processes', 2):,} processes each have alike.",
            "Load this data before the fork, or map one shared file.")


WORDINGS: dict[str, Callable[[Json], tuple[str, str]]] = {
    "duplicates": _duplicates, "constant_fields": _constant_fields,
    "never_written": _never_written, "overhead": _overhead, "free": _free,
    "same_pages": _same_pages}


def _place(row: Json, files: dict[str, str]) -> str:
    line = f" {files[row['file']]}:{row.get('line', '?')}" if "file" in row else ""
    return f"{row.get('function') or row.get('mapping', '?')}{line}"


def savings(result: Result) -> list[Saving]:
    """Largest first. A kind from a later version has no words."""
    files = short_paths(row["file"] for row in result.items("savings") if "file" in row)
    return [Saving(row["bytes"], row["kind"], _place(row, files),
                   *WORDINGS.get(row["kind"], lambda _: ("", ""))(row))
            for row in result.items("savings")]


def _surveyed(results: list[Result]) -> list[Result]:
    return [result for result in results if "savings_summary" in result.data]


def _totals(result: Result) -> tuple[float, float]:
    """What can be saved, and the footprint. The runs' own figure stands for the latter."""
    footprint = (result.metric("peak_footprint_bytes")
                 or result.data["savings_summary"]["footprint_bytes"])
    return min(sum(row["bytes"] for row in result.items("savings")), footprint), footprint


def _caveats(result: Result) -> list[str]:
    summary = result.data["savings_summary"]
    opaque = summary["opaque_bytes"] / max(summary["footprint_bytes"], 1)
    if opaque <= MOSTLY:
        return []
    obstacle = result.data.get("missing", {}).get("peak_heap_bytes")
    if obstacle and summary.get("heap_bytes", 0) < LITTLE * summary["footprint_bytes"]:
        return [f"More may be possible, as only whole pages could be compared: {obstacle}."]
    return [f"More may be possible: {min(opaque, 1):.0%} of it lies in large blocks or outside "
            "malloc, as in an arena or a language's heap, where objects cannot be told apart."]


def _verdict(result: Result, is_alone: bool) -> str:
    saved, footprint = _totals(result)
    subject = f"With this input, {result.text('label') if is_alone else result.name}"
    if saved >= max(LITTLE * footprint, NOISE_BYTES):
        return (f"{subject} could save about {show_bytes(saved)} of its {show_bytes(footprint)} "
                f"({saved / footprint:.0%}).")
    amount = f"about {show_bytes(saved)}" if saved else "nothing"
    return f"{subject} shows little to save: {amount} was found in its {show_bytes(footprint)}."


def lead(results: list[Result]) -> list[str]:
    return [" ".join([_verdict(result, len(results) == 1), *_caveats(result)])
            for result in _surveyed(results)]


def _worth_explaining(result: Result) -> list[Saving]:
    least = max(NOTABLE * _totals(result)[1], NOISE_BYTES)
    return [saving for saving in savings(result)[:ROWS_EXPLAINED] if saving.bytes >= least]


def _on_names(result: Result, shown: list[Saving]) -> list[str]:
    return notes_on_names(result.data["savings_summary"], (saving.place for saving in shown))


def explained(results: list[Result]) -> list[Table]:
    """A paragraph for each of the largest rows of the last result that has any."""
    having = [result for result in _surveyed(results) if _worth_explaining(result)]
    if not having:
        return []
    shown = _worth_explaining(having[-1])
    rows = [Table(f"{show_bytes(saving.bytes)}  {shortened(saving.place)}  {saving.remedy}", [],
                  notes=[saving.evidence]) for saving in shown]
    on_names = _on_names(having[-1], shown)
    return [*[Table(f"Savings in {having[-1].name}", [])] * (len(results) > 1), *rows,
            *[Table("", [], notes=on_names)] * bool(on_names)]


def _table(result: Result) -> Table:
    table = Table(f"What could be saved in {result.name}", ["place", "kind", "saves"],
                  about=[result.name], names_functions=True)
    rows = savings(result)
    for saving in rows[:ROWS_LISTED]:
        table.add(saving.place, Cell(saving.kind.replace("_", " ")),
                  Cell.of(saving.bytes, "_bytes"))
    if rows[ROWS_LISTED:]:
        table.add("(smaller ones)", Cell(""),
                  Cell.of(sum(saving.bytes for saving in rows[ROWS_LISTED:]), "_bytes"))
    table.notes = [f"{shortened(saving.place)}: {saving.evidence} {saving.remedy}"
                   for saving in _worth_explaining(result)] + _on_names(result, rows[:ROWS_LISTED])
    return table


def tables(results: list[Result]) -> list[Table]:
    return [_table(result) for result in _surveyed(results) if result.items("savings")]
