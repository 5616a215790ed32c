"""Rules about the source that no single file can keep."""

import ast
import graphlib
import re

import pytest

from support import CATALOG, ROOT

# In the manual's order, in which a folder includes only those above it.
LAYERS = re.findall(r"(?m)^\| `harness/(\w+)`", (ROOT / "docs/architecture.md").read_text())
SCRIPT_LAYERS = "base results views page gate".split()
ADAPTERS, LEDGER = "allocators/allocator.h", "allocators/probe/ledger.h"
OUTSIDE = {"stacks": ["profile.pb.h"], "process": [ADAPTERS], "heap": [ADAPTERS, LEDGER],
           "holders": [ADAPTERS], "savings": ["allocators/probe/marks.h"],
           "runtimes": ["allocators/runtimes/python_frames.h"],
           "profile": [ADAPTERS, "allocators/probe/journal.h"], "run": [ADAPTERS, LEDGER],
           "bench": [ADAPTERS, "allocators/interpose/interpose.h", "workloads/"],
           "cli": [ADAPTERS, "workloads/synth.h"]}


def includes(text):
    return re.findall(r'#include "(.*)"', text)


def sources(layer):
    return {path: path.read_text() for path in (ROOT / "harness" / layer).glob("*.[ch]")}


def test_the_manual_lists_every_folder():
    assert sorted(LAYERS) == sorted(path.name for path in (ROOT / "harness").iterdir())


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_includes_only_those_before_it(layer):
    """The commands take all else, but never the insides of the probe or of our own malloc."""
    allowed = (*(f"{name}/" for name in LAYERS[:LAYERS.index(layer) + 1]), "mapbench.h",
               *OUTSIDE.get(layer, ()))
    assert sources(layer)
    assert [(path.name, name) for path, text in sources(layer).items()
            for name in includes(text) if not name.startswith(allowed)] == []


def circle_in(graph):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return " <- ".join(error.args[1])
    return None


def test_no_circles_between_files_of_c():
    """A source and its header are one file, which depends on each whose header it includes."""
    graph = {}
    for top in ("harness", "allocators", "workloads"):
        for path in (ROOT / top).rglob("*.[ch]"):
            own = str(path.relative_to(ROOT).with_suffix("")).removeprefix("harness/")
            graph.setdefault(own, set()).update(
                {name.removesuffix(".h") for name in includes(path.read_text())} - {own})
    assert "replay/images" in graph["replay/replay"]
    assert circle_in(graph) is None


def test_no_circles_between_files_of_python():
    graph = {}
    for top in ("scripts", "tools"):
        for path in (ROOT / top).rglob("*.py"):
            names = graph.setdefault(".".join(path.relative_to(ROOT / top).with_suffix("").parts),
                                     set())
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.ImportFrom):
                    names.update([node.module], (f"{node.module}.{a.name}" for a in node.names))
                elif isinstance(node, ast.Import):
                    names.update(alias.name for alias in node.names)
    assert "base.failure" in graph["base.files"]
    assert circle_in(graph) is None


@pytest.mark.parametrize("layer", SCRIPT_LAYERS)
def test_a_script_imports_only_folders_before_its_own(layer):
    later = {*SCRIPT_LAYERS[SCRIPT_LAYERS.index(layer) + 1:], "render"}
    assert [path.name for path in (ROOT / "scripts" / layer).glob("*.py")
            if later & set(re.findall(r"(?m)^ *(?:from|import) (\w+)", path.read_text()))] == []


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_only_commands_print_or_exit(layer):
    """_exit is for a forked child, which reports through a pipe."""
    forbidden = re.compile(r"(?<![\w.>])(printf|puts|putchar|perror|exit)\(|\bstd(out|err)\b[,)]")
    assert [path for path, text in sources(layer).items() if forbidden.search(text)] == []


def test_every_metric_is_in_the_manual():
    manual = (ROOT / "docs/results.md").read_text()
    assert [name for name in CATALOG["metrics"] if f"`{name}`" not in manual] == []
