"""The series as commits, and perf as built from any of them."""

from pathlib import Path

from perf import rules
from perf.tree import Flavour, Tree

STOCK, BASE, SERIES = "stock", "base", "series"


class Builds:
    def __init__(self, tree: Tree) -> None:
        self.tree, self.commits = tree, {STOCK: tree.stock}
        self.patches = [patch for patch in rules.series() if patch.fits(tree.version)]
        last = tree.stock
        for patch in self.patches:
            self.commits[f"with-{patch.name}"] = last = tree.commit(patch, last)
            if patch.is_fix:
                self.commits[BASE] = last
        self.commits[SERIES] = last
        self._built: dict[tuple[str, Flavour], Path] = {}

    def has(self, name: str) -> bool:
        return f"with-{name}" in self.commits

    def program(self, name: str, flavour: Flavour) -> Path:
        """Each is built once, on the objects of the last: ask in the series' order."""
        key = self.commits[name], flavour
        if key not in self._built:
            self._built[key] = self.tree.build(*key, name)
        return self._built[key]
