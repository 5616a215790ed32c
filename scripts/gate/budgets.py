"""Budget files: reading and checking them. docs/budgets.md describes the format."""

import difflib
import re
import tomllib
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Collection, Iterator

from base.catalog import is_noisy
from base.failure import BadInput
from base.files import read_text
from base.units import parse_percentage, parse_quantity, parse_ratio
from results.chains import Chains
from results.findings import FOOTPRINT
from results.migration import migrate_baseline
from results.results import Json, Result, is_amount

SCHEMA = 1
LIMIT_MIB = 8
DEFAULT_METRIC = "peak_heap_bytes"
SETTINGS = ("schema", "advisory")
CHAIN_KEYS = {"peak": "chains", "tree": "tree_chains", "end": "final_chains",
              "growth": "growth_chains", "pages": "page_chains",
              "pages-growth": "page_growth_chains", "holders": "holder_chains",
              "holders-end": "final_holder_chains", "holders-growth": "holder_growth_chains"}
PROFILE_KEYS = ("functions", "stacks", *CHAIN_KEYS.values())
RUNS = "runs"
LIMITS = ("max", "max_increase", "max_ratio", "max_per_fork")


@dataclass
class Rule:
    """One limit of one [[budget]]."""

    pattern: str
    metric: str
    limit: str  # one of LIMITS
    amount: Fraction
    of: str = ""
    advisory: bool = False
    names_metric: bool = True

    def match(self, name: str) -> tuple[str, ...] | None:
        """What each * stands for. Nothing else is special, as names are often commands."""
        first, *pieces = self.pattern.split("*")
        if not pieces:
            return () if name == first else None
        if not name.startswith(first):
            return None
        rest, stars = name[len(first):], []
        for piece in pieces[:-1]:
            star, found, rest = rest.partition(piece) if piece else ("", "*", rest)
            if not found:
                return None
            stars.append(star)
        return (*stars, rest.removesuffix(pieces[-1])) if rest.endswith(pieces[-1]) else None

    def other_name(self, stars: tuple[str, ...]) -> str:
        remaining = iter(stars)
        return re.sub(r"\*", lambda _: next(remaining), self.of)


@dataclass
class Baseline:
    metrics: dict[str, float]
    functions: dict[str, float]
    chains: dict[str, Chains]  # by view
    runs: dict[str, list[float]] = field(default_factory=dict)

    def as_result(self, like: Result) -> Result:
        """So that it can be compared as a saved result would be."""
        return Result({"name": like.name, "kind": like.text("kind"), "label": "its baseline",
                       "metrics": self.metrics, "runs": self.runs}, like.environment)


@dataclass
class Budgets:
    rules: list[Rule] = field(default_factory=list)
    tolerances: dict[str, Fraction] = field(default_factory=dict)
    advisory: list[str] = field(default_factory=list)
    baselines: dict[str, Baseline] = field(default_factory=dict)


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{place}: {error}") from error


def _known(word: object, valid: Collection[str], what: str) -> str:
    if isinstance(word, str) and word in valid:
        return word
    if word in SETTINGS:
        raise BadInput(f"'{word}' belongs at the top of the file, before any [table]")
    close = difflib.get_close_matches(str(word).lower(), sorted(valid), 1)
    advice = f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(sorted(valid))}"
    raise BadInput(f"unknown {what} '{word}'; {advice}")


def _get(table: Json, key: str, kind: type, default: object) -> Any:
    value = table.get(key, default)
    if not isinstance(value, kind):
        wanted = {str: "text in quotes", bool: "true or false", list: "a list", dict: "a table"}
        raise BadInput(f"'{key}' must be {wanted[kind]}")
    return value


def _rules(entry: object, metrics: Collection[str]) -> list[Rule]:
    if not isinstance(entry, dict):
        raise BadInput("write each budget as a [[budget]] table")
    for key in entry:
        _known(key, ("name", "metric", "of", "advisory", *LIMITS), "key")
    pattern, other = _get(entry, "name", str, None), _get(entry, "of", str, "")
    metric = _known(entry.get("metric", DEFAULT_METRIC), metrics, "metric")
    if ("max_ratio" in entry) != bool(other):
        raise BadInput("'max_ratio' and 'of' go together")
    if other.count("*") > pattern.count("*"):
        raise BadInput("'of' has more * than 'name' can fill")

    rules = []
    for limit in entry.keys() & LIMITS:
        with _within(limit):
            amount = (parse_percentage(entry[limit]) if limit == "max_increase" else
                      parse_ratio(entry[limit]) if limit == "max_ratio" else
                      parse_quantity(entry[limit], metric))
        rules.append(Rule(pattern, metric, limit, amount, other,
                          _get(entry, "advisory", bool, False), "metric" in entry))
    if not rules:
        raise BadInput(f"it sets no limit; give one of {', '.join(LIMITS)}")
    return sorted(rules, key=lambda rule: LIMITS.index(rule.limit))


def _baseline(entry: Json, metrics: Collection[str]) -> Baseline:
    profiles = {key: _get(entry, key, dict, {}) for key in PROFILE_KEYS}
    for key, sizes in profiles.items():
        if not all(map(is_amount, sizes.values())):
            raise BadInput(f"'{key}' must hold numbers of bytes")
    figures = {key: float(parse_quantity(value, _known(key, metrics, "metric")))
               for key, value in entry.items() if key not in (*PROFILE_KEYS, RUNS)}
    runs = _get(entry, RUNS, dict, {})
    if not all(isinstance(found, list) and all(map(is_amount, found)) for found in runs.values()):
        raise BadInput(f"'{RUNS}' must hold lists of numbers")
    sound: Json = figures | {key: sizes for key, sizes in profiles.items() if key in entry}
    migrate_baseline(sound)
    chains = {view: sound[key] for view, key in CHAIN_KEYS.items() if key in sound}
    return Baseline(figures, profiles["functions"], chains, runs)


def _budgets(document: Json, metrics: Collection[str]) -> Budgets:
    for key in document:
        _known(key, (*SETTINGS, "tolerance", "budget", "baseline"), "key")
    if document.get("schema", SCHEMA) != SCHEMA:
        raise BadInput(f"it has schema {document['schema']!r}; this mapbench reads {SCHEMA}")

    advisory = _get(document, "advisory", list,
                    [metric for metric in metrics if is_noisy(metric) and metric != FOOTPRINT])
    budgets = Budgets(advisory=[_known(metric, metrics, "metric") for metric in advisory])
    for metric, value in _get(document, "tolerance", dict, {}).items():
        with _within("[tolerance]"):
            _known(metric, metrics, "metric")
            budgets.tolerances[metric] = parse_percentage(value)
    entries = document.get("budget", [])
    for number, entry in enumerate(entries if isinstance(entries, list) else [None], 1):
        with _within(f"budget {number}"):
            budgets.rules += _rules(entry, metrics)
    baselines = _get(document, "baseline", dict, {})
    for name in baselines:
        with _within(f"the baseline of {name}"):
            budgets.baselines[name] = _baseline(_get(baselines, name, dict, None), metrics)
    return budgets


def read(path: str) -> str:
    return read_text(path, LIMIT_MIB)


def with_plain_endings(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)


def parse(text: str, path: str, metrics: Collection[str]) -> Budgets:
    text = with_plain_endings(text)
    with _within(path):
        try:
            return _budgets(tomllib.loads(text), metrics)
        except (ValueError, RecursionError) as error:
            found = re.search(r"at line (\d+)", str(error))
            line = text.split("\n")[int(found[1]) - 1].strip()[:80] if found else ""
            raise BadInput(f"not valid TOML: {error}: {line}; a value with a unit needs straight "
                           'quotes, as in max = "24 MiB"') from error
