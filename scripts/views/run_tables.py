"""The tables of real programs: what run measures."""

from base.tables import Cell, Table
from results import noise
from results.results import Result, grouped, of_kind, reference_of
from views import profile_tables

FOOTPRINT_ROWS = {"peak footprint": "peak_footprint_bytes"}
SERVER_ROWS = {"growth after start-up": "footprint_growth_bytes_per_second"}
HEAP_ROWS = {"peak heap": "peak_heap_bytes", "allocations": "allocations"}
RSS_ROWS = {"peak RSS": "peak_rss_bytes", "anonymous RSS": "peak_rss_anonymous_bytes",
            "file-backed RSS": "peak_rss_file_bytes"}
TREE_ROWS = {"processes": "processes", "heap, whole tree": "peak_tree_heap_bytes",
             "PSS, whole tree": "peak_tree_pss_bytes",
             "of it anonymous": "peak_tree_pss_anonymous_bytes"}
END_ROWS = {"footprint at the end": "final_footprint_bytes", "heap at the end": "final_heap_bytes",
            "RSS at the end": "final_rss_bytes"}
TIME_ROWS = {"wall time": "wall_seconds", "CPU time": "cpu_seconds"}

FOOTPRINT_LEGEND = ("The footprint is what all its processes hold at one moment that the kernel "
                    "cannot drop, each page counted once.")
TREE_LEGEND = ("The whole tree is all processes at one moment, with what they share counted once; "
               "the peak heap and RSS are those of the largest process. Allocations and CPU time "
               "are sums.")


def is_tree(result: Result) -> bool:
    return (result.metric("processes") or 0) > 1 or len(result.items("programs")) > 1


def _notes(shown: list[Result]) -> list[str]:
    notes = []
    for result in shown:
        for reason in dict.fromkeys(result.data.get("missing", {}).values()):
            notes.append(f"Some figures of {result.text('label')} are left out: {reason}.")
        for reason in dict.fromkeys(result.data.get("at_least", {}).values()):
            notes.append(f"Some figures of {result.text('label')} may be too low: {reason}.")
        if "once" in result.data.get("settings", {}):
            notes.append("All is from one execution, so RSS and time include the probe's own.")
    verdicts = [result.data["same_output"] for result in shown if "same_output" in result.data]
    if verdicts:
        notes.append("The output is the same." if all(verdicts) else
                     "THE OUTPUT DIFFERS, so no saving here counts.")
    return list(dict.fromkeys(notes))


def _table(title: str, columns: list[str], shown: list[Result]) -> Table:
    table = Table(title, ["", *columns], notes=_notes(shown))
    rows = FOOTPRINT_ROWS | HEAP_ROWS | RSS_ROWS
    if any(map(is_tree, shown)):
        has_pss = any(result.metric("peak_tree_pss_bytes") for result in shown)
        rows |= TREE_ROWS if has_pss else {"RSS, all processes": "peak_tree_rss_bytes"}
    if any(result.metric("final_rss_bytes") for result in shown):
        rows |= END_ROWS
    for label, metric in (rows | SERVER_ROWS | TIME_ROWS).items():
        if "footprint" in metric and all(result.metric(metric) is None for result in shown):
            continue
        changes = noise.change(shown[0], shown[1], metric) if shown[1:] else []
        table.add(label, *(noise.figure(result, metric) for result in shown), *changes)
    return table


def first_regression(results: list[Result]) -> list[Result]:
    return [
        result for result in of_kind(results, "run")
        if result.text("commit") and result.text("commit") == result.head.get("first_regression")]


def _headline_metric(before: Result, after: Result) -> tuple[str, str]:
    """Whichever of the heap and the footprint grew. The heap is exact, so it wins a near tie."""
    def has(metric: str) -> bool:
        return before.metric(metric) is not None and after.metric(metric) is not None

    heap, pages = ("peak heap", "peak_heap_bytes"), ("peak footprint", "peak_footprint_bytes")
    if not has(pages[1]):
        pages = "peak RSS", "peak_rss_bytes"
        return heap if has(heap[1]) else pages
    by_heap, by_pages = (noise.change(before, after, metric)[0].value or 0
                         for _, metric in (heap, pages))
    if not has(heap[1]) or not (by_heap or by_pages):
        return pages if after.heap_misses_most or not has(heap[1]) else heap
    if max(by_heap, by_pages) > 0:
        return heap if 2 * by_heap >= by_pages and by_heap > 0 else pages
    return heap if 2 * by_heap <= by_pages else pages


def in_focus(results: list[Result]) -> list[Result]:
    """The runs that get tables of their own. Of a long series, that is the largest step."""
    runs = of_kind(results, "run")
    if culprits := first_regression(runs):
        return culprits
    if len({result.text("commit") for result in runs}) <= 2:
        return runs

    def step(result: Result) -> float:
        before = reference_of(result, runs) or result
        return abs(noise.change(before, result, _headline_metric(before, result)[1])[0].value or 0)
    return [max(reversed(runs), key=step)]


def comparisons(results: list[Result]) -> list[Table]:
    runs = of_kind(results, "run")
    followers = grouped(runs, lambda result: result.text("reference"))
    tables = []
    for result in in_focus(runs):
        reference = reference_of(result, runs)
        count = len(result.runs("wall_seconds"))
        setting = f"({result.text('allocator')}, {count} run{'s' * (count != 1)})"
        if reference:
            title = f"A: {reference.text('label')}; B: {result.text('label')} {setting}"
            if reference.text("allocator") != result.text("allocator"):
                title = "; ".join(f"{letter}: {side.text('label')} ({side.text('allocator')})"
                                  for letter, side in zip("AB", (reference, result)))
            tables.append(_table(title, ["A", "B", "change", "of A"], [reference, result]))
        elif result.name not in followers:
            tables.append(_table(f"{result.text('label')} {setting}", ["median"], [result]))
    if tables:
        tables[-1].notes += [FOOTPRINT_LEGEND, noise.LEGEND]
        tables[-1].notes += [TREE_LEGEND] * any(map(is_tree, runs))
        tables[-1].command = runs[-1].text("repeat")
    return tables


def _allocator_groups(results: list[Result]) -> list[list[Result]]:
    """One command under several allocators or settings, smallest first."""
    runs = [run for run in of_kind(results, "run") if not run.name.endswith((" (old)", " (new)"))]
    groups = []
    for group in grouped(runs, lambda run: run.text("commit") + run.text("command")).values():
        if len({(run.text("allocator"), str(run.data.get("settings"))) for run in group}) > 1:
            metric = "peak_tree_pss_bytes" if any(map(is_tree, group)) else "peak_rss_bytes"
            groups.append(sorted(group, key=lambda run: run.metric(metric) or float("inf")))
    return groups


def _allocator_label(result: Result, rivals: list[Result]) -> str:
    tuning = [f"{name}={value}" for name, value in result.data.get("settings", {}).items()
              if any(rival.data.get("settings", {}).get(name) != value for rival in rivals)]
    return " ".join([result.text("allocator"), *tuning])


def rankings(results: list[Result]) -> list[Table]:
    tables = []
    for group in _allocator_groups(results):
        columns = {"peak RSS": "peak_rss_bytes", "final RSS": "final_rss_bytes",
                   "overhead": "rss_allocator_overhead_bytes", **TIME_ROWS}
        if any(map(is_tree, group)):
            columns = {"tree PSS": "peak_tree_pss_bytes", **columns}
        tables.append(Table(f"Allocators, smallest first: {group[0].text('command')}",
                            ["allocator", *columns],
                            notes=["Overhead is what the allocator has resident beyond the "
                                   "requested heap, where RSS is highest."]))
        for result in group:
            tables[-1].add(_allocator_label(result, group),
                           *(noise.figure(result, metric) for metric in columns.values()))
    return tables


def series(results: list[Result]) -> dict[str, list[Result]]:
    """Each command's results along the commits."""
    committed = [result for result in of_kind(results, "run") if result.text("commit")]
    return grouped(committed, lambda result: f"{result.text('label').rpartition(' @ ')[0]} "
                                             f"({result.text('allocator')})")


def series_metrics(steps: list[Result]) -> dict[str, str]:
    has_footprint = any(step.metric("peak_footprint_bytes") is not None for step in steps)
    return {"peak heap": "peak_heap_bytes",
            **(FOOTPRINT_ROWS if has_footprint else {}), "peak RSS": "peak_rss_bytes"}


def _series_tables(results: list[Result]) -> list[Table]:
    tables = []
    for name, steps in series(results).items():
        columns = series_metrics(steps)
        tables.append(Table(f"By commit: {name}",
                            ["commit", *(text for what in columns for text in (what, "change"))]))
        for before, result in zip([steps[0], *steps], steps):
            tables[-1].add(f"{result.text('commit')[:10]} {result.text('subject')[:40]}", *(
                cell for metric in columns.values() for cell in (
                    noise.figure(result, metric),
                    Cell("") if before is result else noise.change(before, result, metric)[0])))
    return tables


def _sentence(result: Result, runs: list[Result]) -> str:
    reference = reference_of(result, runs)
    what, metric = _headline_metric(reference or result, result)
    size = "at least " * bool(result.lower_bound(metric)) + Cell.of(result.metric(metric),
                                                                    metric).text
    text = f"{result.text('label')} has a {what} of {size}"
    if not reference:
        footprint = result.metric("peak_footprint_bytes")
        return text + (f"; all its processes take {Cell.of(footprint, '_bytes').text}."
                       if footprint and is_tree(result) and "footprint" not in metric else ".")
    change, share = noise.change(reference, result, metric)
    if change.text == "-":
        return f"{text}, which cannot be compared with {reference.text('label')}."
    if not change.value:
        return f"{text}, no different from {reference.text('label')}."
    culprit = profile_tables.culprit(reference, result, metric)
    return (f"{text}: {change.text} ({share.text}) against {reference.text('label')}"
            + (f", most of it in {culprit}." if culprit else "."))


def lead(results: list[Result]) -> list[str]:
    runs = of_kind(results, "run")
    if culprits := first_regression(runs):
        first = culprits[0]
        suspects = first.head.get("other_suspects", {}) | {
            first.text("commit"): first.text("subject")}
        named = "; ".join(f'{commit}, "{subject}"' for commit, subject in suspects.items())
        doubt = f"one of {len(suspects)}, as not all could be measured: " * (len(suspects) > 1)
        return [f"The first commit that grew is {doubt}{named}.",
                *(_sentence(result, runs) for result in culprits)]
    if groups := _allocator_groups(runs):
        return [f"{group[0].text('command')} is smallest under {_allocator_label(group[0], group)}."
                for group in groups[:3]]
    shown = in_focus(runs)
    compared = [result for result in shown if reference_of(result, runs)]
    return [_sentence(result, runs) for result in (compared or shown)[:3]]


def answer(results: list[Result]) -> list[Table]:
    verdict = ([Table("The first regression", [], notes=lead(results))]
               if first_regression(results) else [])
    return comparisons(results) + _series_tables(results) + rankings(results) + verdict
