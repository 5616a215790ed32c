"""The opening lines about real programs. They put findings into words, and decide nothing."""

import math
from collections import Counter

from base.names import shortened
from base.tables import Cell
from base.units import show, show_bytes
from results import noise
from results.findings import FOOTPRINT, GROWTH, HEAP, OUTPUT, RSS, Finding, Kind, growth_of
from results.profiles import PAGES, snapshot
from results.results import Json, Result, of_kind, reference_of
from views import culprits, holder_tables, run_tables
from views.run_breakdowns import FOOTPRINT_PARTS
from views.run_tables import LIMIT

WORDS = {FOOTPRINT: "peak footprint", HEAP: "peak heap", RSS: "peak RSS",
         "peak_tree_pss_bytes": "peak PSS"}
NOTABLE_COPIES = 0.1  # of the footprint
NOTABLE_PROCESS = 0.25  # likewise
NAMES_LISTED = 3
TOO_FEW_RUNS = f", from too few runs to be sure; {noise.FEWEST_RUNS} would do"
COPY_ON_WRITE = "copy-on-write, as a page that a fork has shared is copied when it is written to"


def _label(result: Result) -> str:
    return result.text("label") or result.name


def _figure(result: Result, metric: str) -> str:
    return "at least " * bool(result.lower_bound(metric)) + Cell.of(result.metric(metric),
                                                                    metric).text


def _has(result: Result, metric: str) -> str:
    return f"{_label(result)} has a {WORDS.get(metric, metric)} of {_figure(result, metric)}"


def _most_in(culprit: culprits.Culprit | None) -> str:
    return f", most of it in {shortened(culprit.place)}" if culprit else ""


def _part_behind(before: Result, after: Result, change: float) -> str:
    """Without stacks, all that is known is the kind of page."""
    counts = [side.metric("processes") or 1 for side in (before, after)]
    if (counts[1] - counts[0]) * change > 0:
        return f", with {counts[1]:,.0f} processes in place of {counts[0]:,.0f}"
    for part, words in FOOTPRINT_PARTS.items():
        sizes = [side.metric(f"footprint_{part}_bytes") or 0 for side in (before, after)]
        if (sizes[1] - sizes[0]) / change > culprits.MOST:
            return f", most of it {words}"
    return ""


def _cause(finding: Finding, before: Result, change: noise.Estimate) -> str:
    culprit = culprits.of_finding(finding)
    if not culprit:
        return _part_behind(before, finding.result, change.value) * (finding.metric == FOOTPRINT)
    if abs(culprit.size) <= max(abs(change.low), abs(change.high)):
        return _most_in(culprit)
    return f", with {Cell.change(culprit.size, finding.metric).text} in {shortened(culprit.place)}"


def _comparison(finding: Finding, before: Result, change: noise.Estimate) -> str:
    after, metric = finding.result, finding.metric
    size, share = noise.change(before, after, metric)
    doubt = share.text.replace(" ?", TOO_FEW_RUNS)
    cause = _cause(finding, before, change)
    if finding.kind == Kind.MOVED:
        return (f"{_has(after, FOOTPRINT)}, no different from {_label(before)}; memory only moved "
                f"{'into' if change.sign > 0 else 'out of'} the heap, which changed by "
                f"{size.text}{cause}.")
    heap = noise.change(before, after, HEAP)[0]
    aside = ""
    if metric == FOOTPRINT and (heap.value or 0) * change.sign < 0:
        aside = f"; its peak heap changed by {heap.text}"
    elif metric == HEAP and noise.difference(before, after, FOOTPRINT):
        aside = "; its footprint did not change beyond noise"
    return f"{_has(after, metric)}: {size.text} ({doubt}) against {_label(before)}{cause}{aside}."


def _rate(growth: noise.Estimate) -> str:
    return (f"{show(growth.value, GROWTH)} (between {show(growth.low, GROWTH)} and "
            f"{show(growth.high, GROWTH)})")


def _lesser_leak(before: Result, after: Result) -> str:
    now = {"no": "no longer leaks", "yes": "still leaks, but more slowly"}.get(
        after.text("leak"), "leaks less, if at all")
    return f"{_label(after)} {now}; {_label(before)} grew by {_figure(before, GROWTH)}"


def _is_hidden(result: Result) -> bool:
    return result.text("leak_hidden_in") == "free_memory"


def sentence(finding: Finding) -> str:
    before, after, change = finding.before, finding.result, finding.change
    if finding.metric == OUTPUT:
        return f"{_has(after, _main_metric(after))}, but its output differs, so no saving counts."
    if finding.kind == Kind.LEAK and change:
        return (f"{_label(after)} leaks: {'its heap' if _is_hidden(after) else 'it'} keeps "
                f"growing by {_rate(change)}"
                + _most_in(culprits.of_finding(finding))
                + (f"; that is {'new' if math.isinf(finding.excess[GROWTH]) else 'worse'} since "
                   f"{_label(before)}." if before and finding.excess else ".")
                + " The footprint will follow once its free memory is used up." * _is_hidden(after))
    assert before
    if not change:
        return f"The {WORDS[finding.metric]} of {_label(after)} cannot be compared with " \
               f"{_label(before)}."
    if finding.metric == GROWTH:
        return f"{_lesser_leak(before, after)}{_most_in(culprits.of_finding(finding))}."
    if finding.kind == Kind.UNCHANGED:
        return f"{_has(after, finding.metric)}, no different from {_label(before)}."
    return _comparison(finding, before, change)


def as_json(finding: Finding) -> Json:
    change, culprit = finding.change, culprits.of_finding(finding)
    return {"kind": finding.kind.value, "result": run_tables.saved_name(finding.result),
            "metric": finding.metric,
            **({"change": change.value, "low": change.low, "high": change.high} if change else {}),
            **({"culprit": culprit.place} if culprit else {})}


def lines_of(found: list[Finding]) -> list[str]:
    """One for each that is news. Several that did not change share the last."""
    quiet = [finding for finding in found if finding.kind == Kind.UNCHANGED]
    if len(quiet) < 2:
        return [sentence(finding) for finding in found]
    names = ", ".join(f"{_label(finding.result)} ({_figure(finding.result, finding.metric)})"
                      for finding in quiet[:NAMES_LISTED])
    more = f" and {len(quiet) - NAMES_LISTED} more" if quiet[NAMES_LISTED:] else ""
    return [*(sentence(finding) for finding in found if finding.kind != Kind.UNCHANGED),
            f"Memory did not change beyond noise in {names}{more}."]


def _no_leak(result: Result) -> list[str]:
    """The answer for a server that is not known to leak."""
    growth, seconds = growth_of(result), result.metric("leak_watch_seconds")
    if result.text("leak") == "no" and growth:
        return [f"{_label(result)} does not leak; anything over {show(growth.high, GROWTH)} would "
                "have shown."]
    if result.text("leak_hidden_in") == "java_heap":
        return [f"The footprint of {_label(result)} is steady, but a leak inside Java's heap would "
                "not show in it. With --profile --verbose, the table of growth has such objects."]
    if result.text("leak") == "unknown" and seconds:
        question = (f"{'The heap of ' * _is_hidden(result)}{_label(result)} grew steadily, by "
                    f"{_rate(growth)}, but this run is too short to tell whether that is a leak"
                    if growth and growth.low else
                    f"This run is too short to tell whether {_label(result)} leaks")
        return [f"{question}; watch it under steady load for {math.ceil(seconds):,} s or more."]
    return []


def _copies(result: Result) -> list[str]:
    """Why a program that forks needs more than its heap, if it does."""
    footprint, heap = result.metric(FOOTPRINT) or 0, result.metric("peak_tree_heap_bytes") or 0
    pages = snapshot(result, PAGES)
    copied = Counter[str]((pages or {}).get("copied_by", {}))
    if copied.total() > NOTABLE_COPIES * footprint > 0:
        name, size = copied.most_common(1)[0]
        return [f"{show_bytes(copied.total())} of the footprint is {COPY_ON_WRITE}"
                + f"; most of those writes are by {shortened(name)}"
                * (size > culprits.MOST * copied.total()) + "."]
    private = sum(role["private_bytes"] for role in result.items("roles")
                  if role["kind"] == "worker")
    if heap and not pages and min(private, footprint - heap) > NOTABLE_COPIES * footprint:
        return [f"The heap is only {show_bytes(heap)} of that. The workers have "
                f"{show_bytes(private)} of pages of their own, which may be {COPY_ON_WRITE}."]
    return []


def _main_metric(result: Result) -> str:
    return next((metric for metric in WORDS if result.metric(metric) is not None), FOOTPRINT)


def _size(result: Result) -> str:
    metric = _main_metric(result)
    most = culprits.of_figure(result, metric)
    if not most and (much := culprits.largest_function(result)):
        return (f"{_has(result, metric)}. The function that holds most is "
                f"{shortened(much.place)}, with {show_bytes(much.size)}.")
    return f"{_has(result, metric)}{_most_in(most)}."


def _largest_process(result: Result) -> list[str]:
    process = result.data.get("largest_process")
    if not process or process["bytes"] < NOTABLE_PROCESS * (result.metric(FOOTPRINT) or 0):
        return []
    if " " not in process["command"] and len(result.items("programs")) < 2:
        return []
    return [f"Its largest process then was {process['command']}, with "
            f"{show_bytes(process['bytes'])}."]


def _deaths(runs: list[Result]) -> list[str]:
    return [f"{run.text('died').splitlines()[0]}. The figures are from before that."
            for run in runs if run.text("died")]


def _limit(result: Result) -> list[str]:
    limit = result.metric(LIMIT)
    is_settled = result.text("leak") in ("", "no") and not result.text("died")
    if not limit or result.lower_bound(LIMIT) or not is_settled:
        return []
    return [f"A container limit of {show_bytes(limit)} (--memory={math.ceil(limit / 2**20)}m) "
            "holds that, the files that it uses, and a margin."]


def _sizes(runs: list[Result]) -> list[str]:
    """Of results that are compared with nothing."""
    largest = max(runs, key=lambda run: run.metric(_main_metric(run)) or 0)
    return [_size(largest), *([f"That is the largest of {len(runs)}."] if runs[1:]
                              else _largest_process(largest) + _copies(largest)
                              + holder_tables.of_free_memory(largest) + _limit(largest))]


def _first_commit(first: Result) -> str:
    suspects = first.head.get("other_suspects", {}) | {first.text("commit"): first.text("subject")}
    named = "; ".join(f'{commit}, "{subject}"' for commit, subject in suspects.items())
    doubt = f"one of {len(suspects)}, as not all could be measured: " * (len(suspects) > 1)
    return f"The first commit that grew is {doubt}{named}."


def _best_allocator(ranked: list[Result]) -> list[str]:
    metric = run_tables.ranking_metric(ranked)
    first, last = ranked[0], ranked[-1]
    sizes = [Cell.of(result.metric(metric), metric).text for result in (first, last)]
    if not noise.change(first, last, metric)[0].value:
        return [f"{first.text('command')} has a {WORDS[metric]} of {sizes[0]}, and no allocator or "
                "setting makes a difference beyond noise."]
    return [f"{first.text('command')} is smallest under "
            f"{run_tables.allocator_label(first, ranked)}: its {WORDS[metric]} is {sizes[0]} "
            f"there, and {sizes[1]} under {run_tables.allocator_label(last, ranked)}."]


def lead(results: list[Result], found: list[Finding]) -> list[str]:
    runs = of_kind(results, "run")
    if blamed := run_tables.first_regression(runs):
        return [_first_commit(blamed[0]),
                *lines_of([finding for finding in found if finding.result in blamed])]
    servers = [line for run in run_tables.in_focus(runs) if run in run_tables.subjects(runs)
               for line in _no_leak(run)]
    groups = run_tables.allocator_groups(runs)
    if len(groups) == 1 and len(groups[0]) == len(runs):
        alarms = [finding for finding in found if finding.metric in (OUTPUT, GROWTH)]
        return lines_of(alarms) + _best_allocator(groups[0]) + servers
    compared = [run for run in runs if reference_of(run, runs)]
    if not compared and runs:
        return _deaths(runs) + lines_of(found) + _sizes(runs) + servers
    return (_deaths(runs) + lines_of(found)
            + (_copies(compared[0]) if len(compared) == 1 else []) + servers)
