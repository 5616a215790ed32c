"""mapbench replaces only what it wrote, passes nothing on nothing, and publishes no secret."""

import fcntl
import json
import os
import subprocess

import pytest

import perfdata
from support import MAPBENCH, execute, mapbench, results, samples


@pytest.mark.parametrize("name", ["results.json", "report.html", "tables.csv",
                                  "last-complete/notes"])
@pytest.mark.parametrize("command", ["run", "render"])
def test_another_tools_file_is_not_replaced(command, name, tmp_path):
    (tmp_path / "r.json").write_text(mapbench("run", "--once", "--json", "true").out)
    theirs = tmp_path / "out" / name
    theirs.parent.mkdir(parents=True)
    theirs.write_text("theirs")
    done = mapbench(command, "true" if command == "run" else "r.json", "-o", "out", cwd=tmp_path,
                    status=2)
    assert "not written by mapbench" in done.err and theirs.read_text() == "theirs"


def test_render_respects_a_folders_lock(tmp_path):
    (tmp_path / "r.json").write_text(mapbench("run", "--once", "--json", "true").out)
    lock = os.open(tmp_path, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    assert "another mapbench" in mapbench("render", tmp_path / "r.json", "-o", tmp_path,
                                          status=2).err
    os.close(lock)


def test_a_recording_is_not_overwritten(small, tmp_path):
    trace = perfdata.Trace()
    trace.sample(1234, 0x1000)
    recording = trace.save(tmp_path / "real.data")
    before = recording.read_bytes()
    mapbench("synth", "shell", "-o", recording, status=2)
    mapbench("report", "-i", small("shell"), "--pprof", recording, status=2)
    assert recording.read_bytes() == before


def test_parallel_updates_lose_no_baseline(tmp_path):
    names = [f"job{number}" for number in range(6)]
    for name in names:
        (tmp_path / name).write_text(json.dumps({"schema": 1, "results": [
            {"name": name, "metrics": {"peak_heap_bytes": 5}}]}))
    for job in [subprocess.Popen([MAPBENCH, "gate", name, "-b", "b.toml", "--update"], cwd=tmp_path)
                for name in names]:
        job.wait()
    assert all(name in (tmp_path / "b.toml").read_text() for name in names)


@pytest.mark.parametrize("mistake", [["--trace", "absent"], ["--runs", "many"], ["--env", "UNSET"],
                                     ["--revisions", "absent"], ["--allocator", "./absent.so"]])
def test_a_failed_run_leaves_nothing_that_passes(mistake, tmp_path):
    mapbench("run", "--once", "true", "-o", "out", cwd=tmp_path)
    mapbench("gate", "out", "-b", "b.toml", "--update", cwd=tmp_path)
    assert mapbench("run", "true", "-o", "out", *mistake, cwd=tmp_path, status=None).returncode
    mapbench("gate", "out", "-b", "b.toml", cwd=tmp_path, status=3)


def test_silent_commands_are_not_vouched_for():
    assert "prints nothing" in mapbench("run", "--once", "--check-output", "true", "sleep 0",
                                        status=3).err


def test_values_of_variables_stay_out_of_results(tmp_path):
    result, = results("run", "--once", "--env=TOKEN=made-up-{n}", "--env", "SIZE={n}", "--env",
                      "MALLOC_ARENA_MAX=2", "-L", "n", "7", "-S", "sh", "-o", tmp_path,
                      "[ ${#TOKEN} = 9 ]")
    assert not [path for path in tmp_path.iterdir() if "made-up" in path.read_text()]
    assert (result["settings"]["SIZE"], result["settings"]["MALLOC_ARENA_MAX"]) == ("7", "2")
    execute("sh", "-c", result["repeat"],
            env={"TOKEN": "made-up-7", "PATH": f"{MAPBENCH.parent}:{os.environ['PATH']}"})


@pytest.mark.parametrize("command", ["ls $HOME", "ls ~/notes", "ls ${HOME}"])
def test_what_only_a_shell_expands_is_not_passed_on_silently(command):
    assert "--shell" in mapbench("run", command, status=2).err


@pytest.mark.parametrize("ending", ["\r", "\r\n", "  \n"])
def test_kallsyms_however_it_was_saved(ending, small, tmp_path):
    trace = small("systemwide")
    with open(f"{trace}.kallsyms") as clean:
        (tmp_path / "saved").write_bytes(clean.read().replace("\n", ending).encode())
    assert samples(trace, "--kallsyms", tmp_path / "saved") == samples(trace)


@pytest.mark.parametrize("text", ["", "0000000000000000 T _text\n"])
def test_kallsyms_without_addresses(text, small, tmp_path):
    (tmp_path / "zeros").write_text(text)
    assert "only zeros" in mapbench("report", "-i", small("shell"), "--kallsyms",
                                    tmp_path / "zeros", status=2).err
