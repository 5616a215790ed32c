"""Boots each kernel, and has its memory cgroup judge mapbench's footprint."""

import argparse
import itertools
import sys
from pathlib import Path
from typing import Iterator

from kernel import programs, real, settings
from kernel.comparison import compare_steps
from kernel.guest import Guest, booted

PARTS = ("findings", "generated", "settings", "real")
SETTING_SEEDS = 3


def check_findings(guest: Guest) -> Iterator[tuple[str, bool]]:
    for line in Path(__file__).with_name("findings.txt").read_text().splitlines():
        if not line.startswith("#"):
            name, steps = line.split(": ")
            yield settings.check_steps(guest, name, steps)
    yield from settings.check_root_only(guest)


def check_generated(guest: Guest, seeds: range) -> Iterator[tuple[str, bool]]:
    for seed in seeds:
        steps = programs.generate(seed)
        found = compare_steps(guest, steps)
        text = f"seed {seed}: {found}"
        if not found.agrees:
            steps = programs.shrink(steps, lambda fewer: not compare_steps(guest, fewer).agrees)
            text += f"\n    for findings.txt: {' '.join(steps)}"
        yield text, found.agrees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", nargs="+", required=True, metavar="SERIES")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seeds", type=int, default=200, help="shared out among the kernels")
    parser.add_argument("--short", action="store_true", help="past findings, on the first kernel")
    options = parser.parse_args()
    kernels = options.kernels[:1] if options.short else options.kernels
    verdicts = []
    for position, series in enumerate(kernels):
        with booted(series) as guest:
            print("Linux", guest.run("uname -r"), flush=True)
            checks = {
                "findings": check_findings(guest),
                "generated": check_generated(guest, range(position, options.seeds, len(kernels))),
                "settings": settings.check(guest, SETTING_SEEDS),
                "real": real.check(guest)}
            parts = ["findings"] if options.short else options.parts
            for text, is_right in itertools.chain(*(checks[part] for part in parts)):
                print("ok   " if is_right else "WRONG", text, flush=True)
                verdicts.append(is_right)
    print(f"{sum(verdicts)} passed, {verdicts.count(False)} failed")
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
