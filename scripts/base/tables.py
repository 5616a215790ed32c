"""Tables, and their forms as plain text, Markdown and CSV."""

import csv
import io
import re
import textwrap
from dataclasses import dataclass, field, replace

from wcwidth import wcswidth

from base.catalog import runnable
from base.console import inert
from base.names import shortened
from base.units import show

MAIL_COLUMNS = 72


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None  # unrounded, for CSV

    @staticmethod
    def of(value: float | None, metric: str) -> "Cell":
        return Cell("-") if value is None else Cell(show(value, metric), value)

    @staticmethod
    def change(value: float, metric: str) -> "Cell":
        return Cell(("+" if value > 0 else "") + show(value, metric), value)


@dataclass
class Table:
    """Each row is a name and then figures. `columns` has a heading for the names too."""

    title: str
    columns: list[str]
    rows: list[tuple[str, list[Cell]]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    command: str = ""
    about: list[str] = field(default_factory=list)  # the names of results, for a page's links
    rows_about: dict[int, str] = field(default_factory=dict)
    names_functions: bool = False  # in its rows, which a terminal then shortens

    def add(self, name: str, *cells: Cell, about: str = "") -> None:
        self.rows_about[len(self.rows)] = about
        self.rows.append((name, list(cells)))

    def with_short_names(self) -> "Table":
        return replace(self, rows=[(shortened(name) if self.names_functions else name, cells)
                                   for name, cells in self.rows])

    def grid(self) -> list[list[str]]:
        """With the headings, and without columns that are empty."""
        body = [[name, *(cell.text for cell in cells)] for name, cells in self.rows]
        kept = [column for place, column in enumerate(zip(self.columns, *body))
                if not place or not set(column[1:]) <= {"", "-"}]
        return [list(map(inert, row)) for row in zip(*kept)]


def _width(text: str) -> int:
    return int(wcswidth(text))


def _wrap(text: str, width: int) -> list[str]:
    lines = textwrap.wrap(inert(text), width, break_on_hyphens=False)
    if any(_width(line) > width for line in lines):
        return textwrap.wrap(inert(text), width // 2, break_on_hyphens=False)
    return lines


def _lay_out(table: Table, width: int) -> list[str]:
    """Columns that do not fit go into further blocks; a name that does not, on its own line."""
    grid = table.grid()
    widths = [max(map(_width, column)) for column in zip(*grid)]
    widths[0] = min(widths[0], max(width - sum(w + 2 for w in widths[1:]), width // 4))
    blocks: list[list[int]] = [[]]
    for column in range(1, len(widths)):
        if blocks[-1] and widths[0] + sum(widths[c] + 2 for c in (*blocks[-1], column)) > width:
            blocks.append([])
        blocks[-1].append(column)

    lines: list[str] = []
    for block in blocks:
        lines += [""] if lines else []
        for row in grid:
            name = row[0]
            if _width(name) > widths[0]:
                lines += _wrap(name, width)
                name = ""
            cells = [" " * (widths[c] - _width(row[c])) + row[c] for c in block]
            lines.append("  ".join([name + " " * (widths[0] - _width(name)), *cells]).rstrip())
    return lines


def as_text(tables: list[Table], width: int, with_commands: bool) -> str:
    parts = []
    for table in tables:
        lines = _wrap(table.title, width) + (_lay_out(table, width) if table.rows else [])
        lines += [line for note in table.notes for line in _wrap(note, width)]
        lines += [f"$ {inert(runnable(table.command))}"] if table.command and with_commands else []
        parts.append("\n".join(lines) + "\n")
    return "\n".join(parts)


def markdown_text(text: str) -> str:
    """Text that no Markdown renderer takes for markup, a link or a mention."""
    text = inert(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*_\[\]|~$#!@]|:(?=//)|(?<=www)\.", r"\\\g<0>", text)


def as_markdown(tables: list[Table]) -> str:
    parts = []
    for table in tables:
        parts += [f"### {markdown_text(table.title)}"] if table.title else []
        if table.rows:
            rows = ["| " + " | ".join(map(markdown_text, row)) + " |" for row in table.grid()]
            rows.insert(1, "| --- |" + " ---: |" * (len(table.grid()[0]) - 1))
            parts.append("\n".join(rows))
        parts += map(markdown_text, table.notes)
        parts += [f"    {inert(runnable(table.command))}"] if table.command else []
    return "\n\n".join(parts) + "\n"


def _spreadsheet_text(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from taking text for a formula."""
    text = inert(text)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def as_csv(tables: list[Table]) -> str:
    """One line per figure, so that all tables fit one header. Values are bytes or seconds."""
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(["table", "row", "column", "value", "shown"])
    for table in tables:
        for name, cells in table.rows:
            for column, cell in zip(table.columns[1:], cells):
                labels = map(_spreadsheet_text, (table.title, name, column))
                writer.writerow([*labels, cell.value, _spreadsheet_text(cell.text)])
    return out.getvalue()
