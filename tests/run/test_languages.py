"""A language's own lines hold its memory. Sampled objects are too large for a sampler to miss."""

import json
import os
import re
from pathlib import Path

import pytest

from support import MIB, build, execute, mapbench, needs, pprof

PYTHON = os.environ.get("MAPBENCH_TESTED_PYTHON", "/usr/bin/python3")

LINES = """\
import ctypes, json, os, sys, threading
def strings():
    return [str(number) * 20 for number in range(30000)]
def größe():
    return bytearray(8 << 20)
class Table:
    def fill(self):
        self.rows = {number:
                     bytes(300 + number % 400) for number in range(1000, 11000)}
def generate():
    for number in range(20000):
        yield "x" * 100 + str(number)
def recurse(depth):
    return recurse(depth - 1) if depth else b"x" * (depth + (2 << 20))
def garbage():
    for number in range(50000):
        str(number) * 50
def in_thread():
    kept.append([b"y" * size for size in range(2000)])
kept = [strings(), größe(), Table(), list(generate()), recurse(300)]
kept[2].fill()
garbage()
thread = threading.Thread(target=in_thread)
thread.start()
thread.join()
for line in range(100, 104):  # each code object is given the address of the last
    exec(compile("\\n" * (line - 1) + "kept.append(bytearray(1 << 20))", __file__, "exec"))
if sys.argv[1:]:
    import tracemalloc
    print(json.dumps({found.traceback[0].lineno: found.size
                      for found in tracemalloc.take_snapshot().statistics("lineno")
                      if found.traceback[0].filename == __file__}), flush=True)
libc = ctypes.CDLL(None)  # its calls release the GIL
libc.malloc.restype = ctypes.c_void_p
ctypes.memset(libc.malloc(4 << 20), 1, 4 << 20)
os._exit(0)
"""
FREED = """\
def fill():
    return [str(number) * 20 for number in range(200000)]
rows = fill()
del rows[::2]
del rows
"""
KEPT = """\
import os
kept = [str(number) * 20 for number in range(100000)]
os._exit(0)
"""
TANGLED = """\
import os
def branch(depth):
    if depth:
        branch(depth - 1)
        branch(depth - 1)
    else:
        kept.append(bytes(200))
def inner():
    return bytearray(8 << 20)
def middle():
    return inner()
kept = []
branch(14)
kept.append(middle())
os._exit(0)
"""
COPIES = """\
import gc, os
gc.disable()
names = [str(number) * 20 for number in range(60000)]
first, second = bytearray(6 << 20), bytearray(4 << 20)
def count():
    for name in names:
        pass
def scribble(buffer):
    for at in range(0, len(buffer), 1024):
        buffer[at] = 1
done, tell = os.pipe()
never, keep = os.pipe()
if not os.fork():
    os.close(keep)
    count()
    scribble(first)
    os.write(tell, b".")
    os.read(never, 1)
    os._exit(0)
os.read(done, 1)
second[::1024] = bytes(4096)
os._exit(0)
"""
GO = """\
package main

import "runtime"

var kept [][]byte

func fill() []byte {
    block := make([]byte, 16<<20)
    for i := range block {
        block[i] = 1
    }
    return block
}

func keep() { kept = append(kept, fill()) }

func discard() { kept[0][0] = fill()[0] }

func main() {
    keep()
    keep()
    discard()
    runtime.GC()
    discard()
}
"""
GO_UNTOUCHED = """\
package main

import "runtime"

var kept [][]byte

func keep(size, used int) {
    block := make([]byte, size)
    for i := range block[:used] {
        block[i] = 1
    }
    kept = append(kept, block)
}

func ballast() { keep(128<<20, 0) }
func half()    { keep(64<<20, 32<<20) }
func whole()   { keep(48<<20, 48<<20) }

func main() {
    ballast()
    half()
    whole()
    if COLLECTS {
        runtime.GC()
    }
}
"""
GOROUTINES = """\
package main

var started, never = make(chan int), make(chan int)

func wait(until chan int) {
    var frame [20000]byte
    started <- 1
    frame[<-until]++
    started <- int(frame[1])
}

func main() {
    for i := 0; i < 1000; i++ {
        go wait(never)
        <-started
    }
}
"""
NODE = """\
const kept = [];
function keep() { kept.push(new Array(2 << 20).fill(1)); }
function discard() { return new Array(2 << 20).fill(1).length; }
keep(); keep(); discard();
gc();
for (let i = 0; i < 1e6; i++);
process.exit(0);
"""
UNSAMPLED = """\
const session = new (require("inspector").Session)();
session.connect();
session.post("HeapProfiler.stopSampling");
"""
JAVA = """\
public class App {
    static final byte[][] kept = new byte[2][];
    static void keep(int at) { kept[at] = java.util.Arrays.copyOf(new byte[1], 16 << 20); }
    static int discard() { return new byte[16 << 20].length; }
    public static void main(String[] arguments) {
        keep(0); keep(1); discard();
        System.gc();
        discard();
    }
}
"""
OWN_ALLOCATOR = """
__attribute__((weak)) void PyMem_GetAllocator(int, void **), PyMem_SetAllocator(int, void **);
__attribute__((constructor)) static void change_context(void) {
    static void *allocator[5];
    if (!PyMem_GetAllocator) return;
    PyMem_GetAllocator(2, allocator);
    allocator[0] = allocator;
    PyMem_SetAllocator(2, allocator);
}"""
GENERATED = """
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
__attribute__((section("model"))) void touch(volatile char *at, long size) {
    for (long i = 0; i < size; i += 1024) at[i] = 1;
}
extern char __start_model[], __stop_model[];
int main(void) {
    int use = PROT_READ | PROT_WRITE, kind = MAP_PRIVATE | MAP_ANONYMOUS;
    char *code = mmap(0, 4096, use | PROT_EXEC, kind, -1, 0);
    char *pages = mmap(0, 8 << 20, use, kind, -1, 0), path[64];
    memcpy(code, __start_model, __stop_model - __start_model);
    __builtin___clear_cache(code, code + 4096);
    sprintf(path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx 1000 script:fill\\n", (unsigned long)code);
    fclose(map);
    fprintf(fopen("maps", "a"), "%s\\n", path);
    ((void (*)(char *, long))code)(pages, 8 << 20);
}"""


def profile(folder, command, *options):
    done = mapbench("run", "-r", 1, "--once", "--profile", "--json", "-o", "out", *options, command,
                    cwd=folder)
    return json.loads(done.out)["results"][0]


def profile_pages(folder, command):
    result = profile(folder, command)
    if not any(found["profiler"] == "pages" for found in result["profiles"]):
        pytest.skip("the kernel refuses perf events")
    return result


def by_line(rows, file, *kinds):
    sizes = {}
    for row in rows:
        if row["kind"] in kinds and Path(row.get("file", "")).name == file:
            sizes[row["line"]] = sizes.get(row["line"], 0) + row["bytes"]
    return sizes


def large_objects(result):
    return {(row["function"], row["line"], row["callers"][0]["function"], row["sampled"]):
            round(row["bytes"] / MIB) for row in result["holders_at_end"]
            if row["kind"] == "objects" and row["bytes"] > 8 * MIB}


def garbage(result):
    return sum(row["bytes"] for row in result["holders_at_end"]
               if (row["kind"], row.get("mapping")) == ("free", "(garbage, not yet collected)"))


def test_pythons_lines_are_those_of_tracemalloc(tmp_path):
    (tmp_path / "app.py").write_text(LINES, encoding="utf-8")
    traced = json.loads(execute(PYTHON, "-X", "tracemalloc", "app.py", "list", cwd=tmp_path).out)
    expected = {int(line): size for line, size in traced.items() if size > MIB / 2} | {35: 4 * MIB}
    result = profile(tmp_path, f"{PYTHON} app.py")
    rows = result["holders_at_end"]
    found = by_line(rows, "app.py", "blocks", "objects")
    assert {3, 5, 9, 12, 14, 19, 100, 101, 102, 103} < expected.keys()
    # The unused end of a list is not in memory, so it is no part of the footprint.
    assert {line: size for line, size in found.items() if size > MIB / 2} == pytest.approx(
        expected, rel=0.02)
    assert {"größe", "generate", "recurse"} < {row.get("function") for row in rows}
    assert not any("sampled" in row for row in rows) and "unadapted" not in result
    end = next(found for found in result["holder_profiles"] if found.get("moment") == "end")
    assert any(line.startswith("[blocks];<module>;") and "ffi_call" in line
               for line in (tmp_path / "out" / end["folded"]).read_text().splitlines())


def test_the_peak_has_the_objects_that_python_then_freed(tmp_path):
    (tmp_path / "app.py").write_text(FREED)
    first = profile(tmp_path, f"{PYTHON} app.py")["holders"][0]
    assert (first["kind"], first["line"]) == ("objects", 2)
    assert first["blocks"] == pytest.approx(200000, rel=0.05)


def test_endless_recursion_costs_no_line_and_no_other_stack_its_callers(tmp_path):
    (tmp_path / "app.py").write_text(TANGLED)
    large, small, *_ = profile(tmp_path, f"{PYTHON} app.py")["holders_at_end"]
    assert (large["line"], large["callers"][0]["callers"][0]["line"]) == (9, 14)
    assert (small["line"], small["blocks"]) == (7, 1 << 14) and "(more callers)" in str(small)


def test_copies_go_to_the_python_line_that_wrote(tmp_path):
    (tmp_path / "app.py").write_text(COPIES)
    rows = profile_pages(tmp_path, f"{PYTHON} app.py")["holders_at_end"]
    copies = by_line(rows, "app.py", "copies")
    names = by_line(rows, "app.py", "objects", "overhead")[3]
    assert [copies[line] for line in (6, 10, 21)] == pytest.approx([names, 6 * MIB, 4 * MIB],
                                                                   rel=0.05)


def share_of(rows, kind):
    return sum(row["bytes"] for row in rows if row["kind"] == kind) / sum(
        row["bytes"] for row in rows)


def test_pythons_debug_allocator_has_the_same_objects(tmp_path):
    (tmp_path / "app.py").write_text(KEPT)
    plain, debug = (profile(tmp_path, f"{PYTHON} {options} app.py")["holders_at_end"]
                    for options in ("", "-X dev"))
    assert (debug[0]["kind"], debug[0]["line"]) == ("objects", 2)
    assert debug[0]["bytes"] == pytest.approx(plain[0]["bytes"], rel=0.01)
    assert share_of(debug, "free") < 0.1


def test_objects_of_an_allocator_that_is_not_known_are_not_free(tmp_path):
    (tmp_path / "app.py").write_text(KEPT)
    library = build(tmp_path, "own.so", OWN_ALLOCATOR, "-shared", "-fPIC")
    result = profile(tmp_path, f"sh -c 'LD_PRELOAD=$LD_PRELOAD:{library} exec {PYTHON} app.py'")
    assert "not pymalloc" in result["unadapted"]["Python"]
    assert share_of(result["holders_at_end"], "free") < 0.1


def test_diff_gate_and_pprof_name_the_line(tmp_path):
    for count in (30000, 150000):
        (tmp_path / "app.py").write_text(FREED.replace("200000", str(count)))
        profile(tmp_path, f"{PYTHON} app.py")
        (tmp_path / "out").rename(tmp_path / str(count))
    opening = mapbench("diff", 30000, 150000, cwd=tmp_path).out.partition("\n\n")[0]
    assert "fill" in opening
    mapbench("gate", 30000, "-b", "b.toml", "--update", cwd=tmp_path)
    assert "app.py:2" in mapbench("gate", 150000, "-b", "b.toml", cwd=tmp_path, status=1).out
    result, = json.loads((tmp_path / "150000/results.json").read_text())["results"]
    top = pprof("-top", "-lines", tmp_path / "150000" / result["holder_profiles"][0]["proto"])
    assert re.search(r"fill\S* \S*app.py:2\b", top)


def profile_go(folder, source, *options):
    needs("go")
    (folder / "app.go").write_text(source)
    execute("go", "build", *options, "app.go", cwd=folder)
    return profile(folder, "./app", "--env", "GOGC=off")


def test_go(tmp_path):
    result = profile_go(tmp_path, GO)
    assert large_objects(result) == {("main.fill", 8, "main.keep", True): 32}
    assert garbage(result) == pytest.approx(16 * MIB, abs=4 * MIB)
    said = mapbench("render", tmp_path / "out").out
    assert "garbage or free space" in said and "malloc_trim" not in said


@pytest.mark.parametrize("flag, reason", [("-s", "app is stripped"), ("-w", "no DWARF")])
def test_a_go_heap_that_cannot_be_read_is_pages(tmp_path, flag, reason):
    result = profile_go(tmp_path, GO, f"-ldflags={flag}")
    assert reason in result["unadapted"]["Go"]
    assert share_of(result["holders_at_end"], "pages") > 0.9


@pytest.mark.parametrize("collects, kind", [("true", "objects"), ("false", "pages")])
def test_a_go_object_holds_only_what_is_in_memory(tmp_path, collects, kind):
    rows = profile_go(tmp_path, GO_UNTOUCHED.replace("COLLECTS", collects))["holders_at_end"]
    found = {caller["function"]: caller["bytes"] for row in rows
             if (row["kind"], row.get("function")) == (kind, "main.keep")
             for caller in row.get("callers", ()) if caller["bytes"] > 16 * MIB}
    # A huge page may reach into each end of an object, and Go touches tables for it.
    assert found == pytest.approx({"main.half": 32 * MIB, "main.whole": 48 * MIB}, abs=10 * MIB)


def test_goroutines_stacks_go_to_the_statement_that_started_them(tmp_path):
    rows = profile_go(tmp_path, GOROUTINES)["holders_at_end"]
    assert [rows[0][key] for key in ("kind", "function", "line", "blocks")] == [
        "objects", "stacks of goroutines started by main.main", 14, 1000]
    assert 1000 * 20000 <= rows[0]["bytes"] <= 1000 * 32768


def test_a_profiled_execution_that_grew_further_proves_nothing_of_the_usual(tmp_path):
    (tmp_path / "app.py").write_text("kept = bytearray(24 << 20)\n")
    result, path = profile(tmp_path, f"{PYTHON} app.py"), tmp_path / "out/results.json"
    assert "most of it in <module>" in mapbench("render", path).out
    result["metrics"]["peak_footprint_bytes"] = MIB
    path.write_text(json.dumps(json.loads(path.read_text()) | {"results": [result]}))
    assert "most of it" not in mapbench("render", path).out


def test_node(tmp_path):
    needs("node")
    (tmp_path / "app.js").write_text(NODE)
    assert large_objects(profile(tmp_path, "node --expose-gc app.js")) == {
        ("keep", 2, "(anonymous)", True): 32}


def test_a_heap_that_node_no_longer_samples_is_not_free(tmp_path):
    needs("node")
    (tmp_path / "app.js").write_text(UNSAMPLED + NODE)
    result = profile(tmp_path, "node --expose-gc app.js")
    assert "stopped" in result["unadapted"]["node"]
    assert share_of(result["holders_at_end"], "free") < 0.2


def test_java(tmp_path):
    needs("java", "javac")
    (tmp_path / "App.java").write_text(JAVA)
    execute("javac", "App.java", cwd=tmp_path)
    result = profile(tmp_path,
                     "sh -c 'exec java -XX:+UseSerialGC -Xms256m -Xmn128m -cp . App 2>errors'")
    assert large_objects(result) == {("App.keep", 3, "App.main", True): 32}
    assert garbage(result) == pytest.approx(16 * MIB, abs=4 * MIB)
    assert (tmp_path / "errors").read_text() == ""


def test_generated_code_is_named_by_its_map(tmp_path):
    program = build(tmp_path, "generated", GENERATED, "-fno-stack-protector")
    try:
        first = profile_pages(tmp_path, program)["holders"][0]
    finally:
        for path in (tmp_path / "maps").read_text().split():
            os.remove(path)
    assert (first["kind"], first["function"]) == ("pages", "script:fill")
    assert first["bytes"] == pytest.approx(8 * MIB, rel=0.01)
