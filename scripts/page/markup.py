"""The page's pieces. Whatever comes from results goes through `escaped`."""

import html
from typing import Iterable
from urllib.parse import quote

from base.console import inert
from base.tables import MAIL_COLUMNS, Table, as_text


def escaped(text: str) -> str:
    return html.escape(inert(text))


def paragraphs(notes: Iterable[str], style: str = "note") -> str:
    return "".join(f'<p class="{style}">{escaped(note)}</p>' for note in notes)


def preformatted(text: str, style: str) -> str:
    lines = "\n".join(map(escaped, text.splitlines()))
    return f'<pre class="{style}" tabindex="0">{lines}</pre>' if text else ""


def folded(summary: str, content: str) -> str:
    return f"<details><summary>{escaped(summary)}</summary>{content}</details>" if content else ""


def links(targets: dict[str, str]) -> str:
    """To files, by their relative paths."""
    anchors = [f'<a href="./{quote(path, errors="surrogateescape")}">{escaped(name)}</a>'
               for name, path in targets.items()]
    return f'<p class="note">Files: {", ".join(anchors)}</p>' if anchors else ""


def table(shown: Table) -> str:
    head, *body = ([escaped(text) for text in row] for row in shown.grid())
    rows = ["<tr>" + "".join(f'<th scope="col">{text}</th>' for text in head) + "</tr>"]
    rows += [f'<tr><th scope="row">{name}</th>' + "".join(f"<td>{text}</td>" for text in figures)
             + "</tr>" for name, *figures in body]
    title = escaped(shown.title)
    grid = (f'<div class="scroll" tabindex="0" role="region" aria-label="{title}">'
            f'<table>{"".join(rows)}</table></div>') if body else ""
    as_mail = preformatted(as_text([shown], MAIL_COLUMNS, with_commands=False), "mail")
    return (f"<h3>{title}</h3>{grid}{paragraphs(shown.notes)}"
            + preformatted(shown.command, "command")
            + folded(f"As text of {MAIL_COLUMNS} columns", as_mail if body else "") + "\n")


def tables(shown: Iterable[Table]) -> str:
    return "".join(map(table, shown))
