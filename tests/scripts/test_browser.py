"""Opens reports in Chromium and Firefox: on a desktop and a phone, light and dark, by keyboard."""

import json
import os
import re
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

from support import MIB, ROOT, git, mapbench, needs

KINDS = ["bench", "run", "warning", "differing", "server", "bisection", "diff"]
HOSTILE = "<img src=x onerror=alert(1)></script>"


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ["headless", "disable-gpu", "no-first-run", "disable-sync", "disable-quic",
                 "disable-background-networking", "disable-component-update",
                 *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(service=webdriver.chrome.service.Service(shutil.which("chromedriver")),
                            options=options)


def firefox():
    needs("geckodriver")
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr") or shutil.which("firefox")
    options.add_argument("-headless")
    service = webdriver.firefox.service.Service(shutil.which("geckodriver"), log_path=os.devnull)
    return webdriver.Firefox(service=service, options=options)


@pytest.fixture(scope="module", params=[chromium, firefox])
def browser(request):
    with request.param() as driver:
        driver.set_window_size(1400, 1000)
        yield driver


def edited(source, target, change):
    document = json.loads(source.read_text())
    change(document["results"])
    target.write_text(json.dumps(document))
    return target


def plant_stacks(results):
    deep = ";".join(["main", *["recurse"] * 600, "leaf"])
    for result, size in zip(results, (4, 6)):
        result.pop("holder_profiles", None)
        result["profiles"][0]["stacks"] = {"main;parse;grow": size * MIB, "main;load;grow": 2 * MIB,
                                           "main;thin": 1, f"main;{HOSTILE}": MIB, deep: MIB}


@pytest.fixture(scope="module")
def pages(tmp_path_factory, planted):
    folder = tmp_path_factory.mktemp("pages")

    def run(kind, *words, **options):
        mapbench("run", "-r", 1, *words, "-o", folder / kind, **options)

    baseline = ROOT / "results/baseline.json"
    mapbench("render", baseline, "-o", folder / "bench")
    mapbench("render", "-o", folder / "differing", edited(baseline, folder / "d.json", lambda all: [
        result["metrics"].update(samples_attributed_differently=7) for result in all
        if result.get("strategy") == "lean"]))
    run("run", "--profiler", "exact", f"{planted} table 8", f"{planted} table 9")
    mapbench("render", "-o", folder / "flames",
             edited(folder / "run/results.json", folder / "f.json", plant_stacks))
    run("warning", "--check-output", "echo a", "echo b", status=1)
    run("server", "--duration", 0.5, "--profile", "sleep 600")
    mapbench("diff", folder / "run", folder / "run", "-o", folder / "diff")
    git(folder, "init", "history")
    for mib in 8, 8, 16:
        (folder / "history/size").write_text(str(mib))
        git(folder / "history", "add", "size")
        git(folder / "history", "commit", "--allow-empty", "-m", f"Use {mib} MiB")
    run("bisection", "--revisions", "HEAD~2..HEAD", "--bisect", 10,
        f"sh -c 'exec {planted} table $(cat size)'", cwd=folder / "history")
    return folder


def looker(browser):
    return lambda expression: browser.execute_script(
        "const all = selector => [...document.querySelectorAll(selector)];"
        f"const root = document.documentElement; return {expression}")


def visit(browser, folder):
    browser.get("about:blank")
    browser.get((folder / "report.html").as_uri())
    return looker(browser)


def visit_in_frame(browser, folder, width=1280, scheme="light", sandbox=""):
    """No window is as narrow as a phone, but a frame is, and it has a colour scheme of its own."""
    (folder / "frame.html").write_text(f'<iframe src="report.html" width={width} height=800 '
                                       f'style="color-scheme:{scheme}" {sandbox}></iframe>')
    browser.get((folder / "frame.html").as_uri())
    browser.switch_to.frame(0)
    return looker(browser)


def press(browser, *keys):
    webdriver.ActionChains(browser).send_keys(*keys).perform()


@pytest.mark.parametrize("width", [1280, 390])
@pytest.mark.parametrize("kind", KINDS)
def test_the_page_fits_and_opens_with_the_answer(kind, width, browser, pages):
    look = visit_in_frame(browser, pages / kind, width)
    look("all('details').forEach(folded => folded.open = true)")
    assert look("root.scrollWidth - root.clientWidth") == 0
    assert min(look("all('img').map(image => image.naturalWidth && image.width)")) >= 300
    assert all(re.search(r"\d", text) for text in look("all('img').map(image => image.alt)"))
    assert all(look("all('.charts figcaption').map(caption => caption.textContent)"))
    lead = look("all('.lead').map(sentence => sentence.textContent)")
    assert re.search(r"\d [KM]?i?B", " ".join(lead))
    assert {"warning": "output differs", "differing": "7 samples are attributed differently",
            "bisection": "Use 16 MiB"}.get(kind, "") in " ".join(lead)
    if width == 390:
        assert look("all('td').filter(cell => cell.getBoundingClientRect().right > root.clientWidth"
                    " || cell.scrollWidth > cell.clientWidth + 1).length") == 0


def luminance(colour):
    parts = [(int(part) / 255) ** 2.2 for part in re.findall(r"\d+", colour)]
    return 0.2126 * parts[0] + 0.7152 * parts[1] + 0.0722 * parts[2]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_stands_out_in_either_theme(scheme, browser, pages):
    look = visit_in_frame(browser, pages / "run", scheme=scheme)
    paper = look("getComputedStyle(document.body).backgroundColor")
    assert (luminance(paper) < 0.1) == (scheme == "dark")
    plain = look("all('a, .note, td, th, pre, output').map(e => getComputedStyle(e).color)")
    boxes = look("all('.frames p').map(getComputedStyle).map(s => [s.color, s.backgroundColor])")
    for pair in [*((colour, paper) for colour in set(plain)), *boxes]:
        darker, lighter = sorted(map(luminance, pair))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, pair


def visit_flames(browser, folder):
    look = visit(browser, folder)
    look("all('details').forEach(folded => folded.open = true)")


def frame_named(figure, name):
    return figure.find_element(By.XPATH, f".//p[b='{name}']")


def test_a_flame_graph_zooms_and_comes_back(browser, pages):
    visit_flames(browser, pages / "flames")
    figure = browser.find_element(By.CLASS_NAME, "flames")
    whole, parse, load = (frame_named(figure, name) for name in ("all", "parse", "load"))
    assert parse.size["width"] == pytest.approx(whole.size["width"] / 2, abs=1)
    parse.click()
    assert parse.size["width"] == whole.size["width"] and not load.is_displayed()
    assert figure.find_element(By.CLASS_NAME, "detail").text == "parse: 4.0 MiB"
    figure.find_element(By.TAG_NAME, "button").click()
    assert load.size["width"] == pytest.approx(whole.size["width"] / 4, abs=1)


def test_the_keyboard_reaches_the_thinnest_frame(browser, pages):
    visit_flames(browser, pages / "flames")
    figure = browser.find_element(By.CLASS_NAME, "flames")
    figure.find_element(By.TAG_NAME, "input").click()
    press(browser, Keys.TAB, Keys.DOWN, Keys.DOWN)
    assert figure.find_element(By.CLASS_NAME, "detail").text == f"{HOSTILE}: 1.0 MiB"
    press(browser, *[Keys.RIGHT] * 4, Keys.ENTER)
    thin = frame_named(figure, "thin")
    assert thin.text == "thin: 1 B" and thin.size["width"] > 1000
    press(browser, Keys.ESCAPE)
    assert thin.size["width"] <= 2


@pytest.mark.parametrize("kind,text,found", [
    ("flames", "GROW", "6.0 MiB in 2 matching frames"),
    ("flames", "recurse", "1.0 MiB in 600 matching frames"),
    ("signed", "grow", "+2.0 MiB in 2 matching frames")])
def test_a_search_adds_each_byte_once(kind, text, found, browser, pages):
    visit_flames(browser, pages / "flames")
    figure = browser.find_element(By.CLASS_NAME, kind)
    figure.find_element(By.TAG_NAME, "input").send_keys(text)
    assert figure.find_element(By.CLASS_NAME, "found").text == found


def test_without_scripts_every_frame_is_there(browser, pages):
    visit_in_frame(browser, pages / "flames", sandbox='sandbox="allow-same-origin"')
    for summary in browser.find_elements(By.CSS_SELECTOR, "#call-stacks > details > summary"):
        summary.click()
    assert not browser.find_elements(By.TAG_NAME, "button")
    assert frame_named(browser.find_element(By.CLASS_NAME, "flames"), "leaf").size["width"] > 100
    assert frame_named(browser.find_element(By.CLASS_NAME, "signed"), "parse").text == (
        "parse: +2.0 MiB (4.0 MiB to 6.0 MiB)")


def pasted(browser):
    """What is on the clipboard, by its type."""
    browser.execute_script("""
        const box = document.body.appendChild(document.createElement("textarea"));
        box.onpaste = ({clipboardData: data}) => box.dataset.got = JSON.stringify(
            Object.fromEntries(data.types.map(type => [type, data.getData(type)])));""")
    box = browser.find_element(By.TAG_NAME, "textarea")
    box.send_keys(Keys.CONTROL, "v")
    return json.loads(box.get_attribute("data-got"))


@pytest.mark.parametrize("by_keyboard", [False, True])
def test_a_command_is_copied(by_keyboard, browser, pages):
    visit(browser, pages / "run")
    place = -1 if by_keyboard else 0
    command = browser.find_elements(By.CSS_SELECTOR, "section > pre.command")[place]
    button = command.find_element(By.XPATH, "following-sibling::button")
    button.send_keys(Keys.ENTER) if by_keyboard else button.click()
    assert button.text == "Copied the command"
    assert pasted(browser)["text/plain"] == command.text != ""


def test_a_row_leads_to_its_command_and_back(browser, pages):
    look = visit(browser, pages / "bench")
    link = browser.find_element(By.CSS_SELECTOR, "#by-workload tr:nth-child(5) a + a")
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", link)
    place, strategy = look("scrollY"), link.find_element(By.XPATH, "..").text.split()[0]
    link.click()
    assert look("all(':target')[0].textContent").startswith(f"kernel-build/{strategy}/")
    assert 0 <= round(look("all(':target')[0].getBoundingClientRect().top")) < look("innerHeight")
    browser.back()
    WebDriverWait(browser, 10).until(lambda _: abs(look("scrollY") - place) < 2)
    assert place > 1000


def test_a_row_leads_to_its_profile(browser, pages):
    look = visit(browser, pages / "run")
    browser.find_elements(By.LINK_TEXT, "profile")[1].click()
    assert "table 9" in look("all(':target h3')[0].textContent")


def test_the_keyboard_reaches_contents_tables_and_folds(browser, pages):
    look = visit(browser, pages / "run")

    def after(key):
        press(browser, key)
        return look("document.activeElement.tagName")

    browser.execute_script("arguments[0].focus()", browser.find_element(By.LINK_TEXT, "Figures"))
    after(Keys.ENTER)
    assert look("all(':target h2')[0].textContent") == "Figures"
    assert after(Keys.TAB) == "DIV"
    assert look("getComputedStyle(document.activeElement).outlineStyle") == "solid"
    assert any(after(Keys.TAB) == "SUMMARY" for _ in range(9))
    after(Keys.ENTER)
    assert look("document.activeElement.parentElement.open")
