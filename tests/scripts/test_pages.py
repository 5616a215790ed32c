"""What a page says can be followed: its commands give its figures, and its links lead somewhere."""

import base64
import functools
import os
import json
import re
import subprocess
from urllib.parse import unquote

import pytest
from bs4 import BeautifulSoup

from support import MAPBENCH, MIB, execute, mapbench, needs, results


def page_of(folder):
    return BeautifulSoup((folder / "out/report.html").read_text(), "html.parser")


def in_mib(size, unit):
    return float(size) / (1 if unit == "M" else 1024)


@pytest.mark.parametrize("kind", ["bench", "run"])
def test_every_command_gives_the_figure_beside_it(kind, tmp_path, small, planted):
    if kind == "run":
        needs("go")  # only its pprof reads a profile.proto
    folder = tmp_path / "with spaces"
    folder.mkdir()
    mapbench(kind, "-o", "out", "-r", 1, *{
        "bench": [small("build"), "--strategy", "array-lent", "--allocator", "glibc"],
        "run": ["--profile", "-L", "mib", "8,9", f"{planted} table {{mib}}"]}[kind], cwd=folder)

    @functools.cache
    def shell(command):
        return execute("sh", "-c", command, cwd=folder).out

    page = page_of(folder)
    links = [unquote(link["href"]) for link in page("a")]
    assert all(page.find(id=link[1:]) if link[0] == "#" else (folder / "out" / link).is_file()
               for link in links)
    checked = set()
    for command in page.select("pre.command"):
        printed = shell(command.text)
        if command.parent.name == "dd":
            figure = command.find_previous("dt").text.partition(": peak_heap_bytes ")[2]
            assert figure and figure.replace(",", "") in printed
            checked.add("result")
        elif command.text.startswith(str(MAPBENCH)):
            assert page.select_one("#figures, #the-answer:has(table)").select_one(
                "td[data-column='peak heap'], tr:nth-child(3) td[data-column=A]").text in printed
            checked.add("table")
        else:
            rows = command.find_previous("table")("tr")
            size, unit, share = re.findall(r"([\d.]+) (.)iB([\d.]+)%", "|".join(
                "".join(cell.text for cell in row("td")) for row in rows))[0]
            total = re.search(r"(?:Total:|of) ([\d.]+) ?([kM])B", printed)
            assert in_mib(*total.groups()) == pytest.approx(
                in_mib(size, unit) * 100 / float(share), rel=0.03, abs=0.15)
            checked.add("profile")
    assert checked == {"result", "profile", "table"}


def test_a_page_says_what_is_synthetic_and_what_each_strategy_is(small, tmp_path):
    mapbench("bench", "--workload", "prefork,kernel-build", "-r", 1,
             "--strategy", "array-lent,array-skip-exec,lean",
             "--allocator", "glibc", "--no-profiles", "--no-stock-perf", "-o", tmp_path / "out")
    answer = page_of(tmp_path).find(id="the-answer")
    assert answer.select_one(".lead").text.startswith("On kernel-build (recorded), lean saves ")
    assert re.search(r"prefork\W+synthetic", answer.text) and "array-lent: " in answer.text


def test_differing_output_is_an_alarm(tmp_path):
    mapbench("run", "-r", 1, "--check-output", "echo a", "echo b", "-o", tmp_path / "out", status=1)
    assert "output" in page_of(tmp_path).select_one("#the-answer h2 + [role=alert]").text.lower()


def test_a_timeline_holds_the_peak(synth):
    result, = results("replay", synth("build"), "--strategy", "lean")
    assert max(result["timelines"]["heap"]["bytes"]) == result["metrics"]["peak_heap_bytes"] > MIB


def test_a_diff_page_has_the_commands_of_both_sides_and_a_title_of_its_own(tmp_path, planted):
    for name, mib in ("old", 8), ("new", 9):
        mapbench("run", "-r", 1, "-n", "table", f"{planted} table {mib}", "-o", tmp_path / name)
    mapbench("diff", tmp_path / "old", tmp_path / "new", "-o", tmp_path / "out")
    page = page_of(tmp_path)
    assert page.title.text == "mapbench diff: old table, new table"
    assert [re.search(r"peak heap +(\S+) MiB", execute("sh", "-c", command.text).out)[1]
            for command in page.select("#figures pre.command")] == ["8.0", "9.0"]


def test_twenty_commands_can_be_told_apart_and_read_whole(tmp_path):
    names = [f"a command with a long name that differs only at its very end, number {i}"
             for i in range(20)]
    (tmp_path / "r.json").write_text(json.dumps({"schema": 1, "results": [
        {"name": name, "label": name, "kind": "run", "reference": names[0] if i else "",
         "metrics": {"peak_rss_bytes": MIB},
         "timelines": {"rss": {"unit": "ms", "step": 1, "bytes": [0, i * MIB]}}}
        for i, name in enumerate(names)]}))
    done = mapbench("render", tmp_path / "r.json", "-o", tmp_path / "out")
    image, = page_of(tmp_path).select("img[alt^=RSS]")
    svg = base64.b64decode(image["src"].partition(",")[2]).decode()
    assert "Warning" not in done.err and all(f"number {i}<" in svg for i in range(20))
    assert len(set(re.findall(r'style="(fill: none;[^"]*stroke: #(?!e6e6e6|000000)[^"]*)"',
                              svg))) == 20


def test_a_log_hears_of_long_work(tmp_path):
    """The command lasts until the log has heard of it."""
    os.mkfifo(tmp_path / "fifo")
    with subprocess.Popen([MAPBENCH, "run", "--once", "--json", "--timeout", "200", "cat fifo"],
                          cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as run:
        assert any(re.match(rb"mapbench: \[\d+ s\] run 1 of 1: cat", line) for line in run.stderr)
        run.terminate()


def test_a_page_replaces_its_own_but_no_namesake(tmp_path):
    mapbench("run", "--once", "true", "-o", tmp_path / "run")
    for _ in range(2):
        mapbench("render", tmp_path / "run", "-o", tmp_path / "out")
    (tmp_path / "out/report.html").write_text("<title>mapbench notes</title>")
    mapbench("render", tmp_path / "run", "-o", tmp_path / "out", status=2)
