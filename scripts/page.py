"""report.html: one file, with no script and nothing to fetch."""

import base64
import html
from pathlib import Path
from typing import Iterable

import bench_tables
import charts
import elf_tables
import profile_tables
import run_tables
from console import inert
from results import Result, grouped, of_kind, reference_of
from tables import Table
from views import other_results, provenance

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def _text(text: str) -> str:
    return html.escape(inert(text))


def _paragraphs(notes: Iterable[str], style: str = "note") -> str:
    return "".join(f'<p class="{style}">{_text(note)}</p>' for note in notes)


def _table(table: Table) -> str:
    head, *body = ([_text(text) for text in row] for row in table.grid())
    rows = ["<tr>" + "".join(f'<th scope="col">{text}</th>' for text in head) + "</tr>"]
    rows += [f'<tr><th scope="row">{name}</th>' + "".join(f"<td>{text}</td>" for text in figures)
             + "</tr>" for name, *figures in body]
    grid = f'<div class="scroll"><table>{"".join(rows)}</table></div>' if body else ""
    command = f"<pre>{_text(table.command)}</pre>" if table.command else ""
    return f"<h3>{_text(table.title)}</h3>{grid}{_paragraphs(table.notes)}{command}\n"


def _tables(tables: Iterable[Table]) -> str:
    return "".join(map(_table, tables))


def _charts(drawn: Iterable[charts.Chart]) -> str:
    # As images, so that no name inside a chart can reach the page.
    images = "".join(
        f'<img alt="{_text(chart.description)}" '
        f'src="data:image/svg+xml;base64,{base64.b64encode(chart.svg.encode()).decode()}">\n'
        for chart in drawn)
    return f'<div class="charts">{images}</div>' if images else ""


def _folded(summary: str, tables: list[Table]) -> str:
    if not tables:
        return ""
    return f"<details><summary>{_text(summary)}</summary>{_tables(tables)}</details>"


def _headline(workload: bench_tables.Workload) -> str:
    winner = workload.winner()
    saved, share = workload.saving(winner)
    if not saved.value:
        return f"On {workload.name}, no strategy beats the reference."
    differing = winner.metric("samples_attributed_differently")
    verdict = ("attribution was not compared" if differing is None else
               f"{differing:,.0f} samples are attributed differently" if differing else
               "every sample resolves the same")
    return (f"On {workload.name}, {winner.text('strategy')} wins: it saves {saved.text}, "
            f"{share.text} of the replay's heap, and {verdict}.")


def _run_charts(results: list[Result]) -> list[charts.Chart]:
    runs = of_kind(results, "run")
    drawn = []
    for group in grouped(runs, lambda run: (reference_of(run, runs) or run).name).values():
        labelled = {result.text("label"): result for result in group}
        for which, title in (("heap", "Heap"), ("rss", "RSS")):
            drawn += charts.timelines(f"{title} over time, {group[0].text('allocator')}",
                                      labelled, which)
    return drawn


def _sections(results: list[Result]) -> dict[str, str]:
    workloads = bench_tables.workloads(results)
    compared = [workload for workload in workloads if len(workload.by_strategy()) > 1]
    largest = sorted(compared, key=lambda w: -(w.saving(w.winner())[0].value or 0))[:1]
    runs = of_kind(results, "run")
    return {
        "The answer": _paragraphs(map(_headline, largest), "lead")
        + _tables(bench_tables.answer(results) + run_tables.comparisons(results)),
        "Peak heap by category": _charts(map(charts.heap_by_category, workloads)),
        "Heap over the replay": _charts(
            chart for w in workloads
            for chart in charts.timelines(w.name, w.by_strategy(), "heap")),
        "Memory over time": _charts(_run_charts(results)),
        "Growth": _charts(charts.growth(*item) for item in bench_tables.sweeps(results).items())
        + _tables(bench_tables.growth(results)),
        "Strategies and allocators": _charts(map(charts.rss_by_allocator, workloads))
        + "".join(_table(bench_tables.strategies(w))
                  + _folded("By allocator, and what the forks cost",
                            [bench_tables.allocator_matrix(w), bench_tables.copies(w)])
                  for w in workloads)
        + _paragraphs(bench_tables.LEGEND if workloads else []),
        "Heap profiles": _tables(profile_tables.profiles(runs, results)) + "".join(
            _folded(f"{w.name}: pprof tops and differences",
                    profile_tables.profiles(w.results, results)) for w in workloads),
        "Build-ids": _tables(bench_tables.build_ids(results)),
        "Relocations": _tables(elf_tables.footprints(results)),
        "Other results": _tables(other_results(results)),
        "Versions, and how to repeat this": _tables(provenance(results)),
    }


def render(results: list[Result]) -> str:
    style = (Path(__file__).parent / "report.css").read_text(encoding="utf-8")
    body = "".join(f"<section><h2>{title}</h2>\n{content}</section>\n"
                   for title, content in _sections(results).items() if content)
    return ('<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">\n'
            f"<title>mapbench report</title><style>{style}</style></head>\n"
            f"<body><h1>mapbench report</h1>\n{body}</body></html>\n")
