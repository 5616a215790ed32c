"""The page of bench, in a browser."""

import base64
import itertools
import json
import math
import re
import shutil

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from support import ROOT, mapbench
from test_browser import browser, visit, visit_in_frame  # noqa: F401

# Machado, Oliveira and Fernandes (2009), in linear RGB: usual sight, protanopia and deuteranopia.
SIGHTS = [((1, 0, 0), (0, 1, 0), (0, 0, 1)),
          ((0.152, 1.053, -0.205), (0.115, 0.786, 0.099), (-0.004, -0.048, 1.052)),
          ((0.367, 0.861, -0.228), (0.280, 0.673, 0.047), (-0.012, 0.043, 0.969))]


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    folder = tmp_path_factory.mktemp("full")
    document = json.loads((ROOT / "results/baseline.json").read_text())
    document["results"] = [result for result in document["results"] if "sweep" in result
                           or result.get("workload") in ("kernel-build", "build", "prefork")]
    (folder / "in.json").write_text(json.dumps(document))
    mapbench("render", folder / "in.json", "-o", folder)
    return folder


@pytest.fixture(scope="module")
def benched(tmp_path_factory, small):
    def bench(strategies):
        folder = tmp_path_factory.getbasetemp() / strategies
        if not folder.exists():
            mapbench("bench", small("build"), "--strategy", strategies, "--allocator", "glibc",
                     "-r", 1, "--no-profiles", "--no-stock-perf", "-o", folder)
        return folder
    return bench


def test_the_first_screen_has_the_largest_saving(browser, full):  # noqa: F811
    look = visit_in_frame(browser, full, 390)
    heaps = {result["strategy"]: result["metrics"]["peak_heap_bytes"] / 2**20
             for result in json.loads((full / "in.json").read_text())["results"]
             if result.get("workload") == "kernel-build"}
    first, second = look("all('.lead').map(sentence => sentence.textContent)")
    assert f"lean saves {heaps['perf'] - heaps['lean']:.1f} MiB against perf 6.1" in first
    assert f"array-lent saves {heaps['array'] - heaps['array-lent']:.1f} MiB" in second
    assert look("all('.lead')[1].getBoundingClientRect().bottom") < look("innerHeight")


@pytest.mark.parametrize("strategies,winner", [
    ("array-skip-exec,lean", "lean"), ("array-shared,array-lent+exec-drops", "array-shared")])
def test_the_winner_is_chosen_by_policy(strategies, winner, browser, benched):  # noqa: F811
    look = visit(browser, benched(strategies))
    assert re.match(rf"On .*\), {winner} saves ", look("all('.lead')[0].textContent"))
    assert look("all('#the-answer td[data-column=edit]').map(cell => cell.textContent)") == [winner]


def test_a_smaller_page_survives_the_state_of_a_larger(browser, full, benched,  # noqa: F811
                                                       tmp_path):
    shutil.copy(full / "report.html", tmp_path)
    look = visit(browser, tmp_path)
    look("all('details').forEach(folded => folded.open = true)")
    browser.find_element(By.CSS_SELECTOR, "nav a").click()
    browser.back()
    WebDriverWait(browser, 100).until(lambda _: look("history.state"))
    shutil.copy(benched("array-skip-exec,lean") / "report.html", tmp_path)
    browser.refresh()
    assert look("history.state.open.length") > look("all('details').length")
    assert look("all('details[open]').length") == 0 < look("all('button').length")


@pytest.mark.parametrize("width", [830, 1024, 1280])
def test_no_column_is_cut_off(width, browser, full):  # noqa: F811
    look = visit_in_frame(browser, full, width)
    look("all('details').forEach(folded => folded.open = true)")
    assert look("all('table').length") > 10
    assert look("all('.scroll').filter(box => box.scrollWidth > box.clientWidth)"
                ".map(box => box.ariaLabel)") == []


def test_a_phone_gets_a_few_screens(browser, full):  # noqa: F811
    look = visit_in_frame(browser, full, 390)
    assert look("root.scrollHeight") < 8 * look("innerHeight")


def as_seen(colour, sight):
    linear = [(part / 255) ** 2.2 for part in bytes.fromhex(colour)]
    return [max(sum(map(math.prod, zip(row, linear))), 0) ** (1 / 2.2) for row in sight]


def test_lines_differ_in_pattern_and_for_the_colour_blind(browser, full):  # noqa: F811
    look = visit(browser, full)
    images = look("all('img').filter(image => /beside/.test(image.alt)).map(image => image.src)")
    assert len(images) == 10
    for image in images:
        legend = base64.b64decode(image.partition(",")[2]).decode().partition('id="legend_1"')[2]
        lines = re.findall(r'style="fill: none;(?: stroke-dasharray: ([^;]*);)?[^"]*stroke: #(\w+)',
                           legend)
        assert len(lines) == legend.count("<text") >= 4
        for (dashes, colour), (other_dashes, other) in itertools.combinations(lines, 2):
            assert dashes != other_dashes
            assert all(math.dist(as_seen(colour, sight), as_seen(other, sight)) > 0.25
                       for sight in SIGHTS)
