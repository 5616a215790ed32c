"""Builds real perf stock and patched, measures both beside the model, and writes the series."""

import argparse
import functools
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import Any

from perf import proof
from perf import rules
from perf import workloads
from perf.refusals import Refuser
from perf.tree import Tree, run, say
from perf.workloads import MAPBENCH

MODELLED = ["array-shared", "array-lent", "array-skip-exec"]
STOCK, BASE, SERIES = "stock", "base", "series"
# The forecast leaves out what libdw keeps, which is much of what the series saves on these.
NOT_FORECAST = ["dwarf-build", "dwarf-workers"]
MIB = 1 << 20

Json = dict[str, Any]


def mapbench(*words: str | Path) -> Json:
    return dict(json.loads(run(MAPBENCH, *words, "--json", allowed=(0, 1))))


def report_command(perf: Path, trace: Path) -> str:
    return shlex.join([str(perf), "report", "--stdio", "-i", str(trace),
                       *proof.symbol_flags(trace)])


class Builds:
    """Every commit, and perf as built from it when first asked for."""

    def __init__(self, tree: Tree) -> None:
        self.tree, self.commits = tree, {STOCK: tree.stock}
        self.patches = [patch for patch in rules.series() if patch.fits(tree.version)]
        last = tree.stock
        for patch in self.patches:
            self.commits[f"with-{patch.name}"] = last = tree.commit(patch, last)
            if not patch.measure:
                self.commits[BASE] = last
        self.commits[SERIES], last = last, self.commits[BASE]
        known = {patch.name: patch for patch in map(rules.load,
                                                    rules.FOLDER.glob("*.toml"))}
        for name in MODELLED:
            self.commits[name] = last = tree.commit(known[name], last)
        self._built: dict[str, Path] = {}

    def build_each(self) -> list[Path]:
        """In order, in which each build has least to do."""
        return [self[name] for name in self.commits]

    def __getitem__(self, name: str) -> Path:
        commit = self.commits[name]
        if commit not in self._built:
            self._built[commit] = self.tree.build(commit, name)
        return self._built[commit]


def predicted_saving(name: str, trace: Path, version: str) -> int | None:
    if name in MODELLED:
        before, after = (mapbench("replay", trace, "--rows-keep-maps", "--strategy", strategy)
                         ["results"][0]["metrics"]["peak_model_bytes"]
                         for strategy in ("array", name))
    elif name == SERIES and version == "7.3" and trace.stem not in NOT_FORECAST:
        metrics = mapbench("explain", trace)["results"][0]["metrics"]
        before, after = (metrics[f"predicted_heap_{key}_bytes"] for key in ("7_3", "patched"))
    else:
        return None
    return int(max(0, before - after))


def measure(trace: Path, programs: dict[str, Path], version: str, runs: int) -> Json:
    """The first of the programs is the base, with whose output the others' is compared."""
    workload = trace.stem
    say(f"measuring on {workload}")
    document = mapbench("run", "--steady", "--check-output", "--runs", str(runs),
                        *(report_command(perf, trace) for perf in programs.values()))
    replayed = mapbench("replay", trace)["results"][0]
    for name, result in zip(programs, document["results"]):
        result |= {"name": f"{workload}/{name}/perf-{version}", "kind": "perf", "perf": version,
                   "workload": workload, "strategy": name,
                   "synthetic": replayed["synthetic"], "trace": replayed["trace"],
                   "command": shlex.join(["mapbench", "run", "--steady", result["command"]])}
        for key in ("repeat", "label", "timelines", "programs", "reference"):
            result.pop(key, None)
        if name == STOCK:
            del result["same_output"]
        else:
            result["reference"] = f"{workload}/{STOCK}/perf-{version}"
        if (predicted := predicted_saving(name, trace, version)) is not None:
            result["metrics"]["predicted_saving_bytes"] = predicted
        if name == "array-skip-exec":
            differing = proof.differing_lines(programs[BASE], programs[name], trace)
            result["metrics"]["samples_attributed_differently"] = differing
            result["same_output"] &= not differing
    document["results"].sort(key=lambda result: result["strategy"] != STOCK)
    return document


def objections(results: list[Json]) -> list[str]:
    heaps = {result["name"]: result["metrics"]["peak_heap_bytes"] for result in results}
    found = []
    for result in results:
        if not result.get("same_output", True) and result["strategy"] != "array-skip-exec":
            found.append(f"the output of {result['name']} differs")
        if (predicted := result["metrics"].get("predicted_saving_bytes")) is not None:
            saved = heaps[result["reference"]] - heaps[result["name"]]
            if abs(predicted - max(saved, 0)) > max(saved / 50, 64 << 10):
                found.append(f"{result['name']} saves {saved:,} bytes, "
                             f"but the model says {predicted:,}")
    return found


def measure_patches(builds: Builds, traces: dict[str, Path]) -> dict[str, str]:
    """For each patch, a paragraph on what it saves over the one before."""
    @functools.cache
    def metrics(perf: Path, workload: str) -> Json:
        command = (shlex.join(map(str, workloads.long_recording(perf, builds.tree.work)))
                   if workload == "record" else report_command(perf, traces[workload]))
        return dict(mapbench("run", "--steady", "--once", command)["results"][0]["metrics"])

    notes, before = {}, builds[STOCK]
    for patch in builds.patches:
        after = builds[f"with-{patch.name}"]
        if patch.measure:
            workload, metric = patch.measure.split()
            old, new = (metrics(perf, workload)[metric] / MIB for perf in (before, after))
            command = ("perf record --call-graph dwarf, writing 500 MB" if workload == "record"
                       else f"perf report --stdio -i {workload}.data")
            notes[patch.name] = (f"Peak {metric.split('_')[1].replace('rss', 'RSS')}, by "
                                 f"mapbench's 'make bench-perf':\n\n  {command}\n"
                                 f"  before {old:.1f} MiB, after {new:.1f} MiB\n")
            say(f"{patch.name}: {workload} {metric} {old:.1f} -> {new:.1f} MiB")
        before = after
    old, new = (metrics(builds[name], "record")["peak_rss_bytes"] / MIB for name in (STOCK, SERIES))
    return notes | {SERIES: f"perf record's peak RSS, writing 500 MB, goes from {old:.0f} to "
                            f"{new:.0f} MiB."}


def prove(builds: Builds, traces: dict[str, Path], options: argparse.Namespace) -> str:
    """Returns what was proven, as a paragraph."""
    tree, base, patched = builds.tree, builds[BASE], builds[SERIES]
    histories = tree.work / "histories"
    run(MAPBENCH, "verify", "--strategy", "array", "--histories", "10" if options.short else "100",
        "--save-all", histories)
    corpus = sorted(path for path in Path(options.corpus).glob("*data*")
                    if path.is_file()) if options.corpus else []
    small, random = workloads.for_proof(base, tree.work), sorted(histories.iterdir())
    live = {"top", "record"}
    readings = sorted({*([] if options.short else proof.WIDE),
                       *(reading for patch in builds.patches for reading in patch.proof)} - live)
    wide = [small[kind] for kind in small if not options.short or kind in ("branches", "dwarf")]
    plain = [trace for name, trace in traces.items() if name != "graph-build"] + corpus + random
    say("comparing outputs")
    count = (proof.same_output(base, patched, wide, readings)
             + proof.same_output(base, patched, plain, proof.BASIC))
    said = [f"Against stock perf with the fixes at the start of the series, the output is the same "
            f"in {count} cases: {len(readings)} command lines, the TUI among them, on {len(wide)} "
            f"kinds of recording, and perf script and perf report on {len(plain)} more traces.",
            f"The {proof.own_tests(base, patched)} of perf's tests of maps, threads, symbols "
            "and histograms that pass without the series pass with it."]
    if proof.top_works(base):
        if not proof.top_works(patched):
            sys.exit("bench-perf: the patched perf top shows nothing")
        said.append("perf top works.")
    if "dwarf" not in small:
        return " ".join(said)

    proof.record_fills_cache(base, patched, workloads.SMALL_BUILD)
    say("refusing allocations")
    refuser = Refuser(patched, tree.added_lines(tree.stock, builds.commits[SERIES]), tree.work)
    refuser.report("report --stdio", small["dwarf"])
    refuser.report("report --stdio --branch-history", small["branches"])
    refuser.record()
    said.append(f"Refusing each of {len(refuser.tried)} allocations on lines that the series "
                "writes crashes nothing and loses no recording.")
    if options.short:
        return " ".join(said)

    if any(patch.name == "unwinder-binaries" for patch in builds.patches):
        for name in NOT_FORECAST:
            proof.same_with_few_descriptors(patched, traces[name])
        said.append("DWARF reports stay the same with 1024 descriptors.")
    checked = [*small.values(), *random[::10], traces["jit"], traces["overlap"]]
    modes = [*proof.BASIC, "report --stdio --hierarchy", "report --stdio --branch-history"]
    before, after = (proof.sanitizer_findings(
        tree.build(builds.commits[name], f"{name}-asan", sanitized=True), checked, modes)
                     for name in (BASE, SERIES))
    if after - before:
        sys.exit(f"bench-perf: ASan finds new faults: {sorted(after - before)}")
    said.append(f"With ASan and reference count checking, {len(checked)} traces show nothing new.")
    return " ".join(said)


def cover_letter(results: list[Json], version: str, proved: str) -> str:
    rows = [f"  {'':16}{'stock':>10}{'patched':>10}{'saved':>8}{'RSS':>16}{'CPU':>8}"]
    sides = ([result for result in results if result["strategy"] == name]
             for name in (STOCK, SERIES))
    for stock, patched in zip(*sides):
        (a, b), (rss_a, rss_b), (time_a, time_b) = (
            (stock["metrics"][metric], patched["metrics"][metric])
            for metric in ("peak_heap_bytes", "peak_rss_bytes", "cpu_seconds"))
        rows.append(f"  {stock['workload'] + '*' * stock['synthetic']:16}"
                    f"{a / MIB:10.2f}{b / MIB:10.2f}{1 - b / a:8.1%}"
                    f"{f'{rss_a / MIB:.0f} -> {rss_b / MIB:.0f}':>16}{time_b / time_a:7.2f}x")
    opening = ("This series lowers the memory of perf report and perf record. Fixes of perf's own "
               "bugs come first and small patches next, so any leading part can be taken alone. "
               f"Below is the peak heap of perf report --stdio in perf {version}, in MiB requested "
               "from malloc, as counted by mapbench. Workloads marked * are synthetic.")
    return "\n\n".join([textwrap.fill(opening, 72), "\n".join(rows), textwrap.fill(proved, 72)])


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--source", default="",
                        help="a kernel tree, which is only read, or its archive")
    parser.add_argument("--corpus", default="", help="a folder of more recordings for the proof")
    parser.add_argument("--short", action="store_true",
                        help="three builds, small workloads, and no ASan")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    output = options.output.resolve()
    (output / "bin").mkdir(parents=True, exist_ok=True)
    (output / ".incomplete").touch()
    traces = workloads.stored(output / "workloads", options.short)
    with tempfile.TemporaryDirectory() as work:
        tree = Tree(options.source, Path(work))
        builds = Builds(tree)
        if not options.short:
            builds.build_each()
        names = [BASE, STOCK, *([] if options.short else MODELLED), SERIES]
        programs = {name: Path(shutil.copy(builds[name], output / "bin" / name)) for name in names}
        shutil.copy(programs[SERIES], output / "perf")
        few = {name: programs[name] for name in (BASE, STOCK, SERIES)}
        large = {} if options.short else workloads.with_stacks(
            programs[STOCK], tree.source, tree.work, output / "workloads")
        documents = [
            *(measure(trace, few, tree.version, 1) for trace in large.values()),
            *(measure(trace, programs, tree.version, 1 if options.short else 3)
              for trace in traces.values())]
        results = [result for document in documents for result in document["results"]]
        environment = {**documents[0]["environment"], "command": "make bench-perf"}
        (output / "results.json").write_text(
            json.dumps({"schema": 1, "environment": environment, "results": results}))
        proved = prove(builds, traces | large, options)
        notes = {} if options.short else measure_patches(builds, traces | large)
        proved = f"{notes.get(SERIES, '')} {proved}".strip()
        last = tree.stock
        for patch in builds.patches:
            last = tree.commit(patch, last, notes.get(patch.name, ""))
        tree.write_series(last, output / "series", "perf: Use less memory in report and record",
                          cover_letter(results, tree.version, proved))
    if not (found := objections(results)):
        (output / ".incomplete").unlink()
    subprocess.run([MAPBENCH, "render", output, "-o", output], check=True)
    print("\n" + textwrap.fill(proved, 100))
    say(f"the patched perf is {output / 'perf'}, and the series is in {output / 'series'}; "
        "nothing was sent")
    if found:
        sys.exit("\n".join(f"bench-perf: {text}" for text in found))


if __name__ == "__main__":
    main()
