"""Where symbols come from, and that the wrong file gives none."""

import os
import re
import shutil

import pytest

import perfdata as pd
from perfdata import PID
from support import build, compile_program, execute, mapbench, metrics, needs, samples

BASE = 0x10000000


def build_id_of(binary):
    return bytes.fromhex(re.search(r"Build ID: (\w+)", execute("readelf", "-n", binary).out)[1])


def offset_of(binary, name):
    return int(re.search(rf"<{re.escape(name)}> \(File Offset: 0x(\w+)\):",
                         execute("objdump", "-dF", binary).out)[1], 16)


def trace_of(folder, path, offset, listed=None, build_id=b""):
    trace = pd.Trace()
    trace.mmap(PID, BASE, 1 << 20, str(path), build_id=build_id)
    trace.sample(PID, BASE + offset)
    if listed:
        trace.list_build_id(str(path), listed)
    return trace.save(folder / "t")


def name_in(trace, *options):
    return samples(trace, *options)[0][6]


@pytest.mark.parametrize("flags", [(), ("-no-pie",), ("-fcf-protection", "-Wl,-z,ibtplt")], ids=str)
@pytest.mark.parametrize("name", ["plant_table", "mmap@plt"])
def test_functions_and_stubs(name, flags, tmp_path):
    binary = compile_program("planted.c", tmp_path / "program", *flags)
    trace = trace_of(tmp_path, binary, offset_of(binary, name))
    assert name_in(trace) == name
    assert name_in(trace, "--no-symbols") == "[unknown]"


def test_elf32_and_dynamic_symbols(tmp_path):
    binary = compile_program("bare.c", tmp_path / "lib", "-m32", "-nostdlib", "-shared", "-fPIC",
                             "-s", "-Wl,--unresolved-symbols=ignore-all")
    assert name_in(trace_of(tmp_path, binary, offset_of(binary, "call"))) == "call"


@pytest.mark.parametrize("how", ["listed", "build_id"])
def test_another_build_gives_no_symbols(how, planted, tmp_path):
    offset = offset_of(planted, "plant_table")
    trace = trace_of(tmp_path, planted, offset, **{how: build_id_of(planted)})
    assert metrics("replay", trace)["symbolized_percent"] == 100
    trace = trace_of(tmp_path, planted, offset, **{how: b"\1" * 20})
    assert metrics("replay", trace)["symbolized_percent"] == 0
    assert "not the recorded one" in mapbench("report", trace).err


def test_another_kernel_gives_no_symbols(tmp_path):
    trace = pd.Trace()
    trace.mmap(-1, 0, 0, "[kernel.kallsyms]_text", mode=pd.KERNEL)
    with open("/proc/kallsyms") as file:
        trace.sample(0, int(file.readline().split()[0], 16), mode=pd.KERNEL)
    trace.list_build_id("[kernel.kallsyms]", b"\1" * 20, mode=pd.KERNEL)
    assert name_in(trace.save(tmp_path / "t")) == "[unknown]"
    assert "not the recorded one" in mapbench("report", tmp_path / "t").err


@pytest.mark.parametrize("place", ["build-id", "debuglink", "stale debuglink"])
def test_debug_files_under_symfs(place, tmp_path):
    binary = compile_program("planted.c", tmp_path / "program",
                             *([] if place == "build-id" else ["-Wl,--build-id=none"]))
    trace = trace_of(tmp_path, "/program", offset_of(binary, "plant_table"))
    debug = tmp_path / "program.debug"
    execute("objcopy", "--only-keep-debug", binary, debug)
    execute("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", binary)
    if place == "build-id":
        text = build_id_of(binary).hex()
        folder = tmp_path / "usr/lib/debug/.build-id" / text[:2]
        folder.mkdir(parents=True)
        shutil.move(debug, folder / f"{text[2:]}.debug")
    elif place == "stale debuglink":
        debug.write_bytes(debug.read_bytes() + b"changed")
    expected = "[unknown]" if place == "stale debuglink" else "plant_table"
    assert name_in(trace, "--symfs", tmp_path) == expected


def test_a_debug_file_never_gives_the_layout(tmp_path):
    binary = compile_program("planted.c", tmp_path / "program", "-static")
    trace = trace_of(tmp_path, "/program", offset_of(binary, "plant_table"), build_id_of(binary))
    (tmp_path / "usr/lib/debug").mkdir(parents=True)
    execute("objcopy", "--only-keep-debug", binary, tmp_path / "usr/lib/debug/program.debug")
    execute("strip", binary)
    assert name_in(trace, "--symfs", tmp_path) == "plant_table"
    binary.unlink()
    assert name_in(trace, "--symfs", tmp_path) == "[unknown]"


def test_a_32_bit_task_does_not_get_our_vdso(tmp_path):
    trace = pd.Trace()
    for start in (0xf7f00000, 0x7fff00000000):
        trace.mmap(PID, start, 0x2000, "[vdso]")
        for offset in range(0, 0x2000, 16):
            trace.sample(PID, start + offset)
    named = {len(row[4]) for row in samples(trace.save(tmp_path / "t")) if row[6] != "[unknown]"}
    assert named == {12}


@pytest.mark.parametrize("options", [(), ("-o", "-")], ids=["file", "pipe"])
def test_a_recording_ignores_symbols_left_by_synth(options, recorded, tmp_path):
    path = tmp_path / "perf.data"
    mapbench("synth", "shell", "--forks", 5, "-o", path)
    shutil.copy(recorded(*options), path)
    assert samples(path) == samples(recorded(*options))
    assert "ignoring" in mapbench("report", path).err
    os.truncate(path, path.stat().st_size // 2)
    assert "ignoring" in mapbench("report", path).err


@pytest.mark.parametrize("flags", [(), ("-fcf-protection", "-Wl,-z,now")], ids=["lazy", "now"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_each_linkers_stubs(linker, flags, tmp_path):
    """A call's target, as the processor would find it, is the stub."""
    needs(f"ld.{linker}")
    names = ["strlen", "labs", "atoi"]
    calls = "".join(f"long to_{name}(char *a) {{ return {name}(a) + 1; }}" for name in names)
    binary = build(tmp_path, "app", f"long strlen(), labs(), atoi(); {calls} int main() {{}}",
                   "-w", "-fno-builtin", f"-fuse-ld={linker}", *flags)
    listing = execute("objdump", "-dF", binary).out
    for name in names:
        offset = re.search(rf"(?s)<to_{name}> .*?\t(?:call|bl) .*?Offset: 0x(\w+)", listing)[1]
        assert name_in(trace_of(tmp_path, binary, int(offset,
                                                      16))) in (f"{name}@plt", f"{name}$plt")


def test_stubs_through_the_got_and_of_indirect_functions(tmp_path):
    binary = build(tmp_path, "app", """
        static int quick(void) { return 1; }
        static void *choose(void) { return quick; }
        int chosen(void) __attribute__((ifunc("choose")));
        int main(void) { return chosen(); }""")
    stub, = re.findall(r"<\*ABS\*\+0x\w+@plt> \(File Offset: 0x(\w+)\):",
                       execute("objdump", "-dF", binary).out)
    assert name_in(trace_of(tmp_path, binary, int(stub, 16))) == "chosen@plt"
    name = "__cxa_finalize@plt"
    assert name_in(trace_of(tmp_path, binary, offset_of(binary, name))) == name


def test_symbols_packed_into_a_stripped_binary(tmp_path):
    binary = compile_program("planted.c", tmp_path / "program")
    trace = trace_of(tmp_path, binary, offset_of(binary, "plant_table"))
    execute("sh", "-ec", "objcopy --only-keep-debug program mini; strip -S mini; xz mini; "
            "objcopy --strip-all --add-section .gnu_debugdata=mini.xz program", cwd=tmp_path)
    assert name_in(trace) == "plant_table"


def test_parameters_keep_overloads_apart(tmp_path):
    binary = build(tmp_path, "app", "void f(int) {} void f(char *) {} int main() {}", language="cc")
    trace = trace_of(tmp_path, binary, offset_of(binary, "_Z1fPc"))
    assert (name_in(trace), name_in(trace, "--parameters")) == ("f", "f(char*)")


def test_our_vdso_does_not_name_another_kernels_samples(tmp_path):
    trace = pd.Trace()
    trace.mmap(-1, 0, 0, "[kernel.kallsyms]_text", mode=pd.KERNEL)
    trace.mmap(PID, 0x7fff00000000, 0x2000, "[vdso]")
    for offset in range(0, 0x2000, 16):
        trace.sample(PID, 0x7fff00000000 + offset)
    trace.list_build_id("[kernel.kallsyms]", b"\1" * 20, mode=pd.KERNEL)
    assert metrics("replay", trace.save(tmp_path / "t"))["samples_symbolized"] == 0
    assert "no symbols for [vdso]" in mapbench("report", tmp_path / "t").err


@pytest.mark.parametrize("kept,name", [(None, "work"), (-10, "[unknown]"), (-26, "[unknown]")])
def test_a_cached_kallsyms_counts_only_if_whole(kept, name, tmp_path):
    text = "ffffffff81000000 T _text\nffffffff81000100 T work\nffffffff81000200 T _etext\n"
    cache = tmp_path / ".debug/.build-id/01" / ("01" * 19)
    cache.mkdir(parents=True)
    (cache / "kallsyms").write_text(text[:kept])
    trace = pd.Trace()
    start = 0xffffffff81000000
    trace.mmap(-1, start, 0x1000, "[kernel.kallsyms]_text", pgoff=start, mode=pd.KERNEL)
    trace.sample(0, start + 0x110, mode=pd.KERNEL)
    trace.list_build_id("[kernel.kallsyms]", b"\1" * 20, mode=pd.KERNEL)
    done = mapbench("replay", trace.save(tmp_path / "t"), "--samples", env={"HOME": str(tmp_path)})
    assert done.out.endswith(f"\t{name}\n") and ("no whole copy" in done.err) == bool(kept)
