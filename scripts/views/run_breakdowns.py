"""Where a real program's memory goes: by part, by role and by program."""

from base.tables import Cell, Table
from base.units import show_bytes
from results import noise
from results.results import Result
from views.run_tables import in_focus, is_tree

ROWS_SHOWN = 12
FOOTPRINT_PARTS = {"private": "private pages", "inherited": "pages shared since a fork",
                   "shmem": "shared memory and RAM files", "page_tables": "page tables",
                   "swap": "swap", "kernel": "kernel buffers and stacks",
                   "locked": "locked pages of files"}
RSS_PARTS = {"requested heap": "rss_heap_bytes",
             "allocator overhead and fragmentation": "rss_allocator_overhead_bytes",
             "other anonymous memory": "rss_other_anonymous_bytes",
             "shared memory": "rss_shmem_bytes", "stacks": "rss_stacks_bytes",
             "files": "rss_files_bytes"}


def _parts(title: str, result: Result, parts: dict[str, str]) -> Table:
    table = Table(f"Where the {title} of {result.name} goes", ["", "bytes", "share"])
    total = sum(result.metric(metric) or 0 for metric in parts.values())
    for label, metric in parts.items() if total else ():
        size = result.metric(metric)
        if size is not None:
            table.add(label, Cell.of(size, metric), Cell.of(100 * size / total, "_percent"))
        elif metric in result.data.get("missing", {}):
            table.add(label, Cell("unknown"), Cell("-"))
    return table


def _footprint_parts(result: Result) -> Table:
    return _parts("footprint", result,
                  {label: f"footprint_{part}_bytes" for part, label in FOOTPRINT_PARTS.items()})


def _rss_parts(result: Result) -> Table:
    table = _parts("RSS", result, RSS_PARTS)
    total = sum(cells[0].value or 0 for _, cells in table.rows)
    peak = result.metric("peak_rss_bytes") or 0
    if abs(peak - total) > max(peak / 20, noise.resolution(result, "peak_rss_bytes")):
        table.notes.append(f"These add up to {show_bytes(total)}, so they are not from the peak "
                           f"itself, {show_bytes(peak)}.")
    return table


def _roles(result: Result) -> Table:
    table = Table(f"Processes of {result.name} at its peak",
                  ["role", "count", "private", "shared", "one more"],
                  notes=["Shared is a role's part of what is still shared since a fork. One more "
                         "is what another such process would add."])
    for role in result.items("roles")[:ROWS_SHOWN] if is_tree(result) else ():
        kind = role["kind"] + "s" * (role["processes"] != 1)
        table.add(f"{role['name']} ({kind})", *(Cell.of(role.get(metric), metric) for metric in (
            "processes", "private_bytes", "inherited_bytes", "one_more_bytes")))
    return table


def _programs(result: Result) -> Table:
    table = Table(f"Programs in {result.name}",
                  ["program", "processes", "peak heap", "peak RSS", "CPU time"])
    for program in result.items("programs")[:ROWS_SHOWN] if is_tree(result) else ():
        table.add(program["name"], *(Cell.of(program.get(metric), metric) for metric in (
            "processes", "peak_heap_bytes", "peak_rss_bytes", "cpu_seconds")))
    table.notes = [f"The heap of {program['program']} is not counted, as {program['reason']}."
                   for program in result.items("uncounted")]
    return table


def of_result(result: Result) -> list[Table]:
    tables = (make(result) for make in (_footprint_parts, _roles, _rss_parts, _programs))
    return [table for table in tables if table.rows]


def breakdowns(results: list[Result]) -> list[Table]:
    return [table for result in in_focus(results) for table in of_result(result)]
