"""explain predicts stock perf's memory, and slim reduces it without changing a sample."""

import pytest

import perfdata as pd
from perfdata import PID
from support import (SHAPES, execute, mapbench, metrics, needs_perf, record, results, samples,
                     symbol_flags)


def script(trace, flags, *options):
    return execute("perf", "script", "--ns", "-i", trace, *flags, *options).stdout


def assert_slims_alike(trace, folder, *options):
    slim = folder / "slim.data"
    done = mapbench("slim", trace, "-o", slim)
    expected = script(trace, symbol_flags(trace), *options)
    assert expected and script(slim, symbol_flags(trace), *options) == expected
    return slim, done


@pytest.mark.parametrize("shape", SHAPES)
def test_slim_shapes(shape, small, tmp_path):
    slim, _ = assert_slims_alike(small(shape), tmp_path)
    assert shape == "jit" or metrics("replay", slim)["inherited_maps"] == 0
    assert shape != "jit" or b"method_" in script(slim, [])


@pytest.mark.parametrize("seed", range(20))
def test_slim_histories(seed, tmp_path):
    needs_perf("6.1")
    trace = pd.random_history(seed).save(tmp_path / "t")
    assert_slims_alike(trace, tmp_path, "-F", "comm,tid,time,ip,sym,dso,addr")


@pytest.mark.parametrize("options", [("-g",), ("-d",), ("-z",), ("-o", "-"), ("--threads",),
                                     ("--buildid-mmap",), ("-e", "page-faults", "-c", "50", "-d"),
                                     ("--call-graph", "dwarf")], ids=" ".join)
def test_slim_recordings(options, recorded, tmp_path):
    trace = recorded(*options)
    slim, done = assert_slims_alike(trace, tmp_path, "--no-inline")
    assert ("DWARF" in done.err) == ("dwarf" in options)
    assert mapbench("buildids", slim).out == mapbench("buildids", trace).out
    if options == ("-g",):
        before, after = ([line for line in script(path, [], "--header-only").splitlines()
                          if b"offset" not in line and b"size" not in line
                          and b"captured" not in line] for path in (trace, slim))
        assert len(before) > 15 and before == after


def test_slim_keeps_what_branches_need(tmp_path):
    trace = pd.Trace((pd.IP | pd.TID | pd.TIME | pd.BRANCHES,))
    for number, name in enumerate(["ip", "source", "target", "unused"], 1):
        trace.mmap(PID, number << 12, 0x1000, f"/absent/{name}")
    trace.fork(PID, PID + 1)
    trace.fork(PID + 1, PID + 2)
    trace.sample(PID + 2, 0x1000, branches=[(0x2000, 0x3000)])
    slim, _ = assert_slims_alike(trace.save(tmp_path / "t"), tmp_path, "-F", "ip,dso,brstack")
    assert metrics("replay", slim)["mmaps"] == 4 + 3


def test_slim_keeps_everything_for_aux_data(tmp_path):
    trace = pd.family()
    trace.raw(71, trace.words([8, 0, 0, 0, 0]), payload=bytes(8))
    assert "AUX" in mapbench("slim", trace.save(tmp_path / "t"), "-o", tmp_path / "slim").err
    assert (tmp_path / "slim").read_bytes() == trace.as_file()


def test_slim_spares_its_input(tmp_path):
    trace = pd.family().save(tmp_path / "t")
    (tmp_path / "link").symlink_to(trace)
    for output in (trace, tmp_path / "link"):
        assert "destroy the input" in mapbench("slim", trace, "-o", output, status=2).err
    assert "twice" in mapbench("slim", "-", "-o", tmp_path / "slim", status=2).err
    assert trace.read_bytes() == pd.family().as_file()


def perf_report(trace):
    return metrics("run", "-r", 1, " ".join(["perf report --stdio -i", str(trace),
                                             *symbol_flags(trace)]))


def test_slim_rescues_prefork(synth, tmp_path):
    trace = synth("prefork", "--forks", 5000, "--maps", 800)
    mapbench("slim", trace, "-o", tmp_path / "slim")
    assert perf_report(tmp_path / "slim")["peak_rss_bytes"] < (
        perf_report(trace)["peak_rss_bytes"] / 10)


@pytest.mark.parametrize("source", ["build", "systemwide", "recorded prefork"])
def test_explain_predicts_the_heap(source, synth, family, tmp_path):
    needs_perf("6.1", "6.12")
    if source == "recorded prefork":
        trace = record(tmp_path / "t", "-d", command=[family, 500, 800])
    else:
        trace = synth(source)
    assert metrics("explain", trace)["predicted_heap_bytes"] == pytest.approx(
        perf_report(trace)["peak_heap_bytes"], rel=0.15)


def test_explain_names_the_cause(synth, recorded):
    text = mapbench("explain", synth("prefork")).out
    assert "Forks are the cause" in text and "mapbench slim" in text
    assert len(text.splitlines()) < 32
    assert results("explain", synth("prefork"))[0]["parents"][0] == {
        "name": "server", "forks": 500, "maps": 400_000}
    assert "Forks are not the cause" in mapbench("explain", synth("threads")).out
    assert results("explain", recorded("-g"))[0]["metrics"]["heap_call_graphs_bytes"] > 0


def test_a_slimmed_synthetic_trace_keeps_its_symbols(small, tmp_path):
    for _ in range(2):
        assert mapbench("slim", small("prefork"), "-o", tmp_path / "slim.data").err == ""
    assert samples(tmp_path / "slim.data") == samples(small("prefork"))
    assert mapbench("slim", small("shell"), "-o", tmp_path / "slim.data").err == ""
    assert samples(tmp_path / "slim.data") == samples(small("shell"))
