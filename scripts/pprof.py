"""Turns heap dumps into bytes by function, through pprof."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from failure import BrokenMeasurement
from files import write_text
from results import Json, Result

UNNAMED = "(the program, without symbols)"
ROW = re.compile(r"\s*(-?\d+)\s+\S+%\s+\S+%\s+-?\d+\s+\S+% (.+)")
# What a compiler adds to a name differs from build to build, and would split a function's row.
DECORATION = re.compile(r"( \(inline\)|@@?[\w.]+|\.(lto_priv|isra|part|constprop|cold)[.\d]*)+$")


def _guessed_names(profile: Json) -> set[str]:
    """pprof gives a stripped program's bytes to whatever exported name comes before them."""
    if not profile["stripped"]:
        return set()
    listed = subprocess.run(["nm", "--dynamic", "--defined-only", "--demangle", profile["program"]],
                            capture_output=True, text=True, errors="replace").stdout
    return {re.split(r"[(@]", line.split(" ", 2)[-1])[0] for line in listed.splitlines()}


def parse_top(text: str, guessed: set[str]) -> dict[str, int]:
    """Flat bytes by function from `pprof --text --show_bytes`, largest first."""
    functions: dict[str, int] = {}
    for found in filter(None, map(ROW.fullmatch, text.splitlines())):
        name = DECORATION.sub("", found[2].strip())
        name = UNNAMED if name in guessed else name
        functions[name] = functions.get(name, 0) + int(found[1])
    return dict(sorted(((name, size) for name, size in functions.items() if size),
                       key=lambda item: (-item[1], item[0])))


def _symbolize(profile: Json, folder: Path) -> None:
    dump = (folder / profile["dump"]).absolute()
    command = [profile["pprof"], "--text", "--show_bytes", profile["program"], str(dump)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace",
                          stdin=subprocess.DEVNULL)
    if done.returncode != 0:
        raise BrokenMeasurement(f"{profile['pprof']} failed on {dump}: {done.stderr[-400:]}")
    profile["functions"] = parse_top(done.stdout, _guessed_names(profile))
    profile["pprof_bytes"] = sum(profile["functions"].values())
    if not profile["sampled"] and profile["pprof_bytes"] != profile["dump_bytes"]:
        raise BrokenMeasurement(f"{profile['pprof']} finds {profile['pprof_bytes']} bytes in "
                                f"{dump}, which holds {profile['dump_bytes']}")
    label = "Sampled, so these are estimates.\n" if profile["sampled"] else ""
    label += "The program is stripped, so names in it are guesses.\n" * profile["stripped"]
    write_text(dump.with_suffix(".top.txt"), label + done.stdout)


def add_functions(results: list[Result], folder: Path) -> None:
    """Runs pprof on every profile, and leaves its table beside the dump."""
    profiles = [profile for result in results for profile in result.items("profiles")]
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        list(pool.map(lambda profile: _symbolize(profile, folder), profiles))
    finally:
        pool.shutdown(cancel_futures=True)
    for profile in profiles:
        profile["folder"] = str(folder)
