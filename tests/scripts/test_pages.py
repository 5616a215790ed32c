"""What a page says can be followed: its commands give its figures, and its links lead somewhere."""

import functools
import os
import re
from urllib.parse import unquote

import pytest
from bs4 import BeautifulSoup

from support import MAPBENCH, MIB, execute, mapbench, results


def page_of(folder):
    return BeautifulSoup((folder / "out/report.html").read_text(), "html.parser")


def in_mib(size, unit):
    return float(size) / (1 if unit == "M" else 1024)


@pytest.mark.parametrize("kind", ["bench", "run"])
def test_every_command_gives_the_figure_beside_it(kind, tmp_path, small, planted):
    folder = tmp_path / "with spaces"
    folder.mkdir()
    mapbench(kind, "-o", "out", "-r", 1, *{
        "bench": [small("build"), "--strategy", "array-lent", "--allocator", "glibc"],
        "run": ["--profile", "-L", "mib", "8,9", f"{planted} table {{mib}}"]}[kind], cwd=folder)

    @functools.cache
    def shell(command):
        return execute("sh", "-c", command, cwd=folder,
                       env={"PATH": f"{MAPBENCH.parent}:{os.environ['PATH']}"}).out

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
        elif command.text.startswith("mapbench"):
            assert page.select_one("#the-answer").find("td",
                                                       string=re.compile("iB")).text in printed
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
    mapbench("bench", "--workload", "prefork,kernel-build", "--strategy", "array-lent", "-r", 1,
             "--allocator", "glibc", "--no-profiles", "--no-stock-perf", "-o", tmp_path / "out")
    answer = page_of(tmp_path).find(id="the-answer")
    assert re.search("kernel-build.*today's perf|today's perf.*kernel-build",
                     answer.select_one(".lead").text)
    assert re.search(r"prefork\W+synthetic", answer.text) and "array-lent: " in answer.text


def test_differing_output_is_an_alarm(tmp_path):
    mapbench("run", "-r", 1, "--check-output", "echo a", "echo b", "-o", tmp_path / "out", status=1)
    assert "output" in page_of(tmp_path).select_one("#the-answer h2 + [role=alert]").text.lower()


def test_a_timeline_holds_the_peak(synth):
    result, = results("replay", synth("build"), "--strategy", "lean")
    assert max(result["timelines"]["heap"]["bytes"]) == result["metrics"]["peak_heap_bytes"] > MIB
