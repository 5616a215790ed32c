"""What run --savings found: for each row its place, its evidence and its remedy."""

from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from base.names import shortened
from base.tables import Cell, Table
from base.units import show_bytes
from results.results import Json, Result

ROWS_EXPLAINED = 5
ROWS_LISTED = 30
FIELDS_NAMED = 6
LITTLE = 0.05  # of the footprint: less is seldom worth a patch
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


def _duplicates(row: Json) -> tuple[str, str]:
    followed, written = row.get("followed", 0), row.get("written", 0)
    evidence = f"Of {_blocks(row)}, {row.get('repeats', 0):,} equal another."
    if written and followed:
        return (f"{evidence} {written / followed:.0%} of a sample of {followed:,} are written "
                "later, and that share is not counted.", "Share them, with copy-on-write.")
    later = f" None of a sample of {followed:,} was seen to be written later." if followed else ""
    return evidence + later, "Share or intern them."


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
    return (f"In {_blocks(row)}, {show_bytes(row.get('constant_bytes', 0))} are {state}: "
            f"{_fields(row.get('fields', []))}.", "Drop those fields, or move them out.")


def _never_written(row: Json) -> tuple[str, str]:
    mean = " on average" if row.get("blocks", 0) > 1 else ""
    return (f"In {_blocks(row)}, the last {show_bytes(row.get('tail_bytes', 0))}{mean} are "
            "unwritten or zero.", "Trim them, or grow by less.")


def _overhead(row: Json) -> tuple[str, str]:
    smaller = (f", or get each down to {row['fitting_bytes']:,} B for a smaller size class"
               if "fitting_bytes" in row else "")
    return (f"The allocator's headers and rounding for {_blocks(row)}.",
            f"Pack them in an array or an arena{smaller}.")


def _free(row: Json) -> tuple[str, str]:
    returnable = row.get("returnable_bytes", 0)
    if returnable > MOSTLY * row["bytes"]:
        return (f"Free memory, of which the allocator could return {show_bytes(returnable)} now.",
                "Call malloc_trim, or the allocator's purge, before the peak.")
    if "function" not in row:
        return "Free memory that the allocator keeps for reuse.", "Try another allocator."
    return ("Free memory that cannot be returned, as these blocks lie scattered in it.",
            "Allocate them apart from short-lived ones.")


def _same_pages(row: Json) -> tuple[str, str]:
    return (f"Private pages that up to {row.get('processes', 2):,} processes each have alike.",
            "Load them before the fork, or map one shared file.")


WORDINGS: dict[str, Callable[[Json], tuple[str, str]]] = {
    "duplicates": _duplicates, "constant_fields": _constant_fields,
    "never_written": _never_written, "overhead": _overhead, "free": _free,
    "same_pages": _same_pages}


def _place(row: Json) -> str:
    line = f" {Path(row['file']).name}:{row.get('line', '?')}" if "file" in row else ""
    return f"{row.get('function') or row.get('mapping', '?')}{line}"


def savings(result: Result) -> list[Saving]:
    """Largest first. A kind from a later version has no words."""
    return [Saving(row["bytes"], row["kind"], _place(row),
                   *WORDINGS.get(row["kind"], lambda _: ("", ""))(row))
            for row in result.items("savings")]


def _surveyed(results: list[Result]) -> list[Result]:
    return [result for result in results if "savings_summary" in result.data]


def _totals(result: Result) -> tuple[float, float]:
    """What can be saved, and the footprint. The runs' own figure stands for the latter."""
    footprint = (result.metric("peak_footprint_bytes")
                 or result.data["savings_summary"]["footprint_bytes"])
    return min(sum(row["bytes"] for row in result.items("savings")), footprint), footprint


def caveats(result: Result) -> list[str]:
    summary = result.data["savings_summary"]
    if summary["opaque_bytes"] <= MOSTLY * summary["footprint_bytes"]:
        return []
    return [f"{show_bytes(summary['opaque_bytes'])} lies in large blocks or outside malloc, as in "
            "a program's own arena or a language's heap. Objects in there cannot be told apart, "
            "so more may be possible."]


def _verdict(result: Result, is_alone: bool) -> str:
    saved, footprint = _totals(result)
    subject = "With this input" if is_alone else f"For {result.name}, with this input"
    if saved >= LITTLE * footprint:
        return (f"{subject}, about {show_bytes(saved)} of its {show_bytes(footprint)} can be "
                f"saved ({saved / footprint:.0%}).")
    amount = f"about {show_bytes(saved)}" if saved else "nothing"
    return (f"{subject}, there is little to save: {amount} was found in its "
            f"{show_bytes(footprint)}.")


def lead(results: list[Result]) -> list[str]:
    surveyed = _surveyed(results)
    return [" ".join([_verdict(result, len(results) == 1), *caveats(result)])
            for result in surveyed]


def explained(results: list[Result]) -> list[Table]:
    """A paragraph for each of the largest rows of the last result that has any."""
    having = [result for result in _surveyed(results) if result.items("savings")]
    if not having:
        return []
    heading = [Table(f"Savings in {having[-1].name}", [])] * (len(results) > 1)
    return heading + [Table(f"{show_bytes(saving.bytes)}  {shortened(saving.place)}", [],
                            notes=[f"{saving.evidence} {saving.remedy}"])
                      for saving in savings(having[-1])[:ROWS_EXPLAINED]]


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
                   for saving in rows[:ROWS_EXPLAINED]]
    return table


def tables(results: list[Result]) -> list[Table]:
    return [_table(result) for result in _surveyed(results) if result.items("savings")]
