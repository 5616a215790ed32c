"""Budgets: every way to pass, to fail, and to be unable to say."""

import json
import re
from xml.etree import ElementTree

import pytest

from support import MAPBENCH, MIB, execute, mapbench

ODD_NAME = 'ls "[a]" <b>|\\\x1b/glibc'


def result(name, heap, **more):
    return {"name": name, "metrics": {"peak_heap_bytes": heap, "heap_maps_bytes": heap - 10,
                                      "samples": 5, "forks": 1024, "peak_rss_bytes": 2 * heap,
                                      **more}}


@pytest.fixture
def gate(tmp_path):
    def run(budgets, *options, found=None, status=0):
        found = [result("a/perf/glibc", 24 * MIB),
                 result("a/shared/glibc", 12 * MIB)] if found is None else found
        paths = [tmp_path / f"{number}.json" for number in range(max(len(found), 1))]
        for number, path in enumerate(paths):
            path.write_text(json.dumps({"schema": 1, "results": found[number:number + 1]}))
        if budgets is not None:
            run.file.write_bytes(budgets if isinstance(budgets, bytes) else budgets.encode())
        done = mapbench("gate", *paths, "--budgets", run.file, *options, status=status)
        return done.out + done.err
    run.file = tmp_path / "budgets.toml"
    return run


def budget(limit, name="a/perf/glibc"):
    return f'[[budget]]\nname = "{name}"\n{limit}\n'


@pytest.mark.parametrize("limit,status", [
    ('max = "24 MiB"', 0), ('max = "24mib"', 0), ('max = "24\u00a0MIB"', 0), ("max = 25165824", 0),
    ("max = 25165823", 1), ('max = "24 MB"', 1), ('max = "25.2 mb"', 0),
    ('max_per_fork = "24 KiB"', 0), ('max_per_fork = "24 kB"', 1),
    ('max = "1 B"\nadvisory = true', 0), ('metric = "peak_rss_bytes"\nmax = "24 MiB"', 1),
])
def test_limits(limit, status, gate):
    assert ("OVER" in gate(budget(limit), status=status)) == bool(status)


def test_ratios_and_patterns(gate):
    gate(budget('max_ratio = 0.5\nof = "*/perf/*"', "*/shared/*"))
    text = gate(budget('max_ratio = "49%"\nof = "*/perf/*"', "*/shared/*"), status=1)
    assert "a/shared/glibc peak_heap_bytes" in text and "over by 245.8 KiB" in text


@pytest.mark.parametrize("encode", [
    lambda text: text.encode("utf-8-sig"), lambda text: text.encode("utf-16"),
    lambda text: text.replace("\n", "\r\n").encode(),
    lambda text: f"# \xe9\n{text}".encode("cp1252"),
])
def test_however_the_file_was_saved(encode, gate):
    gate(encode(budget('max = "23 MiB"')), status=1)
    gate(encode(budget('max = "24 MiB"')), "--update")


@pytest.mark.parametrize("text,named", [
    (budget('mx = "1 MiB"'), "'mx'"), (budget('max = "1 MiBs"'), "'MiBs'"),
    (budget('max = "24 M"'), "'M'"), (budget('max = "1,024 KiB"'), "1,024"),
    (budget('max = "2 s"'), "'s'"), (budget("max = 24 MiB"), "line 3"), (budget("max = -1"), "-1"),
    (budget("max = nan"), "nan"), (budget("max_increase = 5"), "percentage"),
    (budget('metric = "peak_heep_bytes"\nmax = 1'), "peak_heep_bytes"), (budget(""), "no limit"),
    (budget("max_ratio = 1"), "'of'"), ("[[budgets]]", "'budgets'"), ("schema = 2", "schema 2"),
    ("[budget]", "[[budget]]"),
])
def test_mistakes_are_named(text, named, gate):
    assert named in gate(text, status=2)


@pytest.mark.parametrize("text,found,cause", [
    (budget("max = 1", "b/*"), None, "matches no result"),
    (budget('metric = "relocations"\nmax = 1'), None, "no such metric"),
    (budget('max_ratio = 1\nof = "gone"'), None, "no figure for gone"),
    (budget('max_increase = "1%"'), None, "--update"),
    ('[baseline."gone"]\npeak_heap_bytes = 1', None, "result is missing"),
    ('[tolerance]\nforks = "0%"\n[baseline."a/perf/glibc"]\nsamples = 5', None, "--update"),
    (budget("max = 99", "*"), [{**result(name, 50), "workload": "w", "trace": {"xxh64": name}}
                               for name in "ab"], "different traces"),
    ("", None, "check nothing"),
    (budget("max = 99", "*"), [], "there are none"),
    (budget("max = 99", "*"), [result("a", 50, samples=0)], "no samples"),
    (budget("max = 99", "*"), [result("a", 50, peak_heap_bytes=float("nan"))], "no such metric"),
])
def test_what_cannot_be_checked_never_passes(text, found, cause, gate):
    assert cause in gate(text, found=found, status=3)


def test_every_machines_result_is_checked(gate):
    gate(budget("max = 99", "a"), found=[result("a", 50), result("a", 100)], status=1)


def test_update_keeps_what_people_wrote(gate):
    gate(None, "--update", found=[result(ODD_NAME, 1000)])
    edited = (gate.file.read_text().replace("= 1000", "= 1000 # measured") + "\n# mine\n"
              + budget('max = "1 KiB" # firm', "*"))
    assert "categories that grew: maps +21 B" in gate(edited, found=[result(ODD_NAME, 1021)],
                                                      status=1)
    assert "advisory " in gate(None, found=[result(ODD_NAME, 1020, peak_rss_bytes=9000)])
    assert "tighten" in gate(None, found=[result(ODD_NAME, 800)])

    gate(None, "--update", found=[result(ODD_NAME, 800), result("new", 20)])
    text = gate.file.read_text()
    assert all(kept in text for kept in ("= 800 # measured", "# mine", '"1 KiB" # firm', '"new"'))
    gate(None, "--update", found=[result(ODD_NAME, 800), result("new", 20)])
    assert gate.file.read_text() == text
    gate(text.replace('"peak_rss_bytes", ', ""), status=1,
         found=[result(ODD_NAME, 800, peak_rss_bytes=9000), result("new", 20)])


def test_other_outputs(gate, tmp_path):
    markdown, junit, bencher = (tmp_path / name for name in ("m", "j", "b"))
    markdown.write_text("earlier\n")
    text = gate(budget("max = 99", "*"), "--markdown", markdown, "--junit", junit,
                "--bencher", bencher, found=[result(ODD_NAME, 100), result("b", 20)], status=1)
    assert "\x1b" not in text + markdown.read_text()
    assert markdown.read_text().startswith("earlier\n") and "&lt;b&gt;\\|" in markdown.read_text()
    suite = ElementTree.parse(junit).find("testsuite")
    assert (suite.get("tests"), len(suite.findall("*/failure"))) == ("2", 1)
    assert json.loads(bencher.read_text())["b"]["peak_heap_bytes"]["value"] == 20


def test_a_real_regression_is_caught_and_named(planted, tmp_path):
    def measure(mib, *options, status=0):
        mapbench("run", "-r", 1, "--profile", "-n", "app", f"{planted} table {mib}", "-o", tmp_path)
        return mapbench("gate", tmp_path / "results.json", "--budgets", tmp_path / "b.toml",
                        *options, status=status).out

    measure(40, "--update")
    measure(40)
    assert re.search(r"OVER +app/glibc peak_heap_bytes.*\n.*over by.*\n.*plant_table \+2.0 MiB",
                     measure(42, status=1))


def test_all_kinds_of_result_share_one_gate(small, planted, tmp_path):
    commands = [["replay", small("build")], ["elf", planted], ["run", "-r", 1, "true"],
                ["explain", small("build")], ["buildids", small("build")]]
    paths = [tmp_path / f"{command[0]}.json" for command in commands]
    for command, path in zip(commands, paths):
        path.write_text(mapbench(*command, "--json").out)
    done = mapbench("gate", *paths, "--budgets", tmp_path / "b.toml", "--update")
    assert "PASS" in done.out and "no budget" not in done.err
    mapbench("render", *paths, "-o", tmp_path)


def test_files_that_are_not_results(tmp_path):
    for text in ("", "[]", '{"schema": 2, "results": []}', '{"schema": 1, "results": [1]}'):
        (tmp_path / "r").write_text(text)
        done = mapbench("gate", tmp_path / "r", "--budgets", tmp_path / "b", status=2)
        assert str(tmp_path / "r") in done.err and "Traceback" not in done.err


def test_writing_to_standard_output_spares_a_log(gate, tmp_path):
    gate(budget('max = "1 GiB"', "*"))
    (tmp_path / "log").write_text("earlier\n")
    (tmp_path / "stdout").symlink_to("/proc/self/fd/1")
    execute("sh", "-c", '"$0" gate 0.json -b budgets.toml --junit stdout >>log', MAPBENCH,
            cwd=tmp_path)
    assert re.match(r"earlier\nAll .*\nPASS.*\n<\?xml", (tmp_path / "log").read_text())


def test_advice_on_first_mistakes(gate):
    assert "--update would create it" in gate(None, status=2)
    assert "nearest name is a/perf/glibc" in gate(budget("max = 1", name="a/perf"), status=3)
    assert "belongs at the top" in gate('[tolerance]\nadvisory = ["forks"]\n', status=2)
    assert "empty word" in gate(budget("max = 1"), "--markdown", "", status=2)


def test_a_baseline_without_a_tolerance_never_passes(gate):
    text = gate(budget('metric = "samples"\nmax = 9', "a")
                + '[baseline."a"]\npeak_heap_bytes = 100\n',
                found=[result("a", 9_999_999)], status=3)
    assert "tolerance" in text


def test_a_second_budget_file_is_not_dropped(gate, tmp_path):
    (tmp_path / "tight").write_text(budget("max = 1"))
    assert "--budgets" in gate(budget('max = "1 GiB"'), "-b", tmp_path / "tight", status=2)


@pytest.mark.parametrize("option", ["--junit", "--bencher", "--markdown"])
@pytest.mark.parametrize("name", ["budgets.toml", "0.json", "link"])
def test_no_output_destroys_an_input(option, name, gate, tmp_path):
    gate(budget('max = "1 GiB"', "*"))
    (tmp_path / "link").hardlink_to(gate.file)
    before = (tmp_path / name).read_bytes()
    assert "would destroy" in gate(None, option, tmp_path / name, status=2)
    assert (tmp_path / name).read_bytes() == before


def test_junit_cases_have_their_own_names_and_none_stays_green(gate, tmp_path):
    junit = tmp_path / "junit.xml"
    gate(
        budget("max = 1") + '[tolerance]\npeak_heap_bytes = "1%"\n[baseline."a/perf/glibc"]\n'
        f"peak_heap_bytes = {24 * MIB}\n", "--junit", junit,
        found=[result("a/perf/glibc", 24 * MIB)], status=1)
    assert len({tuple(case.attrib.values())
                for case in ElementTree.parse(junit).iter("testcase")}) == 2
    gate("not TOML", "--junit", junit, status=2)
    assert ElementTree.parse(junit).find("testsuite").get("errors") == "1"


def test_markdown_is_appended_to_whatever_is_there(gate, tmp_path):
    earlier = b"caf\xe9\r\n"
    (tmp_path / "m").write_bytes(earlier)
    inode = (tmp_path / "m").stat().st_ino
    gate(budget('max = "1 GiB"', "*"), "--markdown", tmp_path / "m")
    assert (tmp_path / "m").read_bytes().startswith(earlier + b"## Memory")
    assert (tmp_path / "m").stat().st_ino == inode


@pytest.mark.parametrize("baseline", ['baseline = { a = { peak_heap_bytes = 1 } }',
                                      '[baseline]\r\na = { peak_heap_bytes = 1 }'])
def test_update_takes_inline_tables_and_keeps_line_ends(baseline, gate):
    found = [result("a", 50), result("b", 60)]
    gate(f'{baseline}\r\n[tolerance]\r\npeak_heap_bytes = "1%"\r\n'.encode(), "--update",
         found=found)
    assert b"\n" not in gate.file.read_bytes().replace(b"\r\n", b"")
    gate(None, found=found)
    gate(None, found=[result("a", 51), found[1]], status=1)


def test_standard_streams(gate, tmp_path):
    gate(budget('max = "1 GiB"', "*"))
    done = mapbench("gate", "0.json", "-b", "-", "--junit", "-", cwd=tmp_path,
                    stdin=gate.file.read_bytes())
    assert len(ElementTree.fromstring(done.out)) and not (tmp_path / "-").exists()
    for redirection in (">&-", ">/dev/full"):
        done = execute("sh", "-c", f'"$0" gate 0.json -b budgets.toml {redirection}', MAPBENCH,
                       cwd=tmp_path, status=2)
        assert "standard output" in done.err and "Exception" not in done.err


def test_advice_is_not_sought_for_every_one_of_many_rules(gate):
    text = gate("".join(budget("max = 1", f"a/perf/{n}") for n in range(1500)), status=3)
    assert text.count("matches no result") == 1500 and 0 < text.count("nearest name") < 50
