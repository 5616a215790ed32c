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
from collections.abc import Iterable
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
# By the recording that they need; see workloads.TRACEPOINTS.
TOOLS = {"sched": ["sched latency", "sched timehist", "sched map"],
         "kmem": ["kmem stat --slab --caller"], "trace": ["trace", "trace --summary"],
         "lock": ["lock contention"]}
SCRIPT = """def process_event(event):
    print(event["comm"], event.get("symbol"), [frame.get("sym") for frame in event["callchain"]])
"""
TUI_SECONDS, READING_SECONDS, TOP_SECONDS = 300, 30, 120
# Unfold all and print; lower the limit, unfold and print; zoom into a DSO and print; move to the
# end and back; open a row's menu and close it.
TUI_KEYS = [b"E", b"P", b"L", b"0.01\r", b"E", b"P", b"d", b"E", b"P", b"C", b"\x1bOF", b"\x1bOA",
            b"\x1bOH", b"m", b"q"]
TESTS = re.compile(r"(?mi)^ *(\d+): (.*(?:\bmaps?\b|maps__|thread (?:map|lookup)|\bhist|symbols|"
                   r"unwind|chain log).*)$")
# The tests that patches add, which try their structures against perf's plain ones.
FUZZERS = {"callchain-log": "Call chain log", "packed-symbols": "Packed symbols"}
SHARED_MAP_WARNING = b"A shared map was changed"
Outcome = tuple[int, bytes]


def symbol_flags(trace: Path) -> list[str]:
    beside = [Path(f"{trace}.{kind}") for kind in ("symfs", "kallsyms")]
    return [f"--{path.suffix[1:]}={path}" for path in beside if path.exists()]


def command(perf: Path, reading: str, trace: Path) -> list[str | Path]:
    inputs: list[str | Path] = [trace, trace] if reading.startswith("diff") else ["-i", trace]
    tool, *rest = reading.split()
    return [perf, tool, "--force", *symbol_flags(trace), *inputs, *rest] if tool in TOOLS else [
        perf, tool, *rest, "--force", *symbol_flags(trace), *inputs]


def _read(perf: Path, reading: str, trace: Path) -> subprocess.CompletedProcess[bytes]:
    """Stock perf loops for ever on some, such as a group sorted by symbol alone."""
    seconds = READING_SECONDS + trace.stat().st_size // 10**6 if trace.exists() else 1
    done = subprocess.run(["prlimit", f"--cpu={seconds}", *command(perf, reading, trace)],
                          capture_output=True, stdin=subprocess.DEVNULL)
    if SHARED_MAP_WARNING in done.stderr:
        sys.exit(f"bench-perf: 'perf {reading}' changes a shared map on {trace}")
    return done


def _is_waiting(pid: int) -> bool:
    """For a key, and not for a child or the disk."""
    return bool(re.search("select|poll|woken|^0$", Path(f"/proc/{pid}/wchan").read_text())
                and ") R " not in Path(f"/proc/{pid}/stat").read_text())


def _browse(words: list[str | Path], folder: Path, presses: list[bytes]) -> Outcome:
    """What the TUI writes for its key P."""
    terminal, inner = pty.openpty()
    termios.tcsetwinsize(inner, (50, 160))
    with subprocess.Popen(words, cwd=folder, stdin=inner, stdout=inner, stderr=inner,
                          env={**os.environ, "TERM": "xterm"}, start_new_session=True) as perf:
        keys, screen, deadline = iter(presses), b"", time.monotonic() + TUI_SECONDS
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


def _masked(text: bytes) -> bytes:
    return re.sub(rb"perf-vdso\.so-\w{6}", b"vdso", text)


def _outcome(perf: Path, reading: str, trace: Path, keys: list[bytes] = TUI_KEYS) -> Outcome:
    with tempfile.TemporaryDirectory() as name:
        if "--tui" in reading:
            return _browse(command(perf, reading, trace), Path(name), keys)
        if reading.startswith("inject"):  # whose bytes differ from run to run
            status = _read(perf, f"{reading} -o {name}/injected", trace).returncode
            decoded = _read(perf, "script --show-mmap-events", Path(name, "injected"))
            status, text = status or decoded.returncode, decoded.stdout
        else:
            done = _read(perf, reading, trace)
            # perf trace and perf lock write to stderr.
            status, text = done.returncode, done.stdout + done.stderr * (
                reading.split()[0] in TOOLS)
    return status, _masked(text)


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
    """On a process of our own, until it shows a row."""
    with subprocess.Popen(["timeout", str(TOP_SECONDS), "sh", "-c", "echo $$; while :; do :; done"],
                          stdout=subprocess.PIPE, text=True) as target:
        assert target.stdout
        with subprocess.Popen(
                ["timeout", str(TOP_SECONDS), "stdbuf", "-oL", perf, "top", "--stdio", "-g", "-d1",
                 "-e", "cpu-clock", "-p", target.stdout.readline().strip()], stdin=subprocess.PIPE,
                stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as top:
            assert top.stdout
            works = any(re.search(rb"\d%.*\[[k.]\]", line) for line in top.stdout)
            top.terminate()
        target.terminate()
    return works


def keeps_latency(perf: Path, trace: Path) -> bool:
    """Where the symbol is no key, ignoring callees changes no row."""
    reading = "report --stdio --latency --no-children -g none --sort comm"
    plain, cut = (_outcome(perf, reading + flag, trace) for flag in ("", " --ignore-callees ."))
    return b"Latency" in plain[1] and plain == cut


def lists_parents_once(perf: Path, trace: Path) -> bool:
    """Setting the limit that holds already changes no path."""
    reading = "report --tui -g folded --percent-limit 0.5 --no-branch-stack"
    plain = _outcome(perf, reading, trace, [b"E", b"P"])
    again = _outcome(perf, reading, trace, [b"E", b"L", b"0.5\r", b"E", b"P"])
    return bool(plain[1]) and plain == again


def missing_features(perf: Path) -> list[str]:
    built = re.findall(r"(\S+): \[ on", run(perf, "version", "--build-options"))
    return sorted({"libtraceevent", "libpython", "bpf", "bpf_skeletons", "libslang", "dwarf"}
                  - set(built))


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


def _test(perf: Path, names: Iterable[str]) -> tuple[set[str], str]:
    """Those that pass, and all that was printed."""
    said = subprocess.run([perf, "test", *names], stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True, errors="replace").stdout
    return set(re.findall(r"(?m)^ *[\d.]+: (.*?) *: Ok", said)), said


def own_tests(base: Path, patched: Path, added: list[str]) -> int:
    """Returns how many of perf's tests of maps, threads and histograms pass."""
    def passing(perf: Path) -> set[str]:
        listed = subprocess.run([perf, "test", "list"], capture_output=True, text=True)
        return _test(perf, dict(TESTS.findall(listed.stdout + listed.stderr)))[0]

    expected, found = passing(base), passing(patched)
    if not expected or (failed := {*expected, *added} - found):
        sys.exit(f"bench-perf: perf's own tests fail: {sorted(failed) if expected else 'none ran'}")
    return len(found)


def findings(said: str) -> set[str]:
    """Each kind of fault or leak, with the file or the first functions of perf's that it names."""
    found = {f"{file}: {re.sub(r'0x[0-9a-f]+|[0-9]+', 'N', what)}"
             for file, what in re.findall(r"([\w.-]+):\d+:\d+: runtime error: (.*)", said)}
    for kind, stack in re.findall(r"(?s)(leak of|AddressSanitizer: [A-Za-z][\w-]+|Assertion)(.*?)"
                                  r"(?:\n\n|$)", said):
        functions = [name for name in re.findall(r"#\d+ \S+ in (\w+)", stack)
                     if not re.search("alloc|interceptor", name)]
        found.add(" ".join([kind, *functions[:2]]))
    return found


def nothing_new_under_sanitizers(base: Path, patched: Path, cases: list[tuple[str, Path]],
                                 fuzzers: list[str]) -> set[str]:
    """The output is compared too. Returns what the series shares with the base."""
    if not all(name in run("nm", patched) for name in ("__asan_init", "__ubsan_handle")):
        sys.exit(f"bench-perf: {patched} was built without ASan or UBSan")
    before, after = set[str](), set[str]()
    if fuzzers:
        passed, said = _test(patched, ["--dont-fork", *fuzzers])
        if passed != set(fuzzers):
            sys.exit(f"bench-perf: under the sanitizers, the series' tests fail:\n{said[-3000:]}")
        before, after = findings(_test(base, ["--dont-fork", "hist"])[1]), findings(said)

    def compare(case: tuple[str, Path]) -> None:
        old, new = _read(base, *case), _read(patched, *case)
        before.update(findings(old.stderr.decode(errors="replace")))
        after.update(findings(new.stderr.decode(errors="replace")))
        if old.returncode >= 0 and _masked(old.stdout) != _masked(new.stdout):
            sys.exit(f"bench-perf: under the sanitizers, 'perf {case[0]}' differs on {case[1]}")

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(compare, cases))
    if after - before:
        sys.exit(f"bench-perf: the sanitizers find new faults: {sorted(after - before)}")
    return after
