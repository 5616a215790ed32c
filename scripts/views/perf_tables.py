"""The tables of real perf, stock and with each edit: what `make bench-perf` measures."""

from base.tables import Cell, Table
from results import noise
from results.results import Result, grouped, of_kind, reference_of

COLUMNS = ["workload/build", "peak heap", "predicted", "saved", "error", "of stock", "RSS", "CPU",
           "output"]
LEGEND = ("'base' is stock perf with some of its own bugs fixed, and outputs are compared with "
          "its. 'series' has every patch. Savings are of peak heap, against each workload's first "
          "build. 'predicted' is the saving that mapbench's model gives. * marks a synthetic "
          "workload.")


def _saving(result: Result, stock: Result) -> float | None:
    before, after = stock.metric("peak_heap_bytes"), result.metric("peak_heap_bytes")
    return None if before is None or after is None else before - after


def _row(result: Result, stock: Result) -> list[Cell]:
    predicted, saved = result.metric("predicted_saving_bytes"), _saving(result, stock)
    error = None if predicted is None or saved is None else predicted - saved
    differing = result.metric("samples_attributed_differently")
    same = ("same" if result.data.get("same_output")
            else f"{differing:,.0f} differ" if differing else "DIFFERS")
    whole = stock.metric("peak_heap_bytes")
    return [
        Cell.of(result.metric("peak_heap_bytes"), "_bytes"),
        Cell.of(predicted, "_bytes"),
        Cell.of(saved or None, "_bytes"),
        Cell("-") if error is None else Cell.change(error, "_bytes"),
        Cell.of(100 * saved / whole if saved and whole else None, "_percent"),
        Cell.of(result.metric("peak_rss_bytes"), "_bytes"),
        noise.figure(result, "cpu_seconds"),
        Cell("-" if result is stock else same)]


def edits(results: list[Result]) -> list[Table]:
    measured = of_kind(results, "perf")
    tables = []
    for version, group in grouped(measured, lambda result: result.text("perf")).items():
        tables.append(Table(f"perf {version} report --stdio, stock and patched", COLUMNS,
                            notes=[LEGEND]))
        for result in group:
            mark = "*" if result.is_synthetic else ""
            tables[-1].add(f"{result.text('workload')}{mark}/{result.text('strategy')}",
                           *_row(result, reference_of(result, group) or result), about=result.name)
    return tables


def lead(results: list[Result]) -> list[str]:
    measured = of_kind(results, "perf")
    proven = [r for r in measured if r.data.get("same_output") and r.text("reference")
              and r.text("strategy") != "array-skip-exec"]
    if not proven:
        return []
    best = min(
        proven, key=lambda r: (r.is_synthetic, r.text("workload") != proven[0].text("workload"),
                               r.metric("peak_heap_bytes") or 0))
    heap, _, saved, _, share, *_ = _row(best, reference_of(best, measured) or best)
    return [f"On {best.title}, patched perf {best.text('perf')} needs {heap.text} of heap: "
            f"{saved.text}, or {share.text}, less than stock, with the same output once some of "
            "perf's own bugs are fixed."]
