"""Measures `mapbench report` beside perf's, without and with call graphs."""

import argparse
import json
import shlex
import subprocess
import tempfile
from pathlib import Path

from common.ratios import MAPBENCH, ROOT, ROUNDS, ratio

FIGURES = [("time", "wall_seconds", 1, "s"), ("CPU time", "cpu_seconds", 1, "s"),
           ("peak RSS", "peak_rss_bytes", 1 << 20, "MiB")]


def compare(trace: Path, perf: str, our_flags: list[str], perfs_flags: list[str]) -> None:
    beside = [f"--{kind}={trace}.{kind}" for kind in ("symfs", "kallsyms")
              if Path(f"{trace}.{kind}").exists()]
    commands = [[str(MAPBENCH), "report", *our_flags, "-i", str(trace)],
                [perf, "report", "--stdio", "--force", *perfs_flags, *beside, "-i", str(trace)]]
    ours, theirs = json.loads(subprocess.check_output(
        [MAPBENCH, "run", "--runs", str(ROUNDS), "--warmup", "1", "--json",
         *map(shlex.join, commands)]))["results"]
    version = subprocess.check_output([perf, "--version"], text=True).strip()
    print(f"{trace.name}: {' '.join([version, *perfs_flags])} against "
          f"{' '.join(['mapbench report', *our_flags])}")
    for label, metric, scale, unit in FIGURES:
        print(f"  {label:10}{theirs['metrics'][metric] / scale:8.2f} {unit:4}"
              f"{ours['metrics'][metric] / scale:8.2f} {unit:4}"
              f"{ratio(theirs['runs'][metric], ours['runs'][metric])}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--perf", default="")
    parser.add_argument("--trace", default="", help="by default, the recorded kernel build")
    parser.add_argument("--graph-trace", default="", help="from record -g; by default, synthetic")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(options.trace or f"{folder}/kernel-build.data")
        graph = Path(options.graph_trace or f"{folder}/synthetic-callgraph.data")
        if not options.trace:
            subprocess.run(["zstd", "-qd", ROOT / "workloads/recordings/kernel-build.data.zst",
                            "-o", plain], check=True)
        if not options.graph_trace:
            subprocess.run([MAPBENCH, "synth", "callgraph", "--samples", "200000", "-o", graph],
                           check=True)
        for perf in ["perf", options.perf] if options.perf else ["perf"]:
            compare(plain, perf, [], [])
            compare(graph, perf, ["--children", "-g", "--no-inline"], ["--no-inline"])


if __name__ == "__main__":
    main()
