"""What is said of a place is true of it: its line, its file, its growth and its missing names."""

import random
import re

import pytest

from desk import KIB, Desk, gate_command, made, profile, render
from support import MIB


@pytest.fixture
def desk(tmp_path, capsys):
    return Desk(tmp_path, capsys)


def holder(function, line, size, file="/src/app.c", **more):
    return {"kind": "blocks", "function": function, "file": file, "line": line, "bytes": size,
            **more}


def parsing(lines, other=0):
    """A result in which those lines of one function hold that many MiB."""
    rows = [holder("parse", line, mib * MIB) for line, mib in lines.items()]
    rows += [holder("load", 90, other * MIB)] * bool(other)
    return made(footprint=sum(row["bytes"] for row in rows), holders=rows)


def rows_of(text):
    """The MiB of each row of parse, before and after, by its line."""
    found = re.findall(r"(?m)^parse(?: app.c:(\d+))? +(\d+)\S* \w+ +(\d+)\S* \w+ ", text)
    return {int(line or 0): (int(before), int(after)) for line, before, after in found}


@pytest.mark.parametrize("before, after, culprit, rows", [
    ({17: 15, 19: 4, 20: 5, 24: 14}, {24: 15, 26: 4}, "parse app.c:24", {24: (14, 0), 20: (5, 0)}),
    ({17: 15, 19: 4, 20: 5, 24: 14}, {22: 7, 24: 4}, "parse", {0: (38, 11)}),
    ({5: 30, 6: 2, 7: 9}, {8: 30, 9: 12, 10: 9}, "parse app.c:9", {9: (2, 12)}),
    ({5: 4, 6: 8}, {5: 8, 6: 14}, "parse app.c:6", {5: (4, 8), 6: (8, 14)}),
    ({5: 4, 6: 8}, {7: 8, 8: 14}, "parse", {0: (12, 22)}),
    ({5: 8}, {7: 8, 8: 8}, "parse", {0: (8, 16)}),
    ({5: 8, 6: 3}, {7: 30}, "parse", {0: (11, 30)}),
    ({5: 9}, {5: 9, 6: 4, 7: 4, 8: 4}, "parse", {6: (0, 4), 7: (0, 4), 8: (0, 4)})],
    ids=["two lines went", "all changed", "one grew and all moved", "none moved", "a false twin",
         "either may be new", "two became one", "no line has most"])
def test_a_line_is_named_only_with_its_own_bytes(before, after, culprit, rows, desk):
    assert desk.findings([parsing(before)], [parsing(after)])[0]["culprit"] == culprit
    desk.diff([parsing(before)], [parsing(after)])
    assert rows_of(desk.out) == rows


def test_a_few_bytes_of_overhead_do_not_hide_a_line(desk):
    old, new = parsing({17: 15, 24: 14}), parsing({19: 15})
    new["holders"].append(holder("parse", 19, 16, kind="overhead"))
    assert desk.findings([old], [new])[0]["culprit"] == "parse app.c:24"


@pytest.mark.parametrize("seed", range(40))
def test_after_any_edit_the_rows_are_true_and_add_up(seed, desk):
    draw = random.Random(seed)
    sizes = draw.sample(range(2, 100), 10)
    statements = [(sizes.pop(), sizes.pop()) for _ in range(draw.randint(1, 5))]
    statements = [draw.choice([(a, a), (a, a), (a, b), (a, 0)]) for a, b in statements]
    old = {10 + at: a for at, (a, _) in enumerate(statements)}
    new = {20 + at: b for at, (_, b) in enumerate(statements) if b}
    desk.diff([parsing(old, 1)], [parsing(new, 1)], "verbose=")
    rows = rows_of(desk.out)
    assert sum(b - a for a, b in rows.values()) == sum(new.values()) - sum(old.values())
    for line in rows.keys() - {0}:
        assert max(rows[line]) == (old | new)[line]


def test_the_gate_names_the_line_of_a_new_function(desk):
    old, new = parsing({}, 10), parsing({23: 1, 24: 6}, 10)
    for result in old, new:
        result["holders"].append({"kind": "blocks", "mapping": "(smaller ones)", "bytes": 16})
    assert desk.gate([old], [new], 10) == 1
    assert desk.out.partition("\n")[0].endswith("is +6.0 MiB in parse app.c:24.")
    assert "+1.0 MiB in parse app.c:23" in desk.out
    assert desk.out.endswith("FAIL: 1 checks; 1 over budget\n")


def test_the_gate_looks_past_wrappers(desk):
    old, new = ([made(footprint=size, heap=size, profiles=[
        profile({"keep": size}, functions={"xstrdup": size})])] for size in (8 * MIB, 12 * MIB))
    assert desk.gate(old, new, 10) == 1
    assert "functions that grew: keep +4.0 MiB" in desk.out and "xstrdup" not in desk.out


@pytest.mark.parametrize("kind", ["run", "elf"])
def test_new_budgets_of_a_program_have_only_its_metrics(kind, desk):
    budgets = desk.folder / "new.toml"
    desk.run(gate_command.run, desk.saved("r", [made(kind=kind)]), f"budgets={budgets}", "update=")
    assert ("relocations" in budgets.read_text()) == (kind == "elf")


def test_files_of_one_name_are_told_apart(desk):
    rows = [holder("render", 8, 9 * MIB, "/home/shop/server.py"),
            holder("send", 513, 5 * MIB, "/usr/lib/python3/http/server.py"),
            holder("parse", 3, 2 * MIB, "./lib/../lib/util.py"),
            holder("split", 7, 2 * MIB, "lib/util.py")]
    result = made(footprint=18 * MIB, holders=rows)
    desk.run(render.render, desk.saved("r", [result]))
    alone = desk.out
    desk.diff([parsing({}, 1)], [result])
    for text in alone, desk.out:
        assert set(re.findall(r"\S+\.py:\d+", text)) == {
            "shop/server.py:8", "http/server.py:513", "util.py:3", "util.py:7"}


@pytest.mark.parametrize("garbage, is_named", [(110, True), (300, False)])
def test_the_opening_names_a_function_that_holds_much_but_not_most(garbage, is_named, desk):
    rows = [{"kind": "free", "mapping": "(garbage, not yet collected)", "bytes": garbage * MIB},
            holder("other", 3, 70 * MIB), holder("keep", 7, 60 * MIB), holder("keep", 8, 60 * MIB)]
    result = made(footprint=(garbage + 190) * MIB, holders=rows)
    desk.run(render.render, desk.saved("r", [result]))
    assert ("The function that holds most is keep, with 120.0 MiB." in desk.opening()) == is_named


def test_advice_is_only_for_offsets_that_are_printed(desk):
    sizes = {"libz.so+0x10": 9 * MIB, **{f"f{i}": MIB for i in range(6)}, "libssl.so+0x20": KIB}
    unnamed = dict.fromkeys(["libz.so", "libssl.so", "libc.so"], "it is stripped")
    for more in ({"profiles": [profile(sizes, unnamed=unnamed)]},
                 {"holders": [holder(name, 0, size) for name, size in sizes.items()],
                  "holder_profiles": [{"profiler": "holders", "unnamed": unnamed}]}):
        desk.diff([made()], [made(**more)])
        assert re.findall(r"(\S+) shows as offsets", desk.out) == ["libz.so"]
        desk.run(render.render, desk.saved("r", [made(**more)]))
        assert re.findall(r"(\S+) shows as offsets", desk.out) == ["libz.so", "libssl.so"]


def leaking(leak, rate, gained, seconds):
    return made(leak=leak, rate=rate, holders_growth=[holder("render", 8, gained)],
                holder_profiles=[{"profiler": "holders", "moment": "growth", "seconds": seconds}])


def test_tables_of_growth_give_no_second_rate(desk):
    old, new = leaking("yes", MIB, 6 * MIB, 12), leaking("yes", 4 * MIB, 8 * MIB, 4)
    desk.diff([old], [new])
    table = desk.out.partition("Who gained it")[2]
    assert "8.0 MiB" in table and "profiled execution, which runs slower" in table
    desk.diff([old], [new], "verbose=")
    compared = desk.out.partition("Footprint gained")[2]
    assert re.search(r"render app.c:8 +2.0 MiB +8.0 MiB +\+6.0 MiB", compared)
    assert not re.search(r"B/s|\d s\b", table + compared)


@pytest.mark.parametrize("leak, rate, said", [
    ("no", 0, "no longer leaks"), ("yes", 100 * KIB, "still leaks, but more slowly"),
    ("unknown", 0, "leaks less, if at all")])
def test_a_mended_leak_is_called_that(leak, rate, said, desk):
    desk.diff([leaking("yes", MIB, 6 * MIB, 6)], [leaking(leak, rate, KIB, 6)])
    assert f"new app {said}; old app grew by 1.0 MiB/s, most of it in render." in desk.opening()


def test_too_few_runs_says_how_many_would_do(desk):
    for count in 2, 3:
        desk.diff([made(footprint=[10 * MIB] * count)], [made(footprint=[20 * MIB] * count)])
        assert ("too few runs to be sure; 3 would do" in desk.opening()) == (count < 3)
