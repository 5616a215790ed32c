"""An output folder never lies and never loses."""

import json
import signal
import subprocess

import pytest

from support import MAPBENCH, MIB, execute, mapbench, results


@pytest.fixture
def earlier(planted, tmp_path):
    """A folder with passing results, and a function that checks it after a later failure."""
    out = tmp_path / "out"
    (tmp_path / "budgets.toml").write_text('[[budget]]\nname = "*"\nmax = "10 MiB"\n')
    mapbench("run", "-r", 1, "--profile", "-n", "app", f"{planted} table 8", "-o", out)
    mapbench("gate", out, "-b", tmp_path / "budgets.toml")
    before = {path.relative_to(out): path.read_bytes() for path in out.rglob("[!.]*")
              if path.is_file()}

    def check():
        mapbench("gate", out, "-b", tmp_path / "budgets.toml", status=3)
        assert all((out / "last-complete" / name).read_bytes() == before[name] for name in before)
    return out, check


def test_a_late_failure_keeps_both_old_and_new(earlier, planted):
    out, check = earlier
    for _ in range(2):
        mapbench("run", "-r", 1, "-n", "app", f"{planted} table 64", "-n", "bad", "false",
                 "-o", out, status=3)
        check()
    document = json.loads((out / "results.json").read_text())
    assert document["incomplete"]
    assert document["results"][0]["metrics"]["peak_heap_bytes"] // MIB == 64


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal(number, earlier, tmp_path):
    out, check = earlier
    execute("mkfifo", tmp_path / "started")
    with subprocess.Popen([MAPBENCH, "run", "-S", "sh", f"echo >{tmp_path}/started; sleep 200",
                           "-o", out], stderr=subprocess.DEVNULL) as running:
        (tmp_path / "started").read_text()
        running.send_signal(number)
    check()


def test_results_so_far_say_so_wherever_they_are_taken(tmp_path):
    mapbench("run", "-r", 1, "true", "cp out/results.json taken.json", "-o", "out", cwd=tmp_path)
    assert json.loads((tmp_path / "taken.json").read_text())["incomplete"]


def test_a_folders_list_cannot_reach_outside_it(tmp_path):
    (tmp_path / "out/inner").mkdir(parents=True)
    (tmp_path / "mine").write_text("mine")
    (tmp_path / "out/.incomplete").write_text(f"../mine\ninner/../../mine\n{tmp_path}/mine\n")
    mapbench("run", "-r", 1, "true", "-o", tmp_path / "out")
    assert (tmp_path / "mine").read_text() == "mine"


def test_no_room_to_write(earlier):
    out, check = earlier
    done = execute("sh", "-c", f"ulimit -f 0; exec {MAPBENCH} run -r1 true -o {out}", status=None)
    assert done.returncode != 0
    check()


def test_files_of_two_invocations_never_mix(earlier):
    out, _ = earlier
    (out / "notes.txt").write_text("mine")
    mapbench("run", "-r", 1, "true", "-o", out)
    assert not list(out.glob("profiles/*")) and (out / "notes.txt").read_text() == "mine"
    assert not (out / "last-complete").exists()


def test_a_folder_has_one_writer_at_a_time(tmp_path):
    done = mapbench("run", "--setup", f"{MAPBENCH} run true -o out", "true", "-o", "out",
                    cwd=tmp_path, status=3)
    assert "another mapbench is writing" in done.err


def test_seventeen_workloads(synth, tmp_path):
    traces = [synth("shell", "--forks", count, "--samples", 50) for count in range(1, 18)]
    found = results("bench", *traces, "--strategy", "perf", "--allocator", "glibc", "-r", 1,
                    "--no-profiles", "--no-stock-perf", "-o", tmp_path)
    assert len({result["workload"] for result in found}) == 17
