"""The answer about real programs, in a sentence or two: whether memory changed, how much, why."""

from collections import Counter

from base.tables import Cell
from base.units import show, show_bytes
from results import chains, noise
from results.profiles import PAGES, chains_of, snapshot, views_of_metric
from results.results import Result, of_kind, reference_of
from views import places, profile_tables, run_tables

FOOTPRINT = "peak_footprint_bytes"
MAIN = {"peak_heap_bytes": "peak heap", FOOTPRINT: "peak footprint"}
# If the headline's figure has not changed, the first of these that has takes its place.
OTHERS = {"peak_tree_heap_bytes": "heap over all processes",
          "footprint_growth_bytes_per_second": "growth after start-up",
          "final_heap_bytes": "heap at the end", "final_footprint_bytes": "footprint at the end",
          "peak_tree_pss_bytes": "peak PSS", "peak_rss_bytes": "peak RSS"}
PARTS = {"private": "private pages", "inherited": "pages that are shared since a fork",
         "shmem": "shared memory or RAM files", "page_tables": "page tables", "swap": "swap"}


def _change(before: Result, after: Result, metric: str) -> float:
    return noise.change(before, after, metric)[0].value or 0


def _subject(before: Result, after: Result) -> tuple[str, str]:
    """The figure to speak of, in words and by name."""
    headline = run_tables.headline_metric(before, after)
    shown = run_tables.rows_for([before, after]).values()
    others = ((what, metric) for metric, what in OTHERS.items() if metric in shown)
    return next((pair for pair in (headline, *others) if _change(before, after, pair[1])), headline)


def _size(result: Result, metric: str) -> str:
    return "at least " * bool(result.lower_bound(metric)) + Cell.of(result.metric(metric),
                                                                    metric).text


def _stack_behind(before: Result, after: Result, metric: str, change: float) -> str:
    for view in views_of_metric(metric):
        base, profile = snapshot(before, view), snapshot(after, view)
        if not base or not profile or not profile_tables.names_compare(base, profile):
            continue
        found = chains.culprits(chains.changes(chains_of(base), chains_of(profile)), change)
        if not found or 2 * abs(found[0].growth) <= abs(change):
            continue
        if found[0].functions != [chains.SMALLER_ONES]:
            place = places.of_change(found[0], base, profile)
            if abs(found[0].growth) <= 1.1 * abs(change):
                return f", most of it in {place}"
            return f", with {Cell.change(found[0].growth, metric).text} in {place}"
    return ""


def _part_behind(before: Result, after: Result, change: float) -> str:
    """Without stacks, all that is known is the kind of page."""
    counts = [side.metric("processes") or 1 for side in (before, after)]
    if (counts[1] - counts[0]) * change > 0:
        return f", with {counts[1]:,.0f} processes in place of {counts[0]:,.0f}"
    for part, words in PARTS.items():
        sizes = [side.metric(f"footprint_{part}_bytes") or 0 for side in (before, after)]
        if 2 * (sizes[1] - sizes[0]) / change > 1:
            return f", most of it {words}"
    return ""


def _comparison(before: Result, after: Result) -> str:
    what, metric = _subject(before, after)
    text = f"{after.text('label')} has a {what} of {_size(after, metric)}"
    change, share = noise.change(before, after, metric)
    if change.text == "-":
        return f"{text}, which cannot be compared with {before.text('label')}."
    if not change.value:
        return f"{text}, no different from {before.text('label')}."
    cause = _stack_behind(before, after, metric, change.value) or (
        _part_behind(before, after, change.value) if metric == FOOTPRINT else "")
    opposite = "".join(
        f"; its {name} changed by {noise.change(before, after, other)[0].text}"
        for other, name in MAIN.items() if _change(before, after, other) * change.value < 0)
    doubt = share.text.replace(" ?", ", from too few runs to be sure")
    return f"{text}: {change.text} ({doubt}) against {before.text('label')}{cause}{opposite}."


def _copies(result: Result) -> str:
    """Why a program that forks needs more than its heap; or "" if it does not."""
    footprint, heap = result.metric(FOOTPRINT) or 0, result.metric("peak_tree_heap_bytes") or 0
    copied = Counter[str]((snapshot(result, PAGES) or {}).get("copied_by", {}))
    if 10 * copied.total() > footprint > 0:
        name, size = copied.most_common(1)[0]
        return (f"A page that a fork has shared is copied when a process writes to it, and "
                f"{show_bytes(copied.total())} of the footprint is such copies"
                + (f", most of them made by {name}." if 2 * size > copied.total() else "."))
    workers = [role for role in result.items("roles") if role["kind"] == "worker"]
    private = sum(role["private_bytes"] for role in workers)
    if heap and not snapshot(result, PAGES) and 5 * min(private, footprint - heap) > footprint:
        return (f"That is more than their heap, {show_bytes(heap)}, and its workers have "
                f"{show_bytes(private)} of pages of their own: a page that a fork has shared is "
                "copied when a process writes to it.")
    return ""


def _largest_owner(result: Result, metric: str) -> str:
    for view in views_of_metric(metric):
        callers = Counter[str]((snapshot(result, view) or {}).get("callers", {}))
        seconds = (snapshot(result, view) or {}).get("seconds", 1)
        for name, size in callers.most_common(1):
            if 2 * size / seconds > (result.metric(metric) or 0) and name[0] != "(":
                return f", most of it in {name}"
    return ""


def _alone(result: Result) -> list[str]:
    what, metric = run_tables.headline_metric(result, result)
    text = (f"{result.text('label')} has a {what} of {_size(result, metric)}"
            + _largest_owner(result, metric))
    if result.metric(FOOTPRINT) and run_tables.is_tree(result) and metric != FOOTPRINT:
        text += f"; all its processes take {_size(result, FOOTPRINT)}"
    growth = "footprint_growth_bytes_per_second"
    rate, footprint = result.metric(growth) or 0, result.metric(FOOTPRINT) or 0
    if rate > max(footprint / 1000, noise.resolution(result, FOOTPRINT) / 4):
        return [text + ".", f"It keeps growing by {show(rate, growth)}"
                            f"{_largest_owner(result, growth)}."]
    return [text + ".", *filter(None, [_copies(result)])]


def _bisection(culprits: list[Result], runs: list[Result]) -> list[str]:
    first = culprits[0]
    suspects = first.head.get("other_suspects", {}) | {first.text("commit"): first.text("subject")}
    named = "; ".join(f'{commit}, "{subject}"' for commit, subject in suspects.items())
    doubt = f"one of {len(suspects)}, as not all could be measured: " * (len(suspects) > 1)
    return [f"The first commit that grew is {doubt}{named}.", _of_runs(culprits, runs)[0]]


def _weight(pair: tuple[Result, Result]) -> tuple[bool, float]:
    what, metric = _subject(*pair)
    change = abs(_change(*pair, metric))
    return bool(change) and (what, metric) == run_tables.headline_metric(*pair), change


def _tally(pairs: list[tuple[Result, Result]]) -> str:
    def fate(pair: tuple[Result, Result]) -> str:
        change = noise.change(*pair, _subject(*pair)[1])[0]
        if not change.value:
            return "cannot be compared" if change.text == "-" else "did not change"
        return "grew" if change.value > 0 else "shrank"

    fates = ", ".join(f"{count} {what}" for what, count in Counter(map(fate, pairs)).most_common())
    return f"Of all {len(pairs)} comparisons, {fates}."


def _of_runs(shown: list[Result], runs: list[Result]) -> list[str]:
    pairs = [(before, result) for result in shown if (before := reference_of(result, runs))]
    if not pairs:
        largest = max(shown, key=lambda run: run.metric(FOOTPRINT) or run.metric("peak_rss_bytes")
                      or 0)
        sentences = _alone(largest)
        return sentences if len(shown) == 1 else [sentences[0],
                                                  f"That is the largest of {len(shown)}."]
    before, after = max(pairs, key=_weight)
    if after.data.get("same_output") is False:
        return [_comparison(before, after), "Its output differs, so no saving counts."]
    return [_comparison(before, after),
            *filter(None, [_tally(pairs) if pairs[1:] else _copies(after)])]


def lead(results: list[Result]) -> list[str]:
    runs = of_kind(results, "run")
    if culprits := run_tables.first_regression(runs):
        return _bisection(culprits, runs)
    groups = run_tables.allocator_groups(runs)
    if len(groups) == 1 and len(groups[0]) == len(runs):
        metric = run_tables.ranking_metric(runs)
        first, last = groups[0][0], groups[0][-1]
        name, rival = OTHERS[metric], run_tables.allocator_label(last, runs)
        if not _change(first, last, metric):
            return [f"{first.text('command')} has a {name} of {_size(first, metric)}, and no "
                    "allocator or setting makes a difference beyond noise."]
        return [f"{first.text('command')} is smallest under "
                f"{run_tables.allocator_label(first, runs)}.",
                f"Its {name} is {_size(first, metric)} there, and {_size(last, metric)} under "
                f"{rival}."]
    return _of_runs(runs, runs) if runs else []
