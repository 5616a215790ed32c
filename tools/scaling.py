"""Measures how lean's time and memory grow when a trace grows tenfold."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable

MAPBENCH = str(Path(__file__).parent.parent / "build" / "mapbench")
ROUNDS = 5

Maker = Callable[[int], list[str]]


def forks(count: int) -> list[str]:
    return ["prefork", "--maps", "800", "--forks", str(count), "--samples", str(count)]


def jit_maps(count: int) -> list[str]:
    return ["jit", "--maps", str(count), "--forks", "0", "--samples", str(count)]


def nested(count: int) -> list[str]:
    return ["prefork", "--nested", "--maps", "800", "--forks", str(count), "--samples", str(count)]


def replay(trace: Path, through_pipe: bool) -> dict[str, float]:
    command = [MAPBENCH, "replay", "-" if through_pipe else str(trace), "--strategy", "lean",
               "--no-symbols", "--json"]
    done = subprocess.run(command, input=trace.read_bytes() if through_pipe else b"",
                          stdout=subprocess.PIPE, check=True)
    return dict(json.loads(done.stdout)["results"][0]["metrics"])


def compare(label: str, make: Maker, small: int, folder: Path, through_pipe: bool = False) -> None:
    traces = [folder / "small.data", folder / "large.data"]
    for trace, count in zip(traces, (small, 10 * small)):
        subprocess.run([MAPBENCH, "synth", *make(count), "-o", str(trace),
                        *(["--pipe"] if through_pipe else [])], check=True)
    rounds = [[replay(trace, through_pipe) for trace in traces] for _ in range(ROUNDS)]
    ratio = statistics.median(b["wall_seconds"] / a["wall_seconds"] for a, b in rounds)
    models = " to ".join(f"{run['peak_model_bytes'] / 1024:,.0f}" for run in rounds[0])
    print(f"{label:22}{small:>8,} to {10 * small:>9,}{ratio:7.1f}x time   model {models} KiB")
    sys.stdout.flush()


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compare("forks", forks, 10_000, folder)
        compare("forks", forks, 100_000, folder)
        compare("forks, through a pipe", forks, 100_000, folder, through_pipe=True)
        compare("overlapping JIT maps", jit_maps, 20_000, folder)
        compare("nested forks", nested, 10_000, folder)


if __name__ == "__main__":
    main()
