"""Who holds each byte of a footprint: a result's rows at its peak, at its end, or as it grew."""

from dataclasses import dataclass
from typing import Iterator

from results.chains import JOINT, SMALLER_ONES
from results.results import Json, Result

HOLDERS = "holders"
KEYS = {"peak": HOLDERS, "end": "holders_at_end", "growth": "holders_growth"}
# A function is said to hold only its live blocks. With the rest it has less to do.
RELATIONS = {"pages": "pages first touched by ", "copies": "copies made by ",
             "free": "free memory pinned by "}
LABELS = {"copies": "copies of ", "free": "free memory "}
RUNTIMES_FREE = ("(garbage", "(free in ")  # how the labels of a language's own heap start


@dataclass(frozen=True)
class Holder:
    kind: str
    function: str  # "" where it has only a label
    label: str
    file: str
    line: int
    size: int
    blocks: int
    returnable: int
    callers: tuple["Holder", ...]
    is_sampled: bool = False

    @property
    def name(self) -> str:
        return self.function or self.label

    @property
    def where(self) -> str:
        """Its file and line, or ""."""
        return f"{self.file}:{self.line}" if self.file and self.line else ""

    def files(self) -> Iterator[str]:
        """Its own, and those of its callers."""
        yield self.file
        for caller in self.callers:
            yield from caller.files()

    @property
    def is_allocators_free(self) -> bool:
        return self.kind == "free" and not self.label.startswith(RUNTIMES_FREE)

    @property
    def description(self) -> str:
        """A name that tells its kind too."""
        if self.label == SMALLER_ONES:
            return self.label
        return (RELATIONS if self.function else LABELS).get(self.kind, "") + self.name


def _holder(row: Json, kind: str) -> Holder:
    return Holder(kind, row.get("function", ""), row.get("mapping", ""), row.get("file", ""),
                  row.get("line", 0), row["bytes"], row.get("blocks", 0),
                  row.get("returnable_bytes", 0),
                  tuple(_holder(caller, kind) for caller in row.get("callers", [])),
                  row.get("sampled", False))


def rows(result: Result, moment: str) -> list[Holder]:
    """The largest first. Empty if the result has no such table."""
    return [_holder(row, row["kind"]) for row in result.items(KEYS[moment])]


def total(holders: list[Holder], kind: str | None = None) -> int:
    return sum(holder.size for holder in holders if kind in (None, holder.kind))


def surplus(result: Result) -> float:
    """How far the profiled execution peaked above the usual. Any one row may hold all of it."""
    whole = total(rows(result, "peak"))
    return max(0, whole - (result.metric("peak_footprint_bytes") or whole))


def profile_of(result: Result, moment: str) -> Json:
    """What names the files of that table, and has the stacks of its flame graph; or nothing."""
    return next((profile for profile in result.items("holder_profiles")
                 if profile.get("moment", "peak") == moment), {})


def _sites(chain: list[Holder]) -> Iterator[Json]:
    first, *callers = chain
    own = chain[-1].size - sum(caller.size for caller in chain[-1].callers)
    if own > 0:
        yield {"function": first.description, "bytes": own,
               "called_from": JOINT.join(caller.name for caller in callers),
               "called_at": JOINT.join(caller.where or "?" for caller in callers),
               **({"file": first.file, "line": first.line} if first.where else {})}
    for caller in chain[-1].callers:
        yield from _sites([*chain, caller])


def as_profile(result: Result, moment: str) -> Json | None:
    """In the shape of a heap profile, so that its chains compare as those do."""
    holders = rows(result, moment)
    sizes: dict[str, float] = {}
    for holder in holders:
        sizes[holder.description] = sizes.get(holder.description, 0) + holder.size
    sites = [site for holder in holders if holder.size > 0 for site in _sites([holder])]
    return profile_of(result, moment) | {"profiler": HOLDERS, "functions": sizes, "callers": sizes,
                                         "sites": sites} if holders else None
