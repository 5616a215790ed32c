"""Runs the real mapbench and the real perf."""

import functools
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

import perfdata

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("MAPBENCH_BUILD", "build")
MAPBENCH = BUILD / "mapbench"
PLAIN = ROOT / "build" / "mapbench"  # never sanitized, so it can be measured and preloaded into
MIB = 1 << 20

CATALOG = json.loads(subprocess.check_output([MAPBENCH, "--catalog"]))
SHAPES, ALLOCATORS, STRATEGIES = (list(CATALOG[key])
                                  for key in ("shapes", "allocators", "strategies"))

SCRIPT_LINE = re.compile(r" *(?P<comm>.*?) +(?P<tid>-?\d+) +(?P<ip>[0-9a-f]+) (?P<symbol>.*)"
                         r" \((?!deleted\))(?P<dso>.*)\)")


def execute(*command, status=0, stdin=b"", env=None, **options):
    """Checks the exit status, unless `status` is None."""
    done = subprocess.run([str(word) for word in command], input=stdin, capture_output=True,
                          env={**os.environ, **(env or {})}, timeout=300, **options)
    done.out, done.err = (data.decode(errors="surrogateescape")
                          for data in (done.stdout, done.stderr))
    done.err = re.sub(r"(?m)^mapbench: \[\d+ s\] .*\n", "", done.err)  # progress comes with time
    assert status is None or done.returncode == status, done.err
    return done


def mapbench(*words, **options):
    return execute(MAPBENCH, *words, **options)


def results(*words, **options):
    return json.loads(mapbench(words[0], "--json", *words[1:], **options).out)["results"]


def metrics(*words, **options):
    return results(*words, **options)[0]["metrics"]


def table(text):
    return [line.split("\t") for line in text.split("\n")[:-1]]


def samples(trace, *words, **options):
    return table(mapbench("replay", trace, "--samples", *words, **options).out)


def places(trace, *words, **options):
    return [(row[3], row[5]) for row in samples(trace, *words, **options)]


def symbol_flags(trace):
    if not Path(f"{trace}.symfs").exists():
        return []
    return ["--symfs", f"{trace}.symfs", "--kallsyms", f"{trace}.kallsyms"]


def perf_samples(trace):
    """(comm, tid, ip, DSO, symbol) by perf script."""
    done = execute("perf", "script", "--force", "-i", trace, "--no-itrace", "--hide-call-graph",
                   "-F", "comm,tid,ip,sym,dso", *symbol_flags(trace), status=None)
    if re.search("incompatible file format|failed to process type: 83", done.err):
        pytest.skip("the recording is newer than this perf")
    assert done.returncode == 0, done.err
    found = [SCRIPT_LINE.fullmatch(line) for line in done.out.splitlines()]
    assert all(found), done.out[:2000]
    return [match.group("comm", "tid", "ip", "dso", "symbol") for match in found]


@functools.cache
def perfs_habits():
    """The flags that give its names, and whether its script forgets a task at the exit."""
    with tempfile.TemporaryDirectory() as folder:
        build = Path(folder) / "build"
        mapbench("synth", "build", "--forks", 100, "--samples", 500, "-o", build)
        late = perfdata.family()
        late.exit(perfdata.PID + 1)
        late.sample(perfdata.PID + 1, 0x2100)
        return (["--parameters"] * any("(" in row[4] for row in perf_samples(build)),
                perf_samples(late.save(Path(folder) / "late"))[-1][0] != "child")


def is_plt(symbol):
    return "@plt" in symbol or symbol in ("_init", ".plt")


def assert_agrees_with_perf(trace, *words, in_order=True, system_wide=False):
    """perf enters the namespaces of live strangers, and so leaves any chroot. System-wide, its
    user symbols and the names of its JIT maps may therefore come from elsewhere."""
    naming, forgets = perfs_habits()
    ours = [(r[3].strip(), r[2], r[4], r[5], r[6]) for r in samples(trace, *words, *naming)]
    theirs = perf_samples(trace)
    assert theirs and len(ours) == len(theirs)
    wrong_symbols, forgotten = [], 0
    for mine, perfs in zip(*(rows if in_order else sorted(rows, key=lambda row: row[1:3])
                             for rows in (ours, theirs))):
        if forgets and perfs[0] == f":{mine[1]}" != mine[0] and mine[1:3] == perfs[1:3]:
            forgotten += 1
            continue
        assert mine[:3] == perfs[:3], (mine, perfs)
        in_kernel = int(mine[2], 16) >> 63
        # Once it has loaded kallsyms, perf stretches the kernel's map to the symbols' range.
        if in_kernel and "[unknown]" in (mine[3], perfs[3]):
            wrong_symbols += [(mine, perfs)] * (mine[3] != perfs[3])
            continue
        is_jit = mine[3].startswith("/tmp/perf-") and perfs[3].startswith("/tmp/perf-")
        assert mine[3] == perfs[3] or system_wide and is_jit, (mine, perfs)
        is_exempt = is_plt(mine[4]) or is_plt(perfs[4]) or system_wide and not in_kernel
        if mine[4] != perfs[4] and not is_exempt:
            wrong_symbols.append((mine, perfs))
    assert len(wrong_symbols) <= len(ours) / 1000, wrong_symbols[:5]
    assert forgotten < len(ours) / 4
    return ours


def needs_perf(*versions):
    found = execute("perf", "--version").out.split()[-1]
    if not any(found.startswith(version + ".") for version in versions):
        pytest.skip(f"this test knows the figures of perf {' and '.join(versions)}, not {found}")


def record(path, *options, command):
    """Skips the test if the kernel refuses."""
    events = [] if "-e" in options else ["-e", "cpu-clock"]
    # A buffer that holds the whole recording loses no samples, however late perf is scheduled.
    events += ["-m", "16M"] * (os.geteuid() == 0 and "dwarf" in str(options))
    done = execute("perf", "record", *events, *([] if "-o" in options else ["-o", path]), *options,
                   "--", *command, status=None, cwd=path.parent)
    refusal = re.search(r".*(paranoid|[Pp]ermission|not permitted|not supported|Function not).*",
                        done.err)
    if done.returncode != 0 and refusal:
        pytest.skip(f"the kernel refuses perf record {' '.join(options)}: {refusal[0].strip()}")
    assert done.returncode == 0, done.err
    if "-o" in options:
        path.write_bytes(done.stdout)
    return path


def compile_program(source, output, *flags):
    compiler = "g++" if source.endswith(".cc") else "gcc"
    execute(compiler, "-O1", "-g", "-fno-omit-frame-pointer", "-D_GNU_SOURCE", "-pthread",
            ROOT / "tests" / "programs" / source, "-o", output, *flags)
    return output


def build(folder, name, source, *flags, language="c"):
    """Compiles a program that is given as text."""
    path = folder / f"{name}.{language}"
    path.write_text(source)
    command = {"c": ["gcc", "-O1", "-g", "-D_GNU_SOURCE", "-pthread"],
               "cc": ["g++", "-O1", "-g", "-pthread"], "rs": ["rustc", "-g", "-O"]}[language]
    execute(*command, path, "-o", folder / name, *flags)
    return folder / name


def git(folder, *words, **options):
    return execute("git", "-C", folder, "-c", "user.name=test", "-c", "protocol.file.allow=always",
                   "-c", "user.email=test@example.invalid", *words, **options).out.strip()


def needs(*programs):
    """These come with `make deps-others`."""
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def pprof(*words):
    needs("go")
    return execute("go", "tool", "pprof", *words).out
