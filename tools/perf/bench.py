"""Builds real perf stock and patched, measures both beside the model, and writes the series."""

import argparse
import functools
import itertools
import json
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

from perf import letters, proof, stages, workloads
from perf.builds import BASE, SERIES, STOCK, Builds
from perf.tree import Flavour, Tree, run, say
from perf.workloads import MAPBENCH

# The forecast leaves out what libdw keeps, which is much of what the series saves on these.
NOT_FORECAST = ["dwarf-build", "dwarf-workers"]
# The patch that is also a strategy of the replay.
MODELLED = "array-shared"
MIB = 1 << 20

Json = dict[str, Any]


def mapbench(*words: str | Path) -> Json:
    return dict(json.loads(run(MAPBENCH, *words, "--json", allowed=(0, 1))))


def report_command(perf: Path, trace: Path) -> str:
    return shlex.join([str(perf), "report", "--stdio", "-i", str(trace),
                       *proof.symbol_flags(trace)])


def series_saving(trace: Path, version: str) -> int | None:
    if version != "7.3" or trace.stem in NOT_FORECAST:
        return None
    metrics = mapbench("explain", trace)["results"][0]["metrics"]
    return int(max(0, metrics["predicted_heap_7_3_bytes"]
                   - metrics["predicted_heap_patched_bytes"]))


def strategy_saving(strategy: str, trace: Path) -> int:
    before, after = (mapbench("replay", trace, "--rows-keep-maps", "--strategy", name)
                     ["results"][0]["metrics"]["peak_model_bytes"] for name in ("array", strategy))
    return int(before - after)


def misprediction(name: str, predicted: int, saved: int) -> list[str]:
    is_close = abs(predicted - max(saved, 0)) <= max(saved / 50, 64 << 10)
    return [] if is_close else [f"{name} saves {saved:,} bytes, but the model says {predicted:,}"]


def measure(trace: Path, programs: dict[str, Path], version: str) -> Json:
    """Outputs are compared with the first program's, the base's; costs with stock's, if given."""
    workload, reference = trace.stem, STOCK if STOCK in programs else BASE
    say(f"measuring on {workload}")
    document = mapbench("run", "--steady", "--check-output", "--runs", "1",
                        *(report_command(perf, trace) for perf in programs.values()))
    replayed = mapbench("replay", trace)["results"][0]
    for name, result in zip(programs, document["results"]):
        result |= {"name": f"{workload}/{name}/perf-{version}", "kind": "perf", "perf": version,
                   "workload": workload, "strategy": name,
                   "synthetic": replayed["synthetic"], "trace": replayed["trace"],
                   "command": shlex.join(["mapbench", "run", "--steady", result["command"]])}
        for key in ("repeat", "label", "timelines", "programs", "reference"):
            result.pop(key, None)
        if name == reference:
            result.pop("same_output", None)
        else:
            result["reference"] = f"{workload}/{reference}/perf-{version}"
        if name == SERIES and (predicted := series_saving(trace, version)) is not None:
            result["metrics"]["predicted_saving_bytes"] = predicted
    document["results"].sort(key=lambda result: result["strategy"] != reference)
    return document


def objections(results: list[Json]) -> list[str]:
    heaps = {result["name"]: result["metrics"]["peak_heap_bytes"] for result in results}
    found = []
    for result in results:
        if not result.get("same_output", True):
            found.append(f"the output of {result['name']} differs")
        if (predicted := result["metrics"].get("predicted_saving_bytes")) is not None:
            found += misprediction(result["name"], predicted,
                                   heaps[result["reference"]] - heaps[result["name"]])
    return found


def measure_patches(builds: Builds, traces: dict[str, Path]) -> dict[str, str]:
    """For each patch, a paragraph on what it saves over the one before."""
    @functools.cache
    def metrics(perf: Path, workload: str) -> Json:
        command = (shlex.join(map(str, workloads.long_recording(perf, builds.tree.work)))
                   if workload == "record" else report_command(perf, traces[workload]))
        return dict(mapbench("run", "--steady", "--once", command)["results"][0]["metrics"])

    notes = {}
    for last, patch in itertools.pairwise(builds.patches):
        if patch.measure:
            before, after = (builds.program(f"with-{each.name}", Flavour.QUICK)
                             for each in (last, patch))
            workload, metric = patch.measure.split()
            old, new = (metrics(perf, workload)[metric] for perf in (before, after))
            if patch.name == MODELLED and (found := misprediction(
                    MODELLED, strategy_saving(MODELLED, traces[workload]), old - new)):
                sys.exit(f"bench-perf: {found[0]}")
            command = ("perf record --call-graph dwarf, writing 500 MB" if workload == "record"
                       else f"perf report --stdio -i {workload}.data")
            notes[patch.name] = (f"Peak {metric.split('_')[1].replace('rss', 'RSS')}, by "
                                 f"mapbench's 'make bench-perf':\n\n  {command}\n"
                                 f"  before {old / MIB:.1f} MiB, after {new / MIB:.1f} MiB\n")
            say(f"{patch.name}: {workload} {metric} {old / MIB:.2f} -> {new / MIB:.2f} MiB")
    return notes


def evidence(results: list[Json], version: str, proved: str) -> str:
    rows = [f"  {'':16}{'stock':>10}{'patched':>10}{'saved':>8}{'RSS':>16}{'CPU':>8}"]
    sides = ([result for result in results if "reference" not in result],
             [result for result in results if result["strategy"] == SERIES])
    for stock, patched in zip(*sides):
        (a, b), (rss_a, rss_b), (time_a, time_b) = (
            (stock["metrics"][metric], patched["metrics"][metric])
            for metric in ("peak_heap_bytes", "peak_rss_bytes", "cpu_seconds"))
        rows.append(f"  {stock['workload'] + '*' * stock['synthetic']:16}"
                    f"{a / MIB:10.2f}{b / MIB:10.2f}{1 - b / a:8.1%}"
                    f"{f'{rss_a / MIB:.0f} -> {rss_b / MIB:.0f}':>16}{time_b / time_a:7.2f}x")
    opening = (f"Below is the peak heap of perf report --stdio in perf {version}, without and with "
               "both series, in MiB requested from malloc, as counted by mapbench. Workloads "
               "marked * are synthetic.")
    return "\n\n".join([textwrap.fill(opening, 72), "\n".join(rows), textwrap.fill(proved, 72)])


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--source", default="",
                        help="a kernel tree, which is only read, or its archive")
    parser.add_argument("--corpus", default="", help="a folder of more recordings for the proof")
    parser.add_argument("--short", action="store_true",
                        help="two unoptimised builds, small workloads, no sanitizers and no timing")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    output = options.output.resolve()
    (output / "bin").mkdir(parents=True, exist_ok=True)
    (output / ".incomplete").touch()
    # Its path stays the same from run to run, so that ccache can help. A failure leaves it.
    work = (output / "work").resolve()
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    builds = Builds(Tree(options.source, work))
    version = builds.tree.version
    traces = workloads.stored(output / "workloads", options.short)
    corpus = sorted(path for path in Path(options.corpus).glob("*data*")
                    if path.is_file()) if options.corpus else []

    # What is likeliest to fail comes first, and the long recordings last.
    if options.short:
        flavour, names = Flavour.QUICK, [BASE, SERIES]
    else:
        letters.write(builds, work / "draft", {}, "")
        for patch in builds.patches:
            builds.program(f"with-{patch.name}", Flavour.QUICK)
        flavour, names = Flavour.WHOLE, [STOCK, BASE, SERIES]
    built = {name: Path(shutil.copy(builds.program(name, flavour), output / "bin" / name))
             for name in names}
    programs = {BASE: built[BASE]} | built
    prover = stages.Prover(builds, programs[BASE], programs[SERIES], options.short)
    prover.prove([*traces.values(), *corpus])
    documents = [measure(trace, programs, version) for trace in traces.values()]

    notes = {}
    if not options.short:
        shutil.copy(programs[SERIES], output / "perf")
        large = workloads.with_stacks(programs[STOCK], builds.tree.source, work,
                                      output / "workloads")
        prover.prove_dwarf([large[name] for name in NOT_FORECAST])
        notes = measure_patches(builds, traces | large)
        del large["graph-part"]
        documents[:0] = [measure(trace, programs, version) for trace in large.values()]

    results = [result for document in documents for result in document["results"]]
    environment = {**documents[0]["environment"], "command": "make bench-perf"}
    (output / "results.json").write_text(
        json.dumps({"schema": 1, "environment": environment, "results": results}))
    proved = " ".join(prover.said)
    letters.write(builds, output / "series", notes, evidence(results, version, proved))
    if not (found := objections(results)):
        (output / ".incomplete").unlink()
        shutil.rmtree(work)
    subprocess.run([MAPBENCH, "render", output, "-o", output], check=True)
    print("\n" + textwrap.fill(proved, 100))
    say(f"the two series are in {output / 'series'}, and nothing was sent; "
        "'make install-perf' installs the patched perf")
    if found:
        sys.exit("\n".join(f"bench-perf: {text}" for text in found))


if __name__ == "__main__":
    main()
