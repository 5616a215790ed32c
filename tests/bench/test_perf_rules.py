"""The rules that edit perf's source, and the proof's verdicts. `make bench-perf` uses real perf."""

import sys

import pytest

from support import ROOT

sys.path.insert(0, str(ROOT / "tools"))
from perf import costs, proof, rules  # noqa: E402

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
        rules.apply(rules.Patch("trial", "small", "", "", edits), tmp_path)
    assert (tmp_path / "a.c").read_text() == SOURCE


def test_messages_fit_a_mail():
    for patch in rules.series():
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
    assert sorted(series, key=lambda patch: not patch.is_fix) == series
    assert sorted(name for patch in series for name in patch.files) == sorted(
        str(path.relative_to(rules.FOLDER)) for path in rules.FOLDER.glob("*/*.[ch]"))
    assert len(series) == len([*rules.FOLDER.rglob("*.toml")])


def test_a_mechanical_patch_says_so_and_saves_nothing():
    for patch in rules.series():
        assert patch.mechanical == ("purely mechanical" in patch.message), patch.name
        assert not (patch.mechanical and patch.measure), patch.name


def test_a_rule_must_fit_each_function_that_it_names():
    rule = {"function": "grow shrink", "replace": "was", "by": "old"}
    assert rules.edited(SOURCE, rule) == SOURCE.replace("was", "old")
    with pytest.raises(rules.Mismatch):
        rules.edited(SOURCE, rule | {"replace": r"\+"})


@pytest.mark.parametrize("rss,cpu,timed,passes", [
    (104, 1.1, True, True), (106, 0.5, True, False), (121, 0.5, False, False),
    (50, 1.2, True, False), (106, 1.2, False, True)])
def test_each_side_is_judged_by_its_cheapest_run(rss, cpu, timed, passes):
    disturbed = costs.Cost(300, 3)
    found = costs.ratio([disturbed, costs.Cost(100, 1)], [costs.Cost(rss, cpu), disturbed])
    assert costs.is_within_limits(found, timed) == passes


def test_a_sanitizer_report_is_known_again_at_another_line_and_address():
    said = ("util/a.c:{0}:9: runtime error: shift exponent {0} is too large\n"
            "==7==ERROR: AddressSanitizer: heap-use-after-free on address 0x{0}\n"
            "    #0 0x{0} in row_name util/a.c:{0}\n    #1 0x{0} in print util/a.c:3\n\n"
            "Direct leak of {0} byte(s) in 1 object(s) allocated from:\n"
            "    #0 0x{0} in __interceptor_calloc\n    #1 0x{0} in row_new util/a.c:{0}\n\n"
            "SUMMARY: AddressSanitizer: {0} byte(s) leaked in 1 allocation(s).\n")
    assert proof.findings(said.format(70)) == proof.findings(said.format(128)) == {
        "a.c: shift exponent N is too large", "leak of row_new",
        "AddressSanitizer: heap-use-after-free row_name print"}


@pytest.mark.parametrize("when,result", [("was - 1", "was + 1"), (r"was \+ 1", "was + 2")])
def test_a_rule_applies_only_when_its_condition_matches(when, result):
    rule = {"function": "grow", "when": when, "replace": r"\+ 1", "by": "+ 2"}
    assert f"return {result};" in rules.edited(SOURCE, rule)
