"""What is behind a figure that is over its budget."""

from base.units import show, show_bytes
from gate.budgets import Baseline
from results import chains
from results.holders import HOLDERS
from results.profiles import HOLDER_VIEWS, PAGES, chains_of, snapshot, views_of_metric
from results.results import Json, Result, category_name, is_category
from views import places
from views.run_breakdowns import FOOTPRINT_PARTS

SHOWN = 5


def _growth(what: str, before: dict[str, float], after: dict[str, float]) -> list[str]:
    grown = sorted(((size - before.get(name, 0), name) for name, size in after.items()),
                   reverse=True)[:SHOWN]
    listed = ", ".join(f"{name} +{show_bytes(size)}" for size, name in grown if size > 0)
    title = f"{what} that grew" if before else f"largest {what}"
    return [f"{title}: {listed}"] if listed else []


def _functions(before: dict[str, float], profile: Json) -> list[str]:
    """Past wrappers, unless the baseline is not. Once a name has gone, a new one may be the same
    function."""
    wrappers = profile["functions"].keys() - profile["callers"].keys()
    after = profile["functions" if wrappers & before.keys() else "callers"]
    has_renames = not before.keys() <= after.keys()
    return _growth("functions", before, {name: size for name, size in after.items()
                                         if name in before or not has_renames})


def _categories(metrics: dict[str, float]) -> dict[str, float]:
    return {category_name(key): size for key, size in metrics.items() if is_category(key)}


def _parts(metrics: dict[str, float]) -> dict[str, float]:
    return {label: metrics[key] for part, label in FOOTPRINT_PARTS.items()
            if (key := f"footprint_{part}_bytes") in metrics}


def _stacks(profile: Json, before: chains.Chains | None, metric: str, rise: float) -> list[str]:
    """Of a figure that is not the heap's, only stacks that account for a good part of it."""
    found = chains.culprits(chains.changes(before or {}, chains_of(profile)), 1)
    if "heap" not in metric and sum(change.growth for change in found) < rise / 10:
        whose = {PAGES: "pages'", HOLDERS: "holders'"}.get(profile["profiler"], "heap's")
        return [f"the {whose} stacks account for little of it"]
    found = chains.culprits(places.Builds({}, profile).by_line(found), 1)
    return [f"{'large stack' if before is None else 'stack that grew'}: "
            f"+{show(change.growth, metric)} in {change.place}"
            for change in found[:SHOWN]]


def explain(result: Result, baseline: Baseline | None, metric: str) -> list[str]:
    baseline = baseline or Baseline({}, {}, {})
    view, *of_pages = views_of_metric(metric)
    rise = (result.metric(metric) or 0) - baseline.metrics.get(metric, 0)
    lines = _growth("categories", _categories(baseline.metrics), _categories(result.categories()))
    if metric == "peak_footprint_bytes":
        lines += _growth("parts", _parts(baseline.metrics), _parts(result.data["metrics"]))
    of_holders = HOLDER_VIEWS.get(metric, "")
    held = snapshot(result, of_holders) if of_holders else None
    if held and (of_holders in baseline.chains or not baseline.chains):
        return lines + _stacks(held, baseline.chains.get(of_holders), metric, rise)
    profile = snapshot(result, view)
    before = baseline.chains.get(view, baseline.chains.get("peak") if view == "tree" else None)
    if of_pages and (pages := snapshot(result, of_pages[0])):
        if not profile or 2 * (sum(chains_of(profile).values())
                               - sum((before or {}).values())) < rise:
            return lines + _stacks(pages, baseline.chains.get(of_pages[0]), metric, rise)
    if not profile:
        return lines
    if metric == "peak_heap_bytes":
        lines += _functions(baseline.functions, profile)
    return lines + _stacks(profile, before, metric, rise)
