"""What the execution behind run --savings costs: savings_cost.py ['COMMAND'...]"""

import json
import random
import shlex
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from common.ratios import MAPBENCH, interleaved, ratio, timed

USERS = 60_000


def run(command: str, *options: str) -> list[str]:
    return [str(MAPBENCH), "run", "--json", "-r1", *options, command]


def cpu(words: list[str]) -> float:
    return timed(words).cpu


def added_cpu(command: str) -> float:
    return cpu(run(command, "--savings")) - cpu(run(command))


def footprint(words: list[str]) -> int:
    """Of the whole tree, mapbench included. It is polled, as a process can have only one tracer."""
    outer = [str(MAPBENCH), "run", "--json", "--watcher", "poll", "-r1", shlex.join(words)]
    result: dict[str, Any] = json.loads(subprocess.check_output(outer, stderr=subprocess.DEVNULL))
    return int(result["results"][0]["metrics"]["peak_footprint_bytes"])


def jq_command(folder: Path, users: int) -> str:
    rng = random.Random(1)
    path = folder / f"{users}.json"
    path.write_text(json.dumps([
        {"id": i, "name": f"user{i}",
         "city": rng.choice(["Oslo", "Lima", "Kyiv", "Perth", "Quito"]),
         "active": rng.random() < 0.5,
         "tags": rng.sample(["red", "green", "blue", "new", "old"], rng.randint(1, 3)),
         "score": rng.randint(0, 999)} for i in range(users)]))
    return f"jq -c sort_by(.score)[] {path}"


def main(more: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        jq, small_jq = (jq_command(Path(name), users) for users in (USERS, USERS // 10))
        for command in (jq, *more):
            alone, added = interleaved([partial(cpu, shlex.split(command)),
                                        partial(added_cpu, command)])
            memory = footprint(run(command, "--savings")) / footprint(shlex.split(command)) - 1
            print(f"{command}\n  CPU time {ratio(added, alone)}, memory {memory:+.0%}", flush=True)
        small, large = interleaved([partial(added_cpu, small_jq), partial(added_cpu, jq)])
        print(f"ten times the blocks: {ratio(large, small)}")


if __name__ == "__main__":
    main(sys.argv[1:])
