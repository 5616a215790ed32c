"""The proof that a patched perf does what the base does: stock perf with its own bugs fixed."""

import hashlib
import itertools
import os
import pty
import re
import select
import subprocess
import sys
import tempfile
import termios
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from perf.tree import run

BASIC = ["script", "report --stdio"]
# In a group, stock perf frees a row's srcfile twice, and so crashes or not by chance.
_SORTS = ["sym", "dso", "pid,sym", "cpu,dso", "parent", "srcfile --no-group", "time,comm",
          "socket,cgroup_id", "comm,symbol_size"]
_GRAPHS = ["none", "flat", "folded", "graph,0.5,callee", "graph,0,caller,address",
           "fractal,2,callee,function,count", "graph,0.1,2,caller,srcline,period"]
# Each patch adds its own.
WIDE = [*BASIC, *(f"report --stdio --sort {keys}" for keys in _SORTS),
        *(f"report --stdio -g {mode}" for mode in _GRAPHS),
        *(f"report --stdio {flags}" for flags in [
            "--no-children", "--no-inline", "--percent-limit 3", "--comms cc1", "--max-stack 3",
            "--hide-unresolved", "--mem-mode", "--samples 2", "--total-cycles"]),
        "script -F comm,ip,sym,dsoff", "annotate --stdio --percent-limit 5", "buildid-list"]
# Unfold all and print; lower the limit, unfold and print; zoom into a DSO and print.
TUI_SECONDS, READING_SECONDS = 120, 30
TUI_KEYS = [b"E", b"P", b"L", b"0.01\r", b"E", b"P", b"d", b"E", b"P", b"q", b"q", b"\r"]
TESTS = re.compile(
    r"(?mi)^ *(\d+): (.*(?:\bmaps?\b|maps__|thread (?:map|lookup)|\bhist|symbols|unwind).*)$")
Outcome = tuple[int, bytes]


def symbol_flags(trace: Path) -> list[str]:
    beside = [Path(f"{trace}.{kind}") for kind in ("symfs", "kallsyms")]
    return [f"--{path.suffix[1:]}={path}" for path in beside if path.exists()]


def command(perf: Path, reading: str, trace: Path) -> list[str | Path]:
    inputs: list[str | Path] = [trace, trace] if reading.startswith("diff") else ["-i", trace]
    return [perf, *reading.split(), "--force", *symbol_flags(trace), *inputs]


def _read(perf: Path, reading: str, trace: Path) -> subprocess.CompletedProcess[bytes]:
    """Stock perf loops for ever on some, such as a group sorted by symbol alone."""
    seconds = READING_SECONDS + trace.stat().st_size // 10**6 if trace.exists() else 1
    return subprocess.run(["prlimit", f"--cpu={seconds}", *command(perf, reading, trace)],
                          capture_output=True, stdin=subprocess.DEVNULL)


def _is_waiting(pid: int) -> bool:
    """For a key, and not for a child or the disk."""
    return bool(re.search("select|poll|woken|^0$", Path(f"/proc/{pid}/wchan").read_text())
                and ") R " not in Path(f"/proc/{pid}/stat").read_text())


def _browse(words: list[str | Path], folder: Path) -> Outcome:
    """What the TUI writes for its key P."""
    terminal, inner = pty.openpty()
    termios.tcsetwinsize(inner, (50, 160))
    with subprocess.Popen(words, cwd=folder, stdin=inner, stdout=inner, stderr=inner,
                          env={**os.environ, "TERM": "xterm"}, start_new_session=True) as perf:
        keys, screen, deadline = iter(TUI_KEYS), b"", time.monotonic() + TUI_SECONDS
        while perf.poll() is None:
            if time.monotonic() > deadline:
                perf.kill()
                sys.exit(f"bench-perf: the TUI hangs on {words[-1]}, showing {screen[-600:]!r}")
            if select.select([terminal], [], [], 0.3)[0]:
                screen += os.read(terminal, 1 << 16)
            elif re.search(b"Press any|Samples:|Available samples", screen):
                if _is_waiting(perf.pid):
                    os.write(terminal, next(keys, b"q") if b"Samples:" in screen else b"\r")
    os.close(terminal)
    os.close(inner)
    return perf.returncode, b"".join(path.read_bytes() for path in sorted(folder.iterdir()))


def _outcome(perf: Path, reading: str, trace: Path) -> Outcome:
    with tempfile.TemporaryDirectory() as name:
        if "--tui" in reading:
            return _browse(command(perf, reading, trace), Path(name))
        if reading.startswith("inject"):  # whose bytes differ from run to run
            status = _read(perf, f"{reading} -o {name}/injected", trace).returncode
            decoded = _read(perf, "script --show-mmap-events", Path(name, "injected"))
            status, text = status or decoded.returncode, decoded.stdout
        else:
            done = _read(perf, reading, trace)
            status, text = done.returncode, done.stdout
    return status, re.sub(rb"perf-vdso\.so-\w{6}", b"vdso", text)


def differing_lines(base: Path, patched: Path, trace: Path) -> int:
    outputs = (_read(perf, "script", trace).stdout.splitlines() for perf in (base, patched))
    return sum(a != b for a, b in itertools.zip_longest(*outputs))


def same_output(base: Path, patched: Path, traces: list[Path], readings: list[str]) -> int:
    """Returns in how many cases there was output. The patched perf must refuse the rest alike."""
    def digest(perf: Path, reading: str, trace: Path) -> Outcome:
        status, text = _outcome(perf, reading, trace)
        return status, text and hashlib.sha256(text).digest()

    def compare(case: tuple[str, Path]) -> str | None:
        status, text = digest(base, *case)
        if status >= 0 and digest(patched, *case) != (status, text):
            sys.exit(f"bench-perf: the output of 'perf {case[0]}' differs on {case[1]}")
        return case[0] if text and not status else None

    with ThreadPoolExecutor(2) as pool:
        proven = [*filter(None, pool.map(compare, itertools.product(readings, traces)))]
    if traces and (idle := set(readings) - set(proven)):
        sys.exit(f"bench-perf: these print nothing on any trace, and prove nothing: {sorted(idle)}")
    return len(proven)


def same_with_few_descriptors(patched: Path, trace: Path) -> None:
    words = command(patched, "report --stdio", trace)
    if run("prlimit", "--nofile=1024", *words) != run(*words):
        sys.exit(f"bench-perf: with 1,024 descriptors, the report of {trace} differs")


def top_works(perf: Path) -> bool:
    shown = run("timeout", "--preserve-status", "-sINT", "4", perf, "top", "--stdio", "-g", "-d1",
                "-e", "cpu-clock", allowed=tuple(range(256)))
    return bool(re.search(r"\d%.*\[[k.]\]", shown))


def record_fills_cache(base: Path, patched: Path, program: list[str]) -> int:
    """Returns how many binaries were hit, all of which must be in the cache."""
    with tempfile.TemporaryDirectory() as name:
        trace, cache = Path(name, "perf.data"), Path(name, "cache")
        run(patched, "--buildid-dir", cache, "record", "-e", "cpu-clock", "--call-graph", "dwarf",
            "-o", trace, "--", *program)
        hit = re.findall(r"(?m)^(\w\w)(\w{38}) /(?!tmp/perf-)",
                         run(base, "buildid-list", "-H", "-i", trace))
        if not hit or not all(cache.joinpath(".build-id", *parts).exists() for parts in hit):
            sys.exit("bench-perf: the patched perf record leaves binaries out of its cache")
    return len(hit)


def own_tests(base: Path, patched: Path) -> int:
    """Returns how many of perf's tests of maps, threads and histograms pass."""
    def passing(perf: Path) -> set[str]:
        listed = subprocess.run([perf, "test", "list"], capture_output=True, text=True)
        names = dict(TESTS.findall(listed.stdout + listed.stderr))
        done = subprocess.run([perf, "test", *names], capture_output=True, text=True,
                              errors="replace")
        return set(re.findall(r"(?m)^ *[\d.]+: (.*?) *: Ok", done.stdout + done.stderr))

    expected, found = passing(base), passing(patched)
    if not expected or expected - found:
        sys.exit(f"bench-perf: perf's own tests fail: {sorted(expected - found) or 'none ran'}")
    return len(found)


def sanitizer_findings(perf: Path, traces: list[Path], readings: list[str]) -> set[str]:
    """Each kind of fault or leak, with the first functions of perf's that it names."""
    if "__asan_init" not in run("nm", perf):
        sys.exit(f"bench-perf: {perf} was built without ASan")
    findings = set()
    for trace, reading in itertools.product(traces, readings):
        said = _read(perf, reading, trace).stderr.decode(errors="replace")
        for kind, stack in re.findall(
                r"(?s)(leak|AddressSanitizer: [\w-]+|Assertion)(.*?)(?:\n\n|$)", said):
            functions = [
                name for name in re.findall(r" in (\w+)", stack)
                if not re.search("alloc|interceptor", name)]
            findings.add(" ".join([kind, *functions[:2]]))
    return findings
