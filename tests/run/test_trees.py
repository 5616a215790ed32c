"""`run` on whole process trees, servers and awkward programs, each against its true value."""

import json
import os
import pty
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from support import (ALLOCATORS, MAPBENCH, MIB, build, execute, mapbench, metrics, needs, results)

PRELUDE = """
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#define MIB (1 << 20)
void *volatile kept;
static void *hold(size_t mib) { return kept = memset(malloc(mib * MIB), 1, mib * MIB); }
static pthread_barrier_t *meeting_of(unsigned processes) {
    pthread_barrier_t *all = mmap(NULL, 4096, 3, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(all, &shared, processes);
    return all;
}
"""
PARTS = ("heap", "allocator_overhead", "other_anonymous", "stacks", "files")


@pytest.fixture
def program(tmp_path):
    return lambda source, *flags, name="app": build(tmp_path, name, PRELUDE + source, *flags)


def once(*words, **options):
    return metrics("run", "-r", 1, *words, **options)


def mib(count, slack=1):
    """From that many MiB to a little more."""
    return pytest.approx((count + slack / 2) * MIB, abs=slack / 2 * MIB)


def test_a_second_execution_with_nothing_to_do(planted, tmp_path):
    (tmp_path / "Makefile").write_text(f"made:\n\t{planted} table 200 >made\n")
    refusal = mapbench("run", "-r", 1, "make", cwd=tmp_path, status=3).err
    assert "--prepare" in refusal and "--once" in refusal
    assert once("-p", "rm -f made", "make", cwd=tmp_path)["peak_heap_bytes"] == mib(200)
    (tmp_path / "made").unlink()
    assert once("--once", "make", cwd=tmp_path)["peak_heap_bytes"] == mib(200)


def test_a_plug_in_that_binds_deeply(program):
    library = program("void work(void) { hold(64); }", "-shared", "-fPIC", name="deep.so")
    host = program("""int main(int n, char **v) {
        ((void (*)(void))dlsym(dlopen(v[1], RTLD_NOW | RTLD_DEEPBIND), "work"))(); }""")
    assert once(f"{host} {library}")["peak_heap_bytes"] == mib(64)


def test_a_way_round_the_probe_is_noticed(program):
    result, = results("run", "-r", 1, program("""void *__libc_malloc(size_t);
        int main(void) { kept = memset(__libc_malloc(64 * MIB), 1, 64 * MIB); }"""))
    heap = result["metrics"].get("peak_heap_bytes")
    assert heap == mib(64) if heap is not None else result["missing"]["peak_heap_bytes"]


def test_huge_pages_are_the_systems_unless_steady(program):
    app = program("""int main(void) {
        char *all = mmap(NULL, 258 * MIB, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        volatile char *start = (char *)(((size_t)all + 2 * MIB - 1) & -(size_t)(2 * MIB));
        madvise((void *)start, 256 * MIB, MADV_HUGEPAGE);
        for (int i = 0; i < 128; i++) start[i * 2 * MIB] = 1;
        char line[99];
        for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, 99, status);)
            if (!strncmp(line, "VmHWM", 5)) puts(line); }""")
    alone = int(execute(app).out.split()[1]) * 1024
    assert once(app)["peak_rss_bytes"] == pytest.approx(alone, abs=8 * MIB)
    steady, = results("run", "-r", 1, "--steady", app)
    assert steady["metrics"]["peak_rss_bytes"] < 128 * os.sysconf("SC_PAGESIZE") + 4 * MIB
    assert steady["settings"]["huge_pages"] != "always"


def test_rss_before_an_unwaited_childs_exec(program):
    assert once(program("""int main(void) {
        int leave[2], alive[2];
        if (pipe(leave)) return 1;
        for (int i = 0; i < 100; i++)
            if (!fork()) _exit(close(leave[1]) || read(leave[0], leave, 1));
        if (pipe(alive)) return 1;
        if (!fork()) { hold(32); execl("/bin/true", "true", NULL); }
        return close(alive[1]) || read(alive[0], alive, 1); }"""))["peak_rss_bytes"] == mib(32, 3)


def test_processes_whose_main_thread_has_left(program):
    found = once(program("""
        static pthread_t first, worker;
        static void *work(void *both) {
            pthread_join(first, NULL);
            hold(64);
            pthread_barrier_wait(both);
            return NULL; }
        int main(void) {
            void *both = meeting_of(2);
            fork();
            first = pthread_self();
            pthread_create(&worker, NULL, work, both);
            pthread_exit(NULL); }"""))
    assert found["peak_tree_heap_bytes"] == mib(128)
    assert found["peak_tree_pss_bytes"] == mib(128, 4)


def test_outputs_differ_without_room_for_files():
    script = f"ulimit -f 0; exec {MAPBENCH} run -r1 --check-output 'echo A' 'echo B'"
    assert execute("sh", "-c", script, env={"TMPDIR": "/nowhere"}, status=None).returncode != 0
    mapbench("run", "-r", 1, "--check-output", "echo A", "echo B", env={"TMPDIR": "/nowhere"},
             status=1)


def test_a_daemon_that_is_cut_short_never_passes(program, tmp_path):
    app = program("int main(void) { daemon(0, 0); pause(); hold(64); }")
    result, = results("run", "-r", 1, app, "-o", tmp_path / "out")
    assert result["unfinished"]
    (tmp_path / "budgets.toml").write_text('[[budget]]\nname = "*"\nmax = "1 GiB"\n')
    mapbench("gate", tmp_path / "out", "-b", tmp_path / "budgets.toml", status=3)


def test_input_commas_and_inherited_variables(tmp_path):
    assert "--input" in mapbench("run", "-r", 1, "sort", stdin=b"b\na\n", status=None).err
    mapbench("run", "-r", 2, "--input", "-", "grep -q needle", stdin=b"needle\n")
    assert [r["command"] for r in results("run", "-r", 1, "-L", "c", r"a\,b", "echo {c}")] == [
        "echo a,b"]
    result, = results("run", "-r", 1, "true", env={"MALLOC_ARENA_MAX": "1"})
    assert result["settings"]["MALLOC_ARENA_MAX"] == "1"
    assert "HEAPPROFILE" in mapbench("run", "-r", 1, "true", status=None, cwd=tmp_path,
                                     env={"HEAPPROFILE": str(tmp_path / "p")}).err


def test_a_program_that_replaces_only_plain_new(tmp_path):
    app = build(tmp_path, "app", """#include <cstdlib>
        void *operator new(size_t n) { return (char *)malloc(n + 16) + 16; }
        void operator delete(void *p) noexcept { if (p) free((char *)p - 16); }
        struct S { char bytes[1 << 20]; };
        int main() { S *volatile one = new S, *volatile two = new S[2]; delete one; delete[] two; }
        """, language="cc")
    assert once(app)["peak_heap_bytes"] == mib(3, 0.2)


def test_a_helper_killed_just_after_exec(program):
    assert once(program("""int main(void) {
        for (int i = 0; i < 20; i++) {
            pid_t helper = vfork();
            if (!helper) execl("/bin/sleep", "sleep", "600", NULL);
            kill(helper, SIGKILL);
            wait(NULL);
        }
        hold(16); }"""))["peak_heap_bytes"] == mib(16)


def test_started_through_the_loader(planted):
    loader = next(word for word in execute("ldd", planted).out.split() if "/ld-" in word)
    assert once(f"{loader} {planted} table 16")["peak_heap_bytes"] == mib(16)


@pytest.mark.parametrize("limit", [200000, 300000])
def test_a_limit_on_address_space(limit, planted):
    assert once("-S", "sh", f"ulimit -v {limit}; {planted} table 16")["peak_heap_bytes"] == mib(16)


def test_a_program_that_is_not_dumpable(program):
    app = program("int main(void) { prctl(PR_SET_DUMPABLE, 0); hold(16); }")
    assert once(app)["peak_heap_bytes"] == mib(16)


def test_a_command_that_reads_the_terminal_does_not_hang():
    child, terminal = pty.fork()
    if not child:
        os.execvp("timeout", ["timeout", "--foreground", "200", str(MAPBENCH), "run", "-r1",
                              "head -n1 /dev/tty"])
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status == 3 and b"terminal" in os.read(terminal, 4096)


def test_what_children_share_counts_once(program):
    found = once(program("""int main(void) {
        pthread_barrier_t *all = meeting_of(16);
        hold(32);
        for (int i = 0; i < 16; i++) if (!fork()) { pthread_barrier_wait(all); _exit(0); }
        while (wait(NULL) > 0) {} }"""))
    assert found["processes"] == 17 and found["peak_tree_rss_bytes"] > 16 * 32 * MIB
    assert found["peak_tree_heap_bytes"] == mib(32, 4)
    assert found["peak_tree_pss_anonymous_bytes"] == pytest.approx(found["peak_tree_heap_bytes"],
                                                                   rel=0.1)


def test_a_brief_peak_of_the_tree_is_never_missed(program):
    result, = results("run", "--once", "-r", 20, program("""int main(void) {
        pthread_barrier_t *all = meeting_of(4);
        hold(32);
        for (int i = 0; i < 4; i++)
            if (!fork()) { hold(16); pthread_barrier_wait(all); _exit(0); }
        while (wait(NULL) > 0) {} }"""))
    assert result["runs"]["peak_tree_heap_bytes"] == [mib(32 + 64)] * 20


def assert_parts_add_up(found):
    parts = sum(found.get(f"rss_{part}_bytes", 0) for part in PARTS)
    assert parts == pytest.approx(found["peak_rss_bytes"], rel=0.05)


def test_each_part_of_rss(program):
    found = once(program("""int main(void) {
        char stack[2 * MIB];
        kept = memset(stack, 1, sizeof stack);
        kept = memset(mmap(NULL, 8 * MIB, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 8 * MIB);
        hold(32); }"""))
    assert [found[f"rss_{part}_bytes"] for part in PARTS[:4]] == [mib(32), mib(0), mib(8), mib(2)]
    assert_parts_add_up(found)


@pytest.mark.parametrize("part,work", [
    ("heap", "free(hold(8));"),
    ("other_anonymous", "munmap(touched(), 8 * MIB);"),
    ("other_anonymous", "madvise(touched(), 8 * MIB, MADV_DONTNEED);")])
def test_the_parts_of_a_peak_that_lasts_no_time(part, work, program):
    result, = results("run", "--steady", "-r", 5, program("""void *touched(void) {
        return memset(mmap(NULL, 8 * MIB, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 8 * MIB); }
        int main(void) { %s }""" % work))
    assert result["runs"][f"rss_{part}_bytes"] == [pytest.approx(8 * MIB, rel=0.04)] * 5


def test_the_unwinders_pages_are_no_part_of_rss(program, tmp_path):
    found = once("--steady", "--profiler", "exact", "-o", tmp_path / "out",
                 program("int main(void) { hold(1); }"))
    assert found["rss_files_bytes"] <= found["peak_rss_file_bytes"]


def test_a_static_program_has_rss_and_a_reason(program):
    app = program("int main(void) { hold(32); }", "-static")
    result, = results("run", "-r", 1, app)
    assert result["metrics"]["peak_rss_bytes"] == mib(32, 3)
    assert "static" in result["missing"]["peak_heap_bytes"]
    assert_parts_add_up(result["metrics"])


def test_one_static_helper_does_not_spoil_a_tree(program, planted):
    helper = program("int main(void) {}", "-static")
    result, = results("run", "-r", 1, "-S", "sh", f"{helper}; {planted} table 32")
    assert result["metrics"]["peak_heap_bytes"] == mib(32)
    assert [entry["program"] for entry in result["uncounted"]] == ["app"]


def test_a_larger_static_helper_puts_only_the_trees_heap_in_doubt(program, planted):
    helper = program("int main(void) { hold(8); }", "-static")
    result, = results("run", "-r", 1, "-S", "sh", f"{helper}; {planted} table 32")
    assert result["metrics"]["peak_heap_bytes"] == mib(32)
    assert "static" in result["missing"]["peak_tree_heap_bytes"]


def test_allocations_are_those_of_all_processes(program):
    assert once(program("""int main(void) {
        fork();
        for (int i = 0; i < 1000; i++) free(kept = malloc(9));
        wait(NULL); }"""))["allocations"] == 2000


def test_a_block_stays_in_the_trees_heap_while_an_orphan_has_it(program):
    result, = results("run", "--once", "-r", 10, program("""int main(void) {
        int go[2], alive[2];
        pipe(go);
        pipe(alive);
        if (!fork()) { hold(32); return fork() ? 0 : !read(go[0], go, 1); }
        close(alive[1]);
        wait(NULL);
        hold(16);
        write(go[1], "", 1);
        read(alive[0], alive, 1); }""", "-w"))
    assert result["runs"]["peak_tree_heap_bytes"] == [mib(48)] * 10


def test_a_child_that_only_execs_counts_for_its_new_program():
    result, = results("run", "-r", 1, "sh -c '/bin/true; /bin/true; :'")
    assert sorted(row["processes"] for row in result["programs"]) == [1, 2]


def test_a_go_program(tmp_path):
    needs("go")
    (tmp_path / "app.go").write_text("""package main
        var all = make([]byte, 64<<20)
        func main() { for i := range all { all[i] = 1 } }""")
    execute("go", "build", "app.go", cwd=tmp_path)
    found = once(tmp_path / "app")
    assert found["peak_rss_bytes"] == mib(64, 12) and "peak_heap_bytes" not in found
    assert_parts_add_up(found)


def test_rustc(tmp_path):
    needs("rustc")
    (tmp_path / "a.rs").write_text("fn main() {}")
    assert once("rustc a.rs", cwd=tmp_path)["peak_rss_bytes"] > 20 * MIB


def test_a_prefork_server_under_load(program):
    server = program("""#include <arpa/inet.h>
        int main(int n, char **v) {
            struct sockaddr_in at = {AF_INET, htons(atoi(v[1])), {htonl(INADDR_LOOPBACK)}};
            int door = socket(AF_INET, SOCK_STREAM, 0);
            setsockopt(door, SOL_SOCKET, SO_REUSEADDR, &door, sizeof door);
            hold(32);
            bind(door, (void *)&at, sizeof at);
            listen(door, 9);
            for (int i = 0; i < 4; i++)
                if (!fork()) for (int guest;; close(guest)) guest = accept(door, 0, 0), hold(1);
            pause(); }""")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
    load = f"bash -c 'for i in $(seq 24); do cat </dev/tcp/127.0.0.1/{port}; done'"
    found = once("--load", load, f"{server} {port}")
    assert found["peak_tree_heap_bytes"] == mib(32 + 24)
    assert found["final_tree_pss_bytes"] == mib(32 + 24, 4)


def test_without_ptrace(program, planted):
    jail = program("""#include <errno.h>
        #include <linux/filter.h>
        #include <linux/seccomp.h>
        #include <sys/syscall.h>
        int main(int n, char **v) {
            struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_ptrace, 0, 1),
                BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code});
            execv(v[1], v + 1); }""")
    done = execute(jail, MAPBENCH, "run", "-r", 1, "--json", f"{planted} table 32",
                   env={"ASAN_OPTIONS": "detect_leaks=0"})
    result, = json.loads(done.out)["results"]
    assert result["metrics"]["peak_heap_bytes"] == mib(32) and "ptrace" in done.err
    assert result["metrics"]["peak_rss_bytes"] == mib(32, 4) and result["missing"]


def test_allocators_are_ranked_and_taken_by_path(planted, tmp_path):
    ranking = mapbench("run", "-r", 1, "--allocator", "all", f"{planted} table 8").out
    rows = ranking.partition("smallest first")[2].splitlines()[2:2 + len(ALLOCATORS)]
    assert sorted(row.split()[0] for row in rows) == sorted(ALLOCATORS)
    sizes = [float(row.split()[1]) for row in rows]
    assert sizes == sorted(sizes)
    library = subprocess.check_output(["gcc", "-print-file-name=libjemalloc.so.2"], text=True)
    copy = shutil.copy(Path(library.strip()), tmp_path / "libmine.so")
    assert once("--allocator", copy, f"{planted} table 8")["peak_heap_bytes"] == mib(8)


def test_setup_and_ignored_failures(tmp_path):
    mapbench("run", "-r", 3, "-i", "--setup", "echo once >>log", "false", cwd=tmp_path)
    assert (tmp_path / "log").read_text() == "once\n"
