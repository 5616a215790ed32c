"""The proof that a patched perf does what the stock one does."""

import hashlib
import itertools
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from perf_tree import run, say

READINGS = [["script"], ["report", "--stdio"]]
TESTS = re.compile(r"(?mi)^ *(\d+): (.*(?:\bmaps?\b|maps__|thread (?:map|lookup)|\bhist).*)$")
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


def symbol_flags(trace: Path) -> list[str]:
    beside = [Path(f"{trace}.{kind}") for kind in ("symfs", "kallsyms")]
    return [f"--{path.suffix[1:]}={path}" for path in beside if path.exists()]


def _read(perf: Path, words: list[str], trace: Path) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run([perf, *words, "--force", "-i", trace, *symbol_flags(trace)],
                          capture_output=True, stdin=subprocess.DEVNULL)


def record(perf: Path, folder: Path) -> list[Path]:
    """Fresh recordings, but for any that the kernel refuses."""
    build = ["sh", "-c", "for i in 1 2 3 4 5 6; do "
             "echo '#include <stdio.h>' | cc -O2 -xc -c - -o /dev/null & done; wait"]
    kinds = {"g": ["-g", "--", *build], "d": ["-d", "--", *build], "a": ["-a", "-g", "--", *build],
             "jit": ["-g", "--", sys.executable, "-c", JIT]}
    traces = []
    for kind, words in kinds.items():
        trace = folder / f"recorded-{kind}.data"
        if subprocess.run([perf, "record", "-N", "-e", "cpu-clock", "-o", trace, *words],
                          capture_output=True).returncode:
            say(f"the kernel refuses the '{kind}' recording, so the proof goes without it")
        else:
            traces.append(trace)
    return traces


def differing_lines(stock: Path, patched: Path, trace: Path) -> int:
    outputs = (_read(perf, ["script"], trace).stdout.splitlines() for perf in (stock, patched))
    return sum(a != b for a, b in itertools.zip_longest(*outputs))


def same_output(stock: Path, patched: Path, traces: list[Path]) -> int:
    """Returns how many traces stock perf could read; the patched one must refuse the rest alike."""
    def digests(perf: Path, trace: Path) -> list[tuple[int, bytes]]:
        readings = (_read(perf, words, trace) for words in READINGS)
        return [(done.returncode, hashlib.sha256(done.stdout).digest()) for done in readings]

    def compare(trace: Path) -> bool:
        expected = digests(stock, trace)
        if digests(patched, trace) != expected:
            sys.exit(f"bench-perf: the patched perf's output differs on {trace}")
        return expected[0][0] == 0

    with ThreadPoolExecutor(2) as pool:
        return sum(pool.map(compare, traces))


def own_tests(stock: Path, patched: Path) -> int:
    """Returns how many of perf's tests of maps, threads and histograms pass."""
    def passing(perf: Path) -> set[str]:
        listed = subprocess.run([perf, "test", "list"], capture_output=True, text=True)
        names = dict(TESTS.findall(listed.stdout + listed.stderr))
        done = subprocess.run([perf, "test", *names], capture_output=True, text=True,
                              errors="replace")
        return set(re.findall(r"(?m)^ *[\d.]+: (.*?) *: Ok", done.stdout + done.stderr))

    expected, found = passing(stock), passing(patched)
    if not expected or expected - found:
        sys.exit(f"bench-perf: perf's own tests fail: {sorted(expected - found) or 'none ran'}")
    return len(found)


def sanitizer_findings(perf: Path, traces: list[Path]) -> set[str]:
    """Each kind of fault or leak, with the first functions of perf's that it names."""
    if "__asan_init" not in run("nm", perf):
        sys.exit(f"bench-perf: {perf} was built without ASan")
    findings = set()
    for trace, words in itertools.product(traces, READINGS):
        said = _read(perf, words, trace).stderr.decode(errors="replace")
        for kind, stack in re.findall(
                r"(?s)(leak|AddressSanitizer: [\w-]+|Assertion)(.*?)(?:\n\n|$)", said):
            functions = [
                name for name in re.findall(r" in (\w+)", stack)
                if not re.search("alloc|interceptor", name)]
            findings.add(" ".join([kind, *functions[:2]]))
    return findings
