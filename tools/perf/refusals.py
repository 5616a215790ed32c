"""Refuses, one at a time, each allocation that the series adds to perf."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from perf import proof
from perf.tree import run
from perf.workloads import SMALL_BUILD

Command = list[str | Path]
Done = subprocess.CompletedProcess[bytes]
TURNS = [1, 2, 5]


class Refuser:
    def __init__(self, perf: Path, added: set[tuple[str, int]], work: Path) -> None:
        self.perf, self.added, self.work = perf, added, work
        self.tried: set[tuple[str, int]] = set()
        run("cc", "-O2", "-D_GNU_SOURCE", "-fno-builtin", "-shared", "-fPIC",
            Path(__file__).with_name("refuse.c"), "-o", work / "refuse.so")

    def _run(self, words: Command, **settings: str) -> Done:
        return subprocess.run(words, capture_output=True, stdin=subprocess.DEVNULL, env={
            **os.environ, "LD_PRELOAD": str(self.work / "refuse.so"), **settings})

    def _new_places(self, words: Command) -> tuple[dict[str, tuple[str, int]], Done]:
        log = self.work / "places"
        log.write_text("")
        done = self._run(words, REFUSE_LOG=str(log))
        offsets = log.read_text().split()
        lines = re.findall(r"([^/\n]*):(\d+|\?)", run("addr2line", "-e", self.perf, *offsets))
        return {offset: (name, int(line)) for offset, (name, line) in zip(offsets, lines)
                if line != "?" and (name, int(line)) in self.added}, done

    def report(self, reading: str, trace: Path) -> None:
        """No crash. Where our own files allocate, also no other output without a failure."""
        words = proof.command(self.perf, reading, trace)
        places, whole = self._new_places(words)

        def refuse(case: tuple[str, int]) -> None:
            done = self._run(words, REFUSE_AT=case[0], REFUSE_NTH=str(case[1]))
            name, line = places[case[0]]
            is_silent = not done.returncode and done.stdout != whole.stdout and not done.stderr
            if done.returncode < 0 or is_silent and (name, 1) in self.added:
                sys.exit(f"bench-perf: 'perf {reading}' {'is wrong' if is_silent else 'crashes'} "
                         f"when request {case[1]} of {name}:{line} is refused")

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(refuse, [(offset, turn) for offset, place in places.items()
                                   if place not in self.tried for turn in TURNS]))
        self.tried |= set(places.values())

    def record(self) -> None:
        trace = self.work / "refused.data"
        words: Command = [self.perf, "--buildid-dir", self.work / "cache", "record", "-e",
                          "cpu-clock", "--call-graph=dwarf", "-o", trace, "--", *SMALL_BUILD]
        for offset, (name, line) in self._new_places(words)[0].items():
            done = self._run(words, REFUSE_AT=offset, REFUSE_NTH="1")
            if done.returncode or not run(self.perf, "script", "-F", "pid", "-i", trace):
                sys.exit(f"bench-perf: perf record loses its recording when {name}:{line} is "
                         "refused")
            self.tried.add((name, line))
