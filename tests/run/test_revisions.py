"""From "memory went up" to the commit: revisions, bisection and diff."""

import json
import signal
import subprocess

import pytest

from support import MAPBENCH, MIB, build, git, mapbench, results

SOURCE = """#include <stdlib.h>
void *volatile kept;
__attribute__((noinline)) void load_index(void) { kept = malloc(%s << 20); }
int main(void) { kept = malloc(4 << 20); load_index(); } /* %d */
"""
BUILD = "cc -g app.c -o app"


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Commit 19 grows, and commit 15, which a bisection meets first, does not build."""
    folder = tmp_path_factory.mktemp("repository")
    git(folder, "init", "-q")
    commits = []
    for number in range(30):
        size = "oops" if number == 15 else 4 if number >= 19 else 1
        (folder / "app.c").write_text(SOURCE % (size, number))
        git(folder, "add", "app.c")
        git(folder, "commit", "-qm", f"change {number}")
        commits.append(git(folder, "rev-parse", "HEAD"))
    (folder / "app.c").write_text("uncommitted work")
    return folder, commits


def assert_untouched(folder):
    assert git(folder, "status", "--porcelain") == "M app.c"
    assert (folder / "app.c").read_text() == "uncommitted work"
    assert len(git(folder, "worktree", "list").splitlines()) == 1


def test_bisect_names_the_commit_function_and_line(history, tmp_path):
    folder, commits = history
    done = mapbench("run", "-r", 1, "--revisions", f"{commits[0]}..HEAD", "--bisect", 20, "--build",
                    f"echo >>{tmp_path}/builds; {BUILD}", "./app", "-o", tmp_path / "out",
                    cwd=folder)
    assert commits[19] in done.out and "load_index app.c:3" in done.out
    assert (tmp_path / "builds").read_text().count("\n") <= 8
    assert json.loads(
        (tmp_path / "out/results.json").read_text())["first_regression"] == commits[19]
    assert_untouched(folder)


def test_a_series_records_its_commits(history):
    folder, commits = history
    found = results("run", "-r", 1, "--revisions", ",".join(commits[18:21]), "--build", BUILD,
                    "./app", cwd=folder)
    assert [(r["commit"], r["metrics"]["peak_heap_bytes"]) for r in found] == [
        (commits[18], 5 * MIB), (commits[19], 8 * MIB), (commits[20], 8 * MIB)]
    assert [r.get("reference") for r in found] == [None, found[0]["name"], found[1]["name"]]


def test_growth_below_the_percentage_is_no_regression(history):
    folder, commits = history
    done = mapbench("run", "-r", 1, "--revisions", f"{commits[0]}..HEAD", "--bisect", 61, "--build",
                    BUILD, "./app", "--json", cwd=folder)
    assert "has not grown" in done.err and "first_regression" not in json.loads(done.out)


def test_an_interrupt_leaves_no_worktree(history):
    folder, _ = history
    with subprocess.Popen([MAPBENCH, "run", "--revisions", "HEAD", "--build",
                           "kill -INT $PPID; sleep 200", "./app"], cwd=folder,
                          # A background job inherits SIGINT ignored.
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
                          stderr=subprocess.DEVNULL) as running:
        assert running.wait() in (-signal.SIGINT, 128 + signal.SIGINT)
    assert_untouched(folder)


@pytest.fixture(scope="module")
def saved(history, tmp_path_factory):
    folder, commits = history
    out = tmp_path_factory.mktemp("saved")
    for side, commit in (("old", commits[0]), ("new", commits[-1])):
        mapbench("run", "-r", 2, "--profiler", "exact", "--revisions", commit, "--build", BUILD,
                 "./app", "-o", out / side, cwd=folder)
    return out / "old", out / "new"


@pytest.mark.parametrize("form", ["table", "text", "markdown"])
def test_diff_names_what_grew(form, saved):
    text = mapbench("diff", *saved, "--format", form).out
    assert "+3.0 MiB" in text and "load" in text and "app.c:3" in text
    assert form != "text" or max(map(len, text.splitlines())) <= 72


def test_diff_warns_of_another_machine_and_writes_a_page(saved, tmp_path):
    document = json.loads((saved[1] / "results.json").read_text())
    document["environment"]["cpu"] = "another"
    (tmp_path / "other.json").write_text(json.dumps(document))
    assert "warning" not in mapbench("diff", *saved).err
    assert "machine" in mapbench("diff", saved[0], tmp_path / "other.json", "-o", tmp_path).err
    assert "load_index" in (tmp_path / "report.html").read_text()


SIZES = """#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
void *volatile kept;
int main(int count, char **words) {
    size_t heap, mapped;
    if (fscanf(fopen(words[1], "r"), "%zu %zu", &heap, &mapped) != 2) return 1;
    kept = memset(malloc(heap), 1, heap);
    kept = memset(mmap(0, mapped << 20, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, mapped << 20);
}"""
USUAL, LARGER = "1024 16", "1024 32"


@pytest.mark.parametrize("commits, culprit", [
    ([(USUAL,), ("9000 16",), ("9000 16",), ("9000 32",), ("9000 32",)], 3),
    ([(USUAL,), ("1024 17",), ("1024 18",), ("1024 22",), ("1024 23",)], 3),
    ([(USUAL, USUAL), (LARGER, USUAL), (LARGER, USUAL), (USUAL, USUAL), (USUAL, LARGER)], 4),
    ([(USUAL, USUAL), (USUAL, LARGER), (USUAL, LARGER), (LARGER, LARGER)], 1),
    ([(USUAL, USUAL), (LARGER, USUAL), (LARGER, USUAL), (LARGER, LARGER)], 1),
    ([(LARGER,), (f"{8 * MIB} 1",)], None)],
    ids=["not a few bytes of heap", "against the first commit", "not what was taken back",
         "the second command", "the first command", "not a move to less heap"])
def test_which_commit_is_blamed(commits, culprit, tmp_path):
    """A commit gives each command its bytes of heap and its MiB of mmap."""
    program, folder, made = build(tmp_path, "sizes", SIZES), tmp_path / "history", []
    git(tmp_path, "init", "-q", folder)
    for sizes in commits:
        for number, text in enumerate(sizes):
            (folder / str(number)).write_text(text)
        git(folder, "add", ".")
        git(folder, "commit", "-qm", "change", "--allow-empty")
        made.append(git(folder, "rev-parse", "HEAD"))
    done = mapbench("run", "--once", "--json", "--revisions", f"{made[0]}..", "--bisect", 25,
                    *(f"{program} {number}" for number in range(len(commits[0]))), cwd=folder)
    assert json.loads(done.out).get("first_regression") == (culprit and made[culprit])
