"""Inclusive reports and explain's forecasts for call graphs, against perf and pprof."""

import random
import re
from collections import Counter

import pytest

import perfdata as pd
from support import (MIB, build, execute, mapbench, metrics, needs_perf, pprof, results,
                     symbol_flags, table)

PERF_ROW = re.compile(r" *([\d.]+)% *\t *[\d.]+% *\t *(\d+) *\t"
                      r"(.*?) *\t(.*?) *\t\[.\] (.*?) *(\t.*)?")


@pytest.fixture(scope="module")
def graph(synth):
    return synth("callgraph", "--forks", 300, "--samples", 20000)


def perf_report(trace, *flags):
    return " ".join(map(str, ["perf report --stdio -f -i", trace, *symbol_flags(trace), *flags]))


def our_rows(trace, *flags, keys=("comm", "dso", "sym")):
    text = mapbench("report", "-i", trace, "--children", "--tsv", "-s", ",".join(keys), *flags).out
    return [dict(zip(("event", "samples", "period", *keys, "children_samples"), row))
            for row in table(text)]


def test_inclusive_and_own_samples_are_perfs(graph):
    text = execute("sh", "-c", perf_report(graph, "-q -n -g none -t '\t'")).out
    theirs = {found.group(3, 4, 5): (float(found[1]), int(found[2]))
              for found in map(PERF_ROW.fullmatch, text.splitlines()) if found}
    ours = {(row["comm"], row["dso"], row["sym"]): row for row in our_rows(graph)}
    named = [key for key in theirs if not key[2].startswith("0")]
    assert len(named) > 200
    for key in named:
        assert int(ours[key]["samples"]) == theirs[key][1]
        assert int(ours[key]["children_samples"]) / 200 == pytest.approx(theirs[key][0], abs=0.0051)


def test_pprof_has_the_same_totals(graph, tmp_path):
    mapbench("report", graph, "--pprof", tmp_path / "p.pb.gz")
    top = pprof("-top", "-nodefraction=0", "-sample_index=samples", tmp_path / "p.pb.gz")
    theirs = {row[-1]: (int(row[0]), int(row[3])) for row in map(str.split, top.splitlines())
              if len(row) == 6 and row[1].endswith("%") and row[0].isdigit()}
    rows = [row for row in our_rows(graph, keys=["sym"]) if not row["sym"].startswith("0")]
    repeats = Counter(row["sym"] for row in rows)
    rows = [row for row in rows if repeats[row["sym"]] == 1][:200]
    assert rows and "of 20000 total" in top
    assert all(theirs[row["sym"]] == (int(row["samples"]), int(row["children_samples"]))
               for row in rows)


def chained(tmp_path, *chains):
    trace = pd.Trace((pd.IP | pd.TID | pd.TIME | pd.CALLCHAIN,))
    trace.comm(7, "app")
    for chain in chains:
        trace.sample(7, chain[0], chain=chain)
    return trace.save(tmp_path / "t")


def test_recursion_counts_once(tmp_path):
    rows = our_rows(chained(tmp_path, [0x10, 0x20, 0x20, 0x20, 0x30], [0x20, 0x20, 0x30]))
    assert {int(row["sym"], 16): (row["samples"], row["children_samples"]) for row in rows} == {
        0x10: ("1", "1"), 0x20: ("1", "2"), 0x30: ("0", "2")}


def test_a_corrupt_chain_is_dropped_whole(tmp_path):
    rows = our_rows(chained(tmp_path, [0x10, 0x20, 2**64 - 1, 0x30], [0x10, 0x20]))
    assert {int(row["sym"], 16): row["children_samples"] for row in rows} == {0x10: "2", 0x20: "1"}


def test_the_idle_tasks_callers_lie_past_the_kernels_text(tmp_path):
    start = 0xffffffff81000000
    names = {0: "_text", 0x100: "idle", 0x1000: "_etext", 0x9000: "start_kernel"}
    (tmp_path / "kallsyms").write_text("".join(f"{start + at:x} T {names[at]}\n" for at in names))
    trace = pd.Trace((pd.IP | pd.TID | pd.TIME | pd.CALLCHAIN,))
    trace.mmap(-1, start, 0x1000, "[kernel.kallsyms]_text", pgoff=start, mode=pd.KERNEL)
    trace.sample(0, start + 0x110, mode=pd.KERNEL,
                 chain=[pd.CONTEXT_KERNEL, start + 0x110, start + 0x9010, 0xffffffffc0000000])
    done = mapbench("report", trace.save(tmp_path / "t"), "--folded", "--kallsyms",
                    tmp_path / "kallsyms")
    assert done.out == "swapper;[unknown];start_kernel;idle 1\n"


@pytest.mark.parametrize("seed", range(4))
def test_rare_and_common_frames_against_a_plain_count(seed, tmp_path):
    """Odd seeds have periods that differ, and the later two defer their chains."""
    rng = random.Random(seed)
    trace = pd.Trace((pd.IP | pd.TID | pd.TIME | pd.PERIOD | pd.CALLCHAIN,))
    own, inclusive, paths = Counter(), Counter(), Counter()
    for cookie in range(600):
        chain = [rng.randint(1, rng.choice([3, 3, 900])) for _ in range(rng.randint(2, 5))]
        chain += chain[-1:] * rng.randint(0, 1)
        period = rng.choice([1, 5, 300]) if seed % 2 else 7
        if seed < 2:
            trace.sample(pd.PID, chain[0], chain=chain, period=period)
        else:
            trace.sample(pd.PID, chain[0], chain=[chain[0], pd.CONTEXT_DEFERRED, cookie],
                         period=period)
            trace.deferred(pd.PID, cookie, chain[1:])
        own[chain[0]] += period
        chain.reverse()
        for address in set(chain):
            inclusive[address] += period
            start = chain.index(address)
            paths.update({tuple(chain[start:end]): period
                          for end in range(start + 2, len(chain) + 1)})
    path = trace.save(tmp_path / "t")
    rows = [(int(row[3], 16), int(row[2]), int(row[5])) for row in
            table(mapbench("report", path, "--children", "--tsv", "-s", "sym").out)]
    assert sorted(rows) == sorted((key, own[key], inclusive[key]) for key in inclusive)
    assert [row[2] for row in rows] == sorted(inclusive.values(), reverse=True)
    drawn = re.findall(r"(?m)^ +(?:\|--[\d.]+%--)?0x(\w+)$",
                       mapbench("report", path, "--children", "-g", "graph,1,caller").out)
    wanted = [branch[-1] for branch, period in paths.items() if period >= own.total() / 100]
    assert wanted and sorted(int(address, 16) for address in drawn) == sorted(wanted)


def test_depth_has_a_stated_limit(tmp_path):
    trace = chained(tmp_path, list(range(1, 5001)))
    assert "4096" in mapbench("report", trace, "--children", status=2).err
    assert len(our_rows(trace, "--max-stack", 10)) == 10


def test_explain_and_each_remedy_are_within_a_tenth(graph):
    needs_perf("6.1", "6.12", "7.3")
    result, = results("explain", graph)
    assert result["largest_cost"] == "call_graphs"
    claims = {remedy["command"].removeprefix("perf report"): remedy["heap_bytes"]
              for remedy in result["remedies"] if remedy["command"].startswith("perf report")}
    assert len(claims) == 4
    for flags, claimed in {"": result["metrics"]["predicted_heap_bytes"], **claims}.items():
        measured = metrics("run", "--once", perf_report(graph, flags))["peak_heap_bytes"]
        assert claimed == pytest.approx(measured, rel=0.1, abs=MIB / 2), flags


def test_each_version_has_its_own_sizes(synth):
    """A fork copies 100 maps: 96 bytes each in 6.1; later, 56 and an array of 128 pointers."""
    def growth(version):
        few, many = (metrics("explain", synth("prefork", "--forks", forks, "--maps", 100,
                                              "--samples", 10), "--perf-version", version)
                     for forks in (100, 200))
        return sum(many[key] - few[key] for key in ("heap_inherited_maps_bytes",
                                                    "heap_own_maps_bytes")) / 100
    assert growth("6.1") == pytest.approx(100 * 96, rel=0.1)
    assert growth("6.12") == growth("7.3") == pytest.approx(100 * 56 + 128 * 8, rel=0.1)


def test_explain_counts_libelfs_buffers(tmp_path):
    names = (f"f{number}_{'x' * 200}" for number in range(20000))
    source = "".join(f'asm(".type {name},@function\\n{name}: nop\\n.size {name},1");\n'
                     for name in names)
    trace = pd.Trace()
    library = build(tmp_path, "big.so", source, "-shared", "-g0")
    trace.mmap(pd.PID, 0x100000, 0x100000, str(library))
    trace.sample(pd.PID, 0x101100)
    found = metrics("explain", trace.save(tmp_path / "t"))
    measured = metrics("run", "--once", perf_report(tmp_path / "t"))["peak_heap_bytes"]
    assert found["heap_library_buffers_bytes"] > 4 * MIB
    assert found["predicted_heap_bytes"] == pytest.approx(measured, rel=0.1)


def test_explain_on_a_dwarf_trace_says_what_it_leaves_out(recorded):
    text = mapbench("explain", recorded("--call-graph", "dwarf")).out
    assert "at least" in text and "what the unwinder keeps" in text and "slim --unwind" in text
