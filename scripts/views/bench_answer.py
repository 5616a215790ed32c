"""Which strategy saves most, in sentences and in tables."""

from base.tables import Cell, Table
from base.units import show_bytes
from results.results import Result
from views.bench_tables import REFERENCES, Workload, cells, workloads

COLUMNS = ["workload", "edit", "saved", "of replay", "of stock perf", "peak heap"]


def _saved(workload: Workload, result: Result) -> float:
    return workload.saving(result)[0].value or 0


def _edits(workload: Workload) -> list[Result]:
    """The strategies that have a reference, from the largest saving down."""
    return sorted((result for result in workload.by_strategy().values()
                   if result.text("reference") and workload.saving(result)[0].value is not None),
                  key=lambda result: -_saved(workload, result))


def _keeps_output(result: Result) -> bool:
    """By its policies on any trace, and by comparison on this one."""
    return bool(result.data.get("exact")) and not result.metric("samples_attributed_differently")


def _best_edits(workload: Workload) -> dict[str, Result]:
    """By reference, from the largest saving down."""
    best: dict[str, Result] = {}
    for edit in filter(_keeps_output, _edits(workload)):
        best.setdefault(edit.reference_strategy, edit)
    return best


def _attribution(result: Result) -> str:
    differing = result.metric("samples_attributed_differently")
    return ("attribution was not compared" if differing is None else
            f"{differing:,.0f} samples are attributed differently" if differing else
            "every sample resolves the same")


def _against(result: Result) -> str:
    return REFERENCES.get(result.reference_strategy, result.reference_strategy)


def _saving(workload: Workload, edit: Result) -> str:
    saved, share = workload.saving(edit)
    return (f"{edit.text('strategy')} saves {saved.text} against {_against(edit)}, "
            f"{share.text} of the replay's heap")


def _no_saving(workload: Workload, best: Result | None) -> str:
    if best:
        return (f"no strategy here that keeps the output saves memory: {best.text('strategy')} "
                f"needs {show_bytes(-_saved(workload, best))} more than {_against(best)}.")
    return "the peak heap is " + ", ".join(
        f"{cells(result, 'peak_heap_bytes')[0].text} under {name}"
        for name, result in workload.by_strategy().items()) + "."


def lead(results: list[Result]) -> list[str]:
    for workload in workloads(results)[:1]:
        best = list(_best_edits(workload).values())
        savers = [edit for edit in best if _saved(workload, edit) > 0]
        sentences = [f"{_saving(workload, edit)}, and {_attribution(edit)}."
                     for edit in savers] or [_no_saving(workload, best[0] if best else None)]
        sentences[0] = f"On {workload.title}, {sentences[0]}"
        for edit in _edits(workload)[:1]:
            if not _keeps_output(edit) and _saved(workload, edit) > 0:
                why = (_attribution(edit) if edit.metric("samples_attributed_differently") else
                       "its policy can change the output on other traces")
                sentences[-1] += f" {_saving(workload, edit)}, but {why}."
        return sentences
    return []


def answer(results: list[Result]) -> list[Table]:
    tables: dict[str, Table] = {}
    for workload in workloads(results):
        for edit in _best_edits(workload).values():
            title = f"The best edit to {_against(edit)} that keeps its output"
            tables.setdefault(title, Table(title, COLUMNS)).add(
                workload.title, Cell(edit.text("strategy")), *workload.saving(edit),
                workload.saving(edit, "stock_perf_heap_bytes")[1],
                *cells(edit, "peak_heap_bytes"), about=edit.name)
    shown = list(tables.values())
    for table in shown[-1:]:
        table.notes = ["Savings are of peak heap, against the replay under 'array' for today's "
                       "perf and under 'perf' for 6.1. 'of stock perf' is their share of the "
                       "installed perf report's peak heap on a recording, if that is of the same "
                       "version. A strategy that drops maps at an exec may change the output, and "
                       "so is not among these."]
    return shown
