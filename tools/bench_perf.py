"""Builds real perf stock and patched, measures both beside the model, and writes the series."""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import Any

import perf_proof
import perf_rules
from perf_tree import Tree, run, say

MAPBENCH = Path(__file__).resolve().parent.parent / "build/mapbench"
MODELLED = ["array-shared", "array-lent", "array-skip-exec"]
STOCK, SERIES = "stock", "series"
LARGE_PREFORK = ["prefork", "--forks", "5000", "--maps", "800"]
MIB = 1 << 20

Json = dict[str, Any]


def mapbench(*words: str | Path) -> Json:
    return dict(json.loads(run(MAPBENCH, *words, "--json", allowed=(0, 1))))


def make_workloads(folder: Path, short: bool) -> dict[str, Path]:
    """The recording first."""
    folder.mkdir(exist_ok=True)
    traces = {"kernel-build": folder / "kernel-build.data"}
    run("zstd", "-qdf", MAPBENCH.parent / "lib/mapbench/workloads/kernel-build.data.zst", "-o",
        traces["kernel-build"])
    shapes = ["overlap"] if short else json.loads(run(MAPBENCH, "--catalog"))["shapes"]
    for name, words in [("prefork-5000", LARGE_PREFORK), *((shape, [shape]) for shape in shapes)]:
        traces[name] = folder / f"{name}.data"
        run(MAPBENCH, "synth", *words, "-o", traces[name])
    return traces


def build_all(tree: Tree, short: bool) -> tuple[dict[str, Path], str]:
    """The programs to measure, and the series' last commit. The short form builds no others."""
    commits = {STOCK: tree.stock}
    for patch in perf_rules.series():
        commits[patch.name] = last = tree.commit(patch)
        if patch.name == "array-lent":
            commits["array-skip-exec"] = tree.commit(
                perf_rules.load(perf_rules.FOLDER / "array-skip-exec.toml"))
            tree.git("checkout", "--quiet", "--detach", last)
    names = [*list(commits)[:-1], SERIES]
    wanted = [STOCK, *(["array-lent"] if short else MODELLED), SERIES]
    built = {name: tree.build(commit, name) for name, commit in zip(names, commits.values())
             if name in wanted or not short}
    return {name: built[name] for name in wanted}, last


def measure(workload: str, trace: Path, programs: dict[str, Path], version: str, runs: int) -> Json:
    say(f"measuring on {workload}")
    words = ["report", "--stdio", "-i", str(trace), *perf_proof.symbol_flags(trace)]
    commands = [shlex.join([str(perf), *words]) for perf in programs.values()]
    document = mapbench("run", "--steady", "--check-output", "--runs", str(runs), *commands)
    model = {name: mapbench("replay", trace, "--rows-keep-maps", "--strategy", name)["results"][0]
             for name in ["array", *MODELLED]}
    for name, result in zip(programs, document["results"]):
        result |= {"name": f"{workload}/{name}/perf-{version}", "kind": "perf", "perf": version,
                   "workload": workload, "strategy": name,
                   "synthetic": model["array"]["synthetic"], "trace": model["array"]["trace"],
                   "command": shlex.join(["mapbench", "run", "--steady", result["command"]])}
        for key in ("repeat", "label", "timelines", "programs"):
            result.pop(key, None)
        if name != STOCK:
            result["reference"] = f"{workload}/{STOCK}/perf-{version}"
        if name in MODELLED:
            before, after = (model[key]["metrics"]["peak_model_bytes"] for key in ("array", name))
            result["metrics"]["predicted_saving_bytes"] = max(0, before - after)
        if name == "array-skip-exec":
            differing = perf_proof.differing_lines(programs[STOCK], programs[name], trace)
            result["metrics"]["samples_attributed_differently"] = differing
            result["same_output"] &= not differing
    return document


def objections(results: list[Json]) -> list[str]:
    heaps = {result["name"]: result["metrics"]["peak_heap_bytes"] for result in results}
    found = []
    for result in results:
        if not result["same_output"] and result["strategy"] != "array-skip-exec":
            found.append(f"the output of {result['name']} differs")
        if (predicted := result["metrics"].get("predicted_saving_bytes")) is not None:
            saved = heaps[result["reference"]] - heaps[result["name"]]
            if abs(predicted - max(saved, 0)) > max(saved / 50, 64 << 10):
                found.append(f"{result['name']} saves {saved:,} bytes, "
                             f"but the model says {predicted:,}")
    return found


def prove(tree: Tree, last: str, programs: dict[str, Path], traces: list[Path],
          options: argparse.Namespace) -> str:
    """Returns what was proven, as a paragraph."""
    stock, patched = programs[STOCK], programs[SERIES]
    histories = tree.work / "histories"
    run(MAPBENCH, "verify", "--strategy", "array", "--histories", "10" if options.short else "100",
        "--save-all", histories)
    corpus = sorted(path for path in Path(options.corpus).glob("*data*")
                    if path.is_file()) if options.corpus else []
    recorded, random = perf_proof.record(stock, tree.work), sorted(histories.iterdir())
    say("comparing outputs")
    counts = [
        perf_proof.same_output(stock, patched, group)
        for group in (traces, recorded + corpus, random)]
    text = ("The output of perf script and of perf report --stdio is byte for byte that of stock "
            f"perf on {counts[0]} benchmark workloads, {counts[1]} other recordings and "
            f"{counts[2]} random histories of forks, mmaps and exits. perf's "
            f"{perf_proof.own_tests(stock, patched)} tests of maps, threads and histograms that "
            "pass without the series pass with it.")
    if options.short:
        return text
    checked = recorded + random[::5] + [
        trace for trace in traces if trace.stem in ("jit", "overlap")]
    before, after = (perf_proof.sanitizer_findings(
        tree.build(commit, f"{name}-asan", sanitized=True), checked)
                     for name, commit in ((STOCK, tree.stock), (SERIES, last)))
    if after - before:
        sys.exit(f"bench-perf: ASan finds new faults: {sorted(after - before)}")
    return (f"{text} With ASan and reference count checking, {len(checked)} of those traces show "
            "nothing new.")


def cover_letter(results: list[Json], version: str, proof: str) -> str:
    rows = [f"  {'':16}{'stock':>10}{'patched':>10}{'saved':>8}{'RSS':>16}{'time':>8}"]
    sides = ([result for result in results if result["strategy"] == name]
             for name in (STOCK, SERIES))
    for stock, patched in zip(*sides):
        (a, b), (rss_a, rss_b), (time_a, time_b) = (
            (stock["metrics"][metric], patched["metrics"][metric])
            for metric in ("peak_heap_bytes", "peak_rss_bytes", "wall_seconds"))
        rows.append(f"  {stock['workload'] + '*' * stock['synthetic']:16}"
                    f"{a / MIB:10.2f}{b / MIB:10.2f}{1 - b / a:8.1%}"
                    f"{f'{rss_a / MIB:.0f} -> {rss_b / MIB:.0f}':>16}{time_b / time_a:7.2f}x")
    opening = ("perf report clones every map at every fork, and keeps them all. This series shares "
               "them, and trims some other structures. Below is the peak heap of perf report "
               f"--stdio in perf {version}, in MiB requested from malloc, as counted by mapbench. "
               "Workloads marked * are synthetic.")
    return "\n\n".join([textwrap.fill(opening, 72), "\n".join(rows), textwrap.fill(proof, 72)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--source", default="",
                        help="a kernel tree, which is only read, or its archive")
    parser.add_argument("--corpus", default="", help="a folder of more recordings for the proof")
    parser.add_argument("--short", action="store_true",
                        help="fewer builds and workloads, and no ASan")
    options = parser.parse_args()
    output = options.output
    output.mkdir(parents=True, exist_ok=True)
    (output / ".incomplete").touch()
    traces = make_workloads(output / "workloads", options.short)
    with tempfile.TemporaryDirectory() as work:
        tree = Tree(options.source, Path(work))
        built, last = build_all(tree, options.short)
        (output / "bin").mkdir(exist_ok=True)
        programs = {name: Path(shutil.copy(path, output / "bin")) for name, path in built.items()}
        documents = [
            measure(*item, programs, tree.version, 1 if options.short else 3)
            for item in traces.items()]
        results = [result for document in documents for result in document["results"]]
        environment = {**documents[0]["environment"], "command": "make bench-perf"}
        (output / "results.json").write_text(
            json.dumps({"schema": 1, "environment": environment, "results": results}))
        proof = prove(tree, last, programs, list(traces.values()), options)
        tree.write_series(last,
                          output.resolve() / "series", "perf: Use less memory on fork-heavy traces",
                          cover_letter(results, tree.version, proof))
    if not (found := objections(results)):
        (output / ".incomplete").unlink()
    subprocess.run([MAPBENCH, "render", output, "-o", output], check=True)
    print("\n" + textwrap.fill(proof, 100))
    say(f"the series is in {output / 'series'}; nothing was sent")
    if found:
        sys.exit("\n".join(f"bench-perf: {text}" for text in found))


if __name__ == "__main__":
    main()
