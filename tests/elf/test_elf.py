"""Static startup_costs, against readelf and against the running program."""

import os
import re

import pytest

from support import ROOT, compile_program, execute, mapbench, metrics, needs_perf, results

TABLES = ROOT / "build/lib/mapbench/workloads"


def readelf_count(path):
    count = 0
    for section in execute("readelf", "-rW", path).out.split("Relocation section")[1:]:
        expanded = re.search(r"(\d+) (offsets|locations)", section)
        count += int((expanded or re.search(r"contains (\d+)", section))[1])
    return count


@pytest.fixture(scope="module")
def binaries(folder):
    bare = ["-nostdlib", "-shared", "-fPIC", "-Wl,--unresolved-symbols=ignore-all"]
    return {
        "perf": "/usr/bin/perf",
        "libc": execute("gcc", "-print-file-name=libc.so.6").out.strip(),
        "relr": TABLES / "string-table-relr",
        "static": compile_program("planted.c", folder / "static", "-static"),
        "static pie": compile_program("planted.c", folder / "static-pie", "-static-pie"),
        "elf32": compile_program("bare.c", folder / "elf32", "-m32", *bare),
        "elf32 relr": compile_program("bare.c", folder / "elf32-relr", "-m32", *bare,
                                      "-Wl,-z,pack-relative-relocs"),
    }


@pytest.mark.parametrize("name", ["perf", "libc", "relr", "static", "static pie", "elf32",
                                  "elf32 relr"])
def test_counts_equal_readelfs(name, binaries):
    assert metrics("elf", binaries[name])["relocations"] == readelf_count(binaries[name]) > 0


@pytest.mark.parametrize("name", ["pointers", "relr"])
def test_without_section_headers_and_on_another_machine(name, tmp_path):
    original = TABLES / f"string-table-{name}"
    data = bytearray(original.read_bytes())
    data[40:48], data[60:64], data[18:20] = bytes(8), bytes(4), (183).to_bytes(2, "little")
    (tmp_path / "aarch64").write_bytes(data)
    assert metrics("elf", tmp_path / "aarch64") == metrics("elf", original)
    assert "x86-64" in mapbench("elf", tmp_path / "aarch64", "--measure", status=2).err


def test_symbols_and_differences():
    pointers, offsets = TABLES / "string-table-pointers", TABLES / "string-table-offsets"
    top = results("elf", pointers)[0]["symbols"][0]
    assert (top["name"], top["relocations"], top["section"], top["percent_of_section"]) == (
        "event_names", 10_000, ".data.rel.ro", 100)
    assert re.search(r"event_names +78.1 KiB +10,000", mapbench("elf", pointers).out)
    assert re.search(r"relocations .* -10,000\n", mapbench("elf", pointers, offsets).out)


def measured(path, **options):
    done = mapbench("elf", path, "--measure", status=None, **options)
    if "hardware breakpoint" in done.err:
        pytest.skip("this machine has no hardware breakpoints")
    assert "at main" in done.out, done.err
    return metrics("elf", path, "--measure", **options)


def test_perfs_dirty_pages_are_as_predicted():
    needs_perf("6.1")
    found = measured("/usr/bin/perf")
    assert found["process_dirty_pages"] > found["dirty_pages_measured"] > 100
    assert found["dirty_pages_measured"] == found["dirty_pages_predicted"]


def test_static_programs_reach_main_too(binaries):
    found = measured(binaries["static pie"])
    assert found["dirty_pages_measured"] >= found["dirty_pages_predicted"] > 1


def test_main_is_never_run(tmp_path):
    (tmp_path / "p.c").write_text(
        '#include <stdio.h>\n__attribute__((constructor)) void early(void) { fopen("early", "w"); }'
        '\nint main(void) { fopen("main", "w"); }\n')
    execute("gcc", "p.c", "-o", "p", cwd=tmp_path)
    mapbench("elf", "p", cwd=tmp_path)
    assert not (tmp_path / "early").exists()
    measured("p", cwd=tmp_path)
    assert (tmp_path / "early").exists() and not (tmp_path / "main").exists()


def test_other_files_are_refused(planted, tmp_path):
    (tmp_path / "cut").write_bytes(planted.read_bytes()[:5000])
    os.mkfifo(tmp_path / "fifo")
    execute("objcopy", "--only-keep-debug", planted, tmp_path / "debug")
    compile_program("bare.c", tmp_path / "object", "-c")
    for path, cause in [(ROOT / "Makefile", "not an ELF"), (tmp_path / "cut", "cut short"),
                        (tmp_path / "fifo", "not a regular"), (tmp_path / "debug", "debug file"),
                        (tmp_path / "object", "object"), (tmp_path / "none", "No such")]:
        assert cause in mapbench("elf", path, status=2).err
