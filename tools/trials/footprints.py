"""Measures programs whose footprint is known by construction: idle and busy, as root and not."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from common.ratios import MAPBENCH, NOBODY, ROOT, busy_cores

MIB = 1 << 20


def prepare(folder: Path) -> dict[str, float]:
    """Returns each command's MiB. Anyone may run what it puts in the folder."""
    for name, flags in (("footprints", "-pie"), ("static", "-static")):
        subprocess.run(["cc", "-O1", "-D_GNU_SOURCE", "-pthread", "-fno-builtin", "-Wl,-z,now",
                        flags, ROOT / "tests/programs/footprints.c", "-o", folder / name],
                       check=True)
    (folder / "large").write_bytes(bytes(64 * MIB))
    shutil.copy(MAPBENCH, folder)
    shutil.copytree(MAPBENCH.parent / "lib", folder / "lib")
    folder.chmod(0o755)
    listed = subprocess.check_output([folder / "footprints"], text=True).splitlines()
    return {f"./footprints {name}": float(mib) for name, mib in map(str.split, listed)} | {
        "./static copies": 64}


def errors(folder: Path, known: dict[str, float], runs: int,
           prefix: list[str]) -> dict[str, list[float]]:
    """By command, each run's error as a share of what is allowed: 2% or 2 MiB."""
    done = subprocess.run([*prefix, folder / "mapbench", "run", "--json", "-r", str(runs), *known],
                          cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    found = {result["command"]: result for result in json.loads(done.stdout)["results"]}
    idle = found.pop("./footprints idle_children")["metrics"]["peak_footprint_bytes"]
    shares = {}
    for command, result in found.items():
        true = known[command] * MIB + (idle if command.endswith("page_tables") else 0)
        shares[command] = [(size - true) / max(2 * MIB, true / 50)
                           for size in result["runs"]["peak_footprint_bytes"]]
    return shares


def main(runs: int) -> int:
    missed = 0
    # Not in /tmp, which may be RAM.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        known = prepare(Path(name))
        prefixes: list[list[str]] = [[], NOBODY] if os.getuid() == 0 else [[]]
        for prefix in prefixes:
            for busy in (0, os.cpu_count() or 1):
                with busy_cores(busy):
                    shares = errors(Path(name), known, runs, prefix)
                wrong = {command: [round(share, 1) for share in found if abs(share) > 1]
                         for command, found in shares.items()
                         if any(abs(share) > 1 for share in found)}
                worst = max(abs(share) for found in shares.values() for share in found)
                print(f"{'nobody' if prefix else 'this user'}, {busy} busy cores: "
                      f"{len(shares)} programs, {runs} runs each; the worst error is "
                      f"{100 * worst:.0f}% of the allowed one", wrong or "", flush=True)
                missed += len(wrong)
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 20))
