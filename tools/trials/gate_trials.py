"""Tries the default gate on real programs: unchanged, 25% larger, and less so."""

import json
import sys
from pathlib import Path

from common.real_programs import call, prepared

TRIALS = 30
SIZE = 60_000
GROWTHS = (4, 8, 12, 16, 20)


def measure(folder: Path, words: list[str], size: float, runs: int = 1) -> float:
    done = call(folder, "./mapbench", "run", "--json", "-r", str(runs), "-n", "app",
                *(word.replace("{n}", str(int(size))) for word in words))
    if done.returncode:
        sys.exit(done.stderr)
    (folder / "now.json").write_text(done.stdout)
    return float(json.loads(done.stdout)["results"][0]["metrics"]["peak_footprint_bytes"])


def trial(folder: Path, name: str, words: list[str], count: int) -> bool:
    def gate(*flags: str) -> str:
        done = call(folder, "./mapbench", "gate", "now.json", "-b", f"{name}.toml", *flags)
        if done.returncode > 1:
            sys.exit(done.stdout + done.stderr)
        return done.stdout

    def failures(percent: float, times: int) -> int:
        found = 0
        for _ in range(times):
            measure(folder, words, SIZE + base * percent / 100 / slope)
            verdict = gate()
            found += "FAIL:" in verdict
            if "FAIL:" in verdict and not percent:
                print(verdict, end="")
        return found

    larger = measure(folder, words, 1.5 * SIZE, 3)
    base = measure(folder, words, SIZE, 5)
    slope = (larger - base) / (SIZE / 2)
    gate("--update")
    false_alarms, caught = failures(0, count), failures(25, count)
    smallest = next((growth for growth in GROWTHS if failures(growth, 3) == 3), 25)
    print(f"{name:11}{base / 2**20:6.1f} MiB; unchanged, {count - false_alarms} of {count} pass; "
          f"25% larger, {caught} of {count} fail; it catches {smallest}% three times of three",
          flush=True)
    return not false_alarms and caught == count


def main(wanted: list[str]) -> int:
    with prepared() as (folder, workloads):
        return int(not all([trial(folder, name, workloads[name], TRIALS)
                            for name in wanted or workloads]))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
