"""A measured program does what it does alone, and its figures are still right."""

import signal
import subprocess
import time

import pytest

from support import MAPBENCH, MIB, build, compile_program, execute, mapbench, metrics, results


@pytest.fixture(scope="module")
def awkward(folder):
    return compile_program("awkward.c", folder / "awkward", "-fno-builtin", "-Wl,-z,now")


def profiled(folder, command):
    return results("run", "-r", 1, "--profile", "--timeout", 100, "-o", folder / "out", command,
                   cwd=folder)[0]


@pytest.mark.parametrize("way, caller", [
    ("forks_without_handlers", "main"), ("forks_beside_threads", "main"), ("quiet_wait", "main"),
    ("small_stack", "on_coroutine"), ("in_a_signal", "in_a_signal"), ("pending_dlerror", "main"),
    ("locks_memory", "main")])
def test_what_is_hard_on_a_profiler(way, caller, awkward, tmp_path):
    execute(awkward, way)
    result = profiled(tmp_path, f"{awkward} {way}")
    site = result["profiles"][0]["sites"][0]
    assert 16 * MIB <= result["metrics"]["peak_heap_bytes"] < 16 * MIB + 16384
    assert (site["function"], site["bytes"]) == ("hold", 16 * MIB)
    assert caller in site["called_from"].split(" < ")


def test_a_raw_fork_after_threads_starts_from_its_own_blocks(awkward):
    peak = metrics("run", "-r", 1, f"{awkward} late_child_after_threads")["peak_heap_bytes"]
    assert 16 * MIB <= peak < 16 * MIB + 16384


def test_plug_ins_that_take_turns_at_one_address(awkward, tmp_path):
    for name in ("odd", "even"):
        build(tmp_path, f"{name}.so", "#include <stdlib.h>\n"
              f"void *{name}(size_t size) {{ return malloc(size); }}", "-shared", "-fPIC", "-O0")
    callers = profiled(tmp_path, f"{awkward} reloads")["profiles"][0]["callers"]
    assert callers["even"] == 1500 * 3000 and callers["odd"] in (1499 * 1000, 1500 * 1000)


def test_a_freed_block_stays_only_while_a_child_has_it(awkward):
    """First 32 + 4 * 8 MiB, then 32 + 8 + 26."""
    assert metrics("run", "-r", 1, f"{awkward} jobs_and_a_table")[
        "peak_tree_heap_bytes"] == 66 * MIB


def test_a_child_frees_what_it_inherited(tmp_path):
    program = build(tmp_path, "app", """#include <stdlib.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(void) {
            void *table = malloc(8 << 20);
            if (!fork()) { free(table); _exit(!malloc(4 << 20)); }
            wait(0);
        }""", "-O0", "-fno-builtin")
    assert metrics("run", "-r", 1, program)["peak_tree_heap_bytes"] == 12 * MIB


def host(folder, opening):
    return build(folder, "host", f"""#include <dlfcn.h>
        int main(void) {{ return ((int (*)(void))dlsym({opening}, "work"))(); }}""")


def test_new_throws_in_a_plug_in_of_a_c_program(tmp_path):
    build(tmp_path, "work.so", """#include <new>
        void *volatile kept;
        extern "C" int work() {
            try { kept = operator new(1ul << 55); } catch (const std::bad_alloc &) { return 0; }
            return 1;
        }""", "-shared", "-fPIC", language="cc")
    mapbench("run", "-r", 1, host(tmp_path, 'dlopen("./work.so", RTLD_NOW)'), cwd=tmp_path)


def test_a_library_in_a_namespace_of_its_own(tmp_path):
    build(tmp_path, "work.so", """#include <stdlib.h>
        #include <string.h>
        int work(void) { return !memset(malloc(64 << 20), 1, 64 << 20); }""",
          "-shared", "-fPIC", "-fno-builtin")
    result, = results("run", "-r", 1, host(tmp_path, 'dlmopen(LM_ID_NEWLM, "./work.so", RTLD_NOW)'),
                      cwd=tmp_path)
    assert "dlmopen" in result["missing"]["peak_heap_bytes"]
    assert 64 * MIB < result["metrics"]["peak_footprint_bytes"] < 66 * MIB


def test_a_program_in_a_container(awkward):
    container = "unshare -rpf --mount-proc"
    if execute(*container.split(), "true", status=None).returncode:
        pytest.skip("the kernel refuses namespaces")
    found = metrics("run", "-r", 1, f"{container} {awkward} forks_without_handlers")
    assert found["peak_heap_bytes"] == 16 * MIB


def test_a_sanitized_build_has_a_footprint_and_no_false_heap(tmp_path):
    program = build(tmp_path, "app", """#include <stdlib.h>
        #include <string.h>
        void *kept;
        int main(void) { return !memset(kept = malloc(32 << 20), 1, 32 << 20); }""",
                    "-fsanitize=address", "-fno-builtin")
    result, = results("run", "-r", 1, "-i", program, env={"ASAN_OPTIONS": ""})
    assert "peak_heap_bytes" in result["missing"].keys() - result["metrics"].keys()
    assert "LeakSanitizer" in result["at_least"]["peak_footprint_bytes"]
    assert result["metrics"]["peak_rss_bytes"] > 32 * MIB


def test_a_first_execution_that_fills_a_cache(planted, tmp_path):
    command = f"[ -e cache ] && exec {planted} table 36; >cache; exec {planted} table 60"
    assert "--warmup" in mapbench("run", "-r", 1, "-S", "sh", command, cwd=tmp_path, status=3).err


def test_a_child_that_is_still_writing_may_finish(tmp_path):
    mapbench("run", "--once", "-S", "sh", "(while kill -0 $$; do :; done; echo whole >file) &",
             cwd=tmp_path)
    assert (tmp_path / "file").read_text() == "whole\n"


def test_an_ignored_signal_stays_ignored():
    execute("sh", "-c", 'trap "" HUP; exec "$0" run --once -S sh "kill -HUP \\$\\$"', MAPBENCH)


def test_a_block_goes_once_parent_and_child_have_both_freed_it(tmp_path):
    program = build(tmp_path, "app", """#include <stdlib.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(void) {
            int freed[2];
            void *job = malloc(8 << 20);
            if (pipe(freed) || !fork()) {
                if (read(freed[0], job, 1) != 1) _exit(1);
                free(job);
                _exit(!malloc(12 << 20));
            }
            free(job);
            return write(freed[1], "", 1) != 1 || wait(0) < 0;
        }""", "-O0", "-fno-builtin")
    assert metrics("run", "-r", 1, program)["peak_tree_heap_bytes"] == 12 * MIB


@pytest.mark.parametrize("attempt", range(3))
def test_an_interrupt_amid_exits_lets_the_command_tidy_up(attempt, tmp_path):
    """Some of these are nearly always being held at their last stop."""
    command = ("trap '>tidied; exit' TERM; for i in 1 2 3 4 5 6; do while :; do /bin/true; "
               "done & done; sleep 0.1; >ready; wait")
    job = subprocess.Popen([MAPBENCH, "run", "-S", "sh", command], cwd=tmp_path)
    try:
        while not (tmp_path / "ready").exists():
            assert job.poll() is None
            time.sleep(0.01)
        job.terminate()
        assert job.wait(200) == -signal.SIGTERM and (tmp_path / "tidied").exists()
    finally:
        job.kill()
