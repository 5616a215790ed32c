"""Every page has the owner that the program gave it by construction."""

import contextlib
import json
import os
import select
import signal
import subprocess

import pytest

from support import (MAPBENCH, MIB, build, compile_program, execute, mapbench, needs, pprof,
                     results)

# In MiB: who brought pages in, whose writes copied them, and whose pages those were.
KNOWN = {
    "children": ({"load": 64, "scribble": 64}, {"scribble": 64}, {"load": 64}),
    "parent": ({"load": 64, "update": 16, "scribble": 8}, {"update": 16, "scribble": 8},
               {"load": 24}),
    "grandchild": ({"load": 64, "refill": 32, "scribble": 16}, {"scribble": 16}, {"refill": 16}),
    "reused": ({"load": 64, "refill": 16}, {}, {}),
    "given-back": ({"load": 16, "refill": 8, "scribble": 64}, {}, {}),
    "lazy": ({"load": 32, "scribble": 64}, {}, {}),
    "zeros": ({"load": 64, "scribble": 16}, {}, {}),
    "huge": ({"load": 64, "scribble": 32}, {}, {}),
    "kernel": ({"load": 64, "populate": 32, "slurp": 16, "reserve": 8, "lock": 4}, {}, {}),
    "moved": ({"load": 64, "scribble": 16}, {}, {}),
    "shared": ({"load": 64, "scribble": 24, "refill": 8}, {}, {}),
    "threads": ({"load": 64, "scribble": 64}, {}, {}),
    "exec": ({"load": 96}, {}, {}),
}
NO_PERF_EVENTS = """
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int argc, char **argv) {
    struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code});
    execv(argv[1], argv + 1);
}"""


@pytest.fixture(scope="module")
def program(folder):
    if execute("perf", "stat", "-e", "page-faults:u", "true", status=None).returncode:
        pytest.skip("the kernel refuses perf events")
    compile_program("pages.c", folder / "pages", "-fomit-frame-pointer")
    return folder / "pages"


def pages_of(result):
    return next(profile for profile in result["profiles"] if profile["profiler"] == "pages")


def profiled(folder, *words):
    result, = results("run", "-r", 1, "--profiler", "pages", "-o", folder / "out", *words)
    return result


def assert_rows(found, expected):
    assert {name: size / MIB for name, size in found.items() if size > MIB} == pytest.approx(
        expected, rel=0.02)


@pytest.mark.parametrize("mode", KNOWN)
def test_each_row_is_as_built(mode, program, tmp_path):
    result = profiled(tmp_path, f"{program} {mode}")
    profile = pages_of(result)
    for key, expected in zip(("callers", "copied_by", "copied_from"), KNOWN[mode]):
        assert_rows(profile[key], expected)
    assert sum(profile["callers"].values()) == pytest.approx(
        result["metrics"]["peak_footprint_bytes"], rel=0.02)


def test_a_static_binary_and_its_own_data(program, tmp_path):
    compile_program("pages.c", tmp_path / "static", "-static")
    profile = pages_of(profiled(tmp_path, f"{tmp_path}/static data"))
    assert_rows(profile["callers"], {"load": 64, "scribble": 8})
    assert_rows(profile["data_symbols"], {"own_table in static": 8})


def test_go(program, tmp_path):
    needs("go")
    filler = ("//go:noinline\nfunc %s() { b := make([]byte, %d<<20); for i := range b { b[i] = 1 };"
              " kept = append(kept, b) }\n")
    (tmp_path / "fill.go").write_text("package main\nvar kept [][]byte\n" + filler % ("small", 32)
                                      + filler % ("large", 96) + "func main() { small(); large() }")
    execute("go", "build", "fill.go", cwd=tmp_path)
    profile = pages_of(profiled(tmp_path, "--steady", tmp_path / "fill"))
    assert [profile["functions"][f"main.{name}"] / MIB for name in ("small", "large")] == (
        pytest.approx([32, 96], rel=0.02))
    top = pprof("-top", "-unit=B", tmp_path / "out" / profile["proto"])
    assert f"of {sum(profile['callers'].values())}B total" in top


def test_no_fault_is_lost_while_mapbench_is_stopped(program, tmp_path):
    with subprocess.Popen([MAPBENCH, "run", "-r", "1", "--json", "--profiler", "pages", "-o",
                           tmp_path, f"{program} children"], stdout=subprocess.PIPE) as run:
        while run.poll() is None and not select.select([run.stdout], [], [], 0)[0]:
            for number in signal.SIGSTOP, signal.SIGCONT:
                run.send_signal(number)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    run.wait(0.02)
        assert_rows(pages_of(json.load(run.stdout)["results"][0])["callers"], KNOWN["children"][0])


def test_profile_turns_to_pages_only_when_the_heap_says_little(program, planted, tmp_path):
    said = mapbench("run", "-r", 1, "--profile", f"{program} children", cwd=tmp_path).out
    assert "most of those writes are by scribble." in " ".join(said.split())
    result, = results("run", "-r", 1, "--profile", f"{planted} table 8", cwd=tmp_path)
    assert [profile["profiler"] for profile in result["profiles"]] == ["exact"]


def test_diff_and_gate_name_the_stack(program, tmp_path):
    for name, mode in ("old", "alone"), ("new", "moved"):
        mapbench("run", "-r", 1, "--profile", "-n", "job", f"{program} {mode}", "-o", name,
                 cwd=tmp_path)
    assert "most of it in scribble" in " ".join(
        mapbench("diff", "old", "new", cwd=tmp_path).out.split("\n\n")[0].split())
    mapbench("gate", "old", "--budgets", "budgets.toml", "--update", cwd=tmp_path)
    said = mapbench("gate", "new", "--budgets", "budgets.toml", cwd=tmp_path, status=1).out
    assert "The stack that grew most is +16.0 MiB in scribble" in said.splitlines()[0]


def test_where_perf_events_are_forbidden(program, tmp_path):
    words = [build(tmp_path, "forbid", NO_PERF_EVENTS), MAPBENCH, "run", "-r", 1,
             f"{program} alone"]
    line, = (line for line in execute(*words, "--profile", cwd=tmp_path).err.splitlines()
             if "warning" in line)
    assert "MiB" in line and "unexplained" in line and "would allow" in line
    assert "forbidden" in execute(*words, "--profiler", "pages", cwd=tmp_path, status=3).err


@pytest.mark.parametrize("lockable", [8 * MIB, MIB])
def test_without_privilege(lockable, program, tmp_path):
    drop = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] * (os.geteuid() == 0)
    said = execute("prlimit", f"--memlock={lockable}", *drop, MAPBENCH, "run", "-r", 1, "--json",
                   "--profiler", "pages", f"{program} children", cwd=tmp_path).out
    assert_rows(pages_of(json.loads(said)["results"][0])["callers"], KNOWN["children"][0])


@pytest.fixture
def server(program):
    with subprocess.Popen([program, "serve"], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process
        process.kill()


def test_a_running_server_is_watched_and_runs_on(server, tmp_path):
    result, = results("run", "--pid", server.pid, "--duration", 3, "--profile", cwd=tmp_path)
    growth, = result["snapshots"]
    name, size = next(iter(growth["callers"].items()))
    assert name == "scribble" and size / growth["seconds"] == pytest.approx(MIB, rel=0.05)
    assert result["metrics"]["footprint_growth_bytes_per_second"] == pytest.approx(MIB, rel=0.05)
    assert pages_of(result)["callers"]["(from before it was watched)"] == pytest.approx(
        64 * MIB, rel=0.05)
    assert server.poll() is None


def test_it_runs_on_when_mapbench_is_killed(server, tmp_path):
    execute("timeout", "-sKILL", 0.5, MAPBENCH, "run", "--pid", server.pid, "--duration", 9,
            "--profile", cwd=tmp_path, status=None)
    assert "footprint" in mapbench("run", "--pid", server.pid, "--duration", 1).out


@pytest.mark.parametrize("words,cause", [
    (["--pid", 1 << 30, "--duration", 1], "no process"), (["--pid", 1], "needs --duration"),
    (["--pid", 1, "--duration", 1, "true"], "not both"),
    (["--pid", 1, "--duration", 1, "--allocator", "jemalloc"], "starts nothing"),
    (["--pid", 1, "--duration", 1, "--profiler", "exact"], "--profiler pages")])
def test_what_cannot_be_attached_is_refused(words, cause, tmp_path):
    assert cause in mapbench("run", *words, cwd=tmp_path, status=2).err


def test_an_execution_that_does_other_work_gives_no_profile(program, tmp_path):
    def run(*words, **options):
        (tmp_path / "count").write_text("")
        return mapbench("run", "-r", 1, "--shell", "sh", *words, cwd=tmp_path, **options).err

    command = f"echo >> count; [ $(wc -l < count) = 3 ] && mib=4; {program} alone ${{mib:-64}}"
    assert "different work" in run("--profiler", "pages", command, status=3)
    assert "has no profile of its pages" in run("--profile", command)
