"""Runs other people's tests alone, under run, and with stacks. Each way must end the same."""

import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple, Sequence

from common.ratios import MAPBENCH

PYTHON_TESTS = ("thread", "threading", "fork1", "wait4", "subprocess", "signal", "select", "epoll",
                "poll", "ctypes")
GOOGLETEST = "/usr/src/googletest/googletest"
GOOGLETEST_FILES = ("src/gtest-all", "src/gtest_main", "test/googletest-port-test",
                    "test/googletest-death-test-test")
GO_PACKAGES = ("sync", "context")
WAYS: tuple[list[str] | None, ...] = (None, [], ["--profile", "-o", "out"])


class Suite(NamedTuple):
    command: str
    pattern: str  # of its verdicts
    build: Sequence[str] = ("true",)


SUITES = {
    "C++ googletest": Suite(
        "./gtest", r"(?m)^\[ +(?P<verdict>OK|FAILED) +\] (?P<test>\S+)",
        ["g++", "-g", "-pthread", f"-I{GOOGLETEST}", f"-I{GOOGLETEST}/include", "-o", "gtest",
         *(f"{GOOGLETEST}/{name}.cc" for name in GOOGLETEST_FILES)]),
    **{f"Go {package}": Suite(f"./{package} -test.v -test.short",
                              r"--- (?P<verdict>\w+): (?P<test>\S+)",
                              ["go", "test", "-c", "-o", package, package])
       for package in GO_PACKAGES},
    **{f"CPython {name}": Suite(
        f"/usr/bin/python3 -m test -v test_{name}",
        r"(?ms)^\w+ \((?P<test>[\w.]+)\).*?\b(?P<verdict>ok$|FAIL$|ERROR$|skipped|expected)")
       for name in PYTHON_TESTS}}


def verdicts(folder: Path, command: str, pattern: str, flags: list[str] | None) -> dict[str, str]:
    """Without flags, alone."""
    line = f"{command} >log 2>&1 </dev/null"
    words = ["sh", "-c", line] if flags is None else [
        str(MAPBENCH), "run", "--once", "-i", "-S", "sh", "--timeout", "600", *flags, line]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    if flags is not None and done.returncode:
        print(f"  {shlex.join(words[1:])}: {done.stderr.strip()}")
    return {found["test"]: found["verdict"]
            for found in re.finditer(pattern, (folder / "log").read_text(errors="replace"))}


def main(wanted: list[str]) -> int:
    differing = 0
    with tempfile.TemporaryDirectory() as name:
        for suite, (command, pattern, build) in SUITES.items():
            if wanted and not any(word in suite for word in wanted):
                continue
            subprocess.run(build, cwd=name, check=True)
            alone, *others = (verdicts(Path(name), command, pattern, flags) for flags in WAYS)
            odd = {test: [way.get(test) for way in (alone, *others)]
                   for test in set(alone).union(*others)
                   if any(way.get(test) != alone.get(test) for way in others)}
            print(f"{suite:20}{len(alone):5} tests, {len(odd)} differ", odd or "", flush=True)
            differing += len(odd) + (not alone)
    return int(differing > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
