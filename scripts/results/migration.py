"""Brings a stored result up to today's form as it is loaded. Nothing else knows of older ones."""

from collections import Counter
from typing import Any

from base import catalog


def _migrate_replay(result: dict[str, Any]) -> None:
    """The first results did not say what their trace was, and had one reference for all."""
    if "synthetic" in result:
        return
    result["synthetic"] = result.get("workload") in catalog.shapes
    if result.get("kind") == "replay" and result.get("strategy") != "perf":
        result["reference"] = f"{result.get('workload')}/perf/{result.get('allocator')}"


def _migrate_names(profile: dict[str, Any]) -> None:
    """The first profiles had only the allocating functions, under pprof's names for them."""
    profile.setdefault("stacks", {})
    if "callers" in profile:
        return
    functions = profile.setdefault("functions", {})
    profile |= {"callers": functions, "names_from": "pprof"}
    if profile.get("stripped"):
        profile["unnamed"] = {profile.get("program", "the program"): "it is stripped"}


def _migrate_sites(profile: dict[str, Any]) -> None:
    """A site once had all the bytes of its line, beside only the heaviest of its chains."""
    profile.setdefault("sites", [])
    if "scope" in profile:
        return
    sites = [site | {"called_from": ""} for site in profile["sites"]]
    listed: Counter[str] = Counter()
    for site in sites:
        listed[site["function"]] += site["bytes"]
    profile["sound_sites"] = sites + [
        {"function": function, "called_from": "", "bytes": size - listed[function]}
        for function, size in profile["callers"].items() if size > listed[function]]


def migrate(result: dict[str, Any]) -> None:
    if "workload" in result:
        _migrate_replay(result)
    for profile in result.get("profiles", []) + result.get("snapshots", []):
        _migrate_names(profile)
        _migrate_sites(profile)
