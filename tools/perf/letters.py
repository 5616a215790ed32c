"""Writes the two series for git am, with cover letters, and checks that they could be sent."""

import re
import shutil
import sys
import textwrap
from pathlib import Path

from perf import rules
from perf.builds import Builds
from perf.tree import Tree, run, say

# What a reviewer can be asked to read in one patch, new files apart.
MOST_CHANGED_LINES = 400
# Neither can be avoided: a new file, and libdw's names for its types.
UNAVOIDABLE = "FILE_PATH_CHANGES,CAMELCASE"
# A mechanical patch leaves the style of its lines as it was, and their breaks.
INHERITED = ("BRACES,CODE_INDENT,COMPARISON_TO_NULL,LONG_LINE,LONG_LINE_COMMENT,"
             "PARENTHESIS_ALIGNMENT,SPACING,TRAILING_STATEMENTS")
OPENINGS = {
    "small": ("perf: Fixes, and small savings of memory",
              "This series fixes bugs in the output of perf report, and then lowers the memory of "
              "perf report and perf record in small steps. It stands alone, as does any leading "
              "part of it."),
    "deep": ("perf report: Keep only what is shown",
             "This series goes on top of 'perf: Fixes, and small savings of memory'. It changes "
             "how perf report keeps binaries, rows, call chains and symbols. Each mechanical "
             "change is a patch apart from the change of behaviour that needs it."),
}


def _check(tree: Tree, patch: rules.Patch, mail: Path) -> None:
    """Applies the mail."""
    tree.git("am", "--quiet", mail)
    changed = sum(map(int, re.findall(r"(\d+) (?:insertion|deletion)", tree.git(
        "show", "--shortstat", "--format=", "--diff-filter=a"))))
    if changed > MOST_CHANGED_LINES and not patch.mechanical:
        sys.exit(f"bench-perf: {patch.name} changes {changed} lines; split it")
    ignored = UNAVOIDABLE + f",{INHERITED}" * patch.mechanical
    verdict = run("perl", "scripts/checkpatch.pl", "--strict", "--no-tree", "--no-signoff",
                  "--terse", "--color=never", "--ignore", ignored, mail, cwd=tree.root,
                  allowed=(0, 1))
    if verdict.strip():
        sys.exit(f"bench-perf: checkpatch.pl objects:\n{verdict}")


def write(builds: Builds, folder: Path, notes: dict[str, str], evidence: str) -> None:
    """`notes` end the messages of the patches that they name. `evidence` ends both letters."""
    tree, last = builds.tree, builds.tree.stock
    shutil.rmtree(folder, ignore_errors=True)
    for series in rules.SERIES:
        first, patches = last, [patch for patch in builds.patches if patch.series == series]
        if not patches:
            continue
        for patch in patches:
            last = tree.commit(patch, last, notes.get(patch.name, ""))
        tree.git("format-patch", "--quiet", "--cover-letter", "--no-signature", "--stat=72", "-o",
                 folder / series, f"{first}..{last}")
        cover, *mails = sorted((folder / series).iterdir())
        subject, opening = OPENINGS[series]
        cover.write_text(cover.read_text().replace("*** SUBJECT HERE ***", subject).replace(
            "*** BLURB HERE ***", f"{textwrap.fill(opening, 72)}\n\n{evidence}"))
        tree.git("checkout", "--quiet", "--detach", first)
        for patch, mail in zip(patches, mails, strict=True):
            _check(tree, patch, mail)
        tree.git("diff", "--exit-code", last)
        say(f"the {len(mails)} patches of '{series}' apply, and checkpatch.pl has no remark")
