"""The tables of start-up costs: what elf finds."""

from base.tables import Cell, Table
from base.units import show_bytes
from results.results import Json, Result, grouped, of_kind, reference_of

SYMBOLS_SHOWN = 12

TOTALS = [
    ("file size", "file_bytes"),
    ("loaded size", "loaded_bytes"),
    ("relocations", "relocations"),
    ("  REL", "relocations_rel"),
    ("  RELA", "relocations_rela"),
    ("  RELR", "relocations_relr"),
    ("  PLT", "relocations_plt"),
    ("relocation tables", "relocation_table_bytes"),
    ("dirty pages, predicted", "dirty_pages_predicted"),
    ("dirty pages at main", "dirty_pages_measured"),
    ("  in the whole process", "process_dirty_pages"),
]
PART_FIGURES = [("bytes", "_bytes"), ("relocations", ""), ("dirty_pages", "")]


def _totals(title: str, columns: list[str], shown: list[Result], with_change: bool) -> Table:
    table = Table(title, ["", *columns], notes=["A page is 4 KiB."])
    for label, metric in TOTALS:
        values = [result.metric(metric) for result in shown]
        known = [value for value in values if value is not None]
        row = [Cell.of(value, metric) for value in values]
        if with_change:
            row.append(Cell.change(known[1] - known[0], metric) if known[1:] else Cell("-"))
        if any(known) or known and not label.startswith(" "):
            table.add(label, *row)
    return table


def _part_cells(part: Json) -> list[Cell]:
    return [Cell.of(part[key], unit) for key, unit in PART_FIGURES]


def _parts(result: Result, key: str) -> Table:
    table = Table(key.capitalize(), ["name", "size", "relocations", "dirty pages"])
    for part in result.items(key):
        table.add(part["name"], *_part_cells(part))
    return table


def _symbols(result: Result) -> Table:
    table = Table("Symbols with the most relocations", [
        "name", "size", "relocations", "dirty pages", "section", "share of it"])
    for symbol in result.items("symbols")[:SYMBOLS_SHOWN]:
        table.add(symbol["name"], *_part_cells(symbol), Cell(symbol["section"][:24]),
                  Cell.of(symbol["percent_of_section"], "_percent"))
    if result.data.get("stripped"):
        table.notes.append("The file is stripped, so only exported symbols can be named.")
    return table


def _mappings(result: Result) -> Table:
    table = Table(f"Mappings of {result.name} at main", ["name", "", "size", "dirty pages"])
    for mapping in result.items("mappings"):
        table.add(mapping["name"], Cell(mapping["permissions"]),
                  Cell.of(mapping["bytes"], "_bytes"), Cell.of(mapping["dirty_pages"], ""))
    predicted, measured = (result.metric(f"dirty_pages_{how}") or 0
                           for how in ("predicted", "measured"))
    table.notes.append(f"The program's own mappings have {measured:,.0f} dirty pages "
                       f"({show_bytes(measured * 4096)}); relocations predict {predicted:,.0f}.")
    return table


def _part_changes(before: Result, after: Result, key: str, most: int | None = None) -> Table:
    changes: dict[str, list[int]] = {}
    for sign, result in ((-1, before), (1, after)):
        for part in result.items(key):
            sums = changes.setdefault(part["name"], [0] * len(PART_FIGURES))
            for i, (figure, _) in enumerate(PART_FIGURES):
                sums[i] += sign * part[figure]
    table = Table(f"{key.capitalize()} that changed from A to B",
                  ["name", "size", "relocations", "dirty pages"])
    ranked = sorted(changes.items(), key=lambda item: (-abs(item[1][1]), -abs(item[1][0])))
    for name, sums in [item for item in ranked if any(item[1])][:most]:
        table.add(name, *(Cell.change(n, unit) for n, (_, unit) in zip(sums, PART_FIGURES)))
    return table


def _difference(before: Result, after: Result) -> list[Table]:
    tables = [
        _totals(f"A: {before.name}; B: {after.name}", ["A", "B", "change"], [before, after], True),
        _part_changes(before, after, "segments"),
        _part_changes(before, after, "sections"),
    ]
    # Against a stripped file, every local symbol would seem to have come or gone.
    if before.data.get("stripped") == after.data.get("stripped"):
        tables.append(_part_changes(before, after, "symbols", SYMBOLS_SHOWN))
    return tables


def startup_costs(results: list[Result]) -> list[Table]:
    tables = []
    for workload, group in grouped(of_kind(results, "elf"), lambda r: r.text("workload")).items():
        if workload:
            names = [result.name.removeprefix(f"{workload}/") for result in group]
            tables.append(_totals(f"One {workload.replace('-', ' ')}, built in {len(group)} ways",
                                  names, group, False))
            continue
        compared = {result.text("reference") for result in group}
        for result in group:
            if reference := reference_of(result, group):
                tables += _difference(reference, result)
            elif result.name not in compared:
                tables += [_totals(result.name, ["total"], [result], False),
                           _parts(result, "segments"), _parts(result, "sections"), _symbols(result)]
        tables += [_mappings(result) for result in group if result.items("mappings")]
    return [table for table in tables if table.rows or table.notes]
