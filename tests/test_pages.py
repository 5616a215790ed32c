"""What a page says can be followed: its commands give its figures, and its links lead somewhere."""

import os
import re
from urllib.parse import unquote

import pytest
from bs4 import BeautifulSoup

from support import MAPBENCH, MIB, execute, mapbench, results


def page_of(folder):
    return BeautifulSoup((folder / "out/report.html").read_text(), "html.parser")


@pytest.fixture(scope="module", params=["bench", "run", "elf"])
def made(request, tmp_path_factory, small, planted):
    folder = tmp_path_factory.mktemp("page with spaces")
    mapbench(request.param, "-o", "out", *{
        "bench": [small("build"), "--strategy", "array-lent", "--allocator", "glibc", "-r", 1],
        "run": ["-r", 1, "--profile", "-L", "mib", "8,9", f"{planted} table {{mib}}"],
        "elf": [planted]}[request.param], cwd=folder)
    return folder


def test_every_command_gives_the_figure_beside_it(made):
    def shell(command):
        return execute("sh", "-c", command, cwd=made,
                       env={"PATH": f"{MAPBENCH.parent}:{os.environ['PATH']}"}).out

    page = page_of(made)
    links = [unquote(link["href"]) for link in page("a")]
    assert all(page.find(id=link[1:]) if link[0] == "#" else (made / "out" / link).is_file()
               for link in links)
    claims = page.select("dt + dd pre.command")
    for command in claims:
        metric, figure = command.find_previous("dt").text.split()[-2:]
        assert re.search(rf'"{metric}": ?{figure.replace(",", "")}\b', shell(command.text))
    others = [command for command in page.select("pre.command") if command not in claims]
    for command in others:
        first_row = command.find_previous("table").select_one("[scope=row]").text
        assert first_row.split()[0] in shell(command.text), command.text
    assert claims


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
    assert max(size for _, size in result["timelines"]["heap"]["points"]) == (
        result["metrics"]["peak_heap_bytes"]) > MIB
