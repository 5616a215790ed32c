"""Traces at both ends of each axis on which a patch trades, where it could cost and not save."""

import contextlib
import os
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from perf.synthetic import BASE, CALLCHAIN, MAP_BYTES, PID, USER_STACK, Trace, library

# Around the longest name that is packed, and where perf's 16-bit length of a name wraps.
LONG_NAMES = [4095, 4096, 65535, 65536, 66000, 69631]


@dataclass
class Shape:
    name: str
    trace: Path
    reading: str


class _Generator:
    def __init__(self, folder: Path, scale: float, cleanup: contextlib.ExitStack) -> None:
        self.folder, self.scale, self.cleanup = folder, scale, cleanup
        self.draw, self.shapes = random.Random(1), list[Shape]()
        self.code = folder / "code.so"
        self.starts = library(self.code, [f"f{number}" for number in range(20_000)])

    def times(self, count: int) -> range:
        return range(int(count * self.scale))

    def add(self, name: str, trace: Trace, *flags: str) -> None:
        """One shape for each of `flags`."""
        for words in flags or [""]:
            # The base keeps a mapped file in its RSS, which would hide the series' own costs. But
            # perf has no --children for a stream.
            has_children = trace.sample_type & CALLCHAIN and "--no-children" not in words
            path = (trace.write(self.folder / f"{name}.data") if has_children
                    else trace.write_stream(self.folder / f"{name}.stream"))
            self.shapes.append(Shape(f"{name} {words}".strip(), path,
                                     f"report --stdio --no-inline {words}"))

    def trace_in(self, binary: Path, extras: int = CALLCHAIN) -> Trace:
        trace = Trace(extras)
        trace.mmap(PID, binary)
        return trace

    def paths(self, name: str, samples: int, depth: int, distinct: int, among: int,
              *flags: str) -> None:
        """Each path has `among` functions to choose from for each of its innermost four frames."""
        trunk = self.starts[-depth:][4:]
        paths = [self.draw.choices(self.starts[:among], k=4) + trunk
                 for _ in range(min(distinct, len(self.times(samples))))]
        trace = self.trace_in(self.code)
        for number in self.times(samples):
            leaf, *callers = paths[number % len(paths)]
            trace.sample([leaf + self.draw.randrange(16), *callers])
        self.add(name, trace, *flags)

    def call_chains(self) -> None:
        self.paths("one-path", 60_000, 40, 1, 1000, "--no-children")
        self.paths("few-deep-paths", 3_000, 100, 3, 1000)
        self.paths("repeated-paths", 60_000, 10, 2_000, 50, "", "--no-children")
        self.paths("distinct-deep-paths", 1_500, 100, 1_500, 30, "", "-g callee")
        self.paths("distinct-long-paths", 15_000, 100, 15_000, 30, "--no-children -g callee",
                   "--no-children -g caller")
        self.paths("all-rows-shown", 30_000, 12, 30_000, 100, "", "-g graph,0.0001", "-g fractal")
        self.paths("few-rows-shown", 30_000, 8, 30_000, 15_000)

        trace = self.trace_in(self.code)
        for _ in self.times(8_000):
            trace.sample(self.draw.choices(self.starts[:3], k=self.draw.randrange(1, 100)))
        self.add("recursion", trace)

        trace = self.trace_in(self.code)
        for _ in self.times(30_000):
            trace.sample([self.starts[0], *(self.draw.randrange(1 << 46) for _ in range(3))])
        self.add("unresolved-callers", trace)

    def table(self, name: str, names: list[str], samples: int, size: int, offset: int = 0,
              shuffled: bool = False) -> None:
        binary = self.folder / f"{name}.so"
        starts, trace = library(binary, names, size, shuffled), self.trace_in(binary, extras=0)
        for start in self.draw.choices(starts, k=samples):
            trace.sample([start + offset])
        self.add(name, trace)

    def symbols(self) -> None:
        names = [f"s{self.draw.getrandbits(self.draw.randrange(64, 256)):x}"
                 for _ in self.times(150_000)]
        some = names[:len(names) // 5]
        self.table("few-symbols-hit", names, 100, 16)
        self.table("shuffled-symbols", names, 100, 16, shuffled=True)
        self.table("all-symbols-hit", some, 4 * len(some), 16)
        self.table("overlapping-symbols", names, 1_000, 40)
        self.table("between-symbols", some, 2 * len(some), 8, offset=12)
        self.table("long-names", [f"{'n' * (length - 5)}{number:05}" for number, length
                                  in enumerate(LONG_NAMES * 2 + [200] * len(some))], 100, 16)

    def jit(self, name: str, pid: int, functions_per_place: int) -> None:
        """perf looks for a JIT's map in /tmp alone."""
        places = [number // functions_per_place * 64 for number in self.times(200_000)]
        self.draw.shuffle(places)
        listing = Path(f"/tmp/perf-{pid}.map")
        with listing.open("x") as file:
            self.cleanup.callback(listing.unlink)
            file.writelines(f"{BASE + place:x} {64 * functions_per_place:x} "
                            f"JS:*fn{self.draw.getrandbits(64):x}\n" for place in places)
        trace = Trace(extras=0)
        trace.mmap(pid, "//anon")
        for place in places[:1_000]:
            trace.sample([place], pid)
        self.add(name, trace)

    def plugins(self) -> None:
        """Each takes the last one's address. The second has code where the first has none."""
        starts = {path: library(path, [f"{path.stem}{number}" for number in range(count)],
                                unwindable=True)
                  for path, count in [(self.folder / "one.so", 4), (self.folder / "two.so", 40)]}
        trace = Trace(CALLCHAIN | USER_STACK)
        for number in self.times(600):
            pid = PID + 1 + number
            trace.fork(pid, pid)
            for plugin in self.draw.choices([*starts], k=4):
                trace.mmap(pid, plugin)
                for _ in range(5):
                    trace.sample_stack(self.draw.choices(starts[plugin], k=4), pid)
            trace.exit(pid, pid)
        self.add("plugins-swapped", trace)

    def tasks(self) -> None:
        other = self.folder / "other.so"
        library(other, [f"g{number}" for number in range(100)])
        trace = self.trace_in(self.code)
        for number in range(1, 40):
            trace.mmap(PID, other, BASE + number * MAP_BYTES, 4096)
        for number in self.times(10_000):
            pid, base = PID + 1 + number, BASE + self.draw.randrange(1 << 16) * 4096
            trace.fork(pid, pid)
            trace.sample(self.starts[:6], pid)
            trace.comm(pid, f"program{number % 3}", is_exec=True)
            for binary in other, self.code:
                trace.mmap(pid, binary, base, 64 * MAP_BYTES)
                trace.sample(self.starts[:30], pid, base=base)
            trace.exit(pid, pid)
        self.add("addresses-reused", trace, "", "--no-children")

        trace = self.trace_in(self.code)
        for number in self.times(30_000):
            trace.fork(PID, PID + 1 + number)
            trace.sample(self.starts[number % 5:number % 5 + 5], tid=PID + 1 + number)
        self.add("threads", trace, "", "--sort pid,sym")


@contextlib.contextmanager
def generated(folder: Path, scale: float) -> Iterator[list[Shape]]:
    """At a scale of 1, perf takes about half a second on each."""
    folder.mkdir()
    with contextlib.ExitStack() as cleanup:
        generator = _Generator(folder, scale, cleanup)
        generator.call_chains()
        generator.symbols()
        # These pids are no other run's.
        generator.jit("jit-map", PID + 2 * os.getpid(), 1)
        generator.jit("jit-map-reused", PID + 2 * os.getpid() + 1, 4)
        generator.plugins()
        generator.tasks()
        yield generator.shapes
