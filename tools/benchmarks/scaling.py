"""Measures how time and memory grow when a trace grows tenfold."""

import json
import random
import struct
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import Callable

from common.ratios import MAPBENCH, childrens_cpu_seconds, interleaved, ratio, timed

Maker = Callable[[int, Path], None]
CPUS = 8
IP_TID_TIME, CALLCHAIN = 0x7, 0x20
CONTEXT_USER = 2**64 - 512


def synthesized(words: str) -> Maker:
    """{} in `words` is the size."""
    def make(size: int, path: Path) -> None:
        subprocess.run([MAPBENCH, "synth", *words.replace("{}", str(size)).split(), "-o", path],
                       check=True)
    return make


def write_samples(path: Path, sample_type: int, bodies: list[bytes]) -> None:
    """A trace of nothing but user samples, in shapes that synth does not write."""
    attr = struct.pack("<IIQQQ", 1, 64, 0, 1, sample_type).ljust(64 + 16, b"\0")  # with no ids
    data = b"".join(struct.pack("<IHH", 9, 2, 8 + len(body)) + body for body in bodies)
    header = struct.pack("<8s6Q", b"PERFILE2", 104, len(attr), 104, len(attr), 104 + len(attr),
                         len(data))
    path.write_bytes(header.ljust(104, b"\0") + attr + data)


def without_rounds(is_shuffled: bool, size: int, path: Path) -> None:
    """Each CPU's samples follow the last one's, with no round marker."""
    times = [time for cpu in range(CPUS) for time in range(1 + cpu, size + 1, CPUS)]
    if is_shuffled:
        random.Random(1).shuffle(times)
    write_samples(path, IP_TID_TIME,
                  [struct.pack("<QIIQ", 0x1000 + time % 64, 7, 7, time) for time in times])


def recurring_stacks(depth: int, path: Path) -> None:
    """The same number of distinct stacks at any depth. synth's deeper programs also branch more."""
    dice = random.Random(1)
    stacks = [[0x1000 + 16 * dice.randrange(500) for _ in range(depth)] for _ in range(1000)]
    write_samples(path, IP_TID_TIME | CALLCHAIN, [
        struct.pack(f"<QIIQ2Q{depth}Q", stack[0], 7, 7, time, depth + 1, CONTEXT_USER, *stack)
        for time, stack in enumerate(dice.choices(stacks, k=100_000), 1)])


def make_pair(make: Maker, small: int, folder: Path) -> list[Path]:
    traces = [Path(tempfile.mkdtemp(dir=folder)) / "trace.data" for _ in range(2)]
    for trace, size in zip(traces, (small, 10 * small)):
        make(size, trace)
    return traces


def compare_replays(label: str, make: Maker, small: int, folder: Path, piped: bool = False) -> None:
    models = {}

    def replay(trace: Path) -> float:
        before = childrens_cpu_seconds()
        done = subprocess.run(
            [MAPBENCH, "replay", "-" if piped else trace, "--strategy", "lean", "--no-symbols",
             "--json"], input=trace.read_bytes() if piped else b"", stdout=subprocess.PIPE,
            check=True)
        metrics = json.loads(done.stdout)["results"][0]["metrics"]
        models[trace] = f"{metrics['peak_model_bytes'] / 1024:,.0f}"
        return childrens_cpu_seconds() - before

    before, after = interleaved([partial(replay, t) for t in make_pair(make, small, folder)])
    print(f"{label:40}{small:>9,}{ratio(after, before)}  {' to '.join(models.values())} KiB",
          flush=True)


def compare_reports(label: str, make: Maker, small: int, folder: Path, *flags: str) -> None:
    def report(trace: Path) -> float:
        return timed([MAPBENCH, "report", trace, *flags]).cpu

    before, after = interleaved([partial(report, t) for t in make_pair(make, small, folder)])
    print(f"{label:40}{small:>9,}{ratio(after, before)}", flush=True)


def main() -> None:
    prefork = "prefork --maps 800 --forks {} --samples {}"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print(f"{'lean: ten times the':40}{'from':>9}  CPU time, and model bytes")
        compare_replays("forks", synthesized(prefork), 10_000, folder)
        compare_replays("forks", synthesized(prefork), 100_000, folder)
        compare_replays("forks, through a pipe", synthesized(f"{prefork} --pipe"), 100_000, folder,
                        piped=True)
        compare_replays("overlapping JIT maps", synthesized("jit --maps {} --forks 0 --samples {}"),
                        20_000, folder)
        compare_replays("nested forks", synthesized(f"{prefork} --nested"), 10_000, folder)
        print(f"\n{'report: ten times the':40}{'from':>9}  CPU time")
        compare_reports("samples without rounds, by CPU", partial(without_rounds, False), 200_000,
                        folder)
        compare_reports("samples without rounds, shuffled", partial(without_rounds, True), 200_000,
                        folder)
        compare_reports("samples, with --children -g", synthesized("callgraph --samples {}"),
                        100_000, folder, "--children", "-g")
        compare_reports("depth of 1,000 recurring stacks", recurring_stacks, 20, folder,
                        "--children", "-g")
        compare_reports("depth, nearly every stack distinct",
                        synthesized("callgraph --samples 50000 --depth {}"), 20, folder,
                        "--children", "-g")


if __name__ == "__main__":
    main()
