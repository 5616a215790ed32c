"""Rules about the source that no single file can keep."""

import re

import pytest

from support import CATALOG, ROOT

LAYERS = ("base trace symbols spaces model stacks results process replay report explain rescue "
          "profile run elf bench cli").split()


def sources(layer):
    return {path: path.read_text() for path in (ROOT / "harness" / layer).glob("*.[ch]")}


@pytest.mark.parametrize("layer", LAYERS)
def test_dependencies_point_one_way(layer):
    later = "|".join(LAYERS[LAYERS.index(layer) + 1:]) or "none"
    assert sources(layer)
    assert [path for path, text in sources(layer).items()
            if re.search(f'#include "({later})/', text)] == []


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_only_commands_print_or_exit(layer):
    """_exit is for a forked child, which reports through a pipe."""
    forbidden = re.compile(r"(?<![\w.>])(printf|puts|putchar|perror|exit)\(|\bstd(out|err)\b[,)]")
    assert [path for path, text in sources(layer).items() if forbidden.search(text)] == []


def test_every_metric_is_in_the_manual():
    manual = (ROOT / "docs/results.md").read_text()
    assert [name for name in CATALOG["metrics"] if f"`{name}`" not in manual] == []
