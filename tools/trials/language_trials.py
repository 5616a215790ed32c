"""Holds the rows of Python, Go, node and Java against each runtime's own profiler."""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate
from operator import itemgetter
from pathlib import Path
from statistics import median
from typing import Any, Callable

from common.ratios import MAPBENCH, ROUNDS, interleaved, ratio, timed
from common.real_programs import free_port
from trials.language_programs import HOLDERS, PYTHON, SERVERS

EXACT, SAMPLED = 0.05, 0.15
LINES = 10
REQUESTS = 1500
LEAKY_REQUESTS = 800
PAUSE_SECONDS = 0.003
LEAKY = {"Python": "gunicorn -t 0 -w 2 -b 127.0.0.1:PORT leaky:app", "Go": "./leaky PORT",
         "node": "node leaky.js PORT", "Java": "java -cp . Leaky PORT"}
PROFILE = [str(MAPBENCH), "run", "--once", "--profile"]


def output(*words: str, **settings: str) -> str:
    return subprocess.run(words, env=os.environ | settings, check=True, text=True,
                          stdout=subprocess.PIPE).stdout


def profile(name: str, moment: str, *words: str) -> list[dict[str, Any]]:
    return list(json.loads(output(*PROFILE, "-o", name, "--json", *words))["results"][0][moment])


def held(rows: list[dict[str, Any]], name: Callable[[dict[str, Any]], str]) -> Counter[str]:
    sizes = Counter[str]()
    for row in rows:
        if row["kind"] in ("blocks", "objects") and "function" in row:
            sizes[name(row)] += row["bytes"]
    return sizes


def with_load(command: list[str], load: list[str]) -> list[str]:
    """Runs both as mapbench would. A shell gives its CPU time to whoever waits for it."""
    both = f"{shlex.join(command)} & {shlex.join(load)}; kill $!; wait"
    return ["sh", "-c", both] if load else command


def as_arguments(command: list[str], load: list[str]) -> list[str]:
    return [shlex.join(command), *["--load", shlex.join(load)] * bool(load)]


def count_agreeing(ours: Counter[str], traced: Counter[str], memrays: Counter[str]) -> int:
    """tracemalloc misses a C library's malloc, and gives a reused list to its latest user."""
    agreeing = 0
    print("  our bytes; against tracemalloc, and memray")
    for line, _ in traced.most_common(LINES):
        errors = [ours[line] / max(judge[line], 1) - 1 for judge in (traced, memrays)]
        print(f"  {ours[line]:12,} {errors[0]:+7.1%} {errors[1]:+7.1%}  {line}")
        agreeing += any(abs(error) <= EXACT for error in errors)
    return agreeing


def memrays_capture() -> str:
    """Of a server, the worker's."""
    return str(max(Path().glob("memray.bin*"), key=lambda path: path.stat().st_size))


def cpu(command: list[str]) -> float:
    return timed(command).cpu


def python_lines_trial(python: str, program: list[str], load: list[str]) -> bool:
    def ours(module: list[str], client: list[str]) -> Counter[str]:
        rows = profile("out", "holders_at_end",
                       *as_arguments([python, "judged.py", "none", *module], client))
        return held(rows, lambda row: f"{row.get('file')}:{row.get('line')}")

    for judge in ("tracemalloc", "memray"):
        output(*with_load([python, "judged.py", judge, *program], load))
    agreeing = count_agreeing(ours(program, load) - ours(["empty"], []),
                              Counter(json.loads(Path("judged.json").read_text())),
                              Counter(json.loads(output(python, "memray_lines.py"))))
    print(f"  {agreeing} of {LINES} lines agree", flush=True)
    return agreeing == LINES


def python_cost_trial(python: str, program: list[str], load: list[str]) -> bool:
    def draw() -> float:
        return cpu([python, "-m", "memray", "flamegraph", "-fo", "memray.html", memrays_capture()])

    plain = [python, "-m", *program]
    memray = ["env", "MEMRAY=1", python, "-m", "memray", "run", "--trace-python-allocators",
              "--follow-fork", "--aggregate", "-fo", "memray.bin", "-m", *program]
    alone, profiled, recorded, drawn = interleaved([
        partial(cpu, with_load(plain, load)),
        partial(cpu, [*PROFILE, "-o", "out", *as_arguments(plain, load)]),
        partial(cpu, with_load(memray, load)), draw])
    whole = [sum(both) for both in zip(recorded, drawn)]
    for capture in Path().glob("memray.bin*"):
        capture.unlink()
    print(f"  CPU time against the program alone: {ratio(profiled, alone)}\n"
          f"  against memray run:                 {ratio(profiled, recorded)}\n"
          f"  against memray run and flamegraph:  {ratio(profiled, whole)}", flush=True)
    return sum(profiled) <= sum(whole)


def python_trials(python: str) -> list[bool]:
    port, passed = str(free_port()), []
    programs: list[tuple[str, list[str], list[str]]] = [
        ("pandas and NumPy", ["frames"], []), ("parso", ["trees"], []),
        ("gunicorn and Flask", ["gunicorn", "-b", f"127.0.0.1:{port}", "shop:app"],
         ["/usr/bin/python3", "fetch.py", port, str(REQUESTS), "0"])]
    for name, program, load in programs:
        print(name)
        passed += [trial(python, program, load)
                   for trial in (python_lines_trial, python_cost_trial)]
    return passed


def judge_go() -> tuple[str, int]:
    output("./trees", JUDGE="1")
    top = output("go", "tool", "pprof", "-top", "-unit=B", "trees", "judged.pb.gz")
    size, function = re.findall(r"(?m)^ *(\d+)B +(?:\S+ +){4}(\S+)", top)[0]
    return function, int(size)


def judge_node() -> tuple[str, int]:
    """A built-in function's bytes go to its caller."""
    output("node", "--heap-prof", "--heap-prof-interval=16384", "--heap-prof-name=judged.json",
           "records.js")
    sizes, waiting = Counter[str](), [(json.loads(Path("judged.json").read_text())["head"], "")]
    while waiting:
        node, caller = waiting.pop()
        frame = node["callFrame"]
        name = (frame["functionName"] or "(anonymous)") if frame["url"] else caller
        sizes[name] += node["selfSize"]
        waiting += [(child, name) for child in node["children"]]
    return sizes.most_common(1)[0]


def judge_java() -> tuple[str, int]:
    """Its histogram is by class, and only one method makes the largest."""
    output("java", "-cp", ".", "Records", JUDGE="1")
    size, = re.findall(r" 1: +\d+ +(\d+) +Records\$Order", Path("judged.txt").read_text())
    return "Records.order", int(size)


def sampled_trial(name: str, command: str, judge: Callable[[], tuple[str, int]]) -> bool:
    function, size = judge()
    firsts, sizes = zip(*(
        held(profile(name, "holders", command), itemgetter("function")).most_common(1)[0]
        for _ in range(ROUNDS)))
    print(f"{name:7}{function}: {size:,} bytes by its own profile; ours is {set(firsts)}, "
          f"{ratio(sizes, [size] * ROUNDS)}", flush=True)
    return set(firsts) == {function} and bool(abs(median(sizes) / size - 1) <= SAMPLED)


def leak_trial(count: int, name: str, port: int) -> bool:
    command, firsts = LEAKY[name], Counter[str]()
    for _ in range(count):
        rows = profile(name, "holders_growth", command.replace("PORT", str(port)), "--load",
                       f"/usr/bin/python3 fetch.py {port} {LEAKY_REQUESTS} {PAUSE_SECONDS}")
        firsts[next(row["function"] for row in rows if "function" in row)] += 1
    print(f"{name:7}the first function to grow: {dict(firsts)}", flush=True)
    return all("remember" in function for function in firsts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", help="one with memray, pandas, parso, Flask and gunicorn")
    parser.add_argument("--only", choices=("python", "sampled", "leaks"))
    parser.add_argument("--trials", type=int, default=10, help="of each leak")
    options = parser.parse_args()
    passed = []
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, text in (PYTHON | HOLDERS | SERVERS).items():
            Path(name).write_text(text)
        if options.python and options.only in (None, "python"):
            passed += python_trials(options.python)
        if options.only != "python":
            output("sh", "-ec", "go build trees.go; go build leaky.go; javac *.java")
        if options.only in (None, "sampled"):
            passed += [sampled_trial("Go", "./trees", judge_go),
                       sampled_trial("node", "node records.js", judge_node),
                       sampled_trial("Java", "java -cp . Records", judge_java)]
        if options.only in (None, "leaks"):
            with ThreadPoolExecutor(len(LEAKY)) as pool:  # they mostly wait
                ports = accumulate(LEAKY, lambda last, _: free_port(last + 1), initial=free_port())
                passed += pool.map(partial(leak_trial, options.trials), LEAKY, ports)
    return int(not passed or not all(passed))


if __name__ == "__main__":
    sys.exit(main())
