"""Prints how many times more each peer needs than the first command of a `mapbench run`."""

import json
import statistics
import sys
from pathlib import Path

FIGURES = [("time", "wall_seconds", 1, "s"), ("CPU time", "cpu_seconds", 1, "s"),
           ("peak RSS", "peak_rss_bytes", 1 << 20, "MiB"),
           ("peak heap", "peak_heap_bytes", 1 << 20, "MiB")]


def main(path: str) -> None:
    ours, *peers = json.loads(Path(path).read_text(encoding="utf-8"))["results"]
    for peer in peers:
        print(f"{peer['label']} against {ours['label']}: median ratio (range) of "
              f"{len(ours['runs']['wall_seconds'])} interleaved runs")
        for label, metric, scale, unit in FIGURES:
            ratios = [a / b for a, b in zip(peer["runs"][metric], ours["runs"][metric])]
            print(f"  {label:10}{peer['metrics'][metric] / scale:8.2f} {unit:4}"
                  f"{ours['metrics'][metric] / scale:8.2f} {unit:4}"
                  f"{statistics.median(ratios):7.1f}x ({min(ratios):.1f} to {max(ratios):.1f})")


if __name__ == "__main__":
    main(sys.argv[1])
