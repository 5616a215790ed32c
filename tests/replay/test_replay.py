"""Measurements of the model: that they are exact, fair, and proven."""

import json
import re
import shutil

import pytest

import perfdata as pd
from perfdata import PID
from support import (ALLOCATORS, MIB, PLAIN, SHAPES, STRATEGIES, execute, mapbench, metrics,
                     needs_perf, places, results)


@pytest.fixture(scope="module")
def prefork(synth):
    return lambda maps: synth("prefork", "--forks", 500, "--maps", maps, "--samples", 2000)


@pytest.mark.parametrize("shape", SHAPES)
def test_synth_is_seeded_and_meets_its_sizes(shape, tmp_path):
    def make(seed):
        mapbench("synth", shape, "--forks", 77, "--maps", 9, "--samples", 123, "--seed", seed,
                 "-o", tmp_path / "t")
        return (tmp_path / "t").read_bytes()

    assert make(5) == make(5) != make(6)
    counted = metrics("replay", tmp_path / "t")
    assert (counted["forks"], counted["samples"]) == (77, 123)


def test_the_heap_is_the_same_under_every_allocator(prefork):
    found = [metrics("replay", prefork(200), "--allocator", name, "--runs", 2)
             for name in ALLOCATORS]
    assert len({(m["peak_heap_bytes"], m["allocations"]) for m in found}) == 1
    counted = [m for m in found if "allocator_held_bytes" in m]  # not under mimalloc 3.0
    assert len({m["allocator_held_bytes"] for m in counted}) > 2
    for m in found:
        assert m["peak_heap_bytes"] == sum(v for k, v in m.items() if k.startswith("heap_"))
        assert 500 * 200 * 96 < m["peak_model_bytes"] < m["peak_heap_bytes"]
    for m in counted:
        assert m["peak_heap_bytes"] <= m["allocator_held_bytes"] < m["peak_rss_bytes"]


def test_libraries_are_counted(prefork, tmp_path):
    (tmp_path / "t.zst").write_bytes(pd.zstd(prefork(200).read_bytes(), "--zstd=wlog=23"))
    assert metrics("replay", tmp_path / "t.zst")["heap_reader_bytes"] > 8 * MIB


def test_an_allocator_that_does_not_load_is_refused(prefork, tmp_path):
    (tmp_path / "libjemalloc.so.2").write_text("not a library")
    done = mapbench("replay", prefork(200), "--allocator", "jemalloc", status=3,
                    env={"LD_LIBRARY_PATH": str(tmp_path)})
    assert "libjemalloc2 installed" in done.err and not done.out


def test_a_library_without_a_profiler_is_refused(prefork, tmp_path):
    minimal = execute("gcc", "-print-file-name=libtcmalloc_minimal.so.4").out.strip()
    (tmp_path / "libtcmalloc.so.4").symlink_to(minimal)
    done = mapbench("replay", prefork(200), status=3,
                    env={"LD_LIBRARY_PATH": str(tmp_path), "HEAPPROFILE": str(tmp_path / "h")})
    assert "profiler did not start" in done.err


def test_the_reference_grows_as_perf_does(prefork):
    needs_perf("6.1")
    ours = [metrics("replay", prefork(maps))["peak_rss_bytes"] for maps in (200, 1000)]
    perfs = [metrics("run", "-r", 1, f"perf report --stdio -i {prefork(maps)}")["peak_rss_bytes"]
             for maps in (200, 1000)]
    assert ours[1] - ours[0] == pytest.approx(perfs[1] - perfs[0], rel=0.15)


def test_savings_on_prefork(synth):
    trace = synth("prefork", "--forks", 5000, "--maps", 800)
    model = {name: metrics("replay", trace, "--strategy", name)["peak_model_bytes"]
             for name in ("perf", "shared", "lean")}
    assert model["shared"] <= model["perf"] / 2 and model["lean"] <= model["perf"] / 1000


@pytest.mark.parametrize("preload", ["", "libtcmalloc.so.4"])
def test_heapprofile_dumps_the_peak(preload, prefork, tmp_path):
    for stale in ("h.0001.heap", "h.0002.heap"):
        (tmp_path / stale).write_text("stale")
    done = execute(PLAIN, "replay", prefork(400), "--json",
                   env={"HEAPPROFILE": str(tmp_path / "h"), "LD_PRELOAD": preload})
    dump, = tmp_path.glob("*.heap")
    assert "map_clone" in (tmp_path / "h.folded").read_text() and (tmp_path / "h.pb.gz").exists()
    assert f"the peak is the dump {dump}" in done.err
    top = execute("google-pprof", "--text", "--show_bytes", PLAIN, dump).out
    peak = json.loads(done.out)["results"][0]["metrics"]["peak_heap_bytes"]
    assert peak > 10 * MIB and "map_clone" in top.splitlines()[1]
    assert int(re.match(r"Total: (\d+)", top)[1]) == pytest.approx(peak, rel=0.02)


def test_an_unwritable_heapprofile_is_an_error(prefork):
    done = mapbench("replay", prefork(200), env={"HEAPPROFILE": "/absent/h"}, status=3)
    assert "could not be written" in done.err


def test_skip_exec_says_why_copies_were_avoided(tmp_path):
    trace = pd.family()
    for child in (2, 3, 4):
        trace.fork(PID, PID + child)
    trace.mmap(PID + 2, 0x1800, 0x100, "/absent/own")
    path = trace.save(tmp_path / "t")
    counted = metrics("replay", path, "--strategy", "skip-exec")
    assert (counted["copies_avoided_by_exec"], counted["copies_avoided_unwritten"]) == (1, 2)
    assert metrics("replay", path, "--strategy", "shared")["cow_copies"] == 2


def let_time_pass(trace):
    """More exits than lean remembers on a pipe."""
    for child in range(PID + 100, PID + 3100):
        trace.fork(PID, child)
        trace.exit(child)


def late_sample():
    trace = pd.family()
    trace.exit(PID + 1)
    let_time_pass(trace)
    trace.sample(PID + 1, 0x2100)
    return trace


def forgotten_samples(trace):
    return metrics("replay", "-", "--strategy", "lean",
                   stdin=trace.as_pipe())["samples_after_forgotten_exit"]


def test_a_leader_is_remembered_until_its_last_thread_goes():
    trace = pd.family()
    trace.fork(PID + 1, PID + 1, tid=PID + 2)
    trace.exit(PID + 1)
    let_time_pass(trace)
    trace.sample(PID + 1, 0x2100, tid=PID + 2)
    assert forgotten_samples(trace) == 0
    trace.exit(PID + 1, PID + 2)
    let_time_pass(trace)
    trace.sample(PID + 1, 0x2100)
    assert forgotten_samples(trace) == 1


def test_the_child_of_a_forgotten_task_is_in_doubt_too():
    trace = late_sample()
    trace.fork(PID + 1, PID + 2)
    trace.sample(PID + 2, 0x2100)
    assert forgotten_samples(trace) == 2


def test_a_reused_pid_is_not_forgotten_for_its_forerunners_exit():
    trace = pd.family()
    trace.exit(PID + 1)
    trace.fork(PID, PID + 1)
    let_time_pass(trace)
    trace.sample(PID + 1, 0x2100)
    assert forgotten_samples(trace) == 0


def test_a_reused_pid_has_its_own_place_in_the_window():
    """The window holds 1,024 exits, so only the first of the two has left it."""
    trace = pd.family()
    for others in (range(100, 700), range(700, 1300)):
        trace.fork(PID, PID + 2)
        trace.exit(PID + 2)
        for child in others:
            trace.fork(PID, PID + child)
            trace.exit(PID + child)
    trace.sample(PID + 2, 0x1100)
    assert forgotten_samples(trace) == 0


def test_lean_is_exact_long_after_an_exit(tmp_path):
    path = late_sample().save(tmp_path / "t")
    assert places(path, "--strategy", "lean")[-1] == ("child", "/absent/child")
    assert metrics("replay", path, "--strategy", "lean")["peak_model_bytes"] < 4096
    assert len({mapbench("report", path, "--strategy", name).out for name in ("lean", "perf")}) == 1


def test_lean_owns_up_to_forgetting_on_a_pipe():
    data = late_sample().as_pipe()
    assert metrics("replay", "-", "--strategy", "lean",
                   stdin=data)["samples_after_forgotten_exit"] == 1
    assert "1 samples came for tasks" in mapbench("report", "-", stdin=data).err


def test_lean_reaches_a_plateau_on_a_pipe():
    small, large = (
        metrics("replay", "-", "--strategy", "lean", stdin=mapbench(
            "synth", "shell", "--forks", forks, "-o", "-").stdout)["peak_heap_bytes"]
        for forks in (5000, 50_000))
    assert large < 1.05 * small


@pytest.mark.parametrize("size", [("jit", "--maps", 200_000, "--forks", 0),
                                  ("prefork", "--nested", "--forks", 100_000)], ids=str)
def test_extremes_need_no_deep_stack(size, synth):
    limited = 'ulimit -s 512 && exec "$@"'
    done = execute("sh", "-c", limited, "sh", PLAIN, "replay", synth(*size), "--strategy", "lean")
    assert "20,000 samples" in done.out


def test_bench_compares_strategies(prefork, tmp_path):
    stale = pd.family().save(tmp_path / "family.data")
    found = {result["name"]: result for result in results(
        "bench", stale, "--allocator", "glibc,mimalloc", "--runs", 2, "--no-profiles",
        "-o", tmp_path / "out")}
    assert list(found) == [f"family/{s}/{a}" for s in STRATEGIES for a in ("glibc", "mimalloc")]
    assert [found[f"family/{name}/glibc"]["metrics"]["samples_attributed_differently"]
            for name in STRATEGIES] == [int("skip-exec" in name) for name in STRATEGIES]
    result = found["family/shared/mimalloc"]
    assert len(result["runs"]["peak_rss_bytes"]) == 2
    shared, array_shared = (found[f"family/{name}/mimalloc"]["metrics"].get("stock_perf_heap_bytes")
                            for name in ("shared", "array-shared"))
    is_old = execute("perf", "--version").out.startswith("perf version 6.1.")
    assert (bool(shared), bool(array_shared)) == (is_old, not is_old)
    again = json.loads(execute("sh", "-c", f"{PLAIN.parent}/{result['command']}").out)["results"][0]
    assert again["trace"] == result["trace"]
    assert again["metrics"]["peak_heap_bytes"] == result["metrics"]["peak_heap_bytes"]


def test_bench_writes_profiles(prefork, tmp_path):
    done = mapbench("bench", prefork(400), "--strategy", "shared", "--allocator", "glibc", "-r", 1,
                    "-o", tmp_path)
    assert "saved" in done.out
    perf, shared = json.loads((tmp_path / "results.json").read_text())["results"]
    exact, sampled = shared["profiles"]
    assert exact["pprof_bytes"] == pytest.approx(shared["metrics"]["peak_heap_bytes"], rel=0.02)
    assert sampled["sampled"] and "map_node_clone" in sampled["functions"]
    assert "Sampled" in (tmp_path / sampled["dump"]).with_suffix(".top.txt").read_text()
    difference = (tmp_path / exact["dump"]).with_suffix(".diff.txt").read_text()
    assert re.search(r"map_clone [^B]* MiB +0 B +-18\.3 MiB", difference)
    assert perf["strategy"] == "perf"


def test_bench_studies(tmp_path):
    found = {result["name"]: result["metrics"] for result in results(
        "bench", "--workload", "buildids,relocations", "-r", 1, "-o", tmp_path)}
    hits, mmaps = (found[f"shell/buildids-{method}/glibc"] for method in ("hits", "mmaps"))
    assert mmaps["files"] > hits["files"] and mmaps["archive_bytes"] > hits["archive_bytes"]
    assert mmaps["peak_heap_bytes"] < hits["peak_heap_bytes"] / 10
    pointers, relr, offsets = (found[f"string-table/{n}"] for n in ("pointers", "relr", "offsets"))
    assert pointers["relocations"] == relr["relocations"] == offsets["relocations"] + 10_000
    assert relr["relocation_table_bytes"] < pointers["relocation_table_bytes"] / 100
    assert pointers["dirty_pages_predicted"] > 10 * offsets["dirty_pages_predicted"]


@pytest.mark.parametrize("shape", ["shell", "jit"])
def test_listing_mmaps_does_not_grow_with_forks(shape, synth):
    few, many = (metrics("buildids", synth(shape, "--forks", forks), "--method", "mmaps")
                 for forks in (500, 5000))
    assert few["peak_heap_bytes"] == many["peak_heap_bytes"] and many["peak_model_bytes"] == 0


def test_bench_tells_namesakes_apart(small, tmp_path):
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        shutil.copy(small("shell"), tmp_path / folder / "perf.data")
    found = results("bench", "a/perf.data", "b/perf.data", "--strategy", "perf", "-r", 1,
                    "--allocator", "glibc", "--no-profiles", "--no-stock-perf", cwd=tmp_path)
    assert [result["workload"] for result in found] == ["a_perf.data", "b_perf.data"]
    assert "--workload jit" in mapbench("bench", "jit", status=2, cwd=tmp_path).err


def test_stored_hashes_stay_comparable_between_releases(tmp_path):
    result, = results("replay", pd.family().save(tmp_path / "t"))
    assert result["attribution"] == "db9f177022ee21dd"
    assert result["trace"]["xxh64"] == "a40eddd3d7b7821a"
