"""Made-up results, and the scripts' commands run on them in this process."""

import json
import sys

from support import CATALOG, MIB, ROOT

sys.path.insert(0, str(ROOT / "scripts"))  # hundreds of comparisons, without a Python for each
import bisection  # noqa: E402
import render  # noqa: E402
from base import catalog, names  # noqa: E402, F401
from base.settings import Settings  # noqa: E402
from gate import gate_command  # noqa: E402

catalog.load(json.dumps(CATALOG))
KIB = 1024
GROWTH = "footprint_growth_bytes_per_second"


def made(name="app", footprint=100 * MIB, heap=None, leak=None, rate=0, sites=None, **more):
    """`footprint` and `heap` are a size, or those of the runs."""
    runs = {metric: sizes if isinstance(sizes, list) else [sizes] * 5
            for metric, sizes in (("peak_footprint_bytes", footprint), ("peak_heap_bytes", heap))
            if sizes is not None}
    metrics = {metric: sorted(sizes)[len(sizes) // 2] for metric, sizes in runs.items()}
    if leak:
        more["leak"] = leak
        metrics |= {GROWTH: rate, "footprint_growth_high_bytes_per_second": rate * 1.1 + 20 * KIB,
                    "footprint_growth_low_bytes_per_second": rate * 0.9 * (leak == "yes"),
                    **({"leak_watch_seconds": 90} if leak == "unknown" else {})}
    if sites:
        more.setdefault("profiles", [profile(sites)])
    return {"name": name, "label": name, "kind": "run", "allocator": "glibc", "metrics": metrics,
            "runs": runs, **more}


def profile(sizes, **more):
    return {"profiler": "exact", "scope": "process", "functions": sizes, "callers": sizes,
            "stacks": sizes, "sites": [{"function": name, "called_from": "", "bytes": size}
                                       for name, size in sizes.items()], **more}


class Desk:
    """Runs the scripts' commands on lists of results."""

    def __init__(self, folder, capsys):
        self.folder, self.capsys = folder, capsys

    def saved(self, name, results):
        (self.folder / name).write_text(json.dumps({"schema": 1, "results": results}))
        return f"results={self.folder / name}"

    def run(self, command, *settings):
        self.capsys.readouterr()
        status = command(Settings(settings))
        self.out, self.err = self.capsys.readouterr()
        return status

    def diff(self, old, new, *settings):
        return self.run(render.diff, self.saved("old", old), self.saved("new", new), *settings)

    def findings(self, old, new):
        self.diff(old, new, "format=json")
        return json.loads(self.out)["findings"]

    def opening(self):
        return " ".join(self.out.partition("\n\n")[0].split())

    def gate(self, old, new, percent):
        budgets = self.folder / "budgets.toml"
        budgets.write_text(f'[tolerance]\npeak_footprint_bytes = "{percent}%"\n'
                           f'peak_heap_bytes = "{percent}%"\n')
        assert not self.run(gate_command.run, self.saved("old", old), f"budgets={budgets}",
                            "update=")
        return self.run(gate_command.run, self.saved("new", new), f"budgets={budgets}")

    def judge(self, before, after, percent):
        return self.run(bisection.judge, self.saved("pair", [before, after]),
                        f"threshold={percent}")
