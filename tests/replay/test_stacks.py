"""Every consumer sees the same stack, in whichever form it was recorded."""

import random
import re

import pytest

import perfdata as pd
from perfdata import PID
from support import mapbench, metrics, results, samples, table

CHAINS = pd.IP | pd.TID | pd.TIME | pd.CALLCHAIN
FORMS = ["plain", "deferred"]


def add_samples(trace, form, pid, frames, count=1):
    """Deferred samples all wait for one record."""
    for _ in range(count):
        trace.sample(pid, frames[0], chain=[pd.CONTEXT_DEFERRED, 7] if form == "deferred"
                     else [pd.CONTEXT_USER, *frames])
    if form == "deferred":
        trace.deferred(pid, 7, frames)


def called_from_the_parent(form, folder):
    trace = pd.Trace((CHAINS,))
    trace.comm(PID, "parent")
    trace.mmap(PID, 0x1000, 0x1000, "/absent/parent", build_id=b"p" * 20)
    trace.mmap(PID, 0x5000, 0x1000, "/absent/unused", build_id=b"u" * 20)
    trace.fork(PID, PID + 1)
    trace.comm(PID + 1, "child", is_exec=True)
    trace.mmap(PID + 1, 0x9000, 0x1000, "/absent/child", build_id=b"c" * 20)
    add_samples(trace, form, PID + 1, [0x9010, 0x1100], count=10)
    return trace.save(folder / "t.data")


@pytest.mark.parametrize("form", FORMS)
def test_the_proof_counts_each_sample_whose_frames_differ(form, tmp_path):
    found = results("bench", called_from_the_parent(form, tmp_path), "--strategy", "skip-exec",
                    "--allocator", "glibc", "-r", 1, "--no-profiles", "--no-stock-perf",
                    "-o", tmp_path / "out")
    assert {r["strategy"]: r["metrics"]["samples_attributed_differently"] for r in found} == {
        "perf": 0, "skip-exec": 10}


@pytest.mark.parametrize("form", FORMS)
def test_slim_keeps_the_map_of_a_caller(form, tmp_path):
    mapbench("slim", called_from_the_parent(form, tmp_path), "-o", tmp_path / "slim")
    assert mapbench("report", tmp_path / "slim", "--folded").out == "child;[parent];[child] 10\n"
    assert metrics("replay", tmp_path / "slim")["mmaps"] == 3 + 1


@pytest.mark.parametrize("form", FORMS)
def test_a_callers_file_goes_along(form, tmp_path):
    listed = mapbench("buildids", called_from_the_parent(form, tmp_path), "--method", "hits").out
    assert re.findall("/absent/(.*)", listed) == ["parent", "child"]


@pytest.mark.parametrize("ending", ["exit", "reuse", "next visit", "leftover parent"])
@pytest.mark.parametrize("strategy", ["perf", "lean"])
def test_a_sample_whose_user_frames_are_lost_keeps_its_thread(ending, strategy, tmp_path):
    trace = pd.Trace((CHAINS,))
    trace.comm(PID, "other")
    trace.comm(PID + 1, "task")
    trace.mmap(PID + 1, 0x1000, 0x2000, "/absent/own")
    trace.sample(PID + 1, 0x1000, chain=[pd.CONTEXT_DEFERRED, 1])
    {"exit": lambda: trace.exit(PID + 1), "reuse": lambda: trace.fork(PID, PID + 1),
     "next visit": lambda: trace.sample(PID + 1, 0x9000, chain=[pd.CONTEXT_DEFERRED, 2]),
     "leftover parent": lambda: trace.fork(PID, PID + 2, parent_tid=PID + 1)}[ending]()
    trace.deferred(PID + 1, 1, [0x1000, 0x9000])
    assert "task;[own] 1" in mapbench("report", trace.save(tmp_path / "t"), "--folded",
                                      "--strategy", strategy).out.splitlines()


def radix_size(chains):
    """The frames and nodes of a radix tree, from its definition."""
    prefixes = {chain[:end] for chain in chains for end in range(1, len(chain) + 1)}
    parents = [prefix[:-1] for prefix in prefixes]
    return len(prefixes), sum(prefix in chains or parents.count(prefix) > 1 for prefix in prefixes)


@pytest.mark.parametrize("seed", range(4))
def test_explain_counts_perfs_call_trees(seed, tmp_path):
    rng, trace, rows = random.Random(seed), pd.Trace((CHAINS,)), {}
    for _ in range(150):
        stack = tuple(rng.randint(1, 4) for _ in range(rng.randint(1, 9)))  # outermost first
        add_samples(trace, FORMS[seed % 2], PID, stack[::-1])
        for frame in stack:
            rows.setdefault(frame, set()).add(stack[0 if frame == stack[-1] else
                                                    stack.index(frame):])
    frames, nodes = map(sum, zip(*map(radix_size, rows.values())))
    for source, data in ((trace.save(tmp_path / "t"), b""), ("-", trace.as_pipe())):
        assert f" {frames:,} frames in {nodes:,} nodes" in mapbench("explain", source,
                                                                    stdin=data).out


def test_counting_starts_over_when_a_tid_has_two_pids(tmp_path):
    """Read out of order, the second record would give the thread the wrong process."""
    trace = pd.Trace()
    trace.mmap(PID, 0x1000, 0x1000, "/absent/first")
    trace.mmap(PID + 1, 0x1000, 0x1000, "/absent/second")
    for time in (5000, 5002, 5004):
        trace.sample(PID + 1, 0x1000, tid=PID + 1, time=time - 100)
    trace.sample(PID + 1, 0x1000, tid=PID + 9, time=9000)
    trace.sample(PID, 0x1000, tid=PID + 9, time=8000)
    path = trace.save(tmp_path / "t")
    assert [row[5] for row in samples(path)].count("/absent/first") == 2
    assert [(row[1], row[3]) for row in table(mapbench("report", path, "--tsv", "-s", "dso").out)
            ] == [("3", "second"), ("2", "first")]


@pytest.mark.parametrize("stop,count", [("1.000000009", 1), ("1.000000010", 2)])
def test_time_includes_its_end(stop, count, tmp_path):
    trace = pd.Trace()
    for time in (999_999_999, 1_000_000_000, 1_000_000_010, 1_000_000_011):
        trace.sample(PID, 0x1000, time=time)
    assert table(mapbench("report", trace.save(tmp_path / "t"), "--tsv", "--time",
                          f"1,{stop}").out)[0][1] == str(count)


@pytest.mark.parametrize("mode,slim_mode", [(0o600, 0o600), (0o640, 0o600), (0o644, 0o644)])
def test_a_slim_trace_is_no_more_readable_than_its_input(mode, slim_mode, tmp_path):
    path = pd.family().save(tmp_path / "t")
    path.chmod(mode)
    mapbench("slim", path, "-o", tmp_path / "slim", umask=0o022)
    assert (tmp_path / "slim").stat().st_mode & 0o777 == slim_mode
