"""Call chains in words, with their files and lines."""

from pathlib import Path

from results.chains import JOINT, Change
from results.profiles import sites_of, stack_name
from results.results import Json

FRAMES_SHOWN = 3
SHORT_CHAIN = 6


def _frames(site: Json) -> list[str]:
    """Each function, with its file and line if they are known."""
    first = f"{Path(str(site['file'])).name}:{site.get('line', '?')}" if "file" in site else "?"
    functions = stack_name(site).split(JOINT)
    lines = [first, *site.get("called_at", "").split(JOINT), *[""] * len(functions)]
    return [function if line in ("", "?") else f"{function} {line}"
            for function, line in zip(functions, lines)]


def of_site(site: Json) -> str:
    return JOINT.join([_frames(site)[0], *stack_name(site).split(JOINT)[1:FRAMES_SHOWN]])


def _by_lines(profile: Json, functions: list[str]) -> dict[tuple[str, ...], float]:
    sizes: dict[tuple[str, ...], float] = {}
    for site in sites_of(profile):
        if stack_name(site).split(JOINT)[:len(functions)] == functions:
            frames = tuple(_frames(site)[:len(functions)])
            sizes[frames] = sizes.get(frames, 0) + site["bytes"]
    return sizes


def _changed_lines(change: Change, before: Json, after: Json) -> list[str]:
    """Lines move between builds, so one that has a twin of its size is taken for unchanged."""
    sides = (after, before) if change.growth > 0 else (before, after)
    own, other = (_by_lines(side, change.functions) for side in sides)
    if not other and change.before and change.after:
        # Without the other side's lines, only those that all share are certain.
        return [column[0] if len(set(column)) == 1 else function
                for function, *column in zip(change.functions, *own)] if own else change.functions
    changed = [frames for frames, size in own.items() if size not in other.values()] or list(own)
    return list(max(changed, key=lambda frames: own[frames] - other.get(frames, 0),
                    default=change.functions))


def of_change(change: Change, before: Json, after: Json) -> str:
    """All of a short chain. Of a long one, its start and where it parts from those that stayed."""
    frames = _changed_lines(change, before, after)
    if "main" in change.functions:
        frames = frames[:max(change.functions.index("main"), change.parting) + 1]
    if len(frames) > SHORT_CHAIN:
        frames = frames[:max(SHORT_CHAIN - 1, change.parting + 2)]
    return JOINT.join(frames if len(frames) <= SHORT_CHAIN else [*frames[:3], "...", *frames[-2:]])
