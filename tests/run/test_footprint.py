"""The footprint of programs whose answer is known, and the verdicts that rest on it."""

import json
import sys
import tempfile
from pathlib import Path

import pytest

from support import MIB, ROOT, build, mapbench, metrics

sys.path.append(str(ROOT / "tools"))
from trials import footprints  # noqa: E402

MAPPER = """#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
int main(int count, char **words) {
    size_t size = (size_t)atoi(words[1]) << 20;
    return !memset(mmap(0, size, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), count, size);
}"""
OLD_BUDGETS = """schema = 1
[tolerance] # mine
peak_heap_bytes = "2%"

[baseline."app/glibc"]
peak_heap_bytes = 100000
"""


def test_programs_whose_footprint_is_known():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        shares = footprints.errors(Path(name), footprints.prepare(Path(name)), 1, [])
    assert len(shares) >= 15
    assert {command: found for command, found in shares.items() if abs(found[0]) > 1} == {}


@pytest.fixture(params=["-pie", "-static"])
def measure(request, tmp_path):
    program = build(tmp_path, "mapper", MAPPER, "-fno-builtin", request.param)

    def run(mib, name="app"):
        path = tmp_path / f"{name}{mib}.json"
        path.write_text(mapbench("run", "-r", 1, "--json", "-n", name, f"{program} {mib}").out)
        return path
    return run


def test_the_default_gate_and_diff_see_memory_outside_the_heap(measure, tmp_path):
    old, new, budgets = measure(40), measure(50), tmp_path / "b.toml"
    mapbench("gate", old, "-b", budgets, "--update")
    mapbench("gate", measure(41), "-b", budgets)
    verdict = mapbench("gate", new, "-b", budgets, "--markdown", "-", status=1).out
    assert "private pages +10.0 MiB" in verdict and "| 40." in verdict and "| +2" in verdict
    mapbench("diff", old, new, "--threshold", 20, "-o", tmp_path / "diff", status=1)
    page = (tmp_path / "diff/report.html").read_text()
    assert "has a peak footprint of 50." in page and "Footprint over time" in page


def test_a_rule_without_a_metric_means_the_memory_wherever_it_is(measure, tmp_path):
    (tmp_path / "b.toml").write_text('[[budget]]\nname = "app/*"\nmax = "24 MiB"\n')
    mapbench("gate", measure(20), "-b", tmp_path / "b.toml")
    mapbench("gate", measure(30), "-b", tmp_path / "b.toml", status=1)


def test_nothing_enforced_and_lower_bounds_never_pass(measure, tmp_path):
    found, budgets = measure(20), tmp_path / "b.toml"
    mapbench("gate", found, "-b", budgets, "--update")
    assert "nothing is enforced" in mapbench("gate", found, measure(20, "other"), "-b", budgets,
                                             status=3).out
    document = json.loads(found.read_text())
    document["results"][0]["at_least"] = {"peak_footprint_bytes": "it was polled"}
    found.write_text(json.dumps(document))
    assert "it was polled" in mapbench("gate", found, "-b", budgets, status=3).out
    assert "at least 20." in mapbench("render", found).out


def test_an_older_budgets_file_gains_the_footprint(tmp_path):
    program, budgets = build(tmp_path, "mapper", MAPPER, "-fno-builtin"), tmp_path / "b.toml"
    budgets.write_text(OLD_BUDGETS)
    for mib in (20, 40):
        (tmp_path / f"{mib}.json").write_text(
            mapbench("run", "-r", 1, "--json", "-n", "app", f"{program} {mib}").out)
    assert "--update adds it" in mapbench("gate", tmp_path / "40.json", "-b", budgets).err
    mapbench("gate", tmp_path / "20.json", "-b", budgets, "--update")
    assert "[tolerance] # mine" in budgets.read_text()
    mapbench("gate", tmp_path / "40.json", "-b", budgets, status=1)


def test_roles_say_what_one_more_worker_costs(tmp_path):
    program = build(tmp_path, "pool", """#include <stdlib.h>
        #include <string.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(void) {
            int ready[2], leave[2];
            char *table = memset(malloc(32 << 20), 1, 32 << 20);
            if (pipe(ready) || pipe(leave)) return 1;
            for (int i = 0; i < 4; i++)
                if (!fork()) {
                    memset(table, 2, 8 << 20);
                    close(leave[1]);
                    _exit(write(ready[1], "", 1) != 1 || read(leave[0], table, 1));
                }
            for (int i = 0; i < 4; i++) if (read(ready[0], table, 1) != 1) return 1;
            close(leave[1]);
            while (wait(0) > 0) {}
        }""", "-fno-builtin")
    text = mapbench("run", "-v", "-r", 1, "--steady", "-o", tmp_path, program).out
    result, = json.loads((tmp_path / "results.json").read_text())["results"]
    workers, = (role for role in result["roles"] if role["kind"] == "worker")
    assert workers["processes"] == 4 and 8 * MIB <= workers["one_more_bytes"] < 9 * MIB
    assert "pool (workers)" in text and "pool (parent)" in text


@pytest.mark.parametrize("threads, rest, status", [(1, 20, 1), (1, 90, 0), (4, 20, 0), (4, 2, 1)])
def test_a_heap_is_enforced_unless_it_is_minor_or_threads_race(threads, rest, status, tmp_path):
    for heap in (10, 11):
        (tmp_path / f"{heap}.json").write_text(json.dumps({"schema": 1, "results": [{
            "name": "app", "kind": "run", "metrics": {
                "peak_heap_bytes": heap * MIB, "peak_footprint_bytes": (heap + rest) * MIB,
                "most_threads": threads}}]}))
    mapbench("gate", "10.json", "-b", "b.toml", "--update", cwd=tmp_path)
    mapbench("gate", "11.json", "-b", "b.toml", cwd=tmp_path, status=status)


def test_a_load_waits_for_a_server_that_sleeps_before_it_listens(tmp_path):
    (tmp_path / "server.py").write_text(
        "import socket, time\ntime.sleep(1.5)\nopen('up', 'w')\n"
        "with socket.create_server(('127.0.0.1', 0)): time.sleep(100)\n")
    mapbench("run", "--once", f"{sys.executable} server.py", "--load", "rm up", cwd=tmp_path)


def test_a_servers_footprint_ends_at_its_stop_signal(tmp_path):
    (tmp_path / "server.py").write_text(
        "import signal, socket, sys\nsignal.pthread_sigmask(signal.SIG_BLOCK, [15])\n"
        "with socket.create_server(('127.0.0.1', 0)): signal.sigwait([15])\n"
        "sys.exit(not b'x' * 2**27)\n")
    found = metrics("run", "--once", f"{sys.executable} server.py", "--load", "true", cwd=tmp_path)
    assert found["peak_footprint_bytes"] < 64 * MIB < found["peak_rss_bytes"]


@pytest.mark.parametrize("kib, status", [(1100, 0), (1300, 1)])
def test_a_small_footprint_may_rise_by_a_mebibyte(kib, status, tmp_path):
    for size in (200, kib):
        (tmp_path / f"{size}.json").write_text(json.dumps({"schema": 1, "results": [
            {"name": "app", "metrics": {"peak_footprint_bytes": size << 10}}]}))
    mapbench("gate", "200.json", "-b", "b.toml", "--update", cwd=tmp_path)
    mapbench("gate", f"{kib}.json", "-b", "b.toml", cwd=tmp_path, status=status)


SMALL_BLOCKS = """#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
void *volatile kept;
void fill(void) { for (int i = 0; i < 300000; i++) kept = memset(malloc(56), 1, 56); }
int main(int count, char **words) {
    fill();
    if (count > 1 && fork()) return wait(0) < 0;
    fill();
}"""


@pytest.mark.parametrize("options", [[], ["--profile"]])
@pytest.mark.parametrize("way", ["", "fork"])
def test_one_execution_gives_the_footprint_that_two_do(options, way, tmp_path):
    """The probe's notes on these blocks are an eighth of them, or with stacks a quarter."""
    command = f"{build(tmp_path, 'app', SMALL_BLOCKS, '-fno-builtin')} {way}"
    plain, once = (metrics("run", "-r", 1, "--steady", *flags, command, cwd=tmp_path)
                   for flags in ([], ["--once", *options]))
    for name in ("peak_footprint_bytes", "peak_tree_pss_anonymous_bytes"):
        assert once[name] == pytest.approx(plain[name], rel=0.03)
