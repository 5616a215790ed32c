"""A profile on the page: its tables, its flame graphs and its files."""

import os
import re
from pathlib import Path

from page import flames, markup
from page.markup import anchor, folded
from results.results import Json, Result
from views import profile_tables

PPROF_LINES = 25
PPROF_BYTES = 1 << 16
MOMENTS = {None: "at its peak", "end": "at the end"}


def _own_file(result: Result, name: str | None) -> Path | None:
    """Results may come from anyone, so only a file in their own folder of profiles counts."""
    if not name or not re.fullmatch(r"profiles/[\w.+-]+", name):
        return None
    path = result.folder / name
    return path if os.path.isfile(path) and not path.is_symlink() else None


def _subject(profile: Json) -> str:
    """What it is of, and at which moment."""
    what = ("footprint" if profile.get("profiler") in ("pages", "holders") else
            "heap of all processes" if profile.get("scope") == "tree" else "heap")
    if profile.get("moment") == "growth":
        return f"What the {what} gained in the last {profile.get('seconds', 0):.1f} s"
    return f"The {what} {MOMENTS[profile.get('moment')]}"


def flame(result: Result, profile: Json) -> str:
    return flames.graph(f"{_subject(profile)}: {profile_tables.label(result, profile)}",
                        profile["stacks"])


def flame_difference(reference: Result, base: Json, result: Result, profile: Json) -> str:
    """Two growths are over different times, so their bytes do not compare."""
    if not base["stacks"] or not profile["stacks"] or "seconds" in profile:
        return ""
    return flames.graph(f"{_subject(profile)}, from {profile_tables.label(reference, base)} to "
                        f"{profile_tables.label(result, profile)}", profile["stacks"],
                        base["stacks"], bool(profile.get("sampled")))


def files(result: Result, profile: Json, folder: Path) -> str:
    paths = {key: path for key in ("dump", "proto", "folded", "top")
             if (path := _own_file(result, profile.get(key)))}
    top = ""
    if "top" in paths:
        with paths["top"].open(errors="replace") as file:
            top = "\n".join(file.read(PPROF_BYTES).splitlines()[:PPROF_LINES])
    return (folded("pprof's own table", markup.preformatted(top, "mail", "pprof's table"))
            + markup.links({path.name: os.path.relpath(path, folder) for path in paths.values()}))


def _whole(result: Result, profile: Json, results: list[Result], folder: Path) -> str:
    base = profile_tables.base_of(result, profile, results)
    return (markup.tables(profile_tables.of_profile(result, profile, results))
            + flame(result, profile) + (flame_difference(*base, result, profile) if base else "")
            + files(result, profile, folder))


def of_results(shown: list[Result], results: list[Result], folder: Path) -> str:
    return "".join(_whole(result, profile, results, folder)
                   for result in shown for profile in profile_tables.profiles_of(result))


def key(result: Result) -> str:
    """A strategy's profiles are shown together, whichever allocator each came from."""
    is_replay = result.text("kind") == "replay"
    return anchor("profile", f"{result.text('workload')}/{result.text('strategy')}" if is_replay
                  else result.name)
