"""One table says who holds each byte, whatever the allocator, and however the program ends."""

import gzip
import json
import sys

import pytest

from support import ALLOCATORS, MAPBENCH, MIB, ROOT, build, execute, mapbench, needs, results

sys.path.append(str(ROOT / "tools"))
from trials import planted_holders, real_holders  # noqa: E402

HEAD = """#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#define KEEP(count, size) for (int i = 0; i < (count); i++) memset(malloc(size), 1, size)
"""


def program(folder, source, *flags, name="app"):
    return build(folder, name, HEAD + source, "-O0", "-w", "-fno-builtin", *flags)


def profiled(folder, *words, **options):
    return results("run", "-r", 1, "--steady", "--profile", *words, cwd=folder, **options)


def held(rows, kind, function=None, key="bytes"):
    return sum(row.get(key, 0) for row in rows
               if row["kind"] == kind and function in (None, row.get("function")))


def opening(done):
    return " ".join(done.out.split("\n\n")[0].split())


def test_generated_programs(tmp_path):
    found = planted_holders.trial(range(6), "glibc", tmp_path, MAPBENCH)
    assert max(map(max, found.values())) < 0.03, found  # the benchmark has the tighter bounds


SURVIVORS = """void *bodies[20000];
void *read_body(void) { return memset(malloc(1000), 1, 1000); }
void make_tag(void) { KEEP(1, 1000); }
int main(void) {
    for (int i = 0; i < 20000; i++) {
        bodies[i] = read_body();
        if (i % 2) make_tag();
    }
    for (int i = 0; i < 20000; i++) free(bodies[i]);
}"""


def test_survivors_pin_what_was_freed_under_every_allocator(tmp_path):
    """The footprint is the same before and after the frees, and the peak is the moment before."""
    found = profiled(tmp_path, "--allocator", ",".join(ALLOCATORS), program(tmp_path, SURVIVORS))
    for result in found:
        peak, end = result["holders"], result["holders_at_end"]
        assert held(peak, "blocks", "read_body") == pytest.approx(20_000_000, rel=0.02)
        assert held(end, "blocks", "make_tag") == 10_000_000
        assert held(end, "blocks", "make_tag", "blocks") == 10_000
        assert held(end, "overhead", "make_tag") == (80_000 if result is found[0] else 240_000)
        assert 20_000_000 < held(end, "free", "make_tag") < 21_500_000  # with the ends of slabs
        assert held(end, "free", "make_tag", "returnable_bytes") < MIB / 4


def test_survivors_still_pin_what_a_child_shares(tmp_path):
    result, = profiled(tmp_path, program(tmp_path, """void *bodies[500];
        void make_tag(void) { KEEP(1, 16); }
        void child(void) { KEEP(1, 8 << 20); _exit(0); }
        int main(void) {
            for (int i = 0; i < 500; i++) bodies[i] = memset(malloc(16000), 1, 16000), make_tag();
            for (int i = 0; i < 500; i++) free(bodies[i]);
            fork() ? wait(0) : child();
        }"""))
    assert held(result["holders"], "free", "make_tag") == pytest.approx(8_000_000, rel=0.01)


def test_a_batch_programs_pinned_memory_is_only_a_note(tmp_path):
    done = mapbench("run", "-r", 1, "--steady", "--profile", program(tmp_path, SURVIVORS),
                    cwd=tmp_path)
    assert "freed memory" not in opening(done)
    assert "pinned by blocks from make_tag" in " ".join(done.out.split())


def test_what_is_returnable_is_what_malloc_trim_returns(tmp_path):
    said, fell, _ = real_holders.returnable(tmp_path, "glibc", 300, 20, MAPBENCH)
    assert said == pytest.approx(fell, rel=0.03) and fell > 10 * MIB


def test_the_poller_finds_the_blocks_before_they_are_freed(tmp_path):
    result, = profiled(tmp_path, "--watcher", "poll", program(tmp_path, SURVIVORS))
    assert held(result["holders"], "blocks", "read_body") == pytest.approx(20_000_000, rel=0.05)


def test_a_vast_reservation_does_not_delay_the_look_at_the_blocks(tmp_path):
    result, = profiled(tmp_path, program(tmp_path, SURVIVORS.replace(
        "int main(void) {", "int main(void) { malloc(1 << 30);")))
    assert held(result["holders"], "blocks", "read_body") == pytest.approx(20_000_000, rel=0.02)


def test_a_block_is_there_while_it_is_being_unmapped(tmp_path):
    """No pause comes first, since the heap has been higher."""
    result, = profiled(tmp_path, program(tmp_path, """
        void reserve(void) { free(malloc(500 << 20)); }
        void use(void) { free(memset(malloc(40 << 20), 1, 40 << 20)); }
        int main(void) { reserve(); use(); }"""))
    assert held(result["holders"], "blocks", "use") == pytest.approx(40 * MIB, rel=0.01)
    proto = gzip.decompress((tmp_path / "mapbench-results" /
                             result["holder_profiles"][0]["proto"]).read_bytes())
    assert proto.index(b"app") < proto.index(b"libc.so")  # pprof's File: is the first mapping


def test_the_probes_pages_do_not_hide_a_later_peak(tmp_path):
    path = program(tmp_path, """
        void small(void) { KEEP(600000, 24); }
        void large(void) { KEEP(1, 21 << 20); }
        int main(int count, char **words) { count > 1 ? small() : large(); }""")
    result, = profiled(tmp_path, "-S", "sh", f"{path} small; {path}; true")
    assert result["holders"][0]["function"] == "large"


HOARD = """void hoard(void) { void *p = malloc(1 << 20); if (!p) abort(); memset(p, 1, 1 << 20); }
int main(int count, char **words) {
    for (int i = 0; i < 20 || count == 1; i++) hoard();
    raise(SIGKILL);
}"""


def test_a_program_that_dies_keeps_its_profile(tmp_path):
    path = program(tmp_path, HOARD)
    done = mapbench("run", "--profile", "-S", "sh", "-n", "killed", f"exec {path} kill", "-n",
                    "limited", f"ulimit -c 0; ulimit -v {200 << 10}; exec {path}", "-o", "out",
                    cwd=tmp_path, status=3)
    assert "killed was killed by signal 9" in opening(done) and "signal 9" in done.err
    document = json.loads((tmp_path / "out/results.json").read_text())
    killed, limited = document["results"]
    assert "incomplete" in document and "signal 6" in limited["died"]
    assert held(killed["holders"], "blocks", "hoard") == 20 * MIB
    assert held(limited["holders"], "blocks", "hoard") > 0.85 * limited["metrics"][
        "peak_footprint_bytes"]


def test_a_servers_growth_is_not_the_scratch_buffers(tmp_path):
    """Its leak lands on pages that another function touched first."""
    path = program(tmp_path, """
        void scratch(void) { free(memset(malloc(60000), 1, 60000)); }
        void leak(void) { KEEP(40, 500); }
        int main(void) { for (;; usleep(5000)) scratch(), leak(); }""")
    result, = profiled(tmp_path, "--once", "--duration", 2, path)
    growth = result.get("holders_growth", [])  # how much there is depends on the machine's load
    leaked = held(growth, "blocks", "leak")
    assert leaked == pytest.approx(sum(row["bytes"] for row in growth), rel=0.05, abs=MIB / 2)
    assert leaked == pytest.approx(500 * held(growth, "blocks", "leak", "blocks"), abs=1000)


WRAPPED = """void *obtain(size_t size) { return memset(malloc(size), 1, size); }
void options(void) { for (int i = 0; i < 100; i++) obtain(100); }
void names(void) { for (int i = 0; i < 1000; i++) obtain(1000); }
void *new_row(void) { return obtain(4000); }
void INDEX(void) { for (int i = 0; i < 4096; i++) new_row(); }
void cache(void) { obtain(CACHE << 20); }
int main(void) { options(); names(); INDEX(); cache(); }"""


def test_wrappers_and_a_renamed_function(tmp_path):
    for name, index, cache in ("old", "build_index", 2), ("new", "make_index", 8):
        path = program(tmp_path, WRAPPED, f"-DINDEX={index}", f"-DCACHE={cache}", name=name)
        result, = profiled(tmp_path, "-n", "app", path, "-o", f"{name}.out")
    assert result["wrappers"] == ["obtain"] and result["holders"][0]["function"] == "new_row"
    assert "most of it in make_index" in opening(
        mapbench("render", "new.out", "--wrapper", "new_*", cwd=tmp_path))
    for words in [], ["--wrapper", "new_row"]:
        assert "most of it in cache new.c:13" in opening(
            mapbench("diff", "old.out", "new.out", *words, cwd=tmp_path))


def test_a_pools_allocator_of_one_size_is_passed_over(tmp_path):
    result, = profiled(tmp_path, program(tmp_path, """
        void page_alloc(void) { KEEP(1, 4000); }
        void fetch(int count) { while (count--) page_alloc(); }
        int main(void) {
            fetch(1);
            fetch(2);
            fetch(1000);
        }"""))
    assert result["holders"][0]["function"] == "fetch"


def test_the_largest_process_is_named_by_its_files_alone(tmp_path):
    path = program(tmp_path, "int main(void) { KEEP(20, 1 << 20); }")
    (tmp_path / "step").write_text(f"{path} --token hunter2 app.c missing.c; true")
    result, = results("run", "-r", 1, "sh step", cwd=tmp_path)
    assert result["largest_process"]["command"] == "app app.c"


def test_children_of_a_parent_with_many_stacks(tmp_path):
    """One that adds little leaves the profile to its parent. One that adds much has its own."""
    path = program(tmp_path, """void left(int, int), right(int, int);
        #define STEP { depth ? (path & 1 ? left : right)(path / 2, depth - 1) : (void)malloc(500); }
        void left(int path, int depth) STEP
        void right(int path, int depth) STEP
        void child(int size) { malloc(size); _exit(0); }
        int main(int count, char **words) {
            for (int i = 0; i < 2000; i++) left(i, 11);
            if (!fork()) child(atoi(words[1]));
            wait(0);
        }""")
    little, much = (result["profiles"][0]["callers"] for result in results(
        "run", "-r", 1, "--profiler", "exact", f"{path} 100", f"{path} 100000", cwd=tmp_path))
    inherited = {"left": little["left"], "right": 1_000_000 - little["left"]}
    assert little == inherited | {"(in a process that kept no stacks)": 100}
    assert much == inherited | {"child": 100_000}


def test_a_program_that_allows_itself_few_system_calls(tmp_path):
    path = program(tmp_path, """#include <linux/filter.h>
        #include <linux/seccomp.h>
        #include <sys/prctl.h>
        #include <sys/syscall.h>
        #define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##call, 0, 1), \\
            BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)
        void fill(void) { KEEP(4000, 3000); }
        int main(void) {
            struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), ALLOW(brk),
                ALLOW(mmap), ALLOW(munmap), ALLOW(mremap), ALLOW(madvise), ALLOW(futex),
                ALLOW(getrandom), ALLOW(exit_group), BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS)};
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                      &(struct sock_fprog){sizeof code / sizeof *code, code})) return 1;
            fill();
        }""")
    result, = profiled(tmp_path, path)
    assert "died" not in result and held(result["holders"], "blocks", "fill") == 12_000_000


def test_a_library_whose_segments_were_moved(tmp_path):
    needs("patchelf")
    library = program(tmp_path, """void before(void) { __asm__(".fill 262144, 1, 0"); }
        void table(void) { KEEP(1, 4 << 20); }
        void after(void) { __asm__(".fill 262144, 1, 0"); }
        __asm__(".pushsection .filler, \\"\\", @progbits; .fill 65536, 1, 1; .popsection");""",
                      "-shared", "-fPIC", name="libtable.so")
    path = program(tmp_path, "int main(void) { table(); }", library)
    execute("patchelf", "--set-rpath", ":".join(["$ORIGIN/../vendor/lib"] * 3), library)
    assert profiled(tmp_path, path)[0]["holders"][0]["function"] == "table"
