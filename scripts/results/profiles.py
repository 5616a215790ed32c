"""A result's heap profiles by view: "peak", "tree", "end" or "growth"."""

from results.chains import JOINT, Chains
from results.results import Json, Result

VIEW_METRICS = {"end": "final_heap_bytes", "growth": "footprint_growth_bytes_per_second"}


def view_of(profile: Json) -> str:
    return str(profile.get("moment") or ("tree" if profile.get("scope") == "tree" else "peak"))


def view_of_metric(metric: str) -> str:
    return ("growth" if metric == VIEW_METRICS["growth"] else "end" if metric.startswith("final_")
            else "tree" if "tree" in metric or "footprint" in metric else "peak")


def sites_of(profile: Json) -> list[Json]:
    return list(profile.get("sound_sites", profile.get("sites", [])))


def chains_of(profile: Json) -> Chains:
    """Under names that hold across builds. Those of a growth are by second."""
    sizes: Chains = {}
    for site in sites_of(profile):
        size = round(site["bytes"] / profile.get("seconds", 1))
        sizes[stack_name(site)] = sizes.get(stack_name(site), 0) + size
    return sizes


def stack_name(site: Json) -> str:
    return JOINT.join(filter(None, [site["function"], site["called_from"]]))


def snapshot(result: Result, view: str) -> Json | None:
    """The most exact profile of that view. It is empty if nothing was held, and None if unknown."""
    exact = [profile for profile in result.items("profiles") + result.items("snapshots")
             if not profile.get("sampled")]
    found = [profile for profile in exact if view_of(profile) == view]
    if found or view == "peak":
        return found[-1] if found else None
    if view == "tree":
        return snapshot(result, "peak") if (result.metric("processes") or 0) <= 1 else None
    is_empty = result.metric(VIEW_METRICS[view]) is not None and any(
        profile.get("profiler") == "exact" and "scope" in profile for profile in exact)
    return {"profiler": "exact", "moment": view, "functions": {}, "callers": {}, "stacks": {},
            "sites": []} if is_empty else None
