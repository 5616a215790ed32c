"""Whichever way it is watched, a program does what it does alone, and ends with mapbench."""

import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import (MAPBENCH, MIB, PLAIN, ROOT, compile_program, execute, mapbench, metrics,
                     results)

sys.path.append(str(ROOT / "tools"))
from common.ratios import NOBODY  # noqa: E402
from trials import harmless  # noqa: E402

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
needs_x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="the kernel refuses")


@pytest.fixture(scope="module")
def watched(folder):
    return compile_program("watched.c", folder / "watched", "-fno-builtin")


@pytest.mark.parametrize("way, reason", [
    ("traces_itself", "uses ptrace"), ("clones_untraced", "no tracer may follow"),
    ("strict_by_prctl", "strict mode"), ("strict_by_seccomp", "strict mode"),
    ("has_trace_rule", "tracer of its own")])
def test_what_cannot_be_traced_is_polled(way, reason, watched):
    execute(watched, way)
    result, = results("run", "-r", 1, f"{watched} {way}")
    assert reason in result["at_least"]["peak_footprint_bytes"]


def test_starting_over_prepares_again_and_forgets_the_output(watched, tmp_path):
    mapbench("run", "-r", 2, "--check-output", "--prepare", "sh -c 'echo >>prepared'",
             f"{watched} traces_itself", cwd=tmp_path)
    assert (tmp_path / "prepared").read_text() == "\n" * (1 + 2 * 2)


@pytest.mark.parametrize("flags", [["--once"], ["--watcher", "trace"]])
def test_it_does_not_start_over_against_the_users_wish(flags, watched, tmp_path):
    done = mapbench("run", *flags, "-S", "sh", f"echo >>ran; {watched} traces_itself",
                    cwd=tmp_path, status=3)
    assert "watched uses ptrace" in done.err and "--watcher poll" in done.err
    assert (tmp_path / "ran").read_text() == "\n"


def test_a_helper_may_use_ptrace(watched):
    mapbench("run", "--once", "--prepare", f"{watched} traces_itself", "true")


@needs_root
def test_a_setuid_program_keeps_its_privilege():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        folder.chmod(0o755)
        shutil.copy(PLAIN, folder)
        shutil.copytree(PLAIN.parent / "lib", folder / "lib")
        Path(shutil.copy(shutil.which("id"), folder)).chmod(0o4755)
        if execute(*NOBODY, folder / "id", "-u").out != "0\n":
            pytest.skip("the kernel refuses setuid here")
        done = execute(*NOBODY, folder / "mapbench", "run", "-r", 1, "--json", "-S", "sh",
                       '[ "$(./id -u)" = 0 ]', cwd=folder)
    assert "setuid" in json.loads(done.out)["results"][0]["at_least"]["peak_footprint_bytes"]


@pytest.mark.parametrize("way", ["has_sandbox", "handles_ttin", "kills_forkers",
                                 "fork_waits_for_thread"])
def test_what_is_hard_on_a_tracer(way, watched):
    if execute(watched, way, status=None).returncode == 77:
        pytest.skip("the kernel refuses userfaultfd")
    result, = results("run", "--once", "--timeout", 200, f"{watched} {way}")
    assert "ptrace" not in result["settings"] and "disturbed" not in result


@needs_x86
@pytest.mark.parametrize("lanes", [
    [[f"long_write({way}, 500)"] for way in range(4)],
    [["time_out(0, 30)", "read_all(40)", "be_interrupted()"], ["time_out(1, 30)", "spike(4000)"],
     ["read_endless(0, 8000)", "read_endless(1, 2000)"]],
    [["control_job()", "run_child(1, 0)", "time_out(0, 20)", "run_child(0, 7)"]]])
def test_ignored_signals_change_nothing(lanes, tmp_path):
    assert harmless.differences(harmless.source_of(lanes, 2000), tmp_path, MAPBENCH) == []


@needs_x86
def test_a_timeout_that_had_to_start_again_is_reported(watched):
    result, = results("run", "--once", f"{watched} waits_on_socket")
    assert "timeout end late" in result["disturbed"]


def test_a_time_that_the_stops_inflate_is_an_upper_bound(watched):
    traced, = results("run", "--once", f"{watched} stops_often")
    polled, = results("run", "--once", "--watcher", "poll", f"{watched} stops_often")
    assert "ptrace stops" in traced["at_most"]["cpu_seconds"] and "at_most" not in polled


@needs_root
def test_a_member_of_many_groups(watched):
    groups = ",".join(map(str, range(1_500_000_000, 1_500_002_000)))
    found = metrics("run", "--once", f"setpriv --groups {groups} {watched} fills")
    assert 32 * MIB < found["peak_footprint_bytes"] < 36 * MIB


@contextmanager
def started(folder, *words):
    """Gives mapbench, and the pid that its command has written to the pipe `told`."""
    os.mkfifo(folder / "told")
    job = subprocess.Popen([MAPBENCH, "run", "--once", "--json", *words], cwd=folder,
                           stdout=subprocess.PIPE, preexec_fn=os.setpgrp)
    try:
        yield job, int((folder / "told").read_text())
    finally:
        job.kill()
        job.communicate()


LINGERING = "setsid sh -c 'echo $$ >told; exec sleep 600' & wait"


@pytest.mark.parametrize("words", [
    ["-S", "sh", LINGERING], ["--watcher", "poll", "-S", "sh", LINGERING],
    ["--setup", LINGERING, "true"], ["--duration", "600", "--load", LINGERING, "SERVER"]])
def test_all_ends_when_mapbench_is_killed(words, tmp_path):
    server = (f"{sys.executable} -c 'import socket, time; "
              "s = socket.create_server((\"127.0.0.1\", 0)); time.sleep(600)'")
    with started(tmp_path, *(word.replace("SERVER", server) for word in words)) as (job, pid):
        process = os.pidfd_open(pid)
        job.kill()
        assert select.select([process], [], [], 200)[0]
        os.close(process)


@pytest.mark.parametrize("watcher", ["trace", "poll"])
def test_time_under_ctrl_z_is_nobodys(watcher, tmp_path):
    os.mkfifo(tmp_path / "go")
    began = time.monotonic()
    with started(tmp_path, "--watcher", watcher, "-S", "sh",
                 "echo $$ >told; read line <go") as (job, pid):
        job.send_signal(signal.SIGTSTP)
        assert os.WIFSTOPPED(os.waitpid(job.pid, os.WUNTRACED)[1])
        stopped = time.monotonic()
        while Path(f"/proc/{pid}/stat").read_text().split()[2] not in "Tt":
            assert time.monotonic() < stopped + 200
            time.sleep(0.01)
        time.sleep(0.5)
        paused = time.monotonic() - stopped
        job.send_signal(signal.SIGCONT)
        (tmp_path / "go").write_text("\n")
        result, = json.load(job.stdout)["results"]
        assert 0 < result["metrics"]["wall_seconds"] < time.monotonic() - began - paused
