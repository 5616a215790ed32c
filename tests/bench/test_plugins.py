"""Plug-ins: the examples work, wrong ones are caught, and all their memory is counted."""

import re

import pytest

from support import MAPBENCH, PLAIN, ROOT, STRATEGIES, build, execute, mapbench, metrics, results

# A correct storage, into which each test plants one fault.
SORTED = """
#include <mapbench.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
typedef struct mapbench_mapping mapping;
typedef struct mapbench_space space;
struct list { size_t count; mapping at[]; };
static struct list *list_new(size_t room) { return calloc(1, sizeof(struct list) + room * sizeof(mapping)); }
static size_t count(void *self, const space *s) { return s->maps ? ((struct list *)s->maps)->count : 0; }
static void inherit(void *self, space *child, space *parent) {
    size_t n = count(self, parent);
    if (n) child->maps = memcpy(list_new(n), parent->maps, sizeof(struct list) + n * sizeof(mapping));
}
static void map(void *self, space *s, const mapping *m) {
    size_t n = count(self, s);
    struct list *old = s->maps, *new = list_new(n + 2);
    for (size_t i = 0; i < n && old->at[i].start < m->start; i++) {
        mapping front = old->at[i];
        if (front.end > m->start) front.end = m->start;
        new->at[new->count++] = front;
    }
    new->at[new->count++] = *m;
    for (size_t i = 0; i < n; i++) {
        mapping back = old->at[i];
        if (back.end <= m->end) continue;
        if (back.start < m->end) { back.pgoff += m->end - back.start; back.start = m->end; }
        new->at[new->count++] = back;
    }
    free(old);
    s->maps = new;
}
static const mapping *next(void *self, const space *s, uint64_t address) {
    struct list *list = s->maps;
    for (size_t i = 0; i < count(self, s); i++)
        if (list->at[i].end > address) return &list->at[i];
    return NULL;
}
static void clear(void *self, space *s) { free(s->maps); s->maps = NULL; }
static const struct mapbench_storage sorted = {MAPBENCH_INTERFACE, "sorted",
    .inherit = inherit, .map = map, .next = next, .count = count, .clear = clear};
const struct mapbench_storage *const mapbench_storages[] = {&sorted, NULL};
"""  # noqa: E501

FAULTS = {
    "pgoff stays": ("back.pgoff += m->end - back.start;", ""),
    "pgoff goes back": ("back.pgoff +=", "back.pgoff -="),
    "the front is not trimmed": ("if (front.end > m->start) front.end = m->start;", ""),
    "the front is lost": ("front.end = m->start;", "continue;"),
    "a split loses its back":
    ("back.end <= m->end)", "back.end <= m->end || back.start < m->start)"),
    "the end is inside": (".end > address", ".end >= address"),
    "a fork copies nothing": ("if (n) child", "if (0) child"),
    "a fork shares": ("memcpy(list_new(n), parent->maps,", "memmove(parent->maps, parent->maps,"),
    "a leak": ("    free(old);", ""),
    "an endless loop": ("if (back.end <= m->end) continue;", "if (back.end <= m->end) for (;;);"), }


@pytest.fixture
def plugin(tmp_path):
    def make(old="", new=""):
        assert old in SORTED
        return build(tmp_path, "sorted.so", SORTED.replace(old, new), "-shared", "-fPIC",
                     f"-I{ROOT}/include")
    return make


def test_the_built_in_strategies_verify():
    done = mapbench("verify", "--histories", 40)
    assert all(name in done.out for name in STRATEGIES)


@pytest.mark.parametrize("fault", FAULTS)
def test_verify_finds_a_short_history(fault, plugin, tmp_path):
    # Leaks are found by counting malloc, which a sanitizer takes for itself.
    done = execute(PLAIN if fault == "a leak" else MAPBENCH, "verify", "--plugin",
                   plugin(*FAULTS[fault]), "-o", tmp_path / "t", status=1)
    assert 1 <= int(re.search(r"(\d+) events?", done.out)[1]) <= 6, done.out
    mapbench("replay", tmp_path / "t")


def test_bench_refuses_a_wrong_strategy_and_the_workload_notices(plugin, synth, tmp_path):
    wrong = plugin(*FAULTS["pgoff stays"])
    trace = synth("overlap", "--forks", 50, "--samples", 2000)
    assert "sorted" in mapbench("bench", trace, "--plugin", wrong, "-o", tmp_path, status=3).err
    ours, right = (mapbench("replay", trace, "--samples", *words).out
                   for words in (["--plugin", wrong, "--strategy", "sorted"], []))
    assert ours != right


@pytest.mark.parametrize("source,compiler", [("log.c", "cc"), ("stdmap.cc", "c++")])
def test_an_example_gives_a_row_and_a_profile(source, compiler, small, tmp_path):
    name = source.partition(".")[0]
    execute(compiler, "-shared", "-fPIC", "-g", f"-I{ROOT}/include", ROOT / "examples" / source,
            "-o", tmp_path / "example.so")
    result = results("bench", small("overlap"), "--plugin", tmp_path / "example.so", "--strategy",
                     name, "--allocator", "glibc", "-r", 1, "--no-stock-perf", "-o", tmp_path)[-1]
    assert result["strategy"] == name and result["metrics"]["lookup_seconds"] > 0
    assert result["metrics"]["samples_attributed_differently"] == 0
    assert re.search("log_map|map_one|inherit", str(result["profiles"][0]["stacks"]))


def test_what_a_plug_in_mallocs_is_model_bytes(plugin, synth):
    trace = synth("prefork", "--forks", 100, "--maps", 10, "--samples", 100)

    def model_bytes(*edit):
        return metrics("replay", trace, "--plugin", plugin(*edit), "--strategy",
                       "sorted")["peak_model_bytes"]
    padded = model_bytes("memcpy(list_new(n)", "memcpy(list_new(n + 1000)")
    assert padded - model_bytes() == pytest.approx(100 * 1000 * 48, rel=0.02)


@pytest.mark.parametrize("edit,cause", [
    (("{MAPBENCH_INTERFACE,", "{99,"), "99"),
    (('"sorted"', '"lean"'), "lean"),
    (("mapbench_storages", "other_name"), "mapbench_storages"),
    ((".next = next,", ""), "next"),
    (("    free(old);", "*(volatile int *)8 = 0;"), "crash|SEGV|Segmentation"),
    (("    free(old);", "free(old); mmap(0, 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);"),
     "mmap"),
    (("struct list {", "char pool[1 << 24]; struct list {"), "static"), ])
def test_errors_name_the_plug_in(edit, cause, plugin, small):
    done = mapbench("replay", small("build"), "--plugin", plugin(*edit), "--strategy", "sorted",
                    status=None)
    assert done.returncode in (2, 3) and "sorted" in done.err and re.search(cause, done.err)


def test_any_storage_takes_any_policy_and_a_long_name(plugin, small):
    name = "a-name-of-well-over-sixteen-characters"
    words = ("replay", small("build"), "--plugin", plugin('"sorted"', f'"{name}"'), "--strategy")
    plain, dropping, freeing = (metrics(*words, name + policy)["peak_model_bytes"]
                                for policy in ("", "+exec-drops", "+exec-drops+exit-frees"))
    assert plain > dropping > freeing
