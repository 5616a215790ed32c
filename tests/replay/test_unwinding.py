"""Stacks that are not plain call chains, against programs whose true stacks are known."""

import platform
import random
import re
import shutil
import struct
from collections import Counter

import pytest

import perfdata as pd
from perfdata import PID
from support import ROOT, build, execute, mapbench, needs, pprof, record, table

PRELUDE = """#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
volatile long sink;
#define OWN __attribute__((noipa))
static void use(volatile char *p) { *p = 1; }
"""
SPIN = "for (long i = 0; i < 6000000; i++) sink += i;"
FRAMES = ["", "use(alloca(16 + sink % 2));", "_Alignas(64) char wide[64]; use(wide);",
          "_Alignas(64) char wide[64]; use(wide); use(alloca(16 + sink % 2));"]


def folded(trace, *options):
    return {tuple(stack.split(";")[1:]): int(count) for stack, count in (
        line.rsplit(" ", 1) for line in mapbench("report", trace, "--folded", *options)
        .out.splitlines())}


def dwarf_trace(program, size=8192):
    return record(program.with_suffix(".data"), "-e", "cpu-clock:u", "-c", "250000",
                  "--call-graph", f"dwarf,{size}", command=[program])


@pytest.mark.parametrize("seed,flags", enumerate([
    "-O2", "-O0", "-O2 -fno-asynchronous-unwind-tables", "-O3 -no-pie", "-O2 -static"]))
def test_no_frame_of_a_generated_program_is_wrong(seed, flags, tmp_path):
    """Function N has one caller, so its name gives its whole stack."""
    rng = random.Random(seed)
    callers = {n: rng.randrange(n) for n in range(1, 14)}
    source = PRELUDE + "".join(
        f"OWN void f{n}(void) {{ {rng.choice(FRAMES)} "
        + "".join(f"f{callee}(); " for callee, caller in callers.items() if caller == n)
        + SPIN + "}\n" for n in reversed(range(14))) + "int main(void) { f0(); return sink < 0; }"
    trace = dwarf_trace(build(tmp_path, "app", source, *flags.split()))
    seen = set()
    for stack in folded(trace, "--no-inline"):
        if found := re.fullmatch(r"f(\d+)", stack[-1]):
            path = [int(found[1])]
            while path[0]:
                path.insert(0, callers[path[0]])
            assert stack[0] == "_start" and stack[stack.index("main") + 1:] == tuple(
                f"f{n}" for n in path)
            seen.add(path[-1])
    assert len(seen) == 14


def test_signals_the_vdso_and_stubs(tmp_path):
    source = PRELUDE + """OWN void handler(int number) { %s }
        OWN void raiser(void) { signal(SIGUSR1, handler); raise(SIGUSR1); sink++; }
        OWN void reader(void) { struct timespec t; for (int i = 0; i < 2000000; i++)
                                clock_gettime(CLOCK_MONOTONIC, &t); }
        OWN void stubbed(void) { for (int i = 0; i < 30000000; i++) sink += labs(i); }
        int main(void) { raiser(); reader(); stubbed(); return 0; }""" % SPIN
    stacks = folded(dwarf_trace(build(tmp_path, "app", source, "-fno-builtin",
                                      "-Wl,--no-ld-generated-unwind-info")), "--no-inline")
    for leaf, caller in (("handler", "raiser"), ("clock_gettime|vdso", "reader"),
                         ("labs", "stubbed")):
        ending = [stack for stack in stacks if re.search(leaf, stack[-1])]
        assert ending and all(stack[stack.index("main") + 1] == caller for stack in ending)


@pytest.mark.parametrize("size,advice", [(8192, "dwarf,65528"), (65528, "record with -g")])
def test_a_stack_that_is_too_deep_is_marked_and_counted(size, advice, tmp_path):
    source = PRELUDE + """OWN void leaf(void) { %s }
        int main(void) { use(alloca(100000 + sink)); leaf(); return 0; }""" % SPIN
    trace = dwarf_trace(build(tmp_path, "app", source), size)
    assert [stack for stack in folded(trace) if stack[-1] == "leaf"] == [
        ("[cut short]", "main", "leaf")]
    assert re.search(f"stacks are cut short where the recorded copy ends.*{advice}\n",
                     mapbench("report", trace, "--children").err)


@pytest.mark.parametrize("options", [(), ("-o", "-")], ids=["file", "pipe"])
def test_slim_replaces_copies_by_the_chains_that_perf_finds(options, recorded, tmp_path):
    trace = recorded("--call-graph", "dwarf", *options)
    mapbench("slim", "--unwind", trace, "-o", tmp_path / "slim")
    assert 10 * (tmp_path / "slim").stat().st_size < trace.stat().st_size
    before, after = ([re.findall(r"(?m)^\t +(\w+)", block) for block in execute(
        "perf", "script", "--no-inline", "-F", "tid,ip", "-i", path).out.split("\n\n")]
        for path in (trace, tmp_path / "slim"))
    alike = sum(old[:-1] == new[:len(old) - 1] for old, new in zip(before, after))
    assert len(before) == len(after) > 50 and alike > 0.95 * len(before)
    assert any(len(stack) > 6 for stack in after)


ARM = """.text
.globl _start
_start: .cfi_startproc; .cfi_undefined x30; bl outer; nop; .cfi_endproc
.type _start, %function; .size _start, 8
outer: .cfi_startproc; .inst 0xd503233f; .cfi_window_save; stp x29, x30, [sp, -48]!
.cfi_def_cfa_offset 48; .cfi_offset x29, -48; .cfi_offset x30, -40; bl leaf; nop; .cfi_endproc
.type outer, %function; .size outer, 16
leaf: .cfi_startproc; nop; ret; .cfi_endproc
.type leaf, %function; .size leaf, 8
"""


@pytest.mark.parametrize("code", [ARM, ARM.replace(".cfi_startproc; nop; ret; .cfi_endproc",
                                                   "nop; ret")], ids=["tables", "bare leaf"])
def test_an_aarch64_stack_with_a_signed_return_address(code, tmp_path):
    needs("aarch64-linux-gnu-gcc")
    (tmp_path / "a.s").write_text(code)
    execute("aarch64-linux-gnu-gcc", "-nostdlib", "-static", "-Wl,-Ttext=0x401000", "a.s",
            "-o", "a", cwd=tmp_path)
    start, outer, leaf = 0x401000, 0x401008, 0x401018
    trace = pd.Trace((pd.IP | pd.TID | pd.TIME | pd.REGS | pd.STACK,), registers=2**33 - 1)
    trace.mmap(PID, 0x400000, 0x2000, str(tmp_path / "a"))
    trace.sample(PID, leaf, registers=[*[0] * 29, 0x7000, outer + 12, 0x7000, leaf],
                 stack=struct.pack("<6Q", 0, 0x2a << 48 | start + 4, 0, 0, 0, 0))
    assert folded(trace.save(tmp_path / "t")) == {("_start", "outer", "leaf"): 1}


def test_garbage_invents_no_frame(tmp_path):
    trace = pd.Trace((pd.IP | pd.TID | pd.TIME | pd.REGS | pd.STACK,), registers=0x1c0)
    trace.mmap(PID, 0x1000, 0x1000, "/absent/code")
    trace.mmap(PID, 0x2000, 0x1000, "/absent/data", prot=3)
    for frame_pointer, caller in ((0x7000, 0x2100), (0x7000, 0x9000), (0x6ff0, 0x1100),
                                  (0x7004, 0x1100), (0x7000, 0x1100)):
        trace.sample(PID, 0x1000, registers=[frame_pointer, 0x7000, 0x1000],
                     stack=struct.pack("<4Q", 0, caller, caller, caller))
    assert folded(trace.save(tmp_path / "t")) == {("[cut short]", "[code]"): 4,
                                                  ("[code]", "[code]"): 1}


def test_lbr_call_stacks(tmp_path):
    trace = pd.Trace((pd.IP | pd.TID | pd.TIME | pd.CALLCHAIN | pd.BRANCHES,), branch_type=1 << 11)
    for number, name in enumerate(["leaf", "middle", "main"], 1):
        trace.mmap(PID, number << 12, 0x1000, f"/absent/{name}")
    trace.sample(PID, 0x1004, chain=[pd.CONTEXT_USER, 0x1004, 0xbad],
                 branches=[(0x2004, 0x1000), (0x3004, 0x2000)])
    assert folded(trace.save(tmp_path / "t")) == {("[main]", "[middle]", "[leaf]"): 1}


INLINED = """volatile long sink;
static inline __attribute__((always_inline)) void mixer(void)
{ for (long i = 0; i < 30000000; i++) sink += i; }
__attribute__((noipa)) void leaf(void) { mixer(); }
static inline __attribute__((always_inline)) void between(void) { leaf(); }
int main(void) { between(); return 0; }
"""


@pytest.fixture(scope="module")
def inlined(tmp_path_factory):
    return dwarf_trace(build(tmp_path_factory.mktemp("inlined"), "app", INLINED))


def test_inline_frames_are_in_stacks_but_own_no_samples(inlined):
    assert Counter(folded(inlined)).most_common(1)[0][0][-4:] == (
        "main", "between", "leaf", "mixer")
    assert Counter(folded(inlined, "--no-inline")).most_common(1)[0][0][-2:] == ("main", "leaf")
    rows = {row[3]: (int(row[1]), int(row[4])) for row in table(
        mapbench("report", inlined, "--children", "--tsv", "-s", "sym").out)}
    assert rows["mixer (inlined)"] == (0, rows["leaf"][0]) and rows["leaf"][0] > 10


def test_lines_come_from_under_symfs(inlined, tmp_path):
    program = inlined.with_suffix("")
    copy = tmp_path / program.relative_to("/")
    copy.parent.mkdir(parents=True)
    shutil.move(program, copy)
    try:
        for options in ((), ("--children",)):
            assert "app.c:3" in mapbench("report", inlined, "--symfs", tmp_path, "-s", "srcline",
                                         *options, env={"HOME": "/absent"}).out
    finally:
        shutil.move(copy, program)


def test_pprof_lists_lines(inlined, tmp_path):
    mapbench("report", inlined, "--pprof", tmp_path / "p")
    assert re.search(r"\d+ +\d+ +3:\{ for", pprof("-list", "mixer", tmp_path / "p"))


def test_stacks_are_weighed_by_period_and_pprof_has_every_event(tmp_path):
    trace = pd.Trace((pd.IDENTIFIER | pd.IP | pd.TID | pd.TIME | pd.PERIOD,) * 2)
    trace.mmap(PID, 0x1000, 0x1000, "/absent/rare")
    trace.mmap(PID, 0x2000, 0x1000, "/absent/heavy")
    for address, period, event in ((0x1000, 1, 0), (0x1000, 2, 0), (0x2000, 97, 0), (0x1000, 5, 1)):
        trace.sample(PID, address, period=period, event=event)
    path = trace.save(tmp_path / "t")
    assert folded(path) == {("[rare]",): 3, ("[heavy]",): 97}
    mapbench("report", path, "--pprof", tmp_path / "p")
    assert "of 100 total" in pprof("-top", tmp_path / "p")
    assert "of 5 total" in pprof("-top", "-sample_index=task-clock_period", tmp_path / "p")


def test_a_hybrid_cpus_two_events_are_one_graph(tmp_path):
    trace = pd.Trace((pd.IDENTIFIER | pd.IP | pd.TID | pd.TIME,) * 2)
    trace.name_events("cpu_core/cycles/P", "cpu_atom/cycles/P")
    for event in (0, 0, 1):
        trace.sample(PID, 0x1000, event=event)
    path = trace.save(tmp_path / "t")
    assert folded(path) == folded(path, "-e", "cycles") == {("[unknown]",): 3}
    assert folded(path, "-e", "cpu_atom/cycles/P") == {("[unknown]",): 1}


GO = """package main
var sink int
//go:noinline
func spin() { for i := 0; i < 1e8; i++ { sink += i } }
//go:noinline
func middle() { var wide [300]int; wide[sink&1] = 1; spin(); sink += wide[sink&255] }
func main() { middle() }
"""


@pytest.mark.parametrize("flags", ["", "-s -w"])
def test_go_names_and_unwinds_its_own_functions(flags, tmp_path):
    needs("go")
    (tmp_path / "a.go").write_text(GO)
    execute("go", "build", f"-ldflags={flags}", "-o", "a", "a.go", cwd=tmp_path,
            env={"GOFLAGS": ""})
    trace = dwarf_trace(tmp_path / "a")
    assert {(stack[0].removesuffix(".abi0"), *stack[1:]) for stack in folded(trace, "--no-inline")
            if stack[-1] == "main.spin"} == {
        ("runtime.goexit", "runtime.main", "main.main", "main.middle", "main.spin")}


LOOP = "1: dec %rdi; jnz 1b"
LEAVES = {"bare": f"{LOOP}; ret",
          "saving": f"push %rbx; push %r12; push %r13; {LOOP}; pop %r13; pop %r12; pop %rbx; ret",
          "framed": f"push %rbp; mov %rsp, %rbp; sub $48, %rsp; {LOOP}; leave; ret"}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the assembly is for x86-64")
@pytest.mark.parametrize("flags", ["-fno-omit-frame-pointer", "-fomit-frame-pointer"])
@pytest.mark.parametrize("is_library", [False, True])
def test_assembly_without_unwind_tables_keeps_its_caller(is_library, flags, tmp_path):
    (tmp_path / "leaves.s").write_text("".join(
        f".globl {name}; .type {name}, @function; {name}: {code}; .size {name}, . - {name}\n"
        for name, code in LEAVES.items()) + '.section .note.GNU-stack, "", @progbits\n')
    execute("gcc", "-shared" if is_library else "-c", "leaves.s", "-o", "leaves", cwd=tmp_path)
    source = PRELUDE + "".join(f"""void {name}(long); void (*volatile to_{name})(long) = {name};
        OWN void calls_{name}(void) {{ {name}(20000000); to_{name}(20000000); sink++; }}
        """ for name in LEAVES) + "OWN void outer(void) { %s sink++; }" % "".join(
        f"calls_{name}();" for name in LEAVES) + "int main(void) { outer(); return 0; }"
    trace = dwarf_trace(build(tmp_path, "app", source, tmp_path / "leaves", flags, "-Wl,-z,now"))
    stacks = {stack[-4:] for stack in folded(trace, "--no-inline") if stack[-1] in LEAVES}
    assert stacks == {("main", "outer", f"calls_{name}", name) for name in LEAVES}


def test_slim_takes_damaged_registers_for_damage(tmp_path):
    rng = random.Random(1)
    trace = pd.Trace((pd.IP | pd.TID | pd.TIME | pd.REGS | pd.STACK,), registers=0x1c0)
    trace.mmap(PID, 0x1000, 0x1000, "/absent/code")
    trace.fork(PID, PID + 1)
    words = [0, 1, 0x1000, 0x1100, 0x7000, 0x7010, 2**63, 2**64 - 1, 2**64 - 4095, 2**64 - 4096,
             pd.CONTEXT_KERNEL, pd.CONTEXT_USER, pd.CONTEXT_DEFERRED]
    for _ in range(2000):
        trace.sample(PID + 1, 0x1000, registers=rng.choices(words, k=3),
                     stack=struct.pack("<4Q", *rng.choices(words, k=4)))
    done = mapbench("slim", "--unwind", trace.save(tmp_path / "t"), "-o", tmp_path / "slim")
    assert "their registers are damaged" in done.err and "all 2,000 samples" in done.out


def test_a_recording_after_perf_inject_jit(tmp_path):
    recording = ROOT / "tests/replay/injected"
    shutil.copytree(recording, tmp_path / "tmp/jit")
    (jitted,) = recording.glob("jitted-*.so")
    rows = table(mapbench("report", recording / "perf.data", "--symfs", tmp_path, "--tsv").out)
    assert [(row[1], *row[3:]) for row in rows] == [("28", "jit", jitted.name, "count_down_in_jit")]


@pytest.mark.parametrize("path", ["/a", "[stack]", "/absent/a-path-of-some-length"])
def test_the_mmap2_of_old_kernels(path, tmp_path):
    trace = pd.Trace()
    trace.timed(10, trace.pack("iiQQQ24x", PID, PID, 0x1000, 0x1000, 0) + pd.padded(path), PID, PID,
                pd.USER)
    trace.sample(PID, 0x1000)
    done = mapbench("replay", trace.save(tmp_path / "t"), "--samples")
    assert done.err == "" and table(done.out)[0][5] in (path, f"/tmp/perf-{PID}.map")
