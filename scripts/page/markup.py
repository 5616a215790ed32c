"""The page's pieces. Whatever comes from results goes through `escaped`."""

import base64
import hashlib
import html
from typing import Iterable
from urllib.parse import quote

from base.catalog import runnable
from base.console import inert
from base.tables import MAIL_COLUMNS, Table, as_text
from page.charts import Chart


# By a result's name: the words and the anchor of each link to more about it.
Places = dict[str, dict[str, str]]


def escaped(text: str) -> str:
    return html.escape(inert(text))


def paragraphs(notes: Iterable[str], style: str = "note") -> str:
    return "".join(f'<p class="{style}">{escaped(note)}</p>' for note in notes)


def preformatted(text: str, style: str, what: str) -> str:
    """`what` it is goes on the button that copies it."""
    lines = "\n".join(map(escaped, text.splitlines()))
    return f'<pre class="{style}" tabindex="0" data-what="{what}">{lines}</pre>' if text else ""


def command(text: str) -> str:
    return preformatted(runnable(text), "command", "the command")


def for_mail(text: str, what: str) -> str:
    return folded(f"The {what} as text of {MAIL_COLUMNS} columns",
                  preformatted(text, "mail", f"the {what} for mail"))


def charts(drawn: Iterable[Chart]) -> str:
    # As images, so that no name inside a chart can reach the page.
    images = "".join(
        f'<figure><img alt="{escaped(chart.description)}" '
        f'src="data:image/svg+xml;base64,{base64.b64encode(chart.svg.encode()).decode()}">'
        f"<figcaption>{escaped(chart.caption)}</figcaption></figure>\n"
        for chart in drawn)
    return f'<div class="charts">{images}</div>' if images else ""


def anchor(kind: str, name: str) -> str:
    return f"{kind}-{hashlib.sha256(escaped(name).encode()).hexdigest()[:12]}"


def folded(summary: str, content: str, key: str = "") -> str:
    start = f'<details id="{key}">' if key else "<details>"
    return f"{start}<summary>{escaped(summary)}</summary>{content}</details>" if content else ""


def links(targets: dict[str, str]) -> str:
    """To files, by their relative paths."""
    anchors = [f'<a href="./{quote(path, errors="surrogateescape")}">{escaped(name)}</a>'
               for name, path in targets.items()]
    return (f'<p class="note">Files: {", ".join(anchors)}. These open only while the page is in '
            "its folder.</p>" if anchors else "")


def _links_to(places: dict[str, str]) -> str:
    return "".join(f' <a class="to" href="#{key}">{words}</a>' for words, key in places.items())


def table(shown: Table, places: Places | None = None) -> str:
    places = places or {}
    head, *body = [[escaped(text) for text in row] for row in shown.grid()] or [[]]
    rows = ["<tr>" + "".join(f'<th scope="col">{text}</th>' for text in head) + "</tr>"]
    for row, (name, *figures) in enumerate(body):
        more = _links_to(places.get(shown.rows_about.get(row, ""), {}))
        cells = (f'<td data-column="{column}">{text}</td>'
                 for column, text in zip(head[1:], figures))
        rows.append(f'<tr><th scope="row">{name}{more}</th>{"".join(cells)}</tr>')
    title = escaped(shown.title)
    grid = (f'<div class="scroll" tabindex="0" role="region" aria-label="{title}">'
            f'<table>{"".join(rows)}</table></div>') if body else ""
    about = "".join(f'<p class="note">{escaped(name)}:{_links_to(places[name])}</p>'
                    for name in shown.about if places.get(name))
    as_mail = for_mail(as_text([shown], MAIL_COLUMNS, with_commands=False), "table") * bool(body)
    return (f"<h3>{title}</h3>{grid}{as_mail}{about}{paragraphs(shown.notes)}"
            f"{command(shown.command)}\n")


def tables(shown: Iterable[Table], places: Places | None = None) -> str:
    return "".join(table(one, places) for one in shown)
