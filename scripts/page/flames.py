"""Flame graphs as boxes in rows. They read without a script; report.js adds zoom and search."""

import zlib
from dataclasses import dataclass, field
from typing import Iterator

from base.tables import Cell
from base.units import show_bytes
from page.markup import escaped
from results import noise

# Orange and blue stay apart for colour-blind readers, and both bear dark text.
GREW, SHRANK = 22, 208
ESCAPED_SEMICOLON = "\\x3b"  # as it is what joins the frames of a stack


@dataclass
class Node:
    size: float = 0
    base: float = 0
    width: float = 0  # enough for either side, so that what has gone still shows
    children: dict[str, "Node"] = field(default_factory=dict)


def _tree(stacks: dict[str, float], base: dict[str, float]) -> Node:
    root = Node()
    for stack in stacks | base:
        size, before = stacks.get(stack, 0), base.get(stack, 0)
        path = [root]
        for name in stack.split(";"):
            path.append(path[-1].children.setdefault(name.replace(ESCAPED_SEMICOLON, ";"), Node()))
        for node in path:
            node.size += size
            node.base += before
            node.width += max(size, before)
    return root


def _placed(root: Node) -> Iterator[tuple[str, Node, int, float]]:
    """Each frame before those that it calls, with its depth and its left edge."""
    waiting = [("all", root, 0, 0.0)]
    while waiting:
        yield (frame := waiting.pop())
        _, node, depth, left = frame
        inner = []
        for name, child in sorted(node.children.items()):
            inner.append((name, child, depth + 1, left))
            left += child.width
        waiting += reversed(inner)


def _look(name: str, node: Node, is_difference: bool, is_sampled: bool) -> tuple[str, str]:
    """Its colour, and its figure in words."""
    size = show_bytes(node.size)
    if not is_difference:
        return f"hsl({15 + zlib.crc32(escaped(name).encode()) % 40} 85% 75%)", size
    change = node.size - node.base
    sizes = f"({show_bytes(node.base)} to {size})"
    if is_sampled and noise.is_sampling_error(node.base, node.size):
        return "#ddd", f"within sampling error {sizes}"
    strength = abs(change) / (max(node.size, node.base) or 1)
    colour = (f"hsl({GREW if change > 0 else SHRANK} 95% {86 - 22 * strength:.0f}%)" if change
              else "#ddd")
    return colour, f"{Cell.change(change, '_bytes').text} {sizes}"


def graph(title: str, stacks: dict[str, float], base: dict[str, float] | None = None,
          is_sampled: bool = False) -> str:
    root = _tree(stacks, base or {})
    if not root.width:
        return ""
    boxes, rows = [], 0
    for name, node, depth, left in _placed(root):
        colour, figure = _look(name, node, base is not None, is_sampled)
        rows = max(rows, depth + 1)
        boxes.append(
            f'<p style="--x:{left / root.width:.9g};--w:{node.width / root.width:.9g};--d:{depth};'
            f'background:{colour}" data-bytes="{node.size - node.base:.0f}">'
            f"<b>{escaped(name)}</b>: {figure}</p>")
    key = "" if base is None else " Orange grew, blue shrank, and grey did not change."
    kind = "flames" + " signed" * (base is not None)
    return (f'<figure class="{kind}"><figcaption>{escaped(title)}. Callers are above what they '
            f'call.{key}</figcaption><div class="window"><div class="frames" '
            f'style="--rows:{rows}">{"".join(boxes)}</div></div></figure>')
