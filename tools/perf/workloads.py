"""The traces on which real perf is measured and proven: shipped, synthetic and freshly recorded."""

import json
import subprocess
import sys
from pathlib import Path

from perf.tree import run, say

ROOT = Path(__file__).resolve().parents[2]
MAPBENCH = ROOT / "build/mapbench"
LARGE_PREFORK = ["prefork", "--forks", "5000", "--maps", "800"]
CLEAN = ["env", "-i", "PATH=/usr/bin:/bin", "LC_ALL=C"]
SMALL_BUILD = ["sh", "-c", "for i in 1 2 3 4 5 6; do "
               "echo '#include <stdio.h>' | cc -O2 -xc -c - -o /dev/null & done; wait"]
JIT = """import mmap, os, ctypes
code = mmap.mmap(-1, 8192, mmap.MAP_PRIVATE, 7)
for _ in range(8):
    if not os.fork():
        own = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, 7)
        for page in code, own:
            if os.uname().machine == "x86_64":
                page[:10] = b"\\xb9\\x00\\x00\\x00\\x02\\xff\\xc9\\x75\\xfc\\xc3"
                ctypes.CFUNCTYPE(None)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()
        os._exit(0)
    os.wait()
"""
# They all work before any exits.
WORKERS = """import os, zlib
done, hold = os.pipe()
for _ in range(400):
    ready, tell = os.pipe()
    if not os.fork():
        os.close(hold)
        zlib.compress(str([*range(15000)]).encode())
        os.write(tell, b".")
        os.read(done, 1)
        os._exit(0)
    os.read(ready, 1)
    os.close(ready), os.close(tell)
os.close(hold)
for _ in range(400):
    os.wait()
"""
# Each plugin takes the last one's address, and so does each program after an exec.
HOST = """#include <dlfcn.h>
#include <unistd.h>
int main(int count, char **words)
{
    for (int i = 1; i < count; i++) {
        void *plugin = dlopen(words[i], RTLD_NOW);
        ((void (*)(void))dlsym(plugin, "run"))();
        dlclose(plugin);
    }
    if (count > 2)
        words[1] = words[0], execv(words[0], words + 1);
}
"""
PLUGIN = "void run(void) { for (volatile int i = 0; i < 20000000; i++); }\n"
TRACEPOINTS = {
    "sched": "sched:sched_switch,sched:sched_stat_runtime,sched:sched_waking,"
             "sched:sched_process_fork,sched:sched_wakeup_new,sched:sched_migrate_task",
    "kmem": "kmem:kmalloc,kmem:kfree,kmem:kmem_cache_alloc,kmem:kmem_cache_free",
    "trace": "raw_syscalls:sys_enter,raw_syscalls:sys_exit",
    # No lock may be contended, and a recording without samples proves nothing.
    "lock": "lock:contention_begin,lock:contention_end,sched:sched_process_exec",
}


def _record(perf: Path, trace: Path, *words: str | Path) -> bool:
    return not subprocess.run([*CLEAN, perf, "record", "-N", "-o", trace, *words],
                              capture_output=True).returncode


def stored(folder: Path, short: bool) -> dict[str, Path]:
    folder.mkdir(exist_ok=True)
    traces = {"kernel-build": folder / "kernel-build.data"}
    run("zstd", "-qdf", MAPBENCH.parent / "lib/mapbench/workloads/kernel-build.data.zst", "-o",
        traces["kernel-build"])
    shapes = ["overlap"] if short else json.loads(run(MAPBENCH, "--catalog"))["shapes"]
    for name, words in [("prefork-5000", LARGE_PREFORK), *((shape, [shape]) for shape in shapes)]:
        traces[name] = folder / f"{name}.data"
        run(MAPBENCH, "synth", *words, "-o", traces[name])
    return traces


def with_stacks(perf: Path, source: Path, work: Path, folder: Path) -> dict[str, Path]:
    """A tinyconfig build of the kernel with call chains, parts of it, and workers."""
    if source.is_file():
        (work / "kernel").mkdir()
        run("tar", "xf", source.resolve(), "--strip-components=1", cwd=work / "kernel")
        source = work / "kernel"

    def make(objects: str, *goals: str) -> list[str]:
        words = ["make", "-s", "-j4", "-C", str(source), f"O={work / objects}"]
        run(*CLEAN, *words, "tinyconfig")
        return [*words, *goals]

    say("recording a kernel build; this takes minutes")
    kinds = {"graph-part": ["-F4000", "-g", "--", *make("dwarf", "prepare")],
             "graph-build": ["-F4000", "-g", "--", *make("graph")],
             "dwarf-build": ["-F400", "--call-graph=dwarf", "--", *make("dwarf", "kernel/")],
             "dwarf-workers": ["-F2000", "--call-graph=dwarf", "--", sys.executable, "-c", WORKERS]}
    for name, words in kinds.items():
        if not _record(perf, folder / f"{name}.data", "-e", "cpu-clock", *words):
            sys.exit(f"bench-perf: perf cannot record {name} here; ARGS=--short goes without")
    return {name: folder / f"{name}.data" for name in kinds}


def long_recording(perf: Path, work: Path) -> list[str | Path]:
    """A command that records until it has 500 MB."""
    loop = (f"while [ $(stat -c %s {work}/long.data) -lt 500000000 ]; do "
            "seq 1000000 | sort -n >/dev/null; done")
    return [perf, "--buildid-dir", work / "cache", "record", "-q", "-e", "cpu-clock",
            "--call-graph=dwarf,16384", "-o", work / "long.data", "--", "sh", "-c", loop]


def _plugin_host(folder: Path) -> list[str]:
    """The second plugin has more code, so that its loop lies where the first had none."""
    padding = "".join(f"int other{n}(int x) {{ return x * {n}; }}\n" for n in range(20))
    for name, source, flags in [("host", HOST, ["-ldl"]), ("one.so", PLUGIN, ["-shared"]),
                                ("two.so", padding + PLUGIN, ["-shared"])]:
        (folder / f"{name}.c").write_text(source)
        run("cc", "-fPIC", folder / f"{name}.c", "-o", folder / name, *flags)
    return [str(folder / name) for name in ("host", "one.so", "two.so", "one.so")]


def _recordings(perf: Path, folder: Path, kinds: dict[str, list[str]]) -> dict[str, Path]:
    traces = {}
    for kind, words in kinds.items():
        if _record(perf, folder / f"{kind}.data", *words):
            traces[kind] = folder / f"{kind}.data"
        else:
            say(f"the kernel refuses the '{kind}' recording, so the proof goes without it")
    return traces


def recorded(perf: Path, folder: Path) -> dict[str, Path]:
    """Small ones of every kind, but for any that the kernel refuses. All are of our processes."""
    kinds = {"plugins": ["-F1000", "--call-graph=dwarf,2048", "--", *_plugin_host(folder)],
             "graph": ["-g", "--", *SMALL_BUILD],
             "dwarf": ["-F1000", "--call-graph=dwarf", "--", *SMALL_BUILD],
             "group": ["-e", "{task-clock,page-faults}", "-g", "-d", "--sample-cpu", "--",
                       *SMALL_BUILD],
             "latency": ["--latency", "-g", "--", *SMALL_BUILD],
             "jit": ["-g", "--", sys.executable, "-c", JIT]}
    return _recordings(perf, folder,
                       {kind: ["-e", "cpu-clock", *words] for kind, words in kinds.items()})


def tracepoints(perf: Path, folder: Path) -> dict[str, Path]:
    """By the command of perf that reads them."""
    return _recordings(perf, folder, {
        tool: ["-e", events, "-c1", "-m1024", "-g", "--", *SMALL_BUILD]
        for tool, events in TRACEPOINTS.items()})
