"""Damaged input is salvaged or refused, names stay data, and nothing is left half done."""

import gzip
import json
import os
import random
import resource
import signal
import struct
import subprocess
import time

import pytest

import perfdata as pd
from perfdata import FAMILY_SAMPLES, PID
from support import MAPBENCH, mapbench, places, results, samples, table

READERS = [["replay"], ["replay", "--samples"], ["report"], ["explain"], ["buildids"]]


def with_feature():
    trace = pd.family()
    trace.list_build_id("/absent/parent", b"\1" * 20)
    return trace


def compressed(cut):
    trace = pd.random_history(2, steps=20_000)
    trace.compress(chunk=4000)
    trace.records[-2] = trace.records[-2][:8] + b"\xff" * 4000
    return trace.as_file()[:cut]


DAMAGED = {
    "killed": (lambda: with_feature().as_file(finished=False), 5),
    "cut in a record": (lambda: pd.family().as_file()[:-5], 4),
    "cut between records": (lambda: pd.family().as_file()[:-32], 4),
    "cut in a feature": (lambda: with_feature().as_file()[:-5], 5),
    "damaged feature": (lambda: with_feature().as_file().replace(b"parent\0\0", b"parent!!")
                        .replace(b"parent!!", b"parent\0\0", 2), 5),
    "console text": (lambda: pd.family().as_pipe() + b"[ perf record: Woken up ]\n" * 9999, 5),
    "size of zero": (lambda: pd.family().as_pipe() + bytes(64), 5),
    "short sample": (lambda: pd.family().as_pipe() + pd.Trace().frame(9, bytes(8)), 5),
    "cut gzip": (lambda: gzip.compress(pd.family().as_file())[:-4], 5),
    "bad zstd checksum": (lambda: pd.zstd(pd.random_history(3, 9000).as_pipe())[:-1] + b"?", None),
    "damaged compressed record": (lambda: compressed(None), None),
}


@pytest.mark.parametrize("make,whole", DAMAGED.values(), ids=DAMAGED)
def test_salvage(make, whole, tmp_path):
    trace = tmp_path / "t"
    trace.write_bytes(make())
    assert whole is None or places(trace) == FAMILY_SAMPLES[:whole]
    for command in READERS:
        assert "at offset" in mapbench(*command, trace).err
    (tmp_path / "r.json").write_text(mapbench("replay", trace, "--json").out)
    assert json.loads((tmp_path / "r.json").read_text())["results"][0]["partial"] is True
    mapbench("gate", tmp_path / "r.json", "--budgets", tmp_path / "b", "--update", status=3)
    assert not (tmp_path / "b").exists()
    mapbench("slim", trace, "-o", tmp_path / "slim")
    assert results("replay", tmp_path / "slim")[0]["partial"]
    assert results("replay", "-", "--runs", 2, stdin=trace.read_bytes())[0]["partial"]
    assert "partial" in mapbench("bench", trace, "--no-profiles", "-o", tmp_path, status=3).err


def test_every_prefix_is_refused_or_partial(tmp_path):
    data = with_feature().as_file()
    for size in range(0, len(data), 13):
        done = mapbench("report", "-", stdin=data[:size], status=None)
        assert (done.returncode, "partial" in done.err) in ((2, False), (0, True)), size


def patched(offset, value):
    data = bytearray(pd.family().as_file())
    struct.pack_into("<Q", data, offset, value)
    return bytes(data)


REFUSED = {
    "it is empty": b"",
    "not a perf.data file": b"make 1234 [000] 1.0: cycles:\n",
    "not supported": b"PERFFILE" + bytes(200),
    "cut short": b"PERFILE2",
    "more events than the limit": patched(32, 1 << 40),
    "outside the limits": patched(16, 1 << 30),
    "more event ids than the limit": patched(112 + 112 + 8, 1 << 50),
    "cannot be told apart": pd.family(layouts=(7, 7 | pd.ADDR)).as_file(),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals(cause, tmp_path):
    (tmp_path / "t").write_bytes(REFUSED[cause])
    for command in [*READERS, ["slim", "-o", tmp_path / "out"], ["bench", "-o", tmp_path / "dir"]]:
        done = mapbench(*command, tmp_path / "t", status=2)
        assert cause in done.err and str(tmp_path / "t") in done.err and not done.out
    assert not list(tmp_path.glob("out*"))


def test_paths_that_hold_no_trace(tmp_path):
    assert "holds no trace" in mapbench("report", tmp_path, status=2).err
    assert "No such file" in mapbench("report", tmp_path / "none", status=2).err
    trace = pd.family().save(tmp_path / "private")
    assert "--symfs" in mapbench("report", trace, "--symfs", tmp_path / "none", status=2).err
    trace.chmod(0)
    # Root reads anything, unless it gives up that right.
    lesser = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    done = subprocess.run([*lesser, MAPBENCH, "report", trace], capture_output=True, text=True)
    assert done.returncode == 2 and "Permission denied" in done.stderr and "chown" in done.stderr


def test_names_stay_data(tmp_path):
    nasty = b"a\tb;c\n\x1b[31m\xff\"'"
    trace = pd.Trace((pd.IP | pd.TID | pd.TIME | pd.CALLCHAIN,))
    trace.comm(PID, nasty)
    trace.mmap(PID, 0x1000, 0x1000, b"/" + nasty)
    trace.mmap(PID, 0x2000, 0x1000, "//anon")
    trace.fork(PID, PID + 1)
    trace.sample(PID, 0x1000, chain=[0x1000, 0x2000])
    trace.sample(PID, 0x2000)
    path = trace.save(tmp_path / os.fsdecode(nasty))
    (tmp_path / "tmp").mkdir()
    (tmp_path / f"tmp/perf-{PID}.map").write_bytes(b"2000 10 " + nasty.replace(b"\n", b""))

    def output(*command):
        done = mapbench(*command, path, "--symfs", tmp_path)
        assert "\x1b" not in done.stdout.decode() + done.stderr.decode()
        return done.out

    assert [len(row) for row in table(output("replay", "--samples"))] == [7, 7]
    assert [len(row) for row in table(output("report", "--tsv"))] == [6, 6]
    assert sorted(line.count(";") for line in output("report", "--folded").splitlines()) == [1, 2]
    assert len(output("report").splitlines()) == 7 and len(output("buildids").splitlines()) == 1
    assert "a\\x09b" in output("explain")
    for command in ("replay", "explain", "buildids"):
        assert "a\\x09b" in json.loads(output(command, "--json"))["results"][0]["name"]


def test_maps_of_things_that_are_not_binaries(tmp_path, planted):
    os.mkfifo(tmp_path / "fifo")
    paths = [tmp_path / "fifo", "/dev/random", "/dev/tty", tmp_path]
    rng, binary = random.Random(1), planted.read_bytes()
    for number in range(150):
        data = bytearray(binary[:rng.randrange(len(binary))] if number % 10 == 0 else binary)
        for _ in range(60):
            data[rng.choice([rng.randrange(1024), -rng.randrange(1, 6000)]) % len(data)] = \
                rng.choice([0, 1, 255, rng.randrange(256)])
        paths.append(tmp_path / f"corrupt{number}")
        paths[-1].write_bytes(data)
    trace = pd.Trace()
    for path in paths:
        trace.mmap(PID, 0x1000, 0x4000, str(path))
        trace.sample(PID, 0x2400)
    assert len(samples(trace.save(tmp_path / "t"))) == len(paths)
    assert results("explain", tmp_path / "t")[0]["metrics"]["samples"] == len(paths)
    for path in paths[:40]:
        assert mapbench("elf", path, "--json", status=None).returncode in (0, 2)


def test_a_full_disk_leaves_nothing(tmp_path, small):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    out = tmp_path / "out"
    mapbench("slim", small("shell"), "-o", out)
    before = {path: path.lstat().st_ino for path in tmp_path.iterdir()}
    for command in (["synth", "build"], ["slim", small("build")]):
        done = mapbench(*command, "-o", out, preexec_fn=little_room, status=2)
        assert f"cannot write {out}: File too large" in done.err
        assert {path: path.lstat().st_ino for path in tmp_path.iterdir()} == before


def test_output_goes_through_a_link(tmp_path):
    (tmp_path / "target").touch()
    (tmp_path / "link").symlink_to("target")
    mapbench("slim", pd.family().save(tmp_path / "t"), "-o", tmp_path / "link")
    assert (tmp_path / "link").is_symlink() and places(tmp_path / "target") == FAMILY_SAMPLES


def await_condition(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as file:
            return file.read().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_an_interrupt_leaves_no_file(tmp_path):
    process = subprocess.Popen([MAPBENCH, "synth", "build", "--forks", "99999999", "-o", "out"],
                               cwd=tmp_path)
    await_condition(lambda: any(path.stat().st_size for path in tmp_path.iterdir()))
    process.terminate()
    assert process.wait() == -signal.SIGTERM and not list(tmp_path.iterdir())


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupt_leaves_no_child(number, tmp_path):
    script = "setsid sleep 100 & echo $! > p; mv p pid; wait"
    process = subprocess.Popen([MAPBENCH, "run", "--shell", "sh", script], cwd=tmp_path)
    await_condition((tmp_path / "pid").exists)
    process.send_signal(number)
    assert process.wait() == -number
    await_condition(lambda: not is_running(int((tmp_path / "pid").read_text())))
