"""report's options. test_oracle.py compares its figures with perf's."""

import os
import pty
import subprocess
from collections import Counter

import pytest

import perfdata as pd
from perfdata import PID
from support import MAPBENCH, mapbench, samples, table

CHAINS = pd.IP | pd.TID | pd.TIME | pd.CALLCHAIN


@pytest.fixture
def family_trace(tmp_path):
    return pd.family().save(tmp_path / "family")


def rows(trace, *options):
    return [row[1:2] + row[3:] for row in table(mapbench("report", trace, "--tsv", *options).out)]


def test_sort_keys(family_trace):
    assert rows(family_trace, "--sort", "dso") == [["3", "parent"], ["1", "child"],
                                                   ["1", "[unknown]"]]
    assert rows(family_trace, "--sort", "tid,comm") == [["3", str(PID), "parent"],
                                                        ["2", str(PID + 1), "child"]]
    assert ["1", "parent", "parent", "0x0000000000000100"] in rows(family_trace)


def test_filters_keep_absolute_percentages(family_trace):
    assert rows(family_trace, "--sort", "dso", "--comms", "child",
                "--dsos", "/absent/parent,x") == [["1", "parent"]]
    assert rows(family_trace, "--sort", "dso", "--percent-limit", 21) == [["3", "parent"]]
    assert " 40.00% " in mapbench("report", family_trace, "--sort", "comm", "--comms", "child").out


def test_a_first_name_replaces_the_placeholder(tmp_path):
    trace = pd.Trace()
    for name in ("first", "second"):
        trace.sample(PID, 0x1000)
        trace.comm(PID, name)
    trace.sample(PID + 1, 0x1000)
    path = trace.save(tmp_path / "t")
    assert [row[3] for row in samples(path)] == [f":{PID}", "first", f":{PID + 1}"]
    assert rows(path, "--sort", "comm") == [["2", "first"], ["1", f":{PID + 1}"]]


def test_events_stay_apart(tmp_path):
    path = pd.family(layouts=(CHAINS | pd.ID,) * 2).save(tmp_path / "t")
    assert mapbench("report", path).out.count("# Samples:") == 2
    assert sum(int(row[0]) for row in rows(path, "--event", "task-clock")) == 2
    assert "folding only the event cpu-clock" in mapbench("report", path, "--folded").err
    assert "cpu-clock, task-clock" in mapbench("report", path, "--event", "x", status=2).err


def test_folded_stacks(recorded):
    trace = recorded("-g")
    lines = mapbench("report", trace, "--folded").out.splitlines()
    stacks = [line.rpartition(" ") for line in lines]
    assert sum(int(count) for _, _, count in stacks) == len(samples(trace))
    assert len({stack for stack, _, _ in stacks}) == len(stacks)
    assert any(s.startswith("family;") and ";main;" in s and s.endswith(";work::spin<long>")
               for s, _, _ in stacks)


def test_deferred_callchains(tmp_path):
    trace = pd.Trace((CHAINS,))
    trace.comm(PID, "task")
    trace.mmap(PID, 0x1000, 0x1000, "/absent/outer")
    trace.mmap(PID, 0x2000, 0x1000, "/absent/inner")
    trace.ksymbol(0xa000, 64, "in_kernel")
    for cookie in (1, 1, 2):  # the user frames of the last never come
        trace.sample(PID, 0xa000, mode=pd.KERNEL,
                     chain=[pd.CONTEXT_KERNEL, 0xa000, pd.CONTEXT_DEFERRED, cookie])
        if len(trace.records) == 6:
            trace.deferred(PID, 1, [0x2000, 0x1000])
    assert sorted(mapbench("report", trace.save(tmp_path / "t"), "--folded").out.splitlines()) == [
        "task;[outer];[inner];in_kernel 2", "task;in_kernel 1"]


def test_stacks_of_other_architectures_are_owned_up_to(tmp_path):
    path = pd.family(layouts=(CHAINS | pd.REGS | pd.STACK,)).save(tmp_path / "t")
    assert "only x86-64 and aarch64" in mapbench("report", path, "--folded").err


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_progress_and_colour_need_a_terminal(no_colour, family_trace):
    command = [MAPBENCH, "report", family_trace, "--comms", "nobody"]
    try:
        ours, theirs = pty.openpty()
    except OSError as error:
        pytest.skip(f"there is no terminal to be had: {error}")
    subprocess.run(command, stderr=theirs, env={"TERM": "xterm", "NO_COLOR": no_colour}, check=True)
    shown = os.read(ours, 4096)
    assert b"Loading symbols" in shown and (b"\x1b[1;33m" in shown) != bool(no_colour)
    assert mapbench(*command[1:]).err == "mapbench: warning: no sample passes the filters\n"


@pytest.mark.parametrize("seed", range(12))
def test_counting_out_of_order_changes_no_row(seed, tmp_path):
    """report lets plain samples overtake each other; replay --samples keeps perf's order."""
    path = pd.busy_machine(seed, 1500).save(tmp_path / "t")
    expected = Counter((row[2], row[5].rpartition("/")[2].replace("perf-", "[JIT] tid ")
                        .removesuffix(".map")) for row in samples(path))
    assert {tuple(row[1:]): int(row[0]) for row in rows(path, "--sort", "tid,dso")} == expected


def test_every_late_record_is_counted(tmp_path):
    trace = pd.Trace((pd.IP | pd.TID | pd.TIME,))
    for times in ([10, 20, 30, 40], [50], [11, 35, 36, 60]):
        for time in times:
            trace.sample(PID, 0x1000, time=time)
        trace.round()
    path = trace.save(tmp_path / "t")
    for command in ("report", "replay"):
        assert "3 records" in mapbench(command, path).err


def test_perfs_spellings(tmp_path):
    trace = pd.family()
    trace.raw(78, trace.words([2, 1]) + pd.padded("cpu-clock:u"))
    path = tmp_path / "t"
    path.write_bytes(trace.as_pipe())
    assert "'cpu-clock:u'" in mapbench("report", path, "--event", "cpu-clock").out
    assert rows(path, "--sort", "symbol") == rows(path, "--sort", "sym")
