"""Makes a default bench's results the committed baseline, and redraws the README's chart."""

import subprocess
import sys
from pathlib import Path

from base import catalog
from base.files import write_text
from page import bench_charts
from common.ratios import MAPBENCH
from results import results as results_file
from views import bench_tables


def main(path: str) -> None:
    catalog.load(subprocess.check_output([MAPBENCH, "--catalog"], text=True))
    results = results_file.load([path])
    for result in results:
        if result.text("workload") != "kernel-build":  # or stacks would be most of the file
            for profile in result.data.get("profiles", []):
                del profile["stacks"], profile["sites"]
    write_text(Path("results/baseline.json"), results_file.to_json(results))
    recorded, = (w for w in bench_tables.workloads(results) if w.name == "kernel-build")
    write_text(Path("docs/kernel-build.svg"), bench_charts.heap_by_category(recorded).svg)


if __name__ == "__main__":
    main(sys.argv[1])
