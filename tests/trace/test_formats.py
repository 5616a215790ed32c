"""Every form of perf.data reads like the plain one."""

import gzip

import pytest

import perfdata as pd
from perfdata import FAMILY_SAMPLES, PID
from seeds import EVERY_FIELD
from support import mapbench, metrics, places, samples, table

BASIC = pd.IP | pd.TID | pd.TIME

LAYOUTS = {
    "plain": {},
    "big-endian": {"order": ">", "layouts": (EVERY_FIELD,)},
    "smallest attr": {"attr_size": 64},
    "future attr": {"attr_size": 256},
    "no sample_id_all": {"sample_id_all": False},
    "no time": {"layouts": (pd.IP | pd.TID,)},
    "every field": {"layouts": (EVERY_FIELD,), "branch_type": 1 << 17},
    "mixed layouts": {"layouts": (EVERY_FIELD, BASIC | pd.IDENTIFIER)},
    "plain ids": {"layouts": (BASIC | pd.ID, BASIC | pd.ID | pd.PERIOD), "order": ">"},
}


@pytest.mark.parametrize("options", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(options, tmp_path):
    trace = pd.family(**options)
    assert places("-", stdin=trace.as_pipe()) == FAMILY_SAMPLES
    assert places(trace.save(tmp_path / "t")) == FAMILY_SAMPLES
    mapbench("slim", tmp_path / "t", "-o", tmp_path / "slim")
    assert samples(tmp_path / "slim") == samples(tmp_path / "t")


@pytest.mark.parametrize("form", ["as_file", "as_pipe"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress, pd.zstd, 81, 83],
                         ids=lambda pack: getattr(pack, "__name__", pack))
def test_compression(pack, form, tmp_path):
    trace = pd.random_history(1)
    trace.list_build_id("/absent/lib1", b"\7" * 20)
    expected = samples(trace.save(tmp_path / "plain"))
    if isinstance(pack, int):
        trace.compress(pack)
    data = getattr(trace, form)()
    (tmp_path / "t").write_bytes(data if isinstance(pack, int) else pack(data))
    for name, stdin in ((tmp_path / "t", b""), ("-", (tmp_path / "t").read_bytes())):
        done = mapbench("replay", name, "--samples", "--strategy", "lean", stdin=stdin)
        assert table(done.out) == expected and "partial" not in done.err
        assert metrics("replay", name, stdin=stdin)["samples"] == len(expected)
        assert ("07" * 20 in mapbench("buildids", name, "--method", "mmaps", stdin=stdin).out) == (
            form == "as_file")


def test_directory(tmp_path):
    trace = pd.family()
    records, trace.records, trace.features[24] = trace.records, [], trace.words([1])
    trace.round()
    trace.save(tmp_path / "data")
    for part in range(3):
        (tmp_path / f"data.{part}").write_bytes(b"".join(records[part::3]))
    assert places(tmp_path) == FAMILY_SAMPLES
    assert "name the directory" in mapbench("report", tmp_path / "data", status=2).err
    (tmp_path / "data.1").unlink()
    assert "file is missing" in mapbench("report", tmp_path).err


def test_rounds_release_as_perf_does(tmp_path):
    trace = pd.Trace()
    for time in (30, 10, None, 20, 50, None, 5, 60, 0, None, 40):
        trace.round() if time is None else trace.sample(PID, 0x1000, time=time)
    done = mapbench("replay", trace.save(tmp_path / "t"), "--samples")
    assert [int(row[0]) for row in table(done.out)] == [10, 20, 30, 0, 5, 50, 40, 60]
    assert "2 records came out of order" in done.err


def test_a_file_without_rounds_needs_only_an_index(tmp_path):
    trace, cpus, each = pd.Trace(), 4, 40_000
    for cpu in range(cpus):
        for step in range(each):
            trace.sample(PID, 0x1000, time=1 + step * cpus + cpu)
    path = trace.save(tmp_path / "t")
    assert [int(row[0]) for row in samples(path)] == list(range(1, 1 + cpus * each))
    assert metrics("replay", path)["peak_heap_bytes"] < path.stat().st_size / 10


def test_many_overlapping_runs_stay_in_order(tmp_path):
    trace, runs, each = pd.Trace((BASIC | pd.CALLCHAIN,)), 1200, 3
    for run in range(runs):
        for step in range(each):
            trace.sample(PID, 0x1000, time=1 + step * runs + run, chain=[1] * 600)
    path = trace.save(tmp_path / "t")
    assert [int(row[0]) for row in samples(path)] == list(range(1, 1 + runs * each))
    assert metrics("replay", path)["heap_queue_bytes"] < 9 << 20


def test_payloads_and_unknown_records_are_skipped(tmp_path):
    trace = pd.family()
    rest, trace.records = trace.records, []
    trace.raw(71, trace.words([200_000, 0, 0, 0, 0]), payload=b"\xff" * 200_000)
    trace.raw(66, trace.pack("II", 5, 0), payload=b"\xff" * 8)
    trace.raw(45, bytes(24))
    trace.raw(200)
    trace.timed(2, trace.words([1, 1234]), 0, 0)
    trace.records += rest
    assert places(trace.save(tmp_path / "t")) == FAMILY_SAMPLES
    warnings = mapbench("report", tmp_path / "t").err
    assert "2 records of unknown type" in warnings and "1,234 records were lost" in warnings


def test_kernel_modules_and_ksymbols(tmp_path):
    trace = pd.Trace()
    trace.mmap(-1, 0x1000, 0x1000, "[kernel.kallsyms]_text", pgoff=0x1000, mode=pd.KERNEL)
    trace.mmap(-1, 0x8000, 0x1000, "/lib/my-mod.ko.xz", mode=pd.KERNEL)
    trace.ksymbol(0xa000, 64, "bpf_prog_1")
    for ip in (0x1010, 0x8010, 0xa010):
        trace.sample(0, ip, mode=pd.KERNEL)
    trace.ksymbol(0xa000, 64, "bpf_prog_1", removed=True)
    trace.sample(0, 0xa010, mode=pd.KERNEL)
    trace.sample(0, 0x1010)
    trace.sample(0, 0x1010, mode=5)  # a guest's, which perf leaves out
    (tmp_path / "syms").write_text("1000 T _text\n1008 T core\n8000 t in_module\t[my_mod]\n")
    assert [row[3:4] + row[5:] for row in samples(trace.save(tmp_path / "t"), "--kallsyms",
                                                  tmp_path / "syms")] == [
        ["swapper", "[kernel.kallsyms]", "core"], ["swapper", "[my_mod]", "in_module"],
        ["swapper", "bpf_prog_1", "bpf_prog_1"], *[["swapper", "[unknown]", "[unknown]"]] * 2]


def test_group_readings_become_a_sample_each(tmp_path):
    trace = pd.Trace((BASIC | pd.ID | pd.READ,) * 2, read_format=4 | 8)
    for first, second in ((100, 0), (250, 7)):
        trace.sample(PID, 0x1000, readings=[2, first, 1, second, 2])
    rows = table(mapbench("report", trace.save(tmp_path / "t"), "--tsv", "--sort", "pid").out)
    assert rows == [["cpu-clock", "2", "250", str(PID)], ["task-clock", "1", "7", str(PID)]]


def test_inherited_counters_are_read_per_thread(tmp_path):
    trace = pd.Trace((BASIC | pd.READ,), read_format=4, inherit=True)
    for tid, value in ((PID, 4000), (PID + 1, 1000), (PID, 5000)):
        trace.sample(PID, 0x1000, tid, readings=[value, 1])
    rows = table(mapbench("report", trace.save(tmp_path / "t"), "--tsv", "--sort", "tid").out)
    assert [row[2] for row in rows] == ["5000", "1000"]
