"""Flame graphs as nested boxes, which need no script and scale with the page."""

import zlib
from dataclasses import dataclass, field

from base.units import show_bytes
from page.markup import escaped

NARROWEST = 1 / 300
DEEPEST = 100


@dataclass
class Node:
    size: float = 0
    base: float = 0
    children: dict[str, "Node"] = field(default_factory=dict)

    @property
    def width(self) -> float:
        """Wide enough for either side, so that what has gone still shows."""
        own = max(self.size - sum(child.size for child in self.children.values()),
                  self.base - sum(child.base for child in self.children.values()))
        return own + sum(child.width for child in self.children.values())


def _grow(root: Node, stacks: dict[str, float], side: str) -> None:
    for stack, size in stacks.items():
        path = [root]
        for name in stack.split(";")[:DEEPEST]:
            path.append(path[-1].children.setdefault(name, Node()))
        for node in path:
            setattr(node, side, getattr(node, side) + size)


def _box(name: str, node: Node, share: float, narrowest: float, is_difference: bool) -> str:
    change, width = node.size - node.base, node.width
    if is_difference:
        strength = 90 * abs(change) / (max(node.size, node.base) or 1)
        colour = f"hsl({0 if change > 0 else 215} {strength:.0f}% 78%)"
        figure = f"{show_bytes(node.base)} to {show_bytes(node.size)}"
    else:
        colour = f"hsl({15 + zlib.crc32(escaped(name).encode()) % 40} 85% 75%)"
        figure = show_bytes(node.size)
    widths = {name: child.width for name, child in node.children.items()}
    inner = "".join(_box(name, node.children[name], widths[name] / width, narrowest, is_difference)
                    for name in sorted(widths) if widths[name] > narrowest)
    text = escaped(f"{name}: {figure}")
    return (f'<div style="width:{100 * share:.2f}%"><p style="background:{colour}" title="{text}">'
            f"{text}</p>{inner}</div>")


def graph(title: str, stacks: dict[str, float], base: dict[str, float] | None = None) -> str:
    """With a `base`, red is what grew and blue what shrank."""
    root = Node()
    _grow(root, stacks, "size")
    _grow(root, base or {}, "base")
    if not root.width:
        return ""
    key = "" if base is None else " Red grew and blue shrank."
    return (f'<figure class="flames"><figcaption>{escaped(title)}. Callers are above what they '
            f'call.{key}</figcaption>'
            f'{_box("all", root, 1, root.width * NARROWEST, base is not None)}'
            "</figure>")
