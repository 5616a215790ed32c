"""Generates programs that reuse freed memory, fork, map and leak, and checks that the table of
holders adds up, leads with what was planted, and spares the functions that hold nothing."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common.ratios import MAPBENCH

MIB = 1 << 20
ALLOCATORS = ("glibc", "jemalloc", "tcmalloc", "mimalloc")
AT_ONCE = 10  # programs in one invocation
SUM_ERROR, PLANTED_ERROR, INNOCENT_SHARE = 0.01, 0.03, 0.01
# jemalloc returns pages as time passes, so that two executions would differ by themselves.
NO_DECAY = "MALLOC_CONF=dirty_decay_ms:-1"
SIZES = (48, 100, 500, 3000, 20_000, 100_000, MIB)
HEAD = """#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
void *volatile seen, *list, *area;
void idle_scratch(size_t size) { free(seen = memset(malloc(size), 1, size)); }
void idle_reserve(void) { seen = malloc(200 << 20); }
void tidy(void) { for (void *next; list; list = next) next = *(void **)list, free(list); }
void idle_start_up(void) {
    for (int i = 0; i < 4000; i++) {
        void **block = memset(malloc(1000), 1, 1000);
        *block = list, list = block;
    }
    tidy();
}
"""
KEEP = """void %(name)s(void) {
    for (long i = 0; i < %(count)d; i++) {
        if (i %% %(period)d == 0) idle_scratch(%(scratch)d);
        void **block = memset(malloc(%(size)d), 1, %(size)d);
        *block = list, list = block;
    }
}"""
MAP = """void %(name)s(void) {
    area = memset(mmap(0, %(bytes)d, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, %(bytes)d);
}"""
WRITE = "void planted(void) { for (long i = 0; i < %d; i += 4096) ((char *)area)[i] = 2; }"
MAIN = """int main(void) {
    int ready[2], leave[2];
    char byte;
    if (pipe(ready) || pipe(leave)) return 1;
    %(parent)s
    for (int i = 0; i < %(workers)d; i++)
        if (!fork()) {
            close(leave[1]);
            %(worker)s
            _exit(write(ready[1], "", 1) != 1 || read(leave[0], &byte, 1));
        }
    for (int i = 0; i < %(workers)d; i++)
        if (read(ready[0], &byte, 1) != 1) return 1;
    close(leave[1]);
    while (wait(0) > 0) {}
    %(end)s
}
"""


@dataclass
class Program:
    source: str
    kind: str  # of what the function "planted" holds
    size: int


def _holder(dice: random.Random, name: str, kind: str, size: int) -> tuple[str, int]:
    if kind == "pages":
        return MAP % {"name": name, "bytes": size}, size
    each = dice.choice(SIZES)
    return KEEP % {"name": name, "size": each, "count": size // each,
                   "period": max(20_000 // each, 1),
                   "scratch": dice.randrange(1000, 65536)}, size // each * each


def generate(seed: int) -> Program:
    dice = random.Random(seed)
    kind = dice.choice(["blocks", "blocks", "pages", "copies"])
    workers = dice.randint(2, 3) if kind == "copies" else dice.choice([0, 0, 1, 3])
    in_worker = kind == "copies" or workers > 0 and dice.random() < 0.5
    copies = workers if in_worker else 1
    size = dice.randint(24, 48) // copies * MIB
    calls: dict[bool, list[str]] = {False: [], True: []}
    functions = []
    for number in range(dice.randint(1, 4)):
        is_workers = workers > 0 and kind != "copies" and dice.random() < 0.4
        functions.append(_holder(dice, f"other{number}", dice.choice(["blocks", "pages"]),
                                 dice.randint(1, 4) * MIB)[0])
        calls[is_workers].append(f"other{number}();")
    if kind == "copies":
        functions += [_holder(dice, "load", "pages", size)[0], WRITE % size]
        calls[False].append("load();")
    else:
        text, size = _holder(dice, "planted", kind, size)
        functions.append(text)
    calls[in_worker].insert(dice.randint(0, len(calls[in_worker])), "planted();")
    start = dice.sample(["idle_reserve();", "idle_start_up();"], dice.randint(0, 2))
    main = MAIN % {"parent": " ".join(start + calls[False]), "worker": " ".join(calls[True]),
                   "workers": workers, "end": dice.choice(["", "tidy();"])}
    return Program("\n".join([HEAD, *functions, main]), kind, size * copies)


def errors(program: Program, result: dict[str, Any]) -> tuple[float, float, float]:
    """Of the sum and of the first row, and the largest share of a function that holds nothing."""
    rows, footprint = result["holders"], result["metrics"]["peak_footprint_bytes"]
    is_first = (rows[0].get("function"), rows[0]["kind"]) == ("planted", program.kind)
    idle = [sum(row["bytes"] for row in rows if row.get("function") == name)
            for name in ("idle_scratch", "idle_reserve", "idle_start_up")]
    return (abs(sum(row["bytes"] for row in rows) / footprint - 1),
            abs(rows[0]["bytes"] / program.size - 1) if is_first else 1, max(idle) / footprint)


def trial(seeds: range, allocator: str, folder: Path,
          mapbench: Path = MAPBENCH) -> dict[int, tuple[float, float, float]]:
    programs = {seed: generate(seed) for seed in seeds}
    for seed, program in programs.items():
        subprocess.run(["cc", "-g", "-fno-builtin", "-xc", "-", "-o", folder / str(seed)],
                       input=program.source, text=True, check=True)
    said = subprocess.run([mapbench, "run", "-r1", "--steady", "--profile", "--json", "--allocator",
                           allocator, "--env", NO_DECAY, *(f"./{seed}" for seed in seeds)],
                          cwd=folder, text=True, capture_output=True)
    if said.returncode:
        sys.exit(said.stderr)
    return {seed: errors(programs[seed], result)
            for seed, result in zip(seeds, json.loads(said.stdout)["results"])}


def is_within(found: tuple[float, float, float]) -> bool:
    return found[0] <= SUM_ERROR and found[1] <= PLANTED_ERROR and found[2] <= INNOCENT_SHARE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=200)
    count = parser.parse_args().programs
    found: dict[int, tuple[float, float, float]] = {}
    for first in range(0, count, AT_ONCE):
        allocator = ALLOCATORS[first // AT_ONCE % len(ALLOCATORS)]
        with tempfile.TemporaryDirectory() as folder:
            batch = trial(range(first, min(first + AT_ONCE, count)), allocator, Path(folder))
        for seed, figures in batch.items():
            if not is_within(figures):
                print(f"program {seed} under {allocator}:", *(f"{x:.1%}" for x in figures),
                      flush=True)
        found |= batch
    good = sum(map(is_within, found.values()))
    print("{} of {} within bounds; at worst the sum is off by {:.2%}, the planted holder by "
          "{:.2%}, and an idle function has {:.2%}".format(good, count,
                                                           *map(max, zip(*found.values()))))
    sys.exit(good < count)


if __name__ == "__main__":
    main()
