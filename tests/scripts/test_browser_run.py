"""The page of run and diff in a browser, on results that are made up."""

import base64
import json
import re

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

from support import MIB, mapbench
from test_browser import browser, frame_named, pasted, visit, visit_in_frame  # noqa: F401

LONG = "std::map<" + "std::basic_string<char>, " * 40 + "int>::insert"
RUST = "<[u8; 32] as Clone>::clone"
STACKS = {f"main;{LONG};inner": 10 * MIB, "main;" + RUST.replace(";", "\\x3b"): 10 * MIB,
          ";".join(["main", "deep", *["recurse"] * 300]): 1}


def server(mib, leak, rate):
    sizes = {"keep_reply": (mib - 10) * MIB, "load_table": 10 * MIB}
    rates = dict(zip(("", "_low", "_high"), (rate, 0.9 * rate, rate + 20480)))
    return {
        "name": "app", "label": "app", "kind": "run", "allocator": "glibc", "leak": leak,
        "repeat": "mapbench run app",
        "metrics": {"peak_footprint_bytes": mib * MIB, "footprint_private_bytes": mib * MIB,
                    **{f"footprint_growth{end}_bytes_per_second": size
                       for end, size in rates.items()}},
        "timelines": {"footprint_private": {"unit": "ms", "step": 1000, "bytes": [
            mib * MIB - rate * left for left in reversed(range(mib // 2))]}},
        "holders": [{"kind": "blocks", "function": name, "bytes": size, "blocks": 1}
                    for name, size in sizes.items()],
        "holder_profiles": [{"profiler": "holders", "scope": "tree", "stacks": STACKS}],
        "savings": [{"kind": "duplicates", "function": "load_table", "bytes": 4 * MIB}],
        "savings_summary": {"footprint_bytes": mib * MIB, "opaque_bytes": 0}}


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    for name, result in ("old", server(20, "no", 0)), ("new", server(80, "yes", MIB)):
        (folder / name).write_text(json.dumps({"schema": 1, "results": [result]}))
    mapbench("render", folder / "new", "-o", folder / "run")
    mapbench("diff", folder / "old", folder / "new", "-o", folder / "diff")
    return folder


def svgs(look):
    return [base64.b64decode(source.partition(",")[2]).decode()
            for source in look("all('img[alt^=Footprint]').map(image => image.src)")]


def test_the_answer_then_the_picture_then_the_detail(browser, pages):  # noqa: F811
    look = visit_in_frame(browser, pages / "diff")
    assert look("all('h2').map(title => title.textContent)")[:5] == [
        "The answer", "Where the footprint is", "Who holds it", "What could be saved", "Figures"]
    assert look("all('.finding').map(line => line.dataset.kind)") == ["leak", "regression"]
    assert "most of it in keep_reply" in look("all('.finding')[1].textContent")
    assert look("all('.bar').at(-1).getBoundingClientRect().bottom < innerHeight")
    assert "Share or intern the copies." in look("all('.savings')[0].textContent")


def test_before_and_after_are_on_one_scale(browser, pages):  # noqa: F811
    look = visit(browser, pages / "diff")
    old, new = look("all('.bar').map(bar => [...bar.children].map(piece => "
                    "[piece.style.background, piece.getBoundingClientRect().width]))")
    assert dict(old) == pytest.approx({new[0][0]: new[0][1] / 7, new[1][0]: new[1][1]}, abs=1)
    before, after = (re.findall(r">([\d.]+)</text>", svg) for svg in svgs(look))
    assert before == after and "80" in before


def test_a_servers_page_tells_one_story(browser, pages):  # noqa: F811
    look = visit(browser, pages / "run")
    chart, = svgs(look)
    assert set(re.findall(r"[\d.]+ \w+/s", look("root.querySelector('main').innerText") + chart)
               ) == {"1.0 MiB/s", "921.6 KiB/s"}
    for part in "the-answer", "where-the-footprint-is", "figures":
        assert all(figure in look(f"all('#{part}')[0].innerText")
                   for figure in ("1.0 MiB/s", "80.0 MiB"))
    assert "1.0 MiB/s" in chart and "80.0 MiB" in look("all('img')[0].alt")


@pytest.mark.parametrize("section, what, start", [
    ("the-answer", "the answer for mail", "new app leaks"),
    ("figures", "the table for mail", "A: old app; B: new app")])
def test_a_button_says_what_it_copies_and_that_is_aligned(section, what, start, pages,
                                                          browser):  # noqa: F811
    visit(browser, pages / "diff")
    button = browser.find_element(By.CSS_SELECTOR, f"#{section} > button")
    assert button.text == f"Copy {what}"
    button.click()
    (kind, text), = pasted(browser).items()
    lines = text.splitlines()
    row = next(i for i, line in enumerate(lines) if line.startswith("peak footprint"))
    assert kind == "text/plain" and text.startswith(start) and max(map(len, lines)) <= 72
    assert lines[row - 1].index(" B ") + 2 == lines[row].index(" 80.0 MiB") + 9


def test_a_tall_flame_graph_is_in_view_and_gives_its_moment(browser, pages):  # noqa: F811
    look = visit_in_frame(browser, pages / "run")
    figure = browser.find_element(By.CLASS_NAME, "flames")
    assert figure.find_element(By.TAG_NAME, "figcaption").text.startswith(
        "The footprint at its peak")
    look("all('.flames')[0].scrollIntoView({block: 'center'})")
    top, bottom = look("['top', 'bottom'].map(at => all('.flames')[0].getBoundingClientRect()[at])")
    assert 0 <= top < bottom <= look("innerHeight")
    frame_named(figure, RUST).click()
    assert look("all('.window')[0].scrollHeight") < 100


def test_a_tap_on_a_long_name_reaches_that_frame(browser, pages):  # noqa: F811
    visit_in_frame(browser, pages / "run", width=390)
    figure = browser.find_element(By.CLASS_NAME, "flames")
    frame = frame_named(figure, LONG)
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", frame)
    ActionChains(browser).click_and_hold(frame).release().perform()
    assert figure.find_element(By.CLASS_NAME, "detail").text == f"{LONG}: 10.0 MiB"
    assert frame.size["width"] == frame_named(figure, "all").size["width"]


def test_a_semicolon_in_a_name_is_as_written(browser, pages):  # noqa: F811
    visit(browser, pages / "run")
    assert frame_named(browser, RUST).text == f"{RUST}: 10.0 MiB"
