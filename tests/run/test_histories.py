"""Bisection beside git's own, and revisions in the checkouts that people have."""

import json
import os
import random
import re

import pytest

from support import MIB, build, git, mapbench, results

SEEDS = range(int(os.environ.get("MAPBENCH_SEEDS", 6)))
EATER = """#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
void *volatile kept;
int main(int count, char **words) {
    size_t size = (access(words[1], F_OK) ? 8 : 16) << 20;
    if (!access("broken", F_OK)) abort();
    kept = count > 2 ? mmap(0, size, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : malloc(size);
    memset(kept, 1, count > 2 ? size : 1);
}"""


@pytest.fixture(scope="module")
def eater(folder):
    return build(folder, "eater", EATER)


def commit(folder, files, *parents):
    empty = git(folder, "hash-object", "-w", "--stdin")
    tree = git(folder, "mktree", stdin="".join(f"100644 blob {empty}\t{name}\n"
                                               for name in files).encode())
    count = git(folder, "count-objects")
    return git(folder, "commit-tree", tree, "-m", count, *(f"-p{parent}" for parent in parents))


def random_history(folder, chance):
    """Returns its ends, the commit that grew, and those that crash."""
    git(folder, "init", "-q")
    first, count = commit(folder, []), chance.randint(6, 14)
    has_grown, broken, tips, planted = {first: False}, set(), [first], chance.randrange(count)
    for number in range(count):
        parents = chance.sample(list(has_grown)[-4:], min(len(has_grown), chance.choice([1, 1, 2])))
        grown = number == planted or any(has_grown[parent] for parent in parents)
        crashes = chance.random() < 0.2
        made = commit(folder, ["more"] * grown + ["broken"] * crashes, *parents)
        has_grown[made] = grown
        broken |= {made} if crashes else set()
        tips = [tip for tip in tips if tip not in parents] + [made]
    last = commit(folder, ["more"], *tips)
    git(folder, "reset", "-q", "--hard", last)
    return first, last, list(has_grown)[planted + 1], broken


def suspects(folder, *words):
    found = json.loads(mapbench("run", "--once", "--json", "--bisect", 10, "--revisions", *words,
                                cwd=folder).out)
    return {found.get("first_regression"), *found.get("other_suspects", [])}


@pytest.mark.parametrize("seed", SEEDS)
def test_bisection_agrees_with_git(seed, eater, tmp_path):
    first, last, culprit, broken = random_history(tmp_path, random.Random(seed))
    ours = suspects(tmp_path, f"{first}..{last}", f"{eater} more")
    git(tmp_path, "bisect", "start", last, first)
    git(tmp_path, "bisect", "run", "sh", "-c", "[ -e broken ] && exit 125; [ ! -e more ]",
        status=None)
    gits = set(re.findall(r"first bad commit: \[(\w+)\]", git(tmp_path, "bisect", "log")))
    assert culprit in ours and len(ours - broken) == 1
    assert culprit in gits and (ours - broken == gits - broken or culprit in broken)

    def unvouched(tip, good):
        return set(git(tmp_path, "rev-list", tip, "--not", *good).split())

    # A skipped commit stays suspect until a good one after it is measured; paths differ in that.
    bad, = ours - broken
    good = [made for made in git(tmp_path, "rev-list", last).split() if made not in broken
            and "more" not in git(tmp_path, "ls-tree", "--name-only", made)]
    ancestors = unvouched(bad, [])
    assert unvouched(bad, good) <= ours <= unvouched(bad, ancestors.intersection(good))


def test_memory_outside_the_heap_and_a_base_that_has_moved_on(eater, tmp_path):
    git(tmp_path, "init", "-q")
    fork = commit(tmp_path, [])
    culprit = commit(tmp_path, ["more"], commit(tmp_path, ["notes"], fork))
    ends = commit(tmp_path, ["more"], fork), commit(tmp_path, ["more", "notes"], culprit)
    git(tmp_path, "reset", "-q", "--hard", ends[1])
    for dots in ("..", "..."):
        assert suspects(tmp_path, dots.join(ends), f"{eater} more mapped") == {culprit}


def test_the_culprit_is_compared_with_its_own_parent(eater, tmp_path):
    """Here a merge is the first to be larger, and bisection ends on one side or the other."""
    git(tmp_path, "init", "-q")
    base = commit(tmp_path, [])
    sides = [commit(tmp_path, [name], base) for name in ("left", "right")]
    for parents in (sides, sides[::-1]):
        merge = commit(tmp_path, ["more"], *parents)
        git(tmp_path, "reset", "-q", "--hard", merge)
        found = results("run", "--once", "--bisect", 10, "--revisions", f"{base}..",
                        f"{eater} more", cwd=tmp_path)
        assert parents[0][:10] in found[-1]["reference"]


def heaps(folder, *words):
    return [result["metrics"]["peak_heap_bytes"] // MIB
            for result in results("run", "--once", "--revisions", *words, cwd=folder)]


@pytest.fixture
def origin(tmp_path):
    """Its branches `less` and `more` are unrelated."""
    git(tmp_path, "init", "-q", "-b", "less", "origin")
    for name in ("less", "more"):
        blob = git(tmp_path / "origin", "hash-object", "-w", "--stdin", stdin=name.encode())
        tree = git(tmp_path / "origin", "mktree", stdin=f"100644 blob {blob}\t{name}\n".encode())
        git(tmp_path / "origin", "update-ref", f"refs/heads/{name}", git(
            tmp_path / "origin", "commit-tree", tree, "-m", name, "-p",
            commit(tmp_path / "origin", [])))
    git(tmp_path / "origin", "config", "uploadpack.allowFilter", "true")
    return tmp_path / "origin"


@pytest.mark.parametrize("kind", ["--depth=1", "--filter=blob:none"])
def test_clones_that_lack_objects(kind, origin, eater, tmp_path):
    git(tmp_path, "clone", "-q", "--no-single-branch", kind, f"file://{origin}", "clone")
    assert heaps(tmp_path / "clone", "HEAD,origin/more", f"{eater} more") == [8, 16]


def test_a_submodule_is_at_the_revisions_own_commit(origin, eater, tmp_path):
    git(tmp_path, "init", "-q", "top")
    top = tmp_path / "top"
    git(top, "submodule", "-q", "add", origin, "the part")
    git(top, "commit", "-qm", "less")
    git(top / "the part", "checkout", "-q", "more")
    git(top, "commit", "-qam", "more")
    assert heaps(top, "HEAD~,HEAD,HEAD~", f"{eater} 'the part/more'") == [8, 16, 8]


@pytest.mark.parametrize("shell", ["none", "sh"])
def test_a_full_path_in_the_checkout_is_the_revisions_own(shell, eater, tmp_path):
    git(tmp_path, "init", "-q")
    for wanted in ("absent", "app"):
        (tmp_path / "app").write_text(f"#!/bin/sh\nexec {eater} {wanted}\n")
        (tmp_path / "app").chmod(0o755)
        git(tmp_path, "add", "app")
        git(tmp_path, "commit", "-qm", wanted)
    assert heaps(tmp_path, "HEAD~,HEAD", "-S", shell, f"{tmp_path}/app now") == [8, 16]
    (tmp_path / "app").write_text("edited")
    assert "uncommitted changes to 1 file" in mapbench("run", "--once", "--revisions", "HEAD",
                                                       "true", cwd=tmp_path).err


def test_a_full_path_to_data_is_the_same_for_every_revision(tmp_path):
    git(tmp_path, "init", "-q")
    for text in ("first", "second"):
        (tmp_path / "input").write_text(text)
        git(tmp_path, "add", "input")
        git(tmp_path, "commit", "-qm", text)
    mapbench("run", "--once", "--revisions", "HEAD~,HEAD", f"grep second {tmp_path}/input",
             cwd=tmp_path)
