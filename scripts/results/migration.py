"""Brings a stored result up to today's form as it is loaded. Nothing else knows of older ones."""

from typing import Any

from base import catalog


def _migrate_replay(result: dict[str, Any]) -> None:
    """The first results did not say what their trace was, and had one reference for all."""
    if "synthetic" in result:
        return
    result["synthetic"] = result.get("workload") in catalog.shapes
    if result.get("kind") == "replay" and result.get("strategy") != "perf":
        result["reference"] = f"{result.get('workload')}/perf/{result.get('allocator')}"


def _migrate_profile(profile: dict[str, Any]) -> None:
    """The first profiles had only the allocating functions, under pprof's names for them."""
    profile.setdefault("stacks", {})
    profile.setdefault("sites", [])
    if "callers" in profile:
        return
    functions = profile.setdefault("functions", {})
    profile |= {"callers": functions, "names_from": "pprof"}
    if profile.get("stripped"):
        profile["unnamed"] = {profile.get("program", "the program"): "it is stripped"}


def migrate(result: dict[str, Any]) -> None:
    if "workload" in result:
        _migrate_replay(result)
    for profile in result.get("profiles", []):
        _migrate_profile(profile)
