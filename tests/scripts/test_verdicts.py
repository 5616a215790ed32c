"""The opening sentence agrees with the tables, on pairs of results that are made up at random."""

import csv
import io
import json
import random
import re

import pytest

from support import MIB, mapbench

FUNCTIONS = ["parse", "load", "index", "render"]
ROWS = ["peak heap", "peak footprint", "peak RSS", "heap at the end"]
SENTENCE = re.compile(r"new (?P<name>\w+) has a (?P<what>.*?) of (?P<size>.*?)"
                      r"(?:, no different|: (?P<change>\S+ \w+) .*? against old \w+"
                      r"(?:, (?:most of it|with \S+ \w+) in (?P<culprit>\w+))?)")


def profile(profiler, sizes):
    return {"profiler": profiler, "scope": "tree" if profiler == "pages" else "process",
            "functions": sizes, "callers": sizes, "stacks": sizes,
            "sites": [{"function": name, "called_from": "", "bytes": size}
                      for name, size in sizes.items()]}


def result(draw, name, heap, other, left):
    footprint = sum(heap.values()) + sum(other.values())
    runs = {"peak_heap_bytes": [sum(heap.values())] * 5, "final_heap_bytes": [left] * 5,
            **{metric: [footprint + draw.randrange(-20, 20) * 4096 for _ in range(5)]
               for metric in ("peak_footprint_bytes", "peak_rss_bytes", "final_rss_bytes")}}
    pages = {function: heap[function] + other[function] for function in FUNCTIONS}
    return {"name": f"{name}/glibc", "kind": "run", "label": name, "allocator": "glibc",
            "metrics": {metric: sorted(values)[2] for metric, values in runs.items()}, "runs": runs,
            "profiles": [profile("exact", heap), profile("pages", pages)]}


def pair(draw, name):
    def sizes():
        return {function: draw.randrange(20, 60) * MIB for function in FUNCTIONS}

    def changed(before):
        chance = draw.choice([0, 0, 0.3, 0.9])
        return {function: round(size / MIB) * MIB
                + draw.randrange(-19, 40) * MIB * (draw.random() < chance)
                for function, size in before.items()}

    heap, other = sizes(), sizes()
    heap["parse"] -= draw.choice([0, 100])
    return (result(draw, name, heap, other, MIB),
            result(draw, name, changed(heap), changed(other), draw.choice([1, 1, 3]) * MIB))


@pytest.mark.parametrize("seed", range(40))
def test_the_opening_agrees_with_the_tables(seed, tmp_path):
    draw = random.Random(seed)
    sides = zip(*(pair(draw, f"job{i}") for i in range(draw.choice([1, 1, 2, 10]))))
    paths = [tmp_path / "old.json", tmp_path / "new.json"]
    for path, results in zip(paths, sides):
        path.write_text(json.dumps({"schema": 1, "environment": {}, "results": results}))
    opening = " ".join(mapbench("diff", *paths).out.partition("\n\n")[0].split())
    cells = list(csv.DictReader(io.StringIO(mapbench("diff", *paths, "--format", "csv").out)))
    said = SENTENCE.match(opening)
    assert said and len(re.findall(r"\.( |$)", opening)) <= 2, opening

    def figures(column, row=None, name=r"\w+"):
        return [cell for cell in cells if cell["column"] == column
                and re.match(rf"A: old {name};", cell["table"])
                and (cell["row"] == row if row else cell["row"] in ROWS)]

    size, = figures("B", said["what"], said["name"])
    assert size["shown"].startswith(said["size"])
    if not said["change"]:
        assert not any(cell["value"] for cell in figures("change")), opening
        return
    change, = figures("change", said["what"], said["name"])
    assert change["shown"].lstrip("'") == said["change"]
    # No other command has a change of its heap that is larger, and in both of its figures.
    amount = float(change["value"])
    for heap, pages in zip(figures("change", "peak heap"), figures("change", "peak footprint")):
        assert min(abs(float(cell["value"] or 0)) for cell in (heap, pages)) <= abs(amount), opening
    assert all(abs(float(cell["value"] or 0)) <= 10 * abs(amount)
               for row in ROWS[:2] for cell in figures("change", row, said["name"])), opening
    if said["culprit"]:
        blamed = [float(cell["value"]) for cell in cells if cell["column"] == "change"
                  and cell["row"] == said["culprit"] and f"new {said['name']} (" in cell["table"]]
        assert any(part / amount > 0.5 for part in blamed), opening
