"""Measures what being measured costs a program, beside other heap profilers."""

import json
import shlex
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import Callable

from common.ratios import MAPBENCH, ROOT, interleaved, ratio, timed

Command = list[str | Path]


def under_run(command: Command, metric: str, *flags: str | Path) -> float:
    """The program's own time, without what mapbench does after it has ended."""
    output = subprocess.check_output(
        [MAPBENCH, "run", "--runs", "1", "--json", *flags, shlex.join(map(str, command))],
        stderr=subprocess.DEVNULL)
    return float(json.loads(output)["results"][0]["metrics"][metric])


def compare(title: str, alone: Callable[[], float], ways: dict[str, Callable[[], float]]) -> None:
    base, *others = interleaved([alone, *ways.values()])
    print(f"{title}, against {min(base):.2f} s alone")
    for label, runs in zip(ways, others):
        print(f"  {label:24}{ratio(runs, base)}", flush=True)


def compare_profilers(title: str, command: Command, folder: Path) -> None:
    def cpu(*before: str | Path) -> float:
        return timed([*before, *command]).cpu

    probed = partial(under_run, command, "probed_cpu_seconds", "--once")
    compare(f"CPU time of {title}", cpu, {
        "mapbench, counting": probed,
        "mapbench, with stacks": partial(probed, "--profiler", "exact", "-o", folder / "run"),
        "heaptrack": partial(cpu, "heaptrack", "-o", folder / "heaptrack")})
    # Once only, as it takes minutes.
    slowest = cpu("env", "LD_PRELOAD=libtcmalloc.so.4", "TCMALLOC_STACKTRACE_METHOD=libgcc",
                  f"HEAPPROFILE={folder}/dump")
    print(f"  {'HEAPPROFILE':24}{slowest / cpu():6.2f}x (one pair)", flush=True)


def small_build(folder: Path) -> Command:
    sources = sorted((ROOT / "harness/base").glob("*.c"))
    (folder / "Makefile").write_text(
        f"VPATH = {ROOT}/harness/base\nCFLAGS = -O2 -D_GNU_SOURCE -I{ROOT}/harness\n"
        f"all: {' '.join(source.stem + '.o' for source in sources)}\n")
    return ["make", "-B", "-j4", "-C", folder]


def compare_watching(load: Path, folder: Path) -> None:
    trees: dict[str, Command] = {"make -j4": small_build(folder),
                                 "a tree of 200 processes": [load, "tree", "200"]}
    for title, tree in trees.items():
        compare(f"Wall time of {title}", partial(lambda command: timed(command).wall, tree),
                {"watched": partial(under_run, tree, "wall_seconds")})


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        trace, load = folder / "build.data", folder / "load"
        subprocess.run(["zstd", "-qd", ROOT / "workloads/recordings/kernel-build.data.zst", "-o",
                        trace], check=True)
        subprocess.run(["cc", "-O2", "-g", "-pthread", ROOT / "tools/benchmarks/load.c", "-o",
                        load],
                       check=True)
        compare_watching(load, folder)
        compare_profilers("perf report on the kernel build",
                          ["perf", "report", "--stdio", "-i", trace], folder)
        compare_profilers("a malloc loop in two threads", [load, "threads"], folder)


if __name__ == "__main__":
    main()
