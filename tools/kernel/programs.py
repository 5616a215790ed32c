"""Makes programs for actor.c from seeds, and shrinks one that shows a fault."""

import random
from dataclasses import dataclass, field
from typing import Callable, Sequence

STEPS, PROCESSES, SLOTS, MOST_MIB = 24, 5, 3, 12
MAPPERS = "private shared untouched huge sysv lock"
ON_MAPPINGS = "touch touch touch discard free remove trim remap unmap unlock name"
OPENERS = "memfd tmpfile open open"
ON_FILES = "write map map close close punch resize send"
OTHERS = "unlink unlink rename receive receive rmid pipes unix tcp drop threads vfork"


@dataclass
class Process:
    """The slots that it has used, so that most steps have something to act on."""
    mappings: set[int] = field(default_factory=set)
    files: set[int] = field(default_factory=set)


def generate(seed: int, mappers: str = MAPPERS) -> list[str]:
    dice, alive = random.Random(seed), {0: Process()}
    steps: list[str] = []
    while len(steps) < STEPS:
        number = dice.choice(sorted(alive))
        process, anywhere = alive[number], set(range(SLOTS))
        actions, slots = dice.choices(
            [(mappers, anywhere), (ON_MAPPINGS, process.mappings), (OPENERS, anywhere),
             (ON_FILES, process.files), (OTHERS, anywhere),
             ("fork", set(range(PROCESSES)) - set(alive)), ("exit exit exec", {number} - {0})],
            weights=[4, 7, 2, 5, 4, 2, 1])[0]
        if not slots:
            continue
        action, slot = dice.choice(actions.split()), dice.choice(sorted(slots))
        steps.append(f"{number}:{action}:{slot}:{dice.randint(2, MOST_MIB)}")
        if action in (*mappers.split(), "map"):
            process.mappings.add(slot)
        elif action in (*OPENERS.split(), "receive"):
            process.files.add(slot)
        elif action == "fork":
            alive[slot] = Process(set(process.mappings), set(process.files))
        elif action == "exit":
            del alive[number]
    return steps


def shrink(steps: Sequence[str], shows_fault: Callable[[list[str]], bool]) -> list[str]:
    """Leaves out runs of steps, halving their length, while the fault stays."""
    kept, length = list(steps), len(steps)
    while length > 1:
        length, start = (length + 1) // 2, 0
        while start < len(kept):
            shorter = kept[:start] + kept[start + length:]
            if shorter and shows_fault(shorter):
                kept = shorter
            else:
                start += length
    return kept
