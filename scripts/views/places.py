"""Call chains in words, with their files and lines. A place with a line has that line's bytes."""

from collections import Counter
from dataclasses import replace
from typing import Iterable, Iterator, NamedTuple

from base.names import short_paths
from results.chains import JOINT, Change
from results.profiles import bytes_of, sites_of, stack_name
from results.results import Json

FRAMES_SHOWN = 3
SHORT_CHAIN = 6
NEGLIGIBLE = 0.01  # of a line's bytes


class Line(NamedTuple):
    file: str = ""
    number: int = 0


Lines = tuple[Line, ...]  # one for each frame
Sizes = dict[Lines, float]


def _lines_of(site: Json) -> list[Line]:
    first = f"{site.get('file')}:{site.get('line')}"
    places = [place.rpartition(":") for place in (first, *site.get("called_at", "").split(JOINT))]
    return [Line(file, int(number)) if number.isdecimal() else Line() for file, _, number in places]


def _frame(function: str, line: Line) -> str:
    return f"{function} {line.file}:{line.number}" if line.number else function


def _stacks(profile: Json) -> Iterator[tuple[Json, list[str], list[Line]]]:
    """Each site with its functions and their lines."""
    found = [(site, _lines_of(site)) for site in sites_of(profile)]
    files = short_paths(line.file for _, lines in found for line in lines)
    for site, lines in found:
        functions = stack_name(site).split(JOINT)
        yield site, functions, [*(Line(files[file], number) for file, number in lines),
                                *[Line()] * (len(functions) - len(lines))]


def of_sites(profile: Json) -> Counter[str]:
    """Bytes by line and its nearest callers."""
    sizes: Counter[str] = Counter()
    for site, functions, lines in _stacks(profile):
        frames = [_frame(functions[0], lines[0]), *functions[1:FRAMES_SHOWN]]
        sizes[JOINT.join(frames)] += site["bytes"]
    return sizes


def _depths_shown(change: Change) -> list[int]:
    """All of a short chain. Of a long one, its start and where it parts from those that stayed."""
    depths = list(range(len(change.functions)))
    if "main" in change.functions:
        depths = depths[:max(change.functions.index("main"), change.parting) + 1]
    if len(depths) > SHORT_CHAIN:
        depths = depths[:max(SHORT_CHAIN - 1, change.parting + 2)]
    return depths if len(depths) <= SHORT_CHAIN else depths[:3] + depths[-2:]


def _placed(change: Change, larger: Iterable[Lines], smaller: Iterable[Lines] = ()) -> Change:
    """A frame gets a line only if each build has no other. The line is the larger side's."""
    depths = _depths_shown(change)
    frames = []
    for at, depth in enumerate(depths):
        own, other = ({lines[at] for lines in side} for side in (larger, smaller))
        line = own.pop() if len(own) == 1 and len(other) <= 1 else Line()
        frames += ["..."] * (at > 0 and depth > depths[at - 1] + 1)
        frames.append(_frame(change.functions[depth], line))
    return replace(change, place=JOINT.join(frames))


def _common_start(first: list[float], second: list[float]) -> int:
    return next((at for at, (a, b) in enumerate(zip(first, second))
                 if abs(a - b) > NEGLIGIBLE * a), min(len(first), len(second)))


def _matched(own: Sizes, other: Sizes) -> list[tuple[Lines, float]] | None:
    """The lines of `own`, each with its bytes on the other side; None if that is unclear.

    An edit moves lines but keeps their order, so those at either end that hold much the same are
    the same. What lies between must be one line, or be absent from the other side.
    """
    if own.keys() == other.keys():
        return list(other.items())
    lines = sorted(own)
    sizes, others = ([side[key] for key in sorted(side)] for side in (own, other))
    start, end = _common_start(sizes, others), _common_start(sizes[::-1], others[::-1])
    absent = len(sizes) - len(others)
    is_clear = start + end >= len(others) - 1 if not absent else (
        absent > 0 and start + end == len(others))
    return list(zip(lines, [*others[:start], *[0] * absent, *others[start:]])) if is_clear else None


class Builds:
    """The two profiles that changes are between. A baseline has no lines, and is given as {}."""

    def __init__(self, before: Json, after: Json) -> None:
        self.sides = [[(functions, lines, bytes_of(site, profile))
                       for site, functions, lines in _stacks(profile)]
                      for profile in (before, after)]

    def _sizes(self, change: Change) -> list[Sizes]:
        """By the lines that would be shown. The larger side comes first."""
        depths, found = _depths_shown(change), []
        for side in self.sides:
            sizes: Sizes = {}
            for functions, lines, size in side:
                if functions[:len(change.functions)] == change.functions:
                    key = tuple(lines[depth] for depth in depths)
                    sizes[key] = sizes.get(key, 0) + size
            found.append(sizes)
        return found[::-1] if change.growth > 0 else found

    def whole(self, change: Change) -> Change:
        return _placed(change, *self._sizes(change))

    def _parts(self, change: Change) -> list[Change]:
        def part(lines: list[Lines], other_size: float) -> Change:
            sizes = other_size, sum(own[key] for key in lines)
            before, after = sizes if change.growth > 0 else sizes[::-1]
            return _placed(replace(change, before=before, after=after), lines)

        own, other = self._sizes(change)
        smaller, larger = sorted([change.before, change.after])
        if own and sum(own.values()) == larger:
            if sum(other.values()) == smaller and (pairs := _matched(own, other)):
                return [part([key], size) for key, size in pairs]
            first, *rest = sorted(own, key=lambda key: -own[key])
            if not other and smaller <= NEGLIGIBLE * own[first]:
                return [part([first], smaller), part(rest, 0)]
        return [_placed(change, own, other)]

    def by_line(self, changes: list[Change]) -> list[Change]:
        """Each split into its lines where those can be matched. The largest first."""
        return sorted((part for change in changes for part in self._parts(change) if part.growth),
                      key=lambda part: -abs(part.growth))
