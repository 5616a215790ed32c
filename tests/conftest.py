import os
import re

import pytest

from support import ROOT, compile_program, mapbench, record

MAKEFILE = """\
all: $(patsubst %,%.o,1 2 3 4 5 6)
%.o:
\techo '#include <stdio.h>' | gcc -O2 -x c -c - -o $@ && ./family 3 1
"""


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Keeps perf's build-id cache, and the user's settings, out of the tests."""
    os.environ.setdefault("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
    os.environ.setdefault("GOCACHE", str(ROOT / "build/go-cache"))
    os.environ["HOME"] = str(tmp_path_factory.mktemp("home"))
    for name in ("HEAPPROFILE", "LD_PRELOAD", "MAKEFLAGS", "MAKELEVEL", "DEBUGINFOD_URLS"):
        os.environ.pop(name, None)


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("shared")


@pytest.fixture(scope="session")
def synth(folder):
    def make(shape, *options):
        path = folder / ("-".join([shape, *map(str, options)]) + ".data")
        if not path.exists():
            mapbench("synth", shape, *options, "-o", path)
        return path
    return make


@pytest.fixture(scope="session")
def small(synth):
    return lambda shape: synth(shape, "--forks", 1500 if shape != "jit" else 200, "--maps", 40,
                               "--samples", 5000)


@pytest.fixture(scope="session")
def planted(folder):
    return compile_program("planted.c", folder / "planted")


@pytest.fixture(scope="session")
def family(folder):
    return compile_program("family.cc", folder / "family")


@pytest.fixture(scope="session")
def recorded(folder, family):
    """A fresh recording of a parallel build, with the given options of perf record."""
    (folder / "Makefile").write_text(MAKEFILE)

    def make(*options):
        path = folder / ("recorded" + "".join(options).replace("/", "") + ".data")
        if not path.exists():
            record(path, *options, command=["make", "-s", "-r", "-B", "-j4"])
        return path
    return make


# What a CI machine may lack. Anything else that is skipped there has failed.
EXCUSED = re.compile("no CORPUS|the kernel refuses|knows the figures of perf|needs root"
                     "|no hardware breakpoints|newer than this perf|geckodriver")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI") and not EXCUSED.search(str(report.longrepr)):
        report.outcome = "failed"


def pytest_unconfigure(config):
    """Ends the output with a plain line of counts."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter:
        passed, failed, errors, skipped = (
            len(reporter.stats.get(key, [])) for key in ("passed", "failed", "error", "skipped"))
        print(f"{passed} passed, {failed + errors} failed" + f", {skipped} skipped" * bool(skipped))
