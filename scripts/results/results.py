"""Results files: reading, checking and merging. docs/results.md describes the format."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Iterable

from base import catalog
from base.console import warn
from base.failure import BadInput, BrokenMeasurement
from base.files import read_text
from results.migration import migrate
from results.result_shape import ANY_KEY, ENVIRONMENT, SHAPE, misfit

SCHEMA = 1
LIMIT_MIB = 256
NAME = "results.json"
INCOMPLETE_MARK = ".incomplete"
BARE_PROCESS_BYTES = 4 << 20

Json = dict[str, Any]


def is_category(metric: str) -> bool:
    return metric.startswith("heap_") and metric.endswith("_bytes")


def is_part(metric: str) -> bool:
    return metric.startswith("footprint_") and metric.endswith("_bytes")


def category_name(metric: str) -> str:
    return metric.removeprefix("heap_").removesuffix("_bytes").replace("_", " ")


def is_amount(value: object) -> bool:
    return type(value) in (int, float) and isinstance(value, (int, float)) and \
        0 <= value < 2**63 and math.isfinite(value)


@dataclass(eq=False)
class Result:
    data: Json
    environment: Json
    head: Json = field(default_factory=dict)  # what else its document says at the top
    folder: Path = Path()  # that its document was read from

    @property
    def name(self) -> str:
        return self.text("name")

    @property
    def is_synthetic(self) -> bool:
        return bool(self.data.get("synthetic"))

    @property
    def title(self) -> str:
        """Of its workload."""
        return self.text("workload") + (" (synthetic)" if self.is_synthetic else " (recorded)")

    @property
    def reference_strategy(self) -> str:
        return ["", "", *self.text("reference").split("/")][-2] or self.text("strategy")

    def text(self, key: str) -> str:
        return str(self.data.get(key, ""))

    def metric(self, name: str) -> float | None:
        """None if it is absent, or is not a number that a measurement could give."""
        value: float = self.data["metrics"].get(name)
        return value if is_amount(value) else None

    def runs(self, metric: str) -> list[float]:
        return list(self.data.get("runs", {}).get(metric, []))

    def categories(self) -> dict[str, float]:
        return {name: self.metric(name) or 0 for name in self.data["metrics"] if is_category(name)}

    def items(self, key: str) -> list[Json]:
        return list(self.data.get(key, []))

    def lower_bound(self, metric: str) -> str:
        """Why the figure may be too low, or ""."""
        return str(self.data.get("at_least", {}).get(metric, ""))

    def upper_bound(self, metric: str) -> str:
        """Why the figure may be too high, or ""."""
        return str(self.data.get("at_most", {}).get(metric, ""))

    @property
    def heap_misses_most(self) -> bool:
        """Whether the largest heap says little of the footprint."""
        footprint, heap = self.metric("peak_footprint_bytes"), self.metric("peak_heap_bytes")
        return footprint is not None and (
            heap is None or footprint > max(2 * heap, heap + BARE_PROCESS_BYTES))


def known_metrics(results: list[Result]) -> set[str]:
    return set(catalog.metrics).union(*(result.data["metrics"] for result in results))


def file_of(path: str) -> str:
    """A folder stands for its results."""
    return str(Path(path) / NAME) if Path(path).is_dir() else path


def load_document(path: str) -> Json:
    try:
        document = json.loads(read_text(path, LIMIT_MIB))
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not JSON ({error}); give the results.json of bench or run, "
                       "or the output of --json") from error
    if not isinstance(document, dict) or not isinstance(document.get("results"), list):
        raise BadInput(f"{path} has no list of results, so mapbench did not write it")
    if document.get("schema") != SCHEMA:
        raise BadInput(f"{path} has schema {document.get('schema')!r}; "
                       f"this mapbench reads schema {SCHEMA}")
    optional: Json = {"environment?": ENVIRONMENT}
    shape = optional | {"other_suspects?": {ANY_KEY: str}, "results": [optional | SHAPE]}
    if place := misfit(document, shape, ""):
        raise BadInput(f"{path}: {place[1:]} is missing, or is not as mapbench writes it")
    for result in document["results"]:
        migrate(result)
    return document


def results_in(document: Json, folder: Path) -> list[Result]:
    """A merged document keeps the environment of each result that came from elsewhere."""
    shared = document.get("environment", {})
    head = {key: document[key] for key in ("incomplete", "first_regression", "other_suspects")
            if key in document}
    return [Result(data, data.get("environment", shared), head, folder)
            for data in document["results"]]


def _load_one(given: str, must_be_complete: bool) -> list[Result]:
    path = Path(file_of(given))
    is_marked = path.name == NAME and (path.parent / INCOMPLETE_MARK).exists()
    if not path.exists() and (is_marked or must_be_complete and Path(given).is_dir()):
        raise BrokenMeasurement(f"there is no {path}: nothing was measured into that folder")
    document = load_document(file_of(given))
    if is_marked:
        document.setdefault("incomplete", "the command that wrote them did not finish")
    if must_be_complete and "incomplete" in document:
        raise BrokenMeasurement(f"{path} is incomplete: {document['incomplete']}")
    return results_in(document, path.parent)


def load(paths: Iterable[str], must_be_complete: bool = False) -> list[Result]:
    return [result for path in paths for result in _load_one(path, must_be_complete)]


def workloads_with_several_traces(results: list[Result]) -> list[str]:
    traced = [result for result in results if result.text("workload") and "trace" in result.data]
    return [workload for workload, group in grouped(traced, lambda r: r.text("workload")).items()
            if len({result.data["trace"]["xxh64"] for result in group}) > 1]


def merged(results: list[Result]) -> list[Result]:
    """One result per name, the first, as shards of one benchmark repeat their reference."""
    if mixed := workloads_with_several_traces(results):
        raise BadInput(f"the results for the workload '{mixed[0]}' come from different traces, "
                       "so they cannot be shown together")
    groups = grouped(results, lambda result: result.name).values()
    for first, *others in groups:
        differing = [
            metric for metric in first.data["metrics"] if not catalog.is_noisy(metric) and any(
                other.metric(metric) not in (None, first.metric(metric)) for other in others)]
        if differing:
            warn(f"only the first result named {first.name} is shown, though another differs in "
                 f"{differing[0]}; to compare two builds, use diff")
    return [group[0] for group in groups]


def to_json(results: list[Result], findings: list[Json] | None = None) -> str:
    """One line per result, which keeps a large file small and its diffs readable."""
    shared = results[0].environment if results else {}
    lines = [json.dumps(r.data if r.environment == shared else
                        {**r.data, "environment": r.environment}) for r in results]
    head = {"schema": SCHEMA, "environment": shared}
    for result in results:
        head |= result.head
    if findings is not None:
        head["findings"] = findings
    return (json.dumps(head)[:-1] + ',\n "results": [\n  '
            + ",\n  ".join(lines) + "\n]}\n")


def of_kind(results: list[Result], kind: str) -> list[Result]:
    return [result for result in results if result.text("kind") == kind]


def grouped(results: Iterable[Result], key: Callable[[Result], str]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return groups


def reference_of(result: Result, results: list[Result]) -> Result | None:
    """What the result is compared with; None for a reference itself."""
    if result.text("kind") != "replay":
        return next((r for r in results if r.name == result.data.get("reference")), None)
    candidates = [
        other for other in of_kind(results, "replay")
        if other.text("workload") == result.text("workload")
        and other.text("strategy") == result.reference_strategy != result.text("strategy")
    ]
    candidates.sort(key=lambda other: other.text("allocator") != result.text("allocator"))
    return candidates[0] if candidates else None
