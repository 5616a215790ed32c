"""The stack that grew is the one named, with its bytes: at the peak, in a tree, and as a leak."""

import json
import os
import random
import re

import pytest

from support import MIB, build, execute, mapbench, results

SEEDS = range(int(os.environ.get("MAPBENCH_SEEDS", 6)))
ROLES = ("parent", "worker", "leak")
HEAD = """#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
"""
MAIN = """int main(void) {
    int ready[2], leave[2];
    char byte;
    if (pipe(ready) || pipe(leave)) return 1;
    void *start_up = malloc(64 << 20);
    %(parent)s
    for (int i = 0; i < %(workers)d; i++)
        if (!fork()) {
            %(worker)s
            close(leave[1]);
            _exit(write(ready[1], "", 1) != 1 || read(leave[0], &byte, 1));
        }
    for (int i = 0; i < %(workers)d; i++)
        if (read(ready[0], &byte, 1) != 1) return 1;
    close(leave[1]);
    while (wait(0) > 0) {}
    free(start_up);
    %(leak)s
}"""


def generate(chance):
    """Returns the source for given sizes, the sizes in MiB, each user's role, and the workers."""
    callees = ["malloc"]
    lines = []
    for number in range(chance.randint(1, 4)):
        lines.append(f"void *helper{number}(size_t n) {{ return {chance.choice(callees)}(n); }}")
        callees.append(f"helper{number}")
    drawn = [*ROLES, *chance.choices(ROLES, k=chance.randint(0, 4))]
    roles = {f"user{number}": role for number, role in enumerate(chance.sample(drawn, len(drawn)))}
    calls = {user: chance.choice(callees[1:]) for user in roles}
    workers = chance.randint(2, 4)
    main = MAIN % ({role: " ".join(f"{user}();" for user in roles if roles[user] == role)
                    for role in ROLES} | {"workers": workers})

    def source(sizes):
        return HEAD + "\n".join(lines + [
            f"void {user}(void) {{ {calls[user]}({sizes[user]} << 20); }}" for user in roles]
            + [main])
    return source, {user: chance.randint(1, 6) for user in roles}, roles, workers


def users_in(text):
    return re.findall(r"user\d", text)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_planted_change_is_named_first(seed, tmp_path):
    chance = random.Random(seed)
    source, sizes, roles, workers = generate(chance)
    culprit = chance.choice([user for user in roles if roles[user] == ROLES[seed % len(ROLES)]])
    more = chance.randint(1, 5)
    added = f"+{more * (workers if roles[culprit] == 'worker' else 1)}.0 MiB"
    old = build(tmp_path, "old", source(sizes), "-O0", "-fno-builtin")
    new = build(tmp_path, "new", "\n" + source(sizes | {culprit: sizes[culprit] + more}), "-O0",
                "-fno-builtin")
    ran = mapbench("run", "-v", "--once", "--profiler", "exact", "-n", "a", old, "-n", "b", new,
                   "-o", tmp_path).out

    document = json.loads((tmp_path / "results.json").read_text())
    for name, result in zip(("old.json", "new.json"), document["results"]):
        alone = document | {"results": [result | {"name": "app", "reference": ""}]}
        (tmp_path / name).write_text(json.dumps(alone))
    (tmp_path / "b.toml").write_text('advisory = ["peak_footprint_bytes"]\n[tolerance]\n'
                                     'peak_tree_heap_bytes = "0.5%"\nfinal_heap_bytes = "0.5%"\n')
    mapbench("gate", "old.json", "-b", "b.toml", "--update", cwd=tmp_path)
    verdict = mapbench("gate", "new.json", "-b", "b.toml", cwd=tmp_path, status=1).out
    compared = mapbench("diff", "-v", "old.json", "new.json", cwd=tmp_path).out

    for text in (ran, compared):
        first = re.search(r"(?s)\bchange\n(?!total)(.*? [+-][\d.]+ \w+)\n",
                          re.split(r"(?m)^(?:Heap.*)?By caller", text, maxsplit=1)[1])[1]
        assert users_in(first) == [culprit] and first.endswith(added), text
    blamed = re.findall(r"stack that grew: (.*)", verdict)
    assert blamed[0].startswith(added) and set(users_in(" ".join(blamed))) == {culprit}, verdict


TREE = HEAD + """void *parents_table(void) { return malloc(30 << 20); }
void *workers_buffer(void) { return malloc(10 << 20); }
int main(void) {
    int ready[2];
    char byte;
    if (pipe(ready) || !parents_table()) return 1;
    pid_t workers[8];
    for (int i = 0; i < 8; i++)
        if (!(workers[i] = fork())) { workers_buffer(); write(ready[1], "", 1); pause(); }
    for (int i = 0; i < 8; i++) read(ready[0], &byte, 1);
    for (int i = 0; i < 8; i++) kill(workers[i], SIGTERM);
    while (wait(0) > 0) {}
}"""


def test_the_tree_leads_and_counts_an_inherited_block_once(tmp_path):
    program = build(tmp_path, "tree", TREE, "-O0", "-w")
    text = mapbench("run", "-v", "--once", "--profiler", "exact", "-o", tmp_path, program).out
    result, = json.loads((tmp_path / "results.json").read_text())["results"]
    assert {profile["scope"]: profile["callers"] for profile in result["profiles"]} == {
        "tree": {"workers_buffer": 80 * MIB, "parents_table": 30 * MIB},
        "process": {"workers_buffer": 10 * MIB, "parents_table": 30 * MIB}}
    assert text.index("Heap of all processes") < text.index("Heap at the peak")


INLINED = """#include <stdlib.h>
void *volatile kept;
static inline __attribute__((always_inline)) void inner(void) { kept = malloc(1 << 20); }
__attribute__((noinline)) void outer(void) { inner(); kept = 0; }
int main(void) { outer(); }"""


def first_site(folder):
    done = mapbench("run", "--once", "--profile", "--json", "-o", folder / "out", folder / "app")
    return json.loads(done.out)["results"][0]["profiles"][0]["sites"][0], done.err


@pytest.mark.parametrize("flag", ["-gsplit-dwarf", "-Wl,--compress-debug-sections=zstd"])
def test_debug_information_as_people_build_it(flag, tmp_path):
    build(tmp_path, "app", INLINED, flag)
    site, _ = first_site(tmp_path)
    assert (site["function"], site["line"]) == ("inner", 3)


def test_without_its_split_part_no_line_is_made_up(tmp_path):
    build(tmp_path, "app", INLINED, "-gsplit-dwarf")
    execute("sh", "-c", "rm *.dwo", cwd=tmp_path)
    site, said = first_site(tmp_path)
    assert site["function"] == "outer" and "line" not in site and ".dwo" in said


def saved(path, runs, allocator="glibc"):
    middle = sorted(runs)[len(runs) // 2] * MIB
    path.write_text(json.dumps({"schema": 1, "results": [{
        "name": "app", "label": "app", "kind": "run", "allocator": allocator,
        "metrics": {"peak_footprint_bytes": middle},
        "runs": {"peak_footprint_bytes": [size * MIB for size in runs]}}]}))
    return path


@pytest.mark.parametrize("before, after, grew", [
    ([20] * 5, [30, 30, 30, 30, 45], True), ([20, 20, 20, 20, 5], [30] * 5, True),
    ([20, 20, 20], [10, 30, 45], False), ([5, 20, 35], [30, 30, 30], False),
    ([20] * 5, [21] * 5, False), ([30] * 5, [20] * 5, False)])
def test_a_threshold_goes_by_ranks_and_either_sides_noise(before, after, grew, tmp_path):
    mapbench("diff", saved(tmp_path / "a", before), saved(tmp_path / "b", after),
             "--threshold", 10, status=int(grew))


def test_a_difference_across_allocators_says_so(tmp_path):
    text = mapbench("diff", saved(tmp_path / "a", [9]), saved(tmp_path / "b", [20], "jemalloc")).out
    assert "A: old app (glibc); B: new app (jemalloc)" in text and "allocators differ" in text


def blamed(folder, before, after, old_key="chains"):
    """What the gate says of two sets of chains, in MiB."""
    sites = [{"function": chain.partition(" < ")[0], "called_from": chain.partition(" < ")[2],
              "bytes": mib * MIB} for chain, mib in after.items()]
    (folder / "r.json").write_text(json.dumps({"schema": 1, "results": [{
        "name": "app", "metrics": {"peak_heap_bytes": sum(after.values()) * MIB},
        "profiles": [{"profiler": "exact", "scope": "process", "sites": sites,
                      "functions": {site["function"]: site["bytes"] for site in sites}}]}]}))
    (folder / "b.toml").write_text(
        '[tolerance]\npeak_heap_bytes = "1%"\n[baseline.app]\n'
        f"peak_heap_bytes = {sum(before.values()) * MIB}\n[baseline.app.{old_key}]\n"
        + "".join(f'"{chain}" = {mib * MIB}\n' for chain, mib in before.items()))
    verdict = mapbench("gate", "r.json", "-b", "b.toml", cwd=folder, status=1).out
    return re.findall(r"(?:stack|functions) that grew: (.*)", verdict)


@pytest.mark.parametrize("before, after, named", [
    ({"get < a": 4, "get < b": 8}, {"get < a": 6, "get < b": 12}, "+6.0 MiB in get"),
    ({"get < a": 4, "get < b": 30}, {"get < a": 24, "get < b": 15}, "+20.0 MiB in get < a"),
    ({"big": 20, "(smaller ones)": 9}, {"big": 21, "small": 9}, "+1.0 MiB in big")],
    ids=["all callers alike", "another shrank", "too small to be listed"])
def test_which_frame_is_blamed(before, after, named, tmp_path):
    assert blamed(tmp_path, before, after) == [named]


def test_older_baselines_blame_no_more_than_they_know(tmp_path):
    assert blamed(tmp_path, {"get < a": 24}, {"get < a": 20, "get < b": 8}, "stacks") == [
        "+4.0 MiB in get"]
    assert blamed(tmp_path, {"vector::grow": 8, "cache": 1}, {"vector<long>::grow": 8, "cache": 2},
                  "functions") == ["cache +1.0 MiB"]


def test_stacks_that_differ_only_far_from_the_allocation(tmp_path):
    program = build(tmp_path, "app", HEAD + """
        void *down(int steps) { return steps ? down(steps - 1) : malloc(1000); }
        void left(void) { down(10); }
        void right(void) { down(10); }
        int main(void) { for (int i = 0; i < 100; i++) i % 4 ? left() : right(); }""", "-O0")
    result, = results("run", "--once", "--profile", "-o", tmp_path, program)
    sites = result["profiles"][0]["sites"]
    assert [(site["called_from"].split(" < ")[10], site["bytes"]) for site in sites] == [
        ("left", 75000), ("right", 25000)]
