"""gate --update: rewrites the baselines, and nothing that a person wrote."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

import tomlkit

from base.console import note, warn
from base.failure import BadInput, BrokenMeasurement
from base.files import write_text
from gate import budgets as budgets_file
from gate.budgets import CHAIN_KEYS, PROFILE_KEYS, RUNS, Budgets
from results import chains
from results.findings import FOOTPRINT, HEAP, RATES
from results.profiles import HOLDER_VIEWS, chains_of, snapshot, views_of_metric
from results.results import Result, grouped, is_category, is_part, known_metrics

NAMES_KEPT = 30
FOOTPRINT_TOLERANCE = "10%"
SECTION_START = r"(?m)^(?=[ \t]*\[)"

NEW_FILE = """\
# Memory budgets for `mapbench gate`. --update rewrites the baselines below and keeps the rest.
schema = 1

# These vary from run to run, so going over only warns. Take one out to enforce it.
advisory = ["peak_rss_bytes", "wall_seconds"]

# Limits of your own go in [[budget]] tables, such as:
#
# [[budget]]
# name = "app/*"
# metric = "peak_heap_bytes"
# max = "24 MiB"
"""

DEFAULT_TOLERANCES = f"""
# How far each result may rise above its baseline.
[tolerance]
{FOOTPRINT} = "{FOOTPRINT_TOLERANCE}"
peak_heap_bytes = "2%"
peak_rss_bytes = "10%"
wall_seconds = "50%"
"""

TOLERANCES_BEYOND_RUN = """\
peak_model_bytes = "2%"
samples_attributed_differently = "0%"
predicted_heap_bytes = "2%"
relocations = "2%"
dirty_pages_predicted = "2%"
"""


def _figures(name: str, results: list[Result], budgets: Budgets) -> dict[str, float]:
    """What the baseline must hold. Of several machines' results the highest counts."""
    wanted = [*budgets.tolerances, *(rule.metric for rule in budgets.rules
                                     if rule.limit == "max_increase"
                                     and rule.match(name) is not None)]
    wanted += [metric for metric, size in results[0].categories().items() if size and wanted]
    wanted += [metric for metric in results[0].data["metrics"]
               if (is_part(metric) or metric in RATES) and FOOTPRINT in wanted]
    values = {metric: [None if r.lower_bound(metric) else r.metric(metric) for r in results]
              for metric in wanted}
    return {metric: max(filter(None, found), default=0) for metric, found in values.items()
            if found.count(None) < len(found)}


def _refresh(table: Any, figures: dict[str, Any]) -> None:
    """Key by key, which keeps the comments among them."""
    for key, value in figures.items():
        if key not in table or table[key] != value:
            table[key] = value


def _refresh_baseline(entry: Any, results: list[Result], figures: dict[str, float]) -> None:
    tables = {*PROFILE_KEYS, RUNS}
    for metric in [key for key in entry if key not in tables and key not in figures]:
        value = results[0].metric(metric)
        if value is None and not is_category(metric):
            raise BrokenMeasurement(f"{results[0].name} has no metric {metric}, which its "
                                    "baseline holds; delete that line if it is gone for good")
        if not results[0].lower_bound(metric):
            figures[metric] = value or 0
    _refresh(entry, figures)

    profiles = _runs(results) | _profiles(results[0], list(figures))
    for key, sizes in profiles.items():
        inline = tomlkit.inline_table()
        inline.update(sizes)
        entry[key] = inline
    for key in (tables & set(entry)) - profiles.keys():
        del entry[key]


def _runs(results: list[Result]) -> dict[str, Any]:
    """What tells noise from growth. The runs of several machines are no one sample."""
    runs = {metric: found for metric in (FOOTPRINT, HEAP)
            if results[0].runs(FOOTPRINT)[1:] and (found := results[0].runs(metric))}
    return {RUNS: runs} if runs and not results[1:] else {}


def _views(result: Result, metric: str) -> list[str]:
    """The holders leave nothing for the others to explain."""
    view = HOLDER_VIEWS.get(metric)
    return [view] if view and snapshot(result, view) else views_of_metric(metric)


def _profiles(result: Result, metrics: list[str]) -> dict[str, dict[str, float]]:
    """What would explain a failure of any of those metrics."""
    peak = snapshot(result, "peak")
    found = {"functions": dict(list(peak["callers"].items())[:NAMES_KEPT])} if peak else {}
    for view in {"peak", *(view for metric in metrics for view in _views(result, metric))}:
        profile = snapshot(result, view)
        if profile and (view == "peak" or profile is not peak):
            found[CHAIN_KEYS[view]] = chains.pruned(chains_of(profile), NAMES_KEPT)
    return dict(sorted(found.items()))


def _with_footprint(text: str) -> str:
    """Adds its tolerance, in whichever way the file has written that table."""
    sections = re.split(SECTION_START, text.rstrip("\n") + "\n")
    for place, section in enumerate(sections):
        if re.search(r"""(?m)^\s*\[?\s*["']?tolerance["']?\s*[]=.]""", section):
            document: Any = tomlkit.parse(section)
            document["tolerance"][FOOTPRINT] = FOOTPRINT_TOLERANCE
            sections[place] = document.as_string()
            return "".join(sections)
    return "".join(sections) + f'\n[tolerance]\n{FOOTPRINT} = "{FOOTPRINT_TOLERANCE}"\n'


def _baselines_in(section: str) -> list[str]:
    """The results whose figures are in this table, under its header or inline."""
    try:
        header = section.partition("\n")[0]
        is_deeper = header.lstrip().startswith("[") and any(
            tomllib.loads(header)["baseline"].values())
        return [] if is_deeper else list(tomllib.loads(section)["baseline"])
    except (KeyError, ValueError):
        return []


def _add_baseline(sections: list[str], name: str) -> int:
    """Returns its section. An inline table of baselines cannot be added to from outside."""
    top: Any = tomlkit.parse(sections[0])
    if isinstance(top.get("baseline"), tomlkit.items.InlineTable):
        top["baseline"][name] = tomlkit.inline_table()
        sections[0] = top.as_string()
        return 0
    sections.append(f"\n[baseline.{json.dumps(name, ensure_ascii=False)}]\n")
    return len(sections) - 1


def update(path: str, results: list[Result]) -> None:
    metrics = known_metrics(results)
    original = budgets_file.read(path) if Path(path).exists() else NEW_FILE
    text = budgets_file.with_plain_endings(original)
    budgets = budgets_file.parse(text, path, metrics)
    if not budgets.baselines and "tolerance" not in tomlkit.parse(text):
        text = text.rstrip("\n") + "\n" + DEFAULT_TOLERANCES
        text += TOLERANCES_BEYOND_RUN * any(result.text("kind") != "run" for result in results)
    elif FOOTPRINT not in budgets.tolerances and any(r.metric(FOOTPRINT) for r in results):
        text = _with_footprint(text)
    budgets = budgets_file.parse(text, path, metrics)

    # Table by table, because tomlkit regroups a whole document and strands its comments.
    sections = re.split(SECTION_START, text.rstrip("\n") + "\n")
    places = {name: place for place, section in enumerate(sections)
              for name in _baselines_in(section)}
    by_name = grouped(results, lambda result: result.name)
    for name, group in by_name.items():
        figures = _figures(name, group, budgets)
        if name not in places and figures:
            places[name] = _add_baseline(sections, name)
        if name in places:
            document: Any = tomlkit.parse(sections[places[name]])
            _refresh_baseline(document["baseline"][name], group, figures)
            sections[places[name]] = document.as_string()
    for name in sorted(budgets.baselines.keys() - by_name.keys()):
        warn(f"kept the baseline of {name}, which these results lack; delete it if it is gone")

    text = "".join(sections)
    try:
        budgets_file.parse(text, path, metrics)
    except BadInput as error:
        raise BadInput(f"{path} is valid, but --update cannot keep its layout; give each baseline "
                       'one table of its own, as in [baseline."NAME"]') from error
    write_text(Path(path), text.replace("\n", "\r\n") if "\r\n" in original else text)
    note(f"wrote {path}")
