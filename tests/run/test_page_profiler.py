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
    """A census within half a percent of the peak may stand for it, and one row lacks all that."""
    assert {name: size / MIB for name, size in found.items() if size > MIB} == pytest.approx(
        expected, rel=0.02, abs=1)


@pytest.mark.parametrize("mode", KNOWN)
def test_each_row_is_as_built(mode, program, tmp_path):
    result = profiled(tmp_path, f"{program} {mode}")
    profile = pages_of(result)
    for key, expected in zip(("callers", "copied_by", "copied_from"), KNOWN[mode]):
        assert_rows(profile[key], expected)
    held = [row["bytes"] for row in result["holders"]]
    assert [sum(profile["callers"].values()), sum(held)] == pytest.approx(
        [result["metrics"]["peak_footprint_bytes"]] * 2, rel=0.02)
    assert_rows({row.get("function"): row["bytes"] for row in reversed(result["holders"])
                 if row["kind"] == "copies"}, KNOWN[mode][1])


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


def test_the_opening_says_whose_writes_made_copies(program, tmp_path):
    said = mapbench("run", "-r", 1, "--profile", f"{program} children", cwd=tmp_path).out
    assert "most of those writes are by scribble." in " ".join(said.split())


def test_diff_and_gate_name_the_stack(program, tmp_path):
    for name, mode in ("old", "alone"), ("new", "moved"):
        mapbench("run", "-r", 1, "--profile", "-n", "job", f"{program} {mode}", "-o", name,
                 cwd=tmp_path)
    assert "most of it in pages first touched by scribble" in " ".join(
        mapbench("diff", "old", "new", cwd=tmp_path).out.split("\n\n")[0].split())
    mapbench("gate", "old", "--budgets", "budgets.toml", "--update", cwd=tmp_path)
    said = mapbench("gate", "new", "--budgets", "budgets.toml", cwd=tmp_path, status=1).out
    assert "+16.0 MiB in pages first touched by scribble" in said.splitlines()[0]


def test_where_perf_events_are_forbidden(program, tmp_path):
    words = [build(tmp_path, "forbid", NO_PERF_EVENTS), MAPBENCH, "run", "-r", 1,
             f"{program} alone"]
    done = execute(*words, "--profile", "--json", cwd=tmp_path)
    line, = (line for line in done.err.splitlines() if "warning" in line)
    assert "go by their mapping" in line and "would allow" in line
    first = json.loads(done.out)["results"][0]["holders"][0]
    assert (first["kind"], first["function"], first["bytes"]) == ("pages", "fresh", 64 * MIB)
    assert "forbidden" in execute(*words, "--profiler", "pages", cwd=tmp_path, status=3).err


@pytest.mark.parametrize("lockable", [8 * MIB, MIB])
def test_without_privilege(lockable, program, tmp_path):
    drop = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] * (os.geteuid() == 0)
    said = execute("prlimit", f"--memlock={lockable}", *drop, MAPBENCH, "run", "-r", 1, "--json",
                   "--profiler", "pages", f"{program} children", cwd=tmp_path).out
    assert_rows(pages_of(json.loads(said)["results"][0])["callers"], KNOWN["children"][0])


@pytest.fixture
def server(program):
    with subprocess.Popen([program, "serve", "16"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          bufsize=0) as process:
        process.stdout.readline()
        yield process
        process.kill()


@contextlib.contextmanager
def attached(server, folder):
    with subprocess.Popen([MAPBENCH, "run", "--pid", str(server.pid), "--duration", "900",
                           "--profile", "--json"], cwd=folder, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, bufsize=0) as run:
        try:
            assert b"watching" in run.stderr.readline()
            yield run
        finally:
            run.kill()


def wait_for_a_reading(run):
    """One lies between any two lines of progress."""
    while select.select([run.stderr], [], [], 0)[0]:
        assert run.stderr.readline()
    assert run.stderr.readline() and run.stderr.readline()


def ask(server):
    server.stdin.write(b"\n")
    return server.stdout.readline()


def test_a_running_server_is_watched_and_runs_on(server, tmp_path):
    result, = results("run", "--pid", server.pid, "--duration", 0.2, "--profile", cwd=tmp_path)
    assert_rows(pages_of(result)["callers"], {"(from before it was watched)": 16})
    assert {row["kind"] for row in result["holders"]} == {"pages", "kernel"}
    assert ask(server)


def test_it_runs_on_when_mapbench_is_killed(server, tmp_path):
    with attached(server, tmp_path):
        assert ask(server)
    assert ask(server)


def test_a_running_process_that_is_killed_keeps_its_table(server, tmp_path):
    with attached(server, tmp_path) as run:
        ask(server)
        wait_for_a_reading(run)
        server.kill()
        result, = json.loads(run.communicate()[0])["results"]
    assert run.returncode == 3 and "ended after" in result["died"]
    earlier, new = (row for row in result["holders"] if row["bytes"] >= MIB / 4)
    assert earlier["bytes"] == pytest.approx(16 * MIB, rel=0.03)
    assert (new["kind"], new["function"], new["bytes"]) == ("pages", "scribble", MIB / 4)


@pytest.mark.parametrize("words,cause", [
    (["--pid", 1 << 30, "--duration", 1], "no process"), (["--pid", 1], "needs --duration"),
    (["--pid", 1, "--duration", 1, "true"], "not both"),
    (["--pid", 1, "--duration", 1, "--allocator", "jemalloc"], "starts nothing"),
    (["--pid", 1, "--duration", 1, "--profiler", "exact"], "--profiler pages")])
def test_what_cannot_be_attached_is_refused(words, cause, tmp_path):
    assert cause in mapbench("run", *words, cwd=tmp_path, status=2).err


SIGNALS = """#include <signal.h>
#include <stdlib.h>
#include <string.h>
int main(void) {
    sigset_t set;
    sigfillset(&set);
    sigprocmask(SIG_BLOCK, &set, 0);
    raise(SIGCONT);
    for (int i = 0; i < 4000; i++) memset(malloc(4000), 1, 4000);
    sigpending(&set);
    for (int number = 1; number <= SIGRTMAX; number++)
        if (sigismember(&set, number) != (number == SIGCONT)) return 1;
}"""
THREADS = """#include <pthread.h>
pthread_barrier_t all;
void *work(void *unused) { pthread_barrier_wait(&all); return 0; }
int main(void) {
    pthread_barrier_init(&all, 0, 201);
    for (int i = 0; i < 200; i++) pthread_create(&(pthread_t){0}, 0, work, 0);
    work(0);
}"""
TABLE = """#include <string.h>
#include <sys/mman.h>
void table(void) { memset(mmap(0, 4 << 20, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 4 << 20); }
int main(int count, char **words) { if (count > 1 && mlockall(MCL_FUTURE)) return 1; table(); }"""


def test_holding_a_process_back_leaves_its_signals_alone(program, tmp_path):
    result = profiled(tmp_path, build(tmp_path, "signals", SIGNALS, "-O0", "-fno-builtin"))
    assert "(events that were lost)" not in pages_of(result)["callers"]


def test_more_threads_than_descriptors(program, tmp_path):
    most = 128 + 2 * os.cpu_count()
    execute("prlimit", f"--nofile={most}", MAPBENCH, "run", "-r", 1, "--profiler", "pages",
            build(tmp_path, "threads", THREADS), cwd=tmp_path)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_pages_that_come_without_an_event_of_the_first_program(program, tmp_path):
    """The kernel fills locked mappings itself, and takes events away at a setgid exec."""
    locks = build(tmp_path, "locks", TABLE, "-O0", "-fno-builtin")
    setgid = build(tmp_path, "setgid", TABLE, "-O0", "-fno-builtin")
    os.chown(setgid, -1, 65534)
    setgid.chmod(0o2750)
    for result in results("run", "-r", 1, "--profiler", "pages", f"{locks} all", f"env {setgid}",
                          cwd=tmp_path):
        assert_rows(pages_of(result)["callers"], {"table": 4})
