"""Applies the rules in patches/ to perf's source. docs/patch-perf.md describes them."""

import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / "patches"
# Each is sent by itself. The second goes on top of the first.
SERIES = ["small", "deep"]
Edit = dict[str, str]


class Mismatch(Exception):
    """The source is not what a rule expects."""


@dataclass
class Patch:
    name: str
    series: str
    subject: str
    message: str
    edit: list[Edit]
    model: str = ""
    measure: str = ""  # a workload and a metric; a patch that saves nothing has none
    proof: list[str] = field(default_factory=list)
    since: str = "0"
    mechanical: bool = False
    files: list[str] = field(default_factory=list)

    @property
    def is_fix(self) -> bool:
        """Of a bug of perf's own. Only these may change the output."""
        return self.series == SERIES[0] and not self.measure

    def fits(self, version: str) -> bool:
        return numbers(version) >= numbers(self.since)


def numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]


def load(path: Path) -> Patch:
    return Patch(path.stem.lstrip("0123456789-"), path.parent.name,
                 **tomllib.loads(path.read_text()))


def series() -> list[Patch]:
    return [load(path) for name in SERIES for path in sorted((FOLDER / name).glob("*.toml"))]


def _scope(text: str, edit: Edit) -> tuple[int, int]:
    """From the start of a definition, with any comment on it, to its closing brace."""
    if "function" in edit:
        opening = (rf"^(\w[^;(){{}}\n]*\n(?={edit['function']}))?(\w[^;(){{}}\n]*\b)?"
                   rf"{edit['function']}\([^;{{}}]*\)[^;{{}}]*^\{{")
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


def _through_pointers(text: str, edit: Edit) -> str:
    """Replaces only after a variable that its function declares as a pointer to the type."""
    def in_function(body: str) -> str:
        lists = re.findall(rf"\bstruct {edit['through']} ((?:\*\w+(?: = \w+)?(?:, )?)+)", body)
        names = set(re.findall(r"\*(\w+)", " ".join(lists)))
        pointer = rf"(?<![\w>.])(?:{'|'.join(names)})->" if names else "(?!)"
        return re.sub(rf"({pointer})(?:{edit['replace']})", edit["by"], body)

    changed = "".join(map(in_function, re.split(r"(?m)(?<=^\})", text)))
    if changed == text:
        raise Mismatch(f"nothing matches {edit['replace']} through a {edit['through']}")
    return changed


def edited(text: str, edit: Edit) -> str:
    if len(functions := edit.get("function", "").split()) > 1:
        for function in functions:
            text = edited(text, edit | {"function": function})
        return text
    start, end = _scope(text, edit)
    part = text[start:end]
    if "when" in edit and not re.search(edit["when"], part):
        return text
    if "take" in edit:
        taken = "".join(found[0] for found in re.finditer(edit["take"], part))
        part = _substitute(edit["take"], "", part)
        edit = {key: value.replace("{taken}", _literal(taken) if key == "by" else taken)
                for key, value in edit.items()}
    if "include" in edit:
        part = _substitute(r'(?m)^(?=#include ")', f'#include "{edit["include"]}"\n', part, 1)
    if "through" in edit:
        part = _through_pointers(part, edit)
    elif "replace" in edit:
        part = _substitute(edit["replace"], edit["by"], part)
    if "first" in edit:  # the first blank line ends the declarations
        part = _substitute(r"(?s)(\n\{\n.*?\n\n)", r"\1" + _literal(edit["first"]), part, 1)
    return text[:start] + edit.get("above", "") + part + edit.get("append", "") + text[end:]


def apply(patch: Patch, perf: Path) -> None:
    """Changes nothing unless every rule matches."""
    texts = {perf / name: (FOLDER / name).read_text() for name in patch.files}
    for number, edit in enumerate(patch.edit, 1):
        for name in edit["file"].split():
            path = perf / name
            try:
                texts[path] = edited(texts.get(path) or path.read_text(), edit)
            except (Mismatch, OSError) as error:
                raise Mismatch(f"rule {number} of {patch.name} does not fit {name}: "
                               f"{error}") from error
    for path, text in texts.items():
        path.write_text(text)
