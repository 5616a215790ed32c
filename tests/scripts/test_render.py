"""Reports and exports from saved results."""

import base64
import csv
import json
import re
import shutil
from xml.etree import ElementTree

import pytest

from support import MIB, ROOT, mapbench

BASELINE = ROOT / "results/baseline.json"
HOSTILE = "=<img src=x onerror=alert(1)>|$\\frac{$[a](b)"


def holds(new, old):
    """A migration may add keys, and do nothing else."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_the_first_results_are_migrated():
    found = json.loads(mapbench("render", ROOT / "tests/released/schema-1", "-f", "json").out)
    by_name = {result["name"]: result for result in found["results"]}
    assert by_name["t/lean/glibc"]["reference"] == "t/perf/glibc"
    assert by_name["t/lean/glibc"]["synthetic"] is False
    assert "reference" not in by_name["t/perf/glibc"]
    assert by_name["old/glibc"]["profiles"][0]["callers"] == {"plant_table": 2 * MIB}


def test_the_committed_baseline_opens_whole(tmp_path):
    merged = mapbench("render", BASELINE, "--format", "json", "-o", tmp_path).out
    assert holds(json.loads(merged), json.loads(BASELINE.read_text()))
    page = (tmp_path / "report.html").read_text()
    assert re.findall("<h2>(.*?)<", page)[:3] == ["The answer", "By workload", "Growth"]
    assert "google-pprof --text" in page and not re.search(r'(src|href)="(?!data:|#|\./)', page)
    assert max(map(len, (tmp_path / "tables.txt").read_text().splitlines())) <= 72


def test_shards_merge(small, tmp_path):
    def shard(name, trace, *options):
        shutil.copy(trace, tmp_path / "w.data")
        mapbench("bench", tmp_path / "w.data", "-r", 1, "--no-profiles", "--no-stock-perf",
                 "-o", tmp_path / name, *options)
        return tmp_path / name / "results.json"

    first = shard("a", small("build"), "--strategy", "lean", "--allocator", "glibc")
    second = shard("b", small("build"), "--strategy", "shared", "--allocator", "glibc,jemalloc")
    text = mapbench("render", first, second).out
    assert re.search(r"strategy +glibc +jemalloc", text)
    assert len(re.findall(r"(?m)^(perf|lean|shared) ", text.partition("peak RSS by")[0])) == 3
    other = shard("c", small("shell"), "--strategy", "perf", "--allocator", "glibc")
    assert "different traces" in mapbench("render", first, other, status=2).err


def test_names_stay_text(tmp_path):
    mapbench("run", "-r", 1, "-n", HOSTILE, "true", "-n", "_" + "long " * 30, "true",
             "-o", tmp_path)
    renamed = BASELINE.read_text().replace("prefork", json.dumps(HOSTILE)[1:-1])
    (tmp_path / "bench.json").write_text(renamed)
    mapbench("render", tmp_path / "results.json", tmp_path / "bench.json", "-o", tmp_path)

    page = (tmp_path / "report.html").read_text()
    assert "<img src=x" not in page and "&lt;img src=x" in page
    charts = [ElementTree.fromstring(base64.b64decode(data))
              for data in re.findall('base64,(.*?)"', page)]
    assert any("<img src=x" in "".join(chart.itertext()) for chart in charts)
    markdown = re.sub(r"(?m)^    .*", "", (tmp_path / "tables.md").read_text())
    assert "<img" not in markdown and "[a](b)" not in markdown
    with open(tmp_path / "tables.csv") as file:
        rows = list(csv.reader(file))
    assert {len(row) for row in rows} == {5}
    assert any(row[1] == f"'{HOSTILE} (synthetic)" for row in rows)
    assert not any(cell.startswith(("=", "+", "@")) for row in rows for cell in row)
    assert max(map(len, (tmp_path / "tables.txt").read_text().splitlines())) <= 72


def saved_run(path, **metrics):
    result = {"name": "app/glibc", "kind": "run", "label": "app", "metrics": metrics}
    path.write_text(json.dumps({"schema": 1, "results": [result]}))
    return path


def test_a_result_that_is_left_out_draws_a_warning(tmp_path):
    first = saved_run(tmp_path / "a", peak_heap_bytes=100, wall_seconds=1)
    slower = saved_run(tmp_path / "b", peak_heap_bytes=100, wall_seconds=2)
    larger = saved_run(tmp_path / "c", peak_heap_bytes=101, wall_seconds=1)
    assert mapbench("render", first, slower).err == ""
    assert "differs in peak_heap_bytes" in mapbench("render", first, larger).err


@pytest.mark.parametrize("anonymous,shown", [(30, "30.0 MiB"), (10, "at least 10.0 MiB")])
def test_sampled_rss_that_missed_the_peak_says_so(anonymous, shown, tmp_path):
    path = saved_run(tmp_path / "a", peak_rss_bytes=32 * MIB, peak_rss_file_bytes=2 * MIB,
                     peak_rss_anonymous_bytes=anonymous * MIB)
    assert re.search(r"anonymous RSS +(.*)", mapbench("render", path).out)[1] == shown


@pytest.mark.parametrize("folder", sorted((ROOT / "tests/released").iterdir()),
                         ids=lambda folder: folder.name)
def test_files_of_every_released_schema_open_whole(folder, tmp_path):
    merged = mapbench("render", folder, "--format", "json", "-o", tmp_path).out
    assert holds(json.loads(merged), json.loads((folder / "results.json").read_text()))
    verdict = mapbench("gate", folder, "--budgets", folder / "budgets.toml", "--verbose").out
    assert all(f" {result['name']} " in verdict for result in json.loads(merged)["results"])


@pytest.mark.parametrize("runs,mark", [([100, 100, 100], "+10.0%"), ([90, 100, 110], "~")])
def test_a_change_within_the_spread_is_noise(runs, mark, tmp_path):
    for name, sizes in (("old", runs), ("new", [110] * 3)):
        path = saved_run(tmp_path / name, peak_rss_bytes=sizes[1] * MIB, allocations=7)
        document = json.loads(path.read_text())
        document["results"][0]["runs"] = {"peak_rss_bytes": [size * MIB for size in sizes]}
        path.write_text(json.dumps(document))
    text = mapbench("diff", "-v", tmp_path / "old", tmp_path / "new").out
    assert re.search(r"\npeak RSS .* (\S+)\n", text)[1] == mark
    assert re.search(r"allocations .* (\S+)\n", text)[1] == "="
