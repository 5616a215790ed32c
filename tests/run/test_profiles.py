"""Heap profiles by call stack: exact totals, right names, and files that pprof reads."""

import os
import re
import shutil

import pytest

from support import ALLOCATORS, MIB, PLAIN, build, execute, mapbench, needs, pprof, results

GROWN = {
    "c": """#include <stdlib.h>
        void *volatile kept;
        __attribute__((noinline)) void *xmalloc(size_t n) { return kept = malloc(n); }
        __attribute__((noinline)) void steady(void) { kept = xmalloc(9 << 20); }
        __attribute__((noinline)) void culprit(void) { kept = xmalloc(SIZE << 20); }
        int main(void) { steady(); culprit(); }""",
    "cc": """#include <vector>
        std::vector<char> first, second;

        __attribute__((noinline)) void steady() { first.resize(9 << 20); }
        __attribute__((noinline)) void culprit() { second.resize(SIZE << 20); }
        int main() { steady(); culprit(); }""",
    "rs": """#[inline(never)]
        fn steady() -> Vec<u8> { vec![1; 9 << 20] }

        #[inline(never)]
        fn culprit() -> Vec<u8> { vec![2; SIZE << 20] }
        fn main() { let (a, b) = (steady(), culprit()); println!("{}", a[a.len() / 2] + b[7]); }""",
}


def profile(folder, *words):
    result, = results("run", "-r", 1, "--profiler", "exact", "-o", folder / "out", *words)
    return result["metrics"], result["profiles"][0]


def grown(folder, language, size):
    if language == "rs":
        needs("rustc")
    return build(folder, f"app{size}", GROWN[language].replace("SIZE", str(size)),
                 *["--crate-name=app"] * (language == "rs"), language=language)


@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("how", ["family", "threads", "child", "exec"])
def test_stacks_add_up_to_the_peak(how, allocator, planted, tmp_path):
    found, exact = profile(tmp_path, "--allocator", allocator, f"{planted} {how} 16")
    folded = (tmp_path / "out" / exact["folded"]).read_text().splitlines()
    assert sum(int(line.rpartition(" ")[2]) for line in folded) == found["peak_heap_bytes"]


def test_the_profile_is_of_the_largest_process_and_not_the_last(planted, tmp_path):
    found, exact = profile(tmp_path, "-S", "sh",
                           f"for mib in 2 16 1; do {planted} table $mib; done")
    assert found["peak_heap_bytes"] // MIB == exact["dump_bytes"] // MIB == 16


def test_the_trees_profile_has_what_was_freed_since_its_peak(tmp_path):
    result, = results("run", "-r", 1, "--profiler", "exact", "-o", tmp_path / "out", build(
        tmp_path, "app", """#include <stdlib.h>
        #include <sys/wait.h>
        #include <unistd.h>
        void child(void) { free(malloc(16 << 20)); }
        int main(void) {
            void *block = malloc(8 << 20);
            if (!fork()) child(), _exit(0);
            wait(0), free(block); }""", "-O0", "-fno-builtin"))
    tree, = (found for found in result["profiles"] if found["scope"] == "tree")
    assert {name: tree["functions"][name] for name in ("main", "child")} == {
        "main": 8 * MIB, "child": 16 * MIB}


def test_a_site_shows_the_callers_that_hold_most(tmp_path):
    _, exact = profile(tmp_path, build(tmp_path, "app", """#include <stdlib.h>
        void *site(size_t n) { return malloc(n); }
        void first(void) { site(1000); }
        void most(void) { site(3000); }
        void last(void) { site(1000); }
        int main(void) { first(); most(); last(); }""", "-O0"))
    assert exact["sites"][0]["called_from"].startswith("most < main")


def test_stacks_past_the_listed_ones_still_count(tmp_path):
    functions = "".join(f"void f{n}(void) {{ kept = malloc({n} + 1); }}" for n in range(300))
    calls = "".join(f"f{n}();" for n in range(300))
    found, exact = profile(tmp_path, build(
        tmp_path, "app", f"#include <stdlib.h>\nvoid *kept; {functions} int main() {{ {calls} }}",
        "-O0"))
    assert exact["stacks"]["(smaller ones)"] == sum(range(101))
    assert sum(exact["stacks"].values()) == found["peak_heap_bytes"]


def test_racing_threads_add_up_too(tmp_path):
    app = build(tmp_path, "app", """#include <pthread.h>
        #include <stdlib.h>
        static void *race(void *seed) {
            void *mine[64] = {0};
            for (int i = 0; i < 100000; i++) {
                unsigned draw = rand_r((unsigned *)&seed), slot = draw % 64;
                if (draw & 64) mine[slot] = realloc(mine[slot], 1 + draw % 9000);
                else free(mine[slot]), mine[slot] = malloc(draw % 50000);
            }
            return NULL;
        }
        int main(void) {
            pthread_t all[4];
            for (long i = 0; i < 4; i++) pthread_create(all + i, NULL, race, (void *)i);
            for (long i = 0; i < 4; i++) pthread_join(all[i], NULL);
        }""")
    found, exact = profile(tmp_path, app)
    assert sum(exact["stacks"].values()) == found["peak_heap_bytes"] > 3 * MIB


@pytest.mark.parametrize("language", GROWN)
def test_a_regression_is_the_first_row_with_its_line(language, tmp_path):
    old, new = (grown(tmp_path, language, size) for size in (1, 5))
    text = mapbench("run", "-r", 1, "--profiler", "exact", old, new, "-o", tmp_path / "out").out
    first_row = text.partition("By caller")[2].partition("change\n")[2]
    assert re.match(rf"\S*culprit app5\.{language}:5 [^+]* \+4\.0 MiB\n", first_row), text


def test_pprof_needs_no_binaries(tmp_path):
    old, new = (grown(tmp_path, "c", size) for size in (1, 5))
    base, after = (tmp_path / "out" / result["profiles"][0]["proto"] for result in results(
        "run", "-r", 1, "--profiler", "exact", old, new, "-o", tmp_path / "out"))
    old.unlink()
    new.unlink()
    top = pprof("-top", "-cum", "-unit=B", after)
    assert f"of {14 * MIB}B total" in top and re.search(rf" {5 * MIB}B .* culprit", top)
    assert re.search(rf" {4 * MIB}B .* culprit", pprof("-top", "-unit=B", "-diff_base", base,
                                                       after))
    assert re.search(r"5MB +5:.*culprit", pprof("-list", "culprit", after))
    assert "of 2 total" in pprof("-top", "-sample_index=alloc_objects", after)


def test_gperftools_agrees_on_each_caller(tmp_path):
    result, = results("run", "-r", 1, "--profiler", "exact,gperftools", grown(tmp_path, "cc", 5),
                      "-o", tmp_path / "out")
    for found in result["profiles"]:
        assert (found["callers"]["steady"], found["callers"]["culprit"]) == (9 * MIB, 5 * MIB)


def test_a_binary_that_is_rebuilt_keeps_its_own_names(tmp_path):
    for name in ("before", "after"):
        build(tmp_path, name, GROWN["c"].replace("SIZE", "20").replace("culprit", name))
    found = results("run", "-r", 1, "--profiler", "exact,gperftools", "-L", "v", "before,after",
                    "-p", "cp {v} app", "-n", "{v}", "./app", cwd=tmp_path)
    for name, result in zip(("before", "after"), found):
        assert [each["callers"][name] for each in result["profiles"]] == [20 * MIB] * 2


def library(folder, name, size, *flags):
    return build(folder, f"{name}.so", f"""#include <stdlib.h>
        void *volatile kept;
        void neighbour(void) {{ kept = 0; }}
        __attribute__((noinline)) static void {name}(void) {{ kept = malloc({size} << 20); }}
        void work(void) {{ {name}(); kept = 0; }}""", "-shared", "-fPIC", "-fno-toplevel-reorder",
                 *flags)


@pytest.fixture
def host(tmp_path):
    return build(tmp_path, "host", """#include <dlfcn.h>
        int main(int n, char **v) {
            while (*++v) {
                void *library = dlopen(*v, RTLD_NOW);
                ((void (*)(void))dlsym(library, "work"))();
                dlclose(library);
            } }""")


def test_a_closed_library_keeps_the_blame(host, tmp_path):
    first, second = library(tmp_path, "first", 8), library(tmp_path, "other", 1)
    callers = profile(tmp_path, f"{host} {first} {second}")[1]["callers"]
    assert (callers["first"], callers["other"]) == (8 * MIB, MIB)


def test_stripped_code_is_an_offset_and_not_its_neighbour(host, tmp_path):
    exact = profile(tmp_path, f"{host} {library(tmp_path, 'hidden', 8, '-s')}")[1]
    assert re.fullmatch(r"hidden\.so\+0x[0-9a-f]+", max(exact["callers"], key=exact["callers"].get))
    assert "neighbour" not in str(exact["stacks"]) and "hidden.so" in str(exact["unnamed"])


def test_paths_with_spaces(small, tmp_path):
    home = tmp_path / "my project"
    shutil.copytree(PLAIN.parent / "lib", home / "lib")
    shutil.copy(PLAIN, home)
    result, = results("run", "-r", 1, "--profiler", "exact,gperftools", f"'{grown(home, 'c', 5)}'",
                      "-o", home / "out")
    assert [each["callers"]["culprit"] for each in result["profiles"]] == [5 * MIB] * 2
    execute(home / "mapbench", "bench", small("build"), "--strategy", "perf", "-r", 1,
            "--allocator", "glibc", "--no-stock-perf", "-o", home / "bench")
    assert "map_clone" in next((home / "bench").rglob("*.top.txt")).read_text()


def test_a_program_that_drops_root(tmp_path):
    if os.getuid():
        pytest.skip("needs root")
    source = GROWN["c"].replace("SIZE", "5").replace("{ steady();", "{ setuid(65534); steady();")
    app = build(tmp_path, "app", "#include <unistd.h>\n" + source)
    assert profile(tmp_path, app)[1]["callers"]["culprit"] == 5 * MIB


def test_a_program_that_allocates_nothing(tmp_path):
    result, = results("run", "-r", 1, "--profile", "/bin/true", "-o", tmp_path)
    assert result["metrics"]["peak_heap_bytes"] == 0 < result["metrics"]["peak_rss_bytes"]


def test_direct_mappings_are_a_type_of_their_own(planted, tmp_path):
    exact = profile(tmp_path, f"{planted} mapping 16")[1]
    top = pprof("-top", "-unit=B", "-sample_index=mapped_space", tmp_path / "out" / exact["proto"])
    assert re.search(rf"{16 * MIB}B .* plant_mapping", top)


def test_more_wrappers_by_flag(tmp_path):
    exact = profile(tmp_path, "--wrapper", "culp*", grown(tmp_path, "c", 5))[1]
    assert exact["callers"] == {"steady": 9 * MIB, "main": 5 * MIB}
