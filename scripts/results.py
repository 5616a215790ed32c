"""Results files: reading, checking and merging. docs/results.md describes the format."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterable

from console import warn
from failure import BadInput
from files import read_text

SCHEMA = 1
LIMIT_MIB = 256
REFERENCE_STRATEGY = "perf"

Json = dict[str, Any]

METRICS = frozenset("""
    samples forks mmaps lost_records lost_samples unknown_records
    peak_heap_bytes peak_model_bytes allocations allocator_held_bytes peak_rss_bytes wall_seconds
    heap_threads_bytes heap_maps_bytes heap_dsos_bytes heap_symbols_bytes heap_queue_bytes
    heap_reader_bytes heap_analysis_bytes heap_inherited_maps_bytes heap_own_maps_bytes
    heap_histogram_bytes inherited_maps maps_copied cow_copies copies_avoided_by_exec
    copies_avoided_unwritten samples_located samples_symbolized symbolized_percent
    samples_after_forgotten_exit samples_attributed_differently stock_perf_heap_bytes
    stock_perf_rss_bytes files archive_bytes peak_rss_anonymous_bytes peak_rss_file_bytes
    peak_tree_rss_bytes processes cpu_seconds probed_wall_seconds predicted_heap_bytes
    predicted_heap_6_1_bytes predicted_heap_6_12_bytes mapped_file_bytes file_bytes loaded_bytes
    relocations relocations_rel relocations_rela relocations_relr relocations_plt
    relocation_table_bytes dirty_pages_predicted dirty_pages_measured process_dirty_pages
""".split())


def is_noisy(metric: str) -> bool:
    """Whether two runs of the same thing may differ in it."""
    return "rss" in metric or metric.endswith("_seconds") or metric == "allocator_held_bytes"


def is_category(metric: str) -> bool:
    return metric.startswith("heap_") and metric.endswith("_bytes")


def category_name(metric: str) -> str:
    return metric.removeprefix("heap_").removesuffix("_bytes").replace("_", " ")


def is_amount(value: object) -> bool:
    return type(value) in (int, float) and isinstance(value, (int, float)) and \
        0 <= value < 2**63 and math.isfinite(value)


@dataclass(eq=False)
class Result:
    data: Json
    environment: Json

    @property
    def name(self) -> str:
        return self.text("name")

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

    def functions(self) -> dict[str, int]:
        """Bytes at the peak by allocating function, from an exact profile if there is one."""
        exact = [profile for profile in self.items("profiles") if not profile.get("sampled")]
        return dict(exact[0].get("functions", {})) if exact else {}


def load_document(path: str) -> Json:
    if Path(path).is_dir():
        path = str(Path(path) / "results.json")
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
    for number, result in enumerate(document["results"], 1):
        if not (isinstance(result, dict) and isinstance(result.get("name"), str)
                and isinstance(result.get("metrics"), dict)):
            raise BadInput(f"{path}: result {number} lacks a name or metrics")
    return document


def results_in(document: Json) -> list[Result]:
    """A merged document keeps the environment of each result that came from elsewhere."""
    shared = document.get("environment", {})
    return [Result(data, data.get("environment", shared)) for data in document["results"]]


def load(paths: Iterable[str]) -> list[Result]:
    return [result for path in paths for result in results_in(load_document(path))]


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
        differing = [metric for metric in first.data["metrics"] if not is_noisy(metric) and any(
            other.metric(metric) not in (None, first.metric(metric)) for other in others)]
        if differing:
            warn(f"only the first result named {first.name} is shown, though another differs in "
                 f"{differing[0]}; to compare two builds, give both to one run or elf")
    return [group[0] for group in groups]


def to_json(results: list[Result]) -> str:
    """One line per result, which keeps a large file small and its diffs readable."""
    shared = results[0].environment if results else {}
    lines = [json.dumps(r.data if r.environment == shared else
                        {**r.data, "environment": r.environment}) for r in results]
    return (f'{{"schema": {SCHEMA},\n "environment": {json.dumps(shared)},\n "results": [\n  '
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
        and other.text("strategy") == REFERENCE_STRATEGY != result.text("strategy")
    ]
    candidates.sort(key=lambda other: other.text("allocator") != result.text("allocator"))
    return candidates[0] if candidates else None
