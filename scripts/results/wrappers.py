"""Moves the blame in saved results from more wrappers to their callers."""

from collections import Counter
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Callable, Iterator

from results.chains import JOINT
from results.holders import KEYS
from results.results import Json, Result

AMOUNTS = ("bytes", "blocks", "returnable_bytes")
PLACE = ("kind", "function", "mapping", "file", "line")

Test = Callable[[str], bool]


def _past_wrappers(row: Json, is_wrapper: Test) -> Iterator[Json]:
    """What came from callers too small to be listed stays with the wrapper."""
    if not is_wrapper(row.get("function", "")):
        yield row
        return
    callers = row.get("callers", [])
    for caller in callers:
        yield from _past_wrappers(caller | {"kind": row["kind"]}, is_wrapper)
    yield row | {"callers": []} | {
        key: row.get(key, 0) - sum(caller.get(key, 0) for caller in callers) for key in AMOUNTS}


def _merged(rows: list[Json]) -> list[Json]:
    by_place: dict[tuple[object, ...], list[Json]] = {}
    for row in rows:
        by_place.setdefault(tuple(map(row.get, PLACE)), []).append(row)
    merged = []
    for same in by_place.values():
        sums = {key: sum(row.get(key, 0) for row in same) for key in AMOUNTS}
        callers = _merged([caller for row in same for caller in row.get("callers", [])])
        merged.append({key: value for key, value in (same[0] | sums | {"callers": callers}).items()
                       if value})
    return sorted((row for row in merged if "bytes" in row),
                  key=lambda row: -abs(int(row["bytes"])))


def _site_past_wrappers(site: Json, is_wrapper: Test) -> Json:
    while is_wrapper(site["function"]) and site["called_from"]:
        function, _, callers = site["called_from"].partition(JOINT)
        place, _, places = site.get("called_at", "").partition(JOINT)
        file, _, line = place.rpartition(":")
        site = {"function": function, "called_from": callers, "called_at": places,
                "bytes": site["bytes"], **({"file": file, "line": int(line)} if line.isdecimal()
                                           else {})}
    return site


def _profile_past_wrappers(profile: Json, is_wrapper: Test) -> Json:
    callers, sites = Counter[str](profile.get("callers", {})), []
    for site in profile.get("sites", []):
        sites.append(_site_past_wrappers(site, is_wrapper))
        callers[site["function"]] -= site["bytes"]
        callers[sites[-1]["function"]] += site["bytes"]
    return profile | {"sites": sites, "callers": dict((+callers).most_common())}


def skip(result: Result, patterns: list[str]) -> Result:
    """A copy, if any of the names or shell patterns is new to it."""
    known = result.data.get("wrappers", [])
    added = [pattern for pattern in dict.fromkeys(patterns) if pattern not in known]
    if not added:
        return result

    def is_wrapper(function: str) -> bool:
        return bool(function) and any(function == pattern or fnmatchcase(function, pattern)
                                      for pattern in known + added)

    data = result.data | {"wrappers": known + added}
    for key in data.keys() & KEYS.values():
        data[key] = _merged([past for row in data[key] for past in _past_wrappers(row, is_wrapper)])
    for key in data.keys() & {"profiles", "snapshots"}:
        data[key] = [_profile_past_wrappers(profile, is_wrapper) for profile in data[key]]
    return replace(result, data=data)


def alike(results: list[Result], patterns: list[str]) -> list[Result]:
    """Each run finds a program's wrappers for itself, but rows compare only past the same."""
    found = [name for result in results for name in result.data.get("wrappers", [])]
    return [skip(result, patterns + found) for result in results]
