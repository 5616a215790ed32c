"""Opens the report in Chromium: on a desktop and a phone, light and dark, and by keyboard."""

import os
import re
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.keys import Keys

from support import ROOT, mapbench


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ["headless", "disable-gpu", "no-first-run", "disable-sync", "disable-quic",
                 "disable-background-networking", "disable-component-update",
                 *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


@pytest.fixture(scope="module", params=["bench", "run"])
def page(request, tmp_path_factory, planted):
    folder = tmp_path_factory.mktemp("page")
    if request.param == "bench":
        mapbench("render", ROOT / "results/baseline.json", "-o", folder)
    else:
        mapbench("run", "-r", 1, "--profiler", "exact", f"{planted} table 8", f"{planted} table 9",
                 "-o", folder)
    return folder / "report.html"


def visit(browser, page, width=1280, scheme="light"):
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
        "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False})
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {
        "features": [{"name": "prefers-color-scheme", "value": scheme}]})
    browser.get(page.as_uri())
    return lambda expression: browser.execute_script(
        "const all = selector => [...document.querySelectorAll(selector)];"
        f"const root = document.documentElement; return {expression}")


@pytest.mark.parametrize("width", [1280, 390])
def test_the_page_fits_and_its_charts_draw(width, browser, page):
    look = visit(browser, page, width)
    look("all('details').forEach(folded => folded.open = true)")
    assert look("root.scrollWidth - root.clientWidth") == 0
    assert min(look("all('img').map(image => image.naturalWidth && image.width)")) >= 300
    assert all(re.search(r"\d", text) for text in look("all('img').map(image => image.alt)"))
    assert re.search(r"\d MiB", look("all('.lead')[0].textContent"))


def test_row_names_stay_when_a_table_scrolls(browser, page):
    moves = visit(browser, page, 390)("""all('.scroll').map(box => {
        box.scrollLeft = 1000;
        const left = element => element.getBoundingClientRect().left;
        return [box.scrollLeft, left(box.querySelector('[scope=row]')) - left(box)];
    })""")
    assert {round(shift) for scrolled, shift in moves if scrolled} == {0}


def luminance(colour):
    parts = [(int(part) / 255) ** 2.2 for part in re.findall(r"\d+", colour)]
    return 0.2126 * parts[0] + 0.7152 * parts[1] + 0.0722 * parts[2]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_stands_out_in_either_theme(scheme, browser, page):
    look = visit(browser, page, scheme=scheme)
    paper = luminance(look("getComputedStyle(document.body).backgroundColor"))
    assert (paper < 0.1) == (scheme == "dark")
    for colour in set(look("all('a, .note, td, th, pre').map(e => getComputedStyle(e).color)")):
        darker, lighter = sorted([paper, luminance(colour)])
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, colour


def test_the_keyboard_reaches_contents_tables_and_folds(browser, page):
    look = visit(browser, page, 390)

    def press(key):
        webdriver.ActionChains(browser).send_keys(key).perform()
        return look("document.activeElement.tagName")

    assert press(Keys.TAB) == "A"
    assert look("getComputedStyle(document.activeElement).outlineStyle") == "solid"
    press(Keys.ENTER)
    assert look("all(':target h2')[0].textContent") == "The answer"
    assert press(Keys.TAB) == "DIV"
    assert any(press(Keys.TAB) == "SUMMARY" for _ in range(3))
    press(Keys.ENTER)
    assert look("document.activeElement.parentElement.open")
