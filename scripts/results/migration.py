"""Brings stored results and baselines up to today's form. Nothing else knows of older ones."""

from collections import Counter
from typing import Any

from base import catalog
from results.chains import JOINT, SMALLER_ONES, Chains


def _migrate_replay(result: dict[str, Any]) -> None:
    """The first results did not say what their trace was, and had one reference for all."""
    if "synthetic" in result:
        return
    result["synthetic"] = result.get("workload") in catalog.shapes
    if result.get("kind") == "replay" and result.get("strategy") != "perf":
        result["reference"] = f"{result.get('workload')}/perf/{result.get('allocator')}"


def _migrate_policy(result: dict[str, Any]) -> None:
    """Only its name once told whether a strategy can change the output."""
    name, *policies = str(result.get("strategy")).split("+")
    if result.get("kind") == "replay":
        result.setdefault("exact", name not in ("clone", "skip-exec", "array-skip-exec")
                          and not {"fork-always", "exec-drops"} & set(policies))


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
    """A site once had all the bytes of its line, beside only the heaviest of its chains. Those
    profiles were all of one process. Their sites stay under another key, so nothing is lost."""
    profile.setdefault("sites", [])
    if "scope" in profile:
        return
    profile |= {"scope": "process", "heaviest_sites": profile["sites"]}
    sites = [site | {"called_from": ""} for site in profile["sites"]]
    listed: Counter[str] = Counter()
    for site in sites:
        listed[site["function"]] += site["bytes"]
    profile["sites"] = sites + [
        {"function": function, "called_from": "", "bytes": size - listed[function]}
        for function, size in profile["callers"].items() if size > listed[function]]


def migrate(result: dict[str, Any]) -> None:
    if "workload" in result:
        _migrate_replay(result)
        _migrate_policy(result)
    for profile in result.get("profiles", []) + result.get("snapshots", []):
        _migrate_names(profile)
        _migrate_sites(profile)


def migrate_baseline(entry: dict[str, Any]) -> None:
    """The key `stacks` gave all of a function's bytes to its heaviest chain."""
    stacks = entry.pop("stacks", None)
    if not stacks or "chains" in entry:
        return
    sizes: Chains = {SMALLER_ONES: max(entry.get("peak_heap_bytes", 0) - sum(stacks.values()), 0)}
    for chain, size in stacks.items():
        function = chain.split(JOINT)[0]
        sizes[function] = sizes.get(function, 0) + size
    entry["chains"] = sizes
