"""Applies the rules in patches/ to perf's source. docs/patch-perf.md describes them."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).resolve().parent.parent / "patches"
Edit = dict[str, str]


class Mismatch(Exception):
    """The source is not what a rule expects."""


@dataclass
class Patch:
    name: str
    subject: str
    message: str
    edits: list[Edit]


def load(path: Path) -> Patch:
    rules = tomllib.loads(path.read_text())
    return Patch(path.stem.lstrip("0123456789-"), rules["subject"], rules["message"], rules["edit"])


def series() -> list[Patch]:
    return [load(path) for path in sorted(FOLDER.glob("[0-9]*.toml"))]


def _scope(text: str, edit: Edit) -> tuple[int, int]:
    """From the start of a definition, with any comment on it, to its closing brace."""
    if "function" in edit:
        opening = rf"^(\w[^;(){{}}\n]*\b)?{edit['function']}\([^;{{}}]*\)[^;{{}}]*^\{{"
    elif "struct" in edit:
        opening = rf"^(struct {edit['struct']}|\w+\({edit['struct']}\)) \{{"
    else:
        return 0, len(text)
    found = list(re.finditer(opening, text, re.M))
    if len(found) != 1:
        raise Mismatch(f"{len(found)} definitions of {edit.get('function') or edit['struct']}")
    start = found[0].start()
    if text[:start].endswith("*/\n"):
        start = text.rindex("\n/*", 0, start) + 1
    return start, text.index("\n}", found[0].end()) + 1


def _substitute(pattern: str, replacement: str, text: str, count: int = 0) -> str:
    changed, matches = re.subn(pattern, replacement, text, count=count)
    if not matches:
        raise Mismatch(f"nothing matches {pattern}")
    return changed


def _literal(text: str) -> str:
    return text.replace("\\", "\\\\")


def edited(text: str, edit: Edit) -> str:
    start, end = _scope(text, edit)
    part = text[start:end]
    if "when" in edit and not re.search(edit["when"], part):
        return text
    if "include" in edit:
        part = _substitute(r'(?m)^(?=#include ")', f'#include "{edit["include"]}"\n', part, 1)
    if "replace" in edit:
        part = _substitute(edit["replace"], edit["by"], part)
    if "first" in edit:  # the first blank line ends the declarations
        part = _substitute(r"(?s)(\n\{\n.*?\n\n)", r"\1" + _literal(edit["first"]), part, 1)
    return text[:start] + edit.get("above", "") + part + edit.get("append", "") + text[end:]


def apply(patch: Patch, perf: Path) -> None:
    """Changes nothing unless every rule matches."""
    texts: dict[Path, str] = {}
    for number, edit in enumerate(patch.edits, 1):
        path = perf / edit["file"]
        try:
            texts[path] = edited(texts.get(path) or path.read_text(), edit)
        except (Mismatch, OSError) as error:
            raise Mismatch(f"rule {number} of {patch.name} does not fit {edit['file']}: "
                           f"{error}") from error
    for path, text in texts.items():
        path.write_text(text)
