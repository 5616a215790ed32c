"""Tries the page profiler on Debian's own programs, unprivileged, and measures what it costs."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.overheads import Command, compare, small_build, under_run
from common.ratios import MAPBENCH, ROOT, interleaved, ratio, timed
from common.real_programs import call, free_port, prepared

MIB = 1 << 20
UNOWNED = ["(no owner)", "(RAM files, written or already there)"]
Json = dict[str, Any]


def pages(folder: Path, *words: str) -> Json:
    done = call(folder, "./mapbench", "run", "-r", "1", "--json", "--profiler", "pages", *words)
    if done.returncode:
        sys.exit(done.stderr)
    return dict(json.loads(done.stdout)["results"][0]["profiles"][0])


def check(is_met: bool, text: str) -> bool:
    print(f"{text}{'' if is_met else ': MISSED'}", flush=True)
    return is_met


def has_owners(name: str, profile: Json) -> bool:
    callers, total = profile["callers"], sum(profile["callers"].values())
    unowned = sum(callers.get(row, 0) for row in UNOWNED) / total
    return check(unowned <= 0.05, f"{name}: {1 - unowned:.1%} of {total / MIB:.1f} MiB has an "
                 f"owner, {callers['(page tables)'] / total:.1%} as page tables")


def collector_copies(folder: Path) -> bool:
    shutil.copy(ROOT / "examples/preload.py", folder)
    before, after = (pages(folder, f"/usr/bin/python3 preload.py {word}")
                     for word in ("", "freeze"))
    copied = [sum(profile["copied_by"].values()) for profile in (before, after)]
    by_collector = sum(size for stack, size in before["stacks"].items()
                       if re.search(";gc_collect[;_]", stack + ";"))
    return check(by_collector > 0.9 * copied[0] > 9 * copied[1],
                 f"Python: {copied[0] / MIB:.1f} MiB of copies, {by_collector / MIB:.1f} MiB in "
                 f"the collector; {copied[1] / MIB:.1f} MiB after gc.freeze()")


def redis_copies(folder: Path) -> bool:
    port = free_port()
    client = f"redis-cli -h 127.0.0.1 -p {port}"
    writes = f"redis-benchmark -h 127.0.0.1 -p {port} -q -t set -r 200000 -d 1000 -P 50"
    profile = pages(
        folder, f"redis-server --bind 127.0.0.1 --port {port} --save '' --logfile redis.log "
        "--rdb-key-save-delay 20", "--prepare", "rm -f dump.rdb redis.log", "--load",
        f"{writes} -n 400000 && {client} bgsave && {writes} -n 50000 && "
        f"until {client} info | grep -q bgsave_in_progress:0; do sleep 0.1; done")
    log = (folder / "redis.log").read_text()
    logged = int(re.findall(r"CoW for RDB: current (\d+) MB", log)[0])
    copied = sum(profile["copied_by"].values()) / MIB
    return check(abs(copied - logged) <= logged / 20,
                 f"Redis: {copied:.1f} MiB of copies, and {logged} MB in its log; by "
                 f"{list(profile['copied_by'])[:3]}")


def own_memory(folder: Path, command: Command) -> int:
    """The most anonymous memory that mapbench has while the command runs, by /proc."""
    most = 0
    with subprocess.Popen([MAPBENCH, "run", "-r", "1", "--profiler", "pages", "-o", folder / "own",
                           shlex.join(map(str, command))], stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as run:
        while run.poll() is None:
            status = Path(f"/proc/{run.pid}/status").read_text()
            if "perf_event" in Path(f"/proc/{run.pid}/maps").read_text():
                most = max([most, *map(int, re.findall(r"RssAnon:\s*(\d+)", status))])
            time.sleep(0.005)
    return most << 10


def costs(folder: Path) -> None:
    def filler(mib: int) -> Command:
        return ["/usr/bin/python3", "-c",
                f"rows = [str(i).ljust(200) for i in range({mib * 3960})]"]

    def profiled(command: Command) -> float:
        return under_run(command, "page_profile_cpu_seconds", "--profiler", "pages", "-o",
                         folder / "cost")

    for title, command in ("make -j4", small_build(folder)), ("Python, 200 MiB", filler(200)):
        compare(f"CPU time of {title}", partial(lambda words: timed(words).cpu, command),
                {"pages, mapbench's too": partial(profiled, command)})
    few, many = interleaved([partial(profiled, filler(100)), partial(profiled, filler(1000))])
    print(f"CPU time for ten times the faults: {ratio(many, few)}")
    small, large = (own_memory(folder, filler(mib)) for mib in (20, 1020))
    print(f"mapbench's own memory: {small / MIB:.1f} MiB, and {(large - small) / (1000 * MIB):.2%} "
          "of the footprint")


def main() -> None:
    with prepared() as (folder, workloads):
        met = [has_owners(name, pages(folder, *(word.replace("{n}", "50000") for word in words)))
               for name, words in workloads.items()]
        met += [collector_copies(folder), redis_copies(folder)]
        costs(folder)
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
