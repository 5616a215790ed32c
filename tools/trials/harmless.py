"""Generates programs of threads, forks, signals, timeouts and blocking I/O, and checks that each
sees the same when it is measured as when it runs alone."""

import argparse
import difflib
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable

from common.ratios import MAPBENCH

WAYS: dict[str, list[str]] = {"run": [], "--profile": ["--profile"],
                              "--watcher poll": ["--watcher", "poll"]}
SCENES: list[Callable[[random.Random], str]] = [
    lambda dice: f"long_write({dice.randrange(4)}, {dice.randrange(300, 900)})",
    lambda dice: f"read_all({dice.randrange(8, 64)})",
    lambda dice: f"read_endless({dice.randrange(2)}, {dice.randrange(1000, 4000)})",
    lambda dice: f"time_out({dice.randrange(2)}, {dice.randrange(5, 40)})",
    lambda dice: "be_interrupted()",
    lambda dice: f"spike({dice.randrange(100, 8000)})",
    lambda dice: f"run_child({dice.randrange(2)}, {dice.randrange(100)})",
    lambda dice: "control_job()",
]


def source_of(lanes: list[list[str]], noise_microseconds: int) -> str:
    bodies = [f"static void lane{i}(void) {{ {'; '.join(scenes)}; }}"
              for i, scenes in enumerate(lanes)]
    table = ", ".join(f"{{lane{i}, {noise_microseconds}}}" for i in range(len(lanes)))
    return "\n".join(['#include "scenes.h"', *bodies, "int main(void) {",
                      f'return play((struct lane[]){{{table}}}, {len(lanes)}, "story"); }}\n'])


def generate(seed: int) -> str:
    dice = random.Random(seed)
    return source_of([[dice.choice(SCENES)(dice) for _ in range(dice.randrange(2, 6))]
                      for _ in range(dice.randrange(1, 5))], dice.randrange(1000, 6000))


def differences(source: str, folder: Path, mapbench: Path = MAPBENCH) -> list[str]:
    """What any execution under any way of measuring saw otherwise, or why it failed."""
    subprocess.run(["cc", "-D_GNU_SOURCE", "-g", "-pthread", f"-I{Path(__file__).parent}", "-xc",
                    "-", "-o", folder / "app"], input=source, text=True, check=True)

    def story_of(*command: str | Path) -> list[str]:
        (folder / "story").write_text("")
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        return (folder / "story").read_text().splitlines() + [done.stderr] * bool(done.returncode)

    alone, found = story_of("./app"), []
    for way, flags in WAYS.items():
        story = story_of(mapbench, "run", "-r", "1", "--timeout", "60", "--json", *flags, "./app")
        expected = alone * max(story.count("lane 0"), 1)
        found += [f"{way}: {line}" for line in difflib.ndiff(expected, story) if line[0] in "+-"]
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=300)
    options, failures = parser.parse_args(), 0
    for seed in range(options.first, options.first + options.count):
        with tempfile.TemporaryDirectory() as folder:
            found = differences(generate(seed), Path(folder))
        failures += bool(found)
        for line in found:
            print(f"seed {seed}, {line}", flush=True)
    print(f"{options.count - failures} of {options.count} programs saw the same as alone")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
