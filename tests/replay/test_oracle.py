"""Stock perf is the oracle: samples, histograms and build-ids must be what it says."""

import csv
import os
import re
from collections import Counter
from pathlib import Path

import pytest

import perfdata as pd
from support import (SHAPES, STRATEGIES, assert_agrees_with_perf, execute, is_plt, mapbench,
                     metrics, needs_perf, perf_samples, perfs_habits, samples, symbol_flags, table)

CORPUS = os.environ.get("MAPBENCH_CORPUS")


@pytest.mark.parametrize("shape", SHAPES)
def test_synthetic_shape(shape, small):
    ours = assert_agrees_with_perf(small(shape))
    assert sum(row[4] != "[unknown]" for row in ours) > 0.85 * len(ours)
    expected = samples(small(shape))
    for strategy in STRATEGIES:
        assert samples(small(shape), "--strategy", strategy) == expected


def test_synthetic_pipe_format(synth):
    assert len(assert_agrees_with_perf(synth("build", "--pipe", "--forks", 50, "--samples", 500)))


@pytest.mark.parametrize("options", [
    (), ("-z",), ("-o", "-"), ("--threads",), ("-g",), ("-a",), ("-d",), ("--call-graph", "dwarf"),
    ("--buildid-mmap",), ("-e", "cpu-clock,page-faults"), ("-z", "--threads"),
    ("-e", "{cpu-clock,page-faults}:S", "--no-inherit"),
], ids=" ".join)
def test_fresh_recording(options, recorded):
    # Only the order of samples with the very same time depends on the order of a directory.
    assert_agrees_with_perf(recorded(*options), "--strategy", "lean",
                            in_order="--threads" not in options, system_wide="-a" in options)


@pytest.mark.parametrize("seed", range(8))
def test_random_history(seed, tmp_path):
    needs_perf("6.1")  # later ones forget a thread at its exit
    trace = pd.random_history(seed).save(tmp_path / "history.data")
    for strategy in ("perf", "lean"):
        assert_agrees_with_perf(trace, "--strategy", strategy)


def perf_report(trace, keys):
    text = execute("perf", "report", "--stdio", "-n", "--no-children", "-g", "none", "-t", "\t",
                   "--sort", keys, "-i", trace, *symbol_flags(trace)).out
    rows = Counter()
    for row in table(text):
        if len(row) > 2 and not row[0].startswith("#"):
            rows[tuple(re.sub(r"^\[.\] ", "", f.strip()) for f in row[2:])] += int(row[1])
    return rows


@pytest.mark.parametrize("keys", ["comm,dso", "comm,dso,sym", "sym"])
@pytest.mark.parametrize("source", ["build", "jit", "systemwide", "recording"])
def test_report(source, keys, small, recorded):
    trace = recorded("-g") if source == "recording" else small(source)
    ours = Counter()
    for row in table(mapbench("report", trace, "--tsv", "--sort", keys, *perfs_habits()[0]).out):
        ours[tuple(row[3:])] += int(row[1])
    theirs = perf_report(trace, keys)
    assert sum(ours.values()) == sum(theirs.values()) > 0
    stubs = sum(count for rows in (ours, theirs) for key, count in rows.items() if is_plt(key[-1]))
    allowed = stubs + sum(ours.values()) / 1000 if source == "recording" else 0
    assert sum((ours - theirs).values()) <= allowed, (ours - theirs, theirs - ours)


@pytest.mark.parametrize("options", [(), ("--buildid-all",)], ids=" ".join)
def test_build_ids(options, recorded):
    def user_ids(text):
        return {tuple(line.split()) for line in text.splitlines() if re.match(r"\w{40} /", line)}

    trace = recorded(*options)
    hits = user_ids(mapbench("buildids", trace).out)
    assert hits and hits == user_ids(execute("perf", "buildid-list", "-H", "-i", trace).out)
    assert hits <= user_ids(mapbench("buildids", trace, "--method", "mmaps").out)


def corpus():
    if not CORPUS:
        return [pytest.param(None, marks=pytest.mark.skip("no CORPUS folder was given"))]
    with open(Path(CORPUS) / "expected.tsv") as file:
        return [pytest.param(row, id=row["file"]) for row in csv.DictReader(file, delimiter="\t")]


@pytest.mark.parametrize("expected", corpus())
def test_corpus(expected, tmp_path):
    trace = Path(CORPUS) / expected.pop("file")
    counted = metrics("replay", trace, "--no-symbols")
    assert {name: str(counted[name]) for name in expected} == expected

    def user_view(comm, ip, dso):
        return comm.strip(), ip, dso if int(ip, 16) < 0x8000_0000_0000 else "kernel"

    ours = samples(trace, "--strategy", "lean")
    mapbench("slim", trace, "-o", tmp_path / "slim.data")
    assert samples(tmp_path / "slim.data") == ours
    for command in (["report"], ["report", "--folded"], ["explain"], ["buildids"]):
        mapbench(*command, trace)

    theirs = perf_samples(trace)
    assert ([user_view(r[3], r[4], r[5]) for r in ours]
            == [user_view(r[0], r[2], r[3]) for r in theirs])
    assert perf_samples(tmp_path / "slim.data") == theirs
