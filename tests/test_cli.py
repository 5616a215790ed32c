"""What all commands have in common, and the commands that the manual shows."""

import os
import re
import shutil

import pytest

from support import ALLOCATORS, MAPBENCH, ROOT, STRATEGIES, compile_program, execute, mapbench

COMMANDS = ["run", "diff", "gate", "render", "elf", "explain", "report", "slim", "buildids",
            "bench", "replay", "synth", "verify"]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_usage_and_version():
    assert re.findall(r"^  (\w+)  ", mapbench("--help").out, re.M) == COMMANDS
    assert re.fullmatch(r"mapbench \d+\.\d+\.\d+\n", mapbench("--version").out)
    assert "Usage" in mapbench(status=2).err and "replay" in mapbench("rplay", status=2).err


@pytest.mark.parametrize("command", COMMANDS)
def test_help_and_unknown_options(command):
    assert f"Example:\n  mapbench {command} " in mapbench(command, "--help").out
    assert "unknown option --nope" in mapbench(command, "--nope", status=2).err


@pytest.mark.parametrize("command,option,valid", [
    *((command, "--strategy", STRATEGIES) for command in ("bench", "replay", "report", "buildids")),
    *((command, "--allocator", ALLOCATORS) for command in ("bench", "replay", "run", "buildids")),
])
def test_a_mistyped_choice_lists_the_valid_ones(command, option, valid):
    assert ", ".join(valid) in mapbench(command, "x", option, "laen", status=2).err
    assert all(name in mapbench(command, "--help").out for name in valid)


@pytest.mark.parametrize("value", ["0", "-1", "1e3", "", "99999999999999999999999"])
def test_numbers_are_checked(value):
    assert "whole number" in mapbench("replay", "x", f"--runs={value}", status=2).err


@pytest.mark.parametrize("line,expected", [
    ("mapbench rep", "report replay"), ("mapbench replay --str", "--strategy"),
    ("mapbench bench --strategy perf,s", "perf,shared perf,skip-exec"),
    ("mapbench bench --workload k", "kernel-build"), ("mapbench synth pre", "prefork"),
])
def test_completion(line, expected, tmp_path):
    script = (f"source {ROOT}/packaging/completion.bash; COMP_WORDS=({line}); "
              f"COMP_CWORD={line.count(' ')}; _mapbench {MAPBENCH}; echo ${{COMPREPLY[*]}}")
    assert execute("bash", "-c", script, cwd=tmp_path).out.strip() == expected
    assert not list(tmp_path.iterdir())


def quick_commands(page):
    """Blocks marked `console` are quick. Slow commands are shown in `sh` blocks."""
    blocks = re.findall(r"```console\n(.*?)```", page.read_text(), re.S)
    return re.findall(r"^\$ (.*)", "".join(blocks).replace("\\\n", ""), re.M)


@pytest.mark.parametrize("page", [page for page in PAGES if quick_commands(page)],
                         ids=lambda page: page.name)
def test_the_manuals_commands_work(page, synth, tmp_path):
    """A page may assume a perf.data, and the two builds ./old and ./new of a program."""
    shutil.copy(synth("prefork"), tmp_path / "perf.data")
    for name in ("old", "new"):
        compile_program("planted.c", tmp_path / name)
    for name, source in re.findall(r"(?s)`(\w+\.c)`:[^`]*```c\n(.*?)```", page.read_text()):
        (tmp_path / name).write_text(source)
    execute("make", "-C", ROOT, "build/include/mapbench.h", "build/share/pkgconfig/mapbench.pc")
    for command in quick_commands(page):
        execute("bash", "-o", "pipefail", "-c", command, cwd=tmp_path,
                env={"PATH": f"{MAPBENCH.parent}:{os.environ['PATH']}",
                     "PKG_CONFIG_PATH": str(ROOT / "build/share/pkgconfig")})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_a_repeated_list_accumulates_and_other_repeats_are_refused(small):
    def comms(*options):
        text = mapbench("report", small("build"), "--tsv", "-s", "comm", *options).out
        return {line.split("\t")[-1] for line in text.splitlines()}
    first, second, *_ = sorted(comms())
    assert comms("-c", first, "-c", second) == {first, second}
    assert "--runs" in mapbench("replay", small("build"), "-r", 1, "-r", 2, status=2).err


def test_a_parameter_may_serve_only_a_preparation(tmp_path):
    mapbench("run", "-r", 1, "--once", "-p", "touch {x}", "-p", "true", "-L", "x", "a,b", "true",
             "true", cwd=tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]
