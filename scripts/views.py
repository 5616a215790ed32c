"""Which tables a set of results gets, and in what order."""

import json

import bench_tables
import elf_tables
import profile_tables
import run_tables
from results import Result, grouped, of_kind
from tables import Table

KINDS_WITH_TABLES = ("replay", "buildids", "run", "elf")


def other_results(results: list[Result]) -> list[Table]:
    tables = []
    for result in results:
        if result.text("kind") not in KINDS_WITH_TABLES:
            tables.append(Table(result.name, ["metric", "value"]))
            for metric in result.data["metrics"]:
                tables[-1].add(metric, *bench_tables.cells(result, metric))
    return tables


def provenance(results: list[Result]) -> list[Table]:
    tables = []
    for group in grouped(results, lambda result: json.dumps(result.environment)).values():
        known = group[0].environment
        versions = ", ".join(f"{name} {text}" for name, text in known.get("versions", {}).items())
        if "cpu" in known:
            tables.append(Table(
                f"Measured on {known['cpu']}, {known['cpus']} CPUs, Linux {known['kernel']}",
                [], notes=[f"Versions: {versions}."], command=known["command"]))
    return tables


def _studies(results: list[Result]) -> list[Table]:
    return (bench_tables.growth(results) + bench_tables.build_ids(results)
            + elf_tables.footprints(results) + other_results(results))


def _strategies(results: list[Result]) -> list[Table]:
    tables = [bench_tables.strategies(workload) for workload in bench_tables.workloads(results)]
    return tables + [Table("Columns", [], notes=bench_tables.LEGEND)] if tables else []


def _programs(results: list[Result]) -> list[Table]:
    return (run_tables.comparisons(results)
            + profile_tables.profiles(of_kind(results, "run"), results))


def for_terminal(results: list[Result]) -> list[Table]:
    """The answer comes last, where it stays on the screen."""
    return (_studies(results) + _strategies(results) + _programs(results)
            + bench_tables.answer(results))


def for_export(results: list[Result], with_details: bool) -> list[Table]:
    details = [
        table for workload in bench_tables.workloads(results) if with_details
        for table in (bench_tables.allocator_matrix(workload), bench_tables.copies(workload),
                      *profile_tables.profiles(workload.results, results))
    ]
    return (bench_tables.answer(results) + _strategies(results) + _programs(results)
            + _studies(results) + details + provenance(results))
