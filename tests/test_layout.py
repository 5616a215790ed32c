"""Rules about the source that no single file can keep."""

import graphlib
import re
from pathlib import Path

import pytest

from support import CATALOG, ROOT

# In the manual's order, in which a folder includes only those above it.
LAYERS = re.findall(r"(?m)^\| `harness/(\w+)`", (ROOT / "docs/architecture.md").read_text())
SCRIPT_LAYERS = "base results views page gate".split()
ADAPTERS, LEDGER = "allocators/allocator.h", "allocators/probe/ledger.h"
OUTSIDE = {"stacks": ["profile.pb.h"], "process": [ADAPTERS], "heap": [ADAPTERS, LEDGER],
           "profile": [ADAPTERS, "allocators/probe/journal.h"], "run": [ADAPTERS, LEDGER],
           "bench": [ADAPTERS, "allocators/face/face.h", "workloads/"],
           "cli": [ADAPTERS, "workloads/synth.h"]}


def includes(text):
    return re.findall(r'#include "(.*)"', text)


def sources(layer):
    return {path: path.read_text() for path in (ROOT / "harness" / layer).glob("*.[ch]")}


def test_the_manual_lists_every_folder():
    assert sorted(LAYERS) == sorted(path.name for path in (ROOT / "harness").iterdir())


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_includes_only_those_before_it(layer):
    """The commands take all else, but never the insides of the probe or of an allocator's face."""
    allowed = (*(f"{name}/" for name in LAYERS[:LAYERS.index(layer) + 1]), "mapbench.h",
               *OUTSIDE.get(layer, ()))
    assert sources(layer)
    assert [(path.name, name) for path, text in sources(layer).items()
            for name in includes(text) if not name.startswith(allowed)] == []


def test_no_circles_within_the_probe():
    """A file depends on each whose header it includes."""
    folder, graph = "allocators/probe", {}
    for path in (ROOT / folder).glob("*.[ch]"):
        graph.setdefault(path.stem, set()).update(
            Path(name).stem for name in includes(path.read_text())
            if folder.endswith(str(Path(name).parent)) and Path(name).stem != path.stem)
    assert list(graphlib.TopologicalSorter(graph).static_order())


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
