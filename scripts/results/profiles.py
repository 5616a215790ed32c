"""A result's profiles by view.

Those of the heap are "peak", "tree", "end" and "growth"; those of pages "pages" and "pages-growth";
those of holders "holders", "holders-end" and "holders-growth".
"""

from results import holders
from results.chains import JOINT, Chains
from results.results import Json, Result

VIEW_METRICS = {"end": "final_heap_bytes", "growth": "footprint_growth_bytes_per_second"}
PAGES = "pages"
HOLDER_VIEWS = {"peak_footprint_bytes": "holders", "final_footprint_bytes": "holders-end",
                VIEW_METRICS["growth"]: "holders-growth"}


def view_of(profile: Json) -> str:
    if profile.get("profiler") in (PAGES, holders.HOLDERS):
        return "-".join(filter(None, [profile["profiler"], profile.get("moment")]))
    return str(profile.get("moment") or ("tree" if profile.get("scope") == "tree" else "peak"))


def views_of_metric(metric: str) -> list[str]:
    """Those that may explain it, the heap's first."""
    if metric == VIEW_METRICS["growth"]:
        return ["growth", "pages-growth"]
    if metric.startswith("final_"):
        return ["end"]
    return ["tree" if "tree" in metric or "footprint" in metric else "peak",
            *[PAGES] * (metric in ("peak_footprint_bytes", "peak_tree_pss_anonymous_bytes"))]


def best_views(metric: str) -> list[str]:
    """The same, after that of the holders, which explains a footprint whole."""
    return [*([HOLDER_VIEWS[metric]] if metric in HOLDER_VIEWS else []), *views_of_metric(metric)]


def sites_of(profile: Json) -> list[Json]:
    return list(profile.get("sites", []))


def bytes_of(site: Json, profile: Json) -> int:
    """Those of a growth are by second."""
    return round(float(site["bytes"] / profile.get("seconds", 1)))


def chains_of(profile: Json) -> Chains:
    """Under names that hold across builds."""
    sizes: Chains = {}
    for site in sites_of(profile):
        sizes[stack_name(site)] = sizes.get(stack_name(site), 0) + bytes_of(site, profile)
    return sizes


def stack_name(site: Json) -> str:
    return JOINT.join(filter(None, [site["function"], site["called_from"]]))


def snapshot(result: Result, view: str) -> Json | None:
    """The most exact profile of that view. It is empty if nothing was held, and None if unknown."""
    if view in HOLDER_VIEWS.values():
        return holders.as_profile(result, view.partition("-")[2] or "peak")
    exact = [profile for profile in result.items("profiles") + result.items("snapshots")
             if not profile.get("sampled")]
    found = [profile for profile in exact if view_of(profile) == view]
    if found or view == "peak" or view.startswith(PAGES):
        return found[-1] if found else None
    if view == "tree":
        return snapshot(result, "peak") if (result.metric("processes") or 0) <= 1 else None
    figure = result.metric(VIEW_METRICS[view])
    is_empty = (figure == 0 if view == "end" else figure is not None) and any(
        profile.get("profiler") == "exact" for profile in exact)
    return {"profiler": "exact", "moment": view, "functions": {}, "callers": {}, "stacks": {},
            "sites": []} if is_empty else None
