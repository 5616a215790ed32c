"""What the footprint counts: RAM files, buffers, stacks and locked pages. The kernel is the judge
of these in `make test-kernel`; here the answers follow from the steps."""

import resource
import sys
import tempfile
from pathlib import Path

import pytest

from support import MIB, ROOT, build, compile_program, execute, results

sys.path.append(str(ROOT / "tools"))
from kernel import programs  # noqa: E402

# Steps for tools/kernel/actor.c, and the MiB of their peak.
KNOWN = {
    "closed files": ("0:open:0:8 0:close:0 0:open:1:8 0:close:1 0:private:0:8 0:unlink:0", 24),
    "a removed file": ("0:open:0:16 0:close:0 0:unlink:0 0:private:0:8", 16),
    "removed while open": ("0:open:0:16 0:unlink:0 0:private:0:8 0:close:0 0:private:1:8", 24),
    "replaced": ("0:open:0:8 0:open:1:16 0:close:0 0:close:1 0:rename:0:1 0:private:0:8", 24),
    "truncated by opening": ("0:open:0:16 0:close:0 0:open:0:1 0:private:0:8", 16),
    "truncated by name": ("0:open:0:16 0:close:0 0:resize:0:0 0:private:0:8", 16),
    "two writers": ("0:open:0:2 0:fork:1 1:open:0:2 1:exit:0 0:write:0:12 0:close:0", 16),
    "a memfd, closed": ("0:memfd:0:16 0:private:0:8 0:close:0 0:private:1:8", 24),
    "a child's to close": ("0:memfd:0:1 0:fork:1 0:close:0 1:write:0:15 1:close:0", 16),
    "in flight": ("0:fork:1 0:memfd:0:16 0:send:0 0:private:0:8", 24),
    "received": ("0:fork:1 0:memfd:0:8 0:send:0 1:receive:0 1:write:0:8 1:exit:0", 16),
    "written, then mapped": ("0:memfd:0:8 0:map:0:16 0:close:0 0:touch:0:8 0:unmap:0", 16),
    "punched": ("0:memfd:0:8 0:map:0:16 0:punch:0:8 0:close:0 0:touch:0:8 0:private:1:4", 12),
    "moved and discarded": ("0:shared:0:8 0:remap:0:16 0:discard:0:16 0:private:1:8", 16),
    "trimmed": ("0:shared:0:16 0:trim:0:8 0:private:1:8 0:unmap:0 0:private:2:12", 24),
    "pages removed": ("0:shared:0:16 0:fork:1 0:remove:0:8 0:private:1:12", 20),
    "a detached segment": ("0:sysv:0:32 0:unmap:0 0:private:0:8 0:rmid:0 0:private:1:12", 24),
    "lazy before a fork": ("0:private:0:16 0:free:0:16 0:fork:1 1:private:1:12 0:private:1:12", 24),
    "lazy after a fork": ("0:private:0:16 0:fork:1 0:free:0:16 0:private:1:8", 24),
    "locked": ("0:lock:0:4 0:fork:1 0:private:1:8 0:unlock:0 0:private:2:2", 12),
    "queues": ("0:unix:0:4 0:pipes:0:4", 8),
}


@pytest.fixture(scope="module")
def actor(tmp_path_factory):
    return compile_program(str(ROOT / "tools/kernel/actor.c"),
                           tmp_path_factory.mktemp("actor") / "actor")


@pytest.fixture
def ram():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        yield Path(name)


def measured(command, *options):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:  # /tmp may be RAM
        result, = results("run", "-r", 1, "--once", *options, command, cwd=folder)
    return result


def exact_mib(command):
    result = measured(command)
    assert "peak_footprint_bytes" not in result.get("at_least", {})
    return result["metrics"]["peak_footprint_bytes"] / MIB


@pytest.mark.parametrize("name", KNOWN)
def test_a_known_peak(name, actor, ram):
    steps, mib = KNOWN[name]
    assert mib - 0.6 < exact_mib(f"{actor} {ram} {steps}") < mib + 1.5


@pytest.mark.parametrize("steps, mib", [("0:open:0:0", 0), ("0:open:0:4", 4),
                                        ("0:open:0:0 0:map:0:16 0:touch:0:8", 8)])
def test_a_file_from_before_counts_by_what_is_added_or_mapped(steps, mib, actor, ram):
    with open(ram / "0", "wb") as file:
        file.write(bytes(16 * MIB))
    assert mib - 0.6 < exact_mib(f"{actor} {ram} {steps}") < mib + 1.5


def test_each_thread_has_a_kernel_stack(actor, ram):
    found = measured(f"{actor} {ram} 0:threads:0:25 0:private:0:8 0:unmap:0")["metrics"]
    assert found["footprint_kernel_bytes"] >= 101 * 16384


@pytest.mark.parametrize("size, counted", [("", 0), ("fcntl(ends[1], F_SETPIPE_SZ, 1 << 20);", 4)])
def test_a_few_pipes_are_left_alone_unless_they_are_resized(size, counted, tmp_path):
    program = build(tmp_path, "pipes", """#include <fcntl.h>
        #include <unistd.h>
        int main(void) {
            static char data[1 << 20];
            for (int ends[2], i = 0; i < 4; i++) {
                if (pipe2(ends, O_NONBLOCK)) return 1;
                %s
                if (write(ends[1], data, sizeof data) <= 0) return 1;
            }
        }""" % size)
    assert 0 <= measured(program)["metrics"]["footprint_kernel_bytes"] / MIB - counted < 0.1


def test_a_program_keeps_its_limit_on_descriptors_and_may_use_it_all(tmp_path):
    program = build(tmp_path, "many", """#include <sys/mman.h>
        #include <sys/resource.h>
        #include <unistd.h>
        int main(void) {
            struct rlimit limit;
            if (getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur != 100) return 1;
            for (int i = 0; i < 256; i++) {
                int fd = memfd_create("", 0);
                if (ftruncate(fd, 1 << 16)) return 1;
                char *start = mmap(0, 1 << 16, PROT_WRITE, MAP_SHARED, fd, 0);
                close(fd);
                for (int at = 0; at < 1 << 16; at += 4096) start[at] = 1;
            }
        }""")
    result, = results("run", "-r", 2, "--once", program, preexec_fn=lambda: resource.setrlimit(
        resource.RLIMIT_NOFILE, (100, 1024)))
    assert not result.get("at_least", {}).get("peak_footprint_bytes")
    assert 15.5 * MIB < result["metrics"]["peak_footprint_bytes"] < 18 * MIB


def test_a_sandboxed_program_is_made_to_call_nothing_and_its_peak_is_doubted(tmp_path):
    program = build(tmp_path, "boxed", """#include <fcntl.h>
        #include <linux/filter.h>
        #include <linux/seccomp.h>
        #include <sys/mman.h>
        #include <sys/prctl.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(void) {
            struct sock_filter code[] = {
                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_seccomp, 0, 1),
                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code})) return 1;
            int fd = memfd_create("", 0);
            return fallocate(fd, 0, 0, 8 << 20) || close(fd);
        }""")
    execute(program)
    assert "cannot be trapped" in measured(program)["at_least"]["peak_footprint_bytes"]


def test_the_suggested_limit_is_the_sum_of_its_parts(actor, ram):
    result, = results("run", "-r", 2, "--once", f"{actor} {ram} 0:private:0:64", cwd=ram)
    found = result["metrics"]
    highest, limit = max(result["runs"]["peak_footprint_bytes"]), found["suggested_limit_bytes"]
    files, margin = (found[f"suggested_limit_{part}_bytes"] for part in ("file", "margin"))
    assert limit == highest + files + margin and limit % MIB == 0
    assert 0 < files < 4 * MIB and 8 * MIB <= margin < 10 * MIB


def test_shrinking_keeps_just_the_steps_that_matter():
    steps = programs.generate(1)
    needed = [steps[3], steps[17]]
    assert programs.shrink(steps, lambda fewer: set(needed) <= set(fewer)) == needed
