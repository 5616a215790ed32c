"""Call chains, innermost function first, and which of them changed between two builds.

A chain holds only its own bytes: those of stacks that go on as no longer chain of the same set.
"""

from dataclasses import dataclass, field
from typing import Iterator

JOINT = " < "
SMALLER_ONES = "(smaller ones)"
RENAMED_RATIO = 1.25  # between the sizes of one function under two names

Chains = dict[str, float]


@dataclass
class Change:
    functions: list[str]
    parting: int  # the position of the last one that tells it from other chains
    before: float
    after: float
    place: str = ""  # in words, once its lines have been looked up

    @property
    def growth(self) -> float:
        return self.after - self.before


@dataclass
class _Node:
    total: float = 0
    callers: dict[str, "_Node"] = field(default_factory=dict)

    @property
    def own(self) -> float:
        return self.total - sum(caller.total for caller in self.callers.values())

    def smallest(self) -> float:
        return min([self.total, *(caller.smallest() for caller in self.callers.values())])


def _tree(chains: Chains) -> _Node:
    root = _Node(sum(chains.values()))
    for chain, size in chains.items():
        node = root
        for function in chain.split(JOINT) if chain != SMALLER_ONES else ():
            node = node.callers.setdefault(function, _Node())
            node.total += size
    return root


def _flat(node: _Node, functions: list[str], least: float) -> Iterator[tuple[str, float]]:
    kept = {name: caller for name, caller in node.callers.items() if caller.total >= least}
    if own := node.total - sum(caller.total for caller in kept.values()):
        yield JOINT.join(functions) or SMALLER_ONES, own
    for name, caller in kept.items():
        yield from _flat(caller, [*functions, name], least)


def pruned(chains: Chains, most: int) -> Chains:
    """About that many of the largest. The bytes of the rest go to shorter chains."""
    least = sorted(chains.values(), reverse=True)[most - 1] if len(chains) > most else 0
    return dict(sorted(_flat(_tree(chains), [], least), key=lambda item: -item[1]))


def _caller_or_stand_in(node: _Node, name: str, other: _Node, floor: float) -> _Node:
    """A caller that one side lacks may have been too small to list. Assume the least change."""
    if name in node.callers:
        return node.callers[name]
    return _Node(min(node.own, floor if node.callers else node.own, other.callers[name].total))


def _all_changed_alike(whole: Change, parts: list[Change]) -> bool:
    """Then the change lies in what they all call."""
    return len(parts) > 1 and whole.growth != 0 and all(
        2 * part.growth / whole.growth >= (part.before + part.after) / (whole.before + whole.after)
        for part in parts)


def _changes(old: _Node, new: _Node, here: Change, floors: tuple[float, float]) -> Iterator[Change]:
    pairs = {name: (_caller_or_stand_in(old, name, new, floors[0]),
                    _caller_or_stand_in(new, name, old, floors[1]))
             for name in {**old.callers, **new.callers}}
    parting = len(here.functions) if len(pairs) > 1 else here.parting
    parts = [Change([*here.functions, name], parting, a.total, b.total)
             for name, (a, b) in pairs.items()]
    is_cut = any(side.total and not side.callers for side in (old, new))
    if here.functions and (is_cut or _all_changed_alike(here, parts)):
        yield here
        return
    for part, pair in zip(parts, pairs.values()):
        yield from _changes(*pair, part, floors)
    yield Change(here.functions or [SMALLER_ONES], here.parting,
                 here.before - sum(part.before for part in parts),
                 here.after - sum(part.after for part in parts))


def _by_function(chains: Chains) -> dict[str, tuple[float, set[str]]]:
    """The bytes that pass through each, and its callers."""
    found: dict[str, tuple[float, set[str]]] = {}
    for chain, size in chains.items():
        functions = chain.split(JOINT)
        for function, caller in dict(zip(functions, [*functions[1:], ""])).items():
            known, callers = found.get(function, (0, set()))
            found[function] = known + size, callers | {caller}
    return found


def _renames(before: Chains, after: Chains) -> dict[str, str]:
    """A name that has gone and one that has come are one function, if they hold much the same for
    the same callers. Those may have been renamed too, so this goes on until no more are found."""
    old, new = _by_function(before), _by_function(after)
    gone, come = ([name for name in sorted(side.keys() - other.keys()) if name != SMALLER_ONES]
                  for side, other in ((old, new), (new, old)))
    pairs = sorted((abs(old[a][0] - new[b][0]), a, b) for a in gone for b in come
                   if max(old[a][0], new[b][0]) <= RENAMED_RATIO * min(old[a][0], new[b][0]))
    found: dict[str, str] = {}
    for _ in range(len(gone)):
        count = len(found)
        for _, a, b in pairs:
            if a not in found and b not in found.values() and new[b][1] & {
                    found.get(caller, caller) for caller in old[a][1]}:
                found[a] = b
        if len(found) == count:
            break
    return found


def changes(before: Chains, after: Chains) -> list[Change]:
    """The largest first. They add up to the change in the total."""
    names = _renames(before, after)
    old, new = _tree({JOINT.join(names.get(name, name) for name in chain.split(JOINT)): size
                      for chain, size in before.items()}), _tree(after)
    found = _changes(old, new, Change([], 0, old.total, new.total),
                     (old.smallest(), new.smallest()))
    return sorted((change for change in found if abs(change.growth) >= 1),
                  key=lambda change: -abs(change.growth))


def culprits(found: list[Change], direction: float) -> list[Change]:
    """Those that went the way that the figure did, and are not dwarfed by the largest."""
    same_way = [change for change in found if change.growth * direction > 0]
    return [change for change in same_way if abs(change.growth) > abs(same_way[0].growth) / 100]
