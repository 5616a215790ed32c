"""The stages of the proof, in their order, and a sentence on what each has shown."""

import sys
from pathlib import Path

from perf import costs, proof, shapes, synthetic, workloads
from perf.builds import BASE, SERIES, Builds
from perf.refusals import Refuser
from perf.tree import Flavour, run, say
from perf.workloads import MAPBENCH

# Unoptimised builds are about three times slower, and sanitized ones ten times.
SHORT_SCALE, SANITIZED_SCALE = 0.25, 0.05


class Prover:
    """The short proof is CI's, so it records nothing, times nothing and drives no terminal."""

    def __init__(self, builds: Builds, base: Path, patched: Path, short: bool) -> None:
        self.builds, self.base, self.patched, self.short = builds, base, patched, short
        self.work, self.said = builds.tree.work, list[str]()
        self.fuzzers = [test for name, test in proof.FUZZERS.items() if builds.has(name)]
        self.small = {"branches": synthetic.branch_stacks(self.work / "branches.data", base),
                      **({} if short else workloads.recorded(base, self.work))}
        run(MAPBENCH, "verify", "--strategy", "array", "--histories", "10" if short else "100",
            "--save-all", self.work / "histories")
        self.histories = sorted((self.work / "histories").iterdir())

    def prove(self, plain: list[Path]) -> None:
        """`plain` are read only by perf script and perf report, without flags."""
        self.shapes()
        self.own_tests()
        if not self.short:
            self.sanitizers()
            self.top()
            self.fixes()
            self.other_tools()
            self.refusals()
        self.outputs(plain + self.histories)

    def shapes(self) -> None:
        say("comparing costs on generated traces")
        with shapes.generated(self.work / "shapes", SHORT_SCALE if self.short else 1) as cases:
            worst = costs.never_worse(self.base, self.patched, cases, timed=not self.short)
        time = "" if self.short else f" and {worst.cpu:.2f} times its CPU time"
        self.said.append(
            "The base is stock perf with the fixes at the start of the first series. On "
            f"{len(cases)} shapes of trace, generated to be hard for these patches, the output is "
            f"the base's, for at most {worst.rss:.2f} times its RSS{time}.")

    def own_tests(self) -> None:
        count = proof.own_tests(self.base, self.patched, self.fuzzers)
        self.said.append(f"Of perf's tests of maps, threads, symbols and histograms {count} pass, "
                         "among them all that pass in the base.")

    def top(self) -> None:
        if proof.top_works(self.base):
            if not proof.top_works(self.patched):
                sys.exit("bench-perf: the patched perf top shows nothing")
            self.said.append("perf top works.")

    def fixes(self) -> None:
        if not proof.lists_parents_once(self.patched, self.small["branches"]):
            sys.exit("bench-perf: a new limit in the TUI changes the paths of -g folded")
        if "latency" in self.small and not proof.keeps_latency(self.patched, self.small["latency"]):
            sys.exit("bench-perf: --ignore-callees changes the latency")

    def other_tools(self) -> None:
        say("comparing perf's other tools")
        if missing := proof.missing_features(self.patched):
            sys.exit(f"bench-perf: perf was built without {missing}; try 'make deps-leanperf'")
        script = self.work / "frames.py"
        script.write_text(proof.SCRIPT)
        proof.same_output(self.base, self.patched, [*self.small.values()], [f"script -s {script}"])
        recordings = workloads.tracepoints(self.base, self.work)
        for tool, trace in recordings.items():
            proof.same_output(self.base, self.patched, [trace], proof.TOOLS[tool] + proof.BASIC)
        tools = "".join(f", perf {tool}" for tool in recordings)
        self.said.append(f"The output is the same for a Python script{tools}.")

    def sanitizers(self) -> None:
        base, patched = (self.builds.program(name, Flavour.SANITIZED) for name in (BASE, SERIES))
        say("running under ASan and UBSan")
        modes = [*proof.BASIC, "report --stdio --hierarchy", "report --stdio --branch-history"]
        with shapes.generated(self.work / "small-shapes", SANITIZED_SCALE) as generated:
            cases = [*((shape.reading, shape.trace) for shape in generated),
                     *((mode, trace) for mode in modes for trace in self.small.values()),
                     *((mode, trace) for mode in proof.BASIC for trace in self.histories[::10])]
            shared = proof.nothing_new_under_sanitizers(base, patched, cases, self.fuzzers)
        for finding in sorted(shared):
            say(f"as in the base: {finding}")
        self.said.append(f"With ASan, UBSan and reference count checking, {len(cases)} cases show "
                         "nothing that the base does not.")

    def refusals(self) -> None:
        if "dwarf" not in self.small:
            return
        say("refusing allocations")
        proof.record_fills_cache(self.base, self.patched, workloads.SMALL_BUILD)
        tree = self.builds.tree
        refuser = Refuser(self.patched, tree.added_lines(tree.stock, self.builds.commits[SERIES]),
                          self.work)
        refuser.report("report --stdio --no-inline", self.small["dwarf"])
        refuser.report("report --stdio --branch-history", self.small["branches"])
        refuser.record()
        self.said.append(f"Refusing each of {len(refuser.tried)} allocations on lines that the "
                         "series write crashes nothing and loses no recording.")

    def outputs(self, plain: list[Path]) -> None:
        say("comparing outputs")
        # The base has the fixes too, so only the full proof spends time on their commands.
        named = {reading for patch in self.builds.patches for reading in patch.proof
                 if not (self.short and (patch.is_fix or "--tui" in reading))}
        readings = sorted({*named, *([] if self.short else proof.WIDE)} - {"top", "record"})
        count = (proof.same_output(self.base, self.patched, [*self.small.values()], readings)
                 + proof.same_output(self.base, self.patched, plain, proof.BASIC))
        self.said.append(
            f"The output is the same in {count} more cases: {len(readings)} command lines on each "
            f"small recording ({', '.join(self.small)}), and perf script and perf report on "
            f"{len(plain)} other traces.")

    def prove_dwarf(self, traces: list[Path]) -> None:
        """On recordings of hundreds of processes. Measuring them compares their reports."""
        if self.builds.has("unwinder-binaries"):
            for trace in traces:
                proof.same_with_few_descriptors(self.patched, trace)
            self.said.append("DWARF reports stay the same with 1024 descriptors.")
