"""The traces on which real perf is measured and proven: shipped, synthetic and freshly recorded."""

import json
import random
import struct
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


def _record(perf: Path, trace: Path, *words: str | Path) -> bool:
    return not subprocess.run([*CLEAN, perf, "record", "-N", "-e", "cpu-clock", "-o", trace,
                               *words], capture_output=True).returncode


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
    """A tinyconfig build of the kernel with call chains, a part of it with DWARF, and workers."""
    if source.is_file():
        (work / "kernel").mkdir()
        run("tar", "xf", source.resolve(), "--strip-components=1", cwd=work / "kernel")
        source = work / "kernel"

    def make(objects: str, *goals: str) -> list[str]:
        words = ["make", "-s", "-j4", "-C", str(source), f"O={work / objects}"]
        run(*CLEAN, *words, "tinyconfig")
        return [*words, *goals]

    say("recording a kernel build; this takes minutes")
    run(*CLEAN, *make("dwarf", "prepare"))
    kinds = {"graph-build": ["-F4000", "-g", "--", *make("graph")],
             "dwarf-build": ["-F400", "--call-graph=dwarf", "--", *make("dwarf", "kernel/")],
             "dwarf-workers": ["-F2000", "--call-graph=dwarf", "--", sys.executable, "-c", WORKERS]}
    for name, words in kinds.items():
        if not _record(perf, folder / f"{name}.data", *words):
            sys.exit(f"bench-perf: perf cannot record {name} here; ARGS=--short goes without")
    return {name: folder / f"{name}.data" for name in kinds}


def long_recording(perf: Path, work: Path) -> list[str | Path]:
    """A command that records until it has 500 MB."""
    loop = (f"while [ $(stat -c %s {work}/long.data) -lt 500000000 ]; do "
            "seq 1000000 | sort -n >/dev/null; done")
    return [perf, "--buildid-dir", work / "cache", "record", "-q", "-e", "cpu-clock",
            "--call-graph=dwarf,16384", "-o", work / "long.data", "--", "sh", "-c", loop]


def _branches(path: Path, program: Path) -> Path:
    """Branch stacks among a real binary's functions, since few machines can record them."""
    def words(*values: int) -> bytes:
        return struct.pack(f"{len(values)}Q", *values)

    def record(kind: int, body: bytes) -> bytes:
        body += bytes(-len(body) % 8)
        return struct.pack("IHH", kind, 2, 8 + len(body)) + body

    base, task, draw = 1 << 40, words(100 << 32 | 100), random.Random(1)
    starts = [base + int(line.split()[0], 16) for line in run("nm", "-n", program).splitlines()
              if " T " in line][100:106]
    data = (record(3, task + b"branches\0")
            + record(1, task + words(base, 1 << 28, 0) + bytes(program) + b"\0"))
    for _ in range(400):
        chain = draw.choices(starts, k=4)
        jumps = (words(start + 8, draw.choice(chain), draw.randrange(1 << 10) & ~0xc)
                 for start in chain)
        data += record(9, words(chain[0]) + task + words(1, 5, 2**64 - 512, *chain, 4)
                       + b"".join(jumps))
    # A software event with ip, tid, call chain, period and any branch; and the feature for those.
    attr = words(80 << 32 | 1, 0, 1, 0x923, *[0] * 5, 1 << 3, 0, 0)
    end = 104 + len(attr) + len(data)
    path.write_bytes(b"PERFILE2" + words(104, len(attr), 104, len(attr), 104 + len(attr), len(data),
                                         0, 0, 1 << 15, 0, 0, 0) + attr + data + words(end + 16, 0))
    return path


def for_proof(perf: Path, folder: Path) -> dict[str, Path]:
    """Small ones of every kind, but for any that the kernel refuses."""
    kinds = {"graph": ["-g", "--", *SMALL_BUILD],
             "dwarf": ["-F1000", "--call-graph=dwarf", "--", *SMALL_BUILD],
             "group": ["-e", "{task-clock,page-faults}", "-g", "-d", "--sample-cpu", "--",
                       *SMALL_BUILD],
             "system": ["-a", "-g", "--", *SMALL_BUILD],
             "jit": ["-g", "--", sys.executable, "-c", JIT]}
    traces = {"branches": _branches(folder / "branches.data", perf)}
    for kind, words in kinds.items():
        if _record(perf, folder / f"{kind}.data", *words):
            traces[kind] = folder / f"{kind}.data"
        else:
            say(f"the kernel refuses the '{kind}' recording, so the proof goes without it")
    return traces
