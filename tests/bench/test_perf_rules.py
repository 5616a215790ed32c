"""The rules that edit perf's source. `make bench-perf` tries the real ones on the real source."""

import sys

import pytest

from support import ROOT

sys.path.insert(0, str(ROOT / "tools"))
from perf import rules  # noqa: E402

SOURCE = """#include "own.h"

struct box {
\tint size;
};

static int grow(struct box *box)
{
\tint was = box->size;

\treturn was + 1;
}

int shrink(struct box *box)
{
\tint was = box->size;

\treturn was - 1;
}
"""


def test_a_rule_stays_inside_its_definition():
    text = rules.edited(SOURCE, {"function": "shrink", "replace": r"\bwas\b", "by": "old",
                                 "first": "\tcheck(box);\n", "above": "/* Less. */\n"})
    assert text.startswith(SOURCE[:SOURCE.index("int shrink")] + "/* Less. */\nint shrink")
    assert text.endswith("int old = box->size;\n\n\tcheck(box);\n\treturn old - 1;\n}\n")
    assert "size;\n\tint more;\n};" in rules.edited(
        SOURCE, {"struct": "box", "append": "\tint more;\n"})


@pytest.mark.parametrize("rule", [{"function": "gone"}, {"file": "gone.c"},
                                  {"function": "grow", "replace": "was - 1", "by": ""}], ids=str)
def test_a_rule_that_does_not_match_changes_nothing(rule, tmp_path):
    (tmp_path / "a.c").write_text(SOURCE)
    edits = [{"file": "a.c", "include": "more.h"}, {"file": "a.c", **rule}]
    with pytest.raises(rules.Mismatch, match="rule 2 of trial"):
        rules.apply(rules.Patch("trial", "", "", edits), tmp_path)
    assert (tmp_path / "a.c").read_text() == SOURCE


def test_messages_fit_a_mail():
    for patch in map(rules.load, rules.FOLDER.glob("*.toml")):
        assert max(map(len, [patch.subject, *patch.message.splitlines()])) <= 72, patch.name


def test_taken_lines_move():
    rule = {"struct": "box", "take": r".*size;\n", "above": "struct rare {\n{taken}};\n"}
    assert "struct rare {\n\tint size;\n};\nstruct box {\n};" in rules.edited(SOURCE, rule)


def test_a_rule_through_a_type_spares_the_same_name_of_another():
    text = SOURCE.replace("shrink(struct box", "shrink(struct bag")
    edited = rules.edited(text, {"through": "box", "replace": "size", "by": r"\1ext->size"})
    assert edited == text.replace("box->size", "box->ext->size", 1)


def test_each_saving_says_how_it_is_modelled_and_proven_and_fixes_come_first():
    series = rules.series()
    assert all(patch.proof and bool(patch.model) == bool(patch.measure) for patch in series)
    assert sorted(series, key=lambda patch: bool(patch.measure)) == series
    assert sorted(name for patch in series for name in patch.files) == sorted(
        path.name for path in (rules.FOLDER / "util").iterdir())


@pytest.mark.parametrize("when,result", [("was - 1", "was + 1"), (r"was \+ 1", "was + 2")])
def test_a_rule_applies_only_when_its_condition_matches(when, result):
    rule = {"function": "grow", "when": when, "replace": r"\+ 1", "by": "+ 2"}
    assert f"return {result};" in rules.edited(SOURCE, rule)
