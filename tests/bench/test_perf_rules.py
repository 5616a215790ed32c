"""The rules that edit perf's source. `make bench-perf` tries the real ones on the real source."""

import sys

import pytest

from support import ROOT

sys.path.insert(0, str(ROOT / "tools"))
import perf_rules  # noqa: E402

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
    text = perf_rules.edited(SOURCE, {"function": "shrink", "replace": r"\bwas\b", "by": "old",
                                      "first": "\tcheck(box);\n", "above": "/* Less. */\n"})
    assert text.startswith(SOURCE[:SOURCE.index("int shrink")] + "/* Less. */\nint shrink")
    assert text.endswith("int old = box->size;\n\n\tcheck(box);\n\treturn old - 1;\n}\n")
    assert "size;\n\tint more;\n};" in perf_rules.edited(
        SOURCE, {"struct": "box", "append": "\tint more;\n"})


@pytest.mark.parametrize("rule", [{"function": "gone"}, {"file": "gone.c"},
                                  {"function": "grow", "replace": "was - 1", "by": ""}], ids=str)
def test_a_rule_that_does_not_match_changes_nothing(rule, tmp_path):
    (tmp_path / "a.c").write_text(SOURCE)
    edits = [{"file": "a.c", "include": "more.h"}, {"file": "a.c", **rule}]
    with pytest.raises(perf_rules.Mismatch, match="rule 2 of trial"):
        perf_rules.apply(perf_rules.Patch("trial", "", "", edits), tmp_path)
    assert (tmp_path / "a.c").read_text() == SOURCE


def test_messages_fit_a_mail():
    for patch in map(perf_rules.load, perf_rules.FOLDER.glob("*.toml")):
        assert max(map(len, [patch.subject, *patch.message.splitlines()])) <= 72, patch.name


@pytest.mark.parametrize("when,result", [("was - 1", "was + 1"), (r"was \+ 1", "was + 2")])
def test_a_rule_applies_only_when_its_condition_matches(when, result):
    rule = {"function": "grow", "when": when, "replace": r"\+ 1", "by": "+ 2"}
    assert f"return {result};" in perf_rules.edited(SOURCE, rule)
