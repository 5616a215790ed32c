"""Measuring real programs, and each trap that would give a wrong number."""

import json
import os
import re
import shutil

import pytest

from support import (ALLOCATORS, MAPBENCH, MIB, PLAIN, compile_program, execute, mapbench, metrics,
                     results)

PEAK = pytest.approx(64 * MIB, rel=0.01)


def python(script):
    return f'/usr/bin/python3 -c "{script}"'


def heap_left_out(*words, **options):
    """Why there is no heap figure, where the others stand."""
    done = mapbench("run", "-r", 1, "--json", *words, **options)
    result, = json.loads(done.out)["results"]
    assert "peak_heap_bytes" not in result["metrics"] and result["metrics"]["peak_rss_bytes"]
    assert result["missing"]["peak_heap_bytes"] in done.err
    return result["missing"]["peak_heap_bytes"]


def once(*words, **options):
    return mapbench("run", "-r", 1, *words, **options)


@pytest.mark.parametrize("how", ["table", "family", "threads", "child", "exec"])
def test_a_planted_peak(how, planted):
    found = results("run", "-r", 1, "--allocator", "all", f"{planted} {how} 64")
    assert [result["allocator"] for result in found] == ALLOCATORS
    for result in found:
        assert result["metrics"]["peak_heap_bytes"] == PEAK
        assert max(result["timelines"]["heap"]["bytes"]) == PEAK
        if how in ("table", "child", "exec"):
            assert 64 * MIB < result["metrics"]["peak_rss_bytes"] < 84 * MIB


def test_new_and_delete(tmp_path):
    program = compile_program("news.cc", tmp_path / "news")
    for result in results("run", "-r", 1, "--allocator", "all", program):
        assert result["metrics"]["peak_heap_bytes"] == PEAK
    program = compile_program("news.cc", tmp_path / "throws", "-DTHROWS")
    assert metrics("run", "-r", 1, program)["peak_heap_bytes"] == PEAK


def test_counts_are_exact(planted):
    assert metrics("run", "-r", 1, "/bin/true")["allocations"] == 0
    counted = metrics("run", "-r", 1, f"{planted} family 8")
    assert (counted["peak_heap_bytes"], counted["allocations"]) == (8 * MIB, 9 + 1)  # and stdout's


def test_rss_is_the_commands_own():
    """ru_maxrss would carry the 100 MiB over the exec."""
    script = "import os, sys; ballast = b'x' * (100 << 20); os.execv(sys.argv[1], sys.argv[1:])"
    done = execute("/usr/bin/python3", "-c", script, MAPBENCH, "run", "--json", "/bin/true")
    assert 0 < json.loads(done.out)["results"][0]["metrics"]["peak_rss_bytes"] < 4 * MIB


def test_direct_mappings_show_in_rss_alone(planted):
    counted = metrics("run", "-r", 1, f"{planted} mapping 64")
    assert counted["peak_heap_bytes"] < MIB and counted["peak_rss_bytes"] > 64 * MIB


def test_file_backed_memory_is_shown_apart(tmp_path):
    (tmp_path / "fresh").write_bytes(b"x" * (32 * MIB))  # dirty, as it awaits writeback
    script = ("import mmap; f = open('fresh'); m = mmap.mmap(f.fileno(), 0, prot=1); "
              "m.find(b'y'); import os; os._exit(0)")
    counted = metrics("run", "-r", 1, python(script), cwd=tmp_path)
    assert counted["peak_rss_file_bytes"] > 32 * MIB > 2 * counted["peak_rss_anonymous_bytes"]


def test_a_tree_counts_its_largest_process(planted):
    counted = metrics("run", "-r", 1, "--shell", "sh",
                      f"{planted} table 32 & {planted} table 64; wait")
    assert counted["peak_heap_bytes"] == PEAK and counted["processes"] == 3
    assert counted["peak_rss_bytes"] < 70 * MIB


def test_cpu_time_includes_children_that_nobody_waits_for():
    script = ("import os, signal, time; signal.signal(signal.SIGCHLD, signal.SIG_IGN); "
              "r, w = os.pipe(); child = os.fork()\nwhile not child and time.process_time() < 0.3: "
              "pass\nif child: os.close(w); os.read(r, 1)")
    assert metrics("run", "-r", 1, python(script))["cpu_seconds"] >= 0.3


def test_jemallocs_own_interface():
    def script(loop):
        return ["--allocator", "jemalloc", python(
            "import ctypes as c; l = c.CDLL(None); l.malloc.restype = c.c_void_p; M = 1 << 20\n"
            f"for _ in range(99): {loop}")]

    assert metrics("run", "-r", 1, *script("l.sdallocx(c.c_void_p(l.malloc(M)), M, 0)"))[
        "peak_heap_bytes"] < 9 * MIB
    assert "frees through" in heap_left_out(*script("l.dallocx(c.c_void_p(l.malloc(M)), 0)"))
    assert "holds far more" in heap_left_out(*script("l.mallocx(M, 0)"))


def test_runs_are_steady_only_on_request():
    check = "grep -q ^THP_enabled:.0 /proc/self/status && test $(cat /proc/self/personality) -ne 0"
    if execute("setarch", "-R", "true", status=None).returncode != 0:
        pytest.skip("this system does not let address randomisation be turned off")
    steady, = results("run", "-r", 1, "--steady", "--shell", "sh", check)
    assert steady["settings"] == {"huge_pages": "never", "address_randomisation": "off"}
    once("--shell", "sh", check, status=3)


def test_timed_runs_are_never_profiled(planted, tmp_path):
    done = once("--allocator", "tcmalloc", f"{planted} table 1",
                env={"HEAPPROFILE": str(tmp_path / "h")})
    assert "HEAPPROFILE was kept from" in done.err and not list(tmp_path.iterdir())


def test_a_program_that_is_not_pie(tmp_path):
    program = compile_program("planted.c", tmp_path / "fixed", "-no-pie", "-fno-pie")
    assert metrics("run", "-r", 1, "--allocator", "jemalloc",
                   f"{program} table 64")["peak_heap_bytes"] == PEAK


@pytest.mark.parametrize("flags,cause", [
    (["-static"], "statically linked"), (["-DOWN_MALLOC"], "its own malloc"),
    (["-Wl,--no-as-needed", "-ljemalloc"], "comes from libjemalloc"),
], ids=str)
def test_programs_that_cannot_be_counted(flags, cause, tmp_path):
    program = compile_program("planted.c", tmp_path / "program", *flags)
    for command in (f"{program} table 1", f"sh -c '{program} table 1; true'"):
        assert cause in heap_left_out(command)


def test_libc_and_new_still_use_a_programs_own_malloc(tmp_path):
    program = compile_program("own_malloc.cc", tmp_path / "program", "-O0", "-fno-builtin")
    assert "its own malloc" in heap_left_out(program)


def test_setuid_programs_have_no_heap_figure(planted, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("only root can give a program to another user")
    program = shutil.copy(planted, tmp_path / "setuid")
    os.chown(program, 65534, 65534)
    os.chmod(program, 0o4755)
    assert "setuid" in heap_left_out(f"{program} table 1")


@pytest.mark.parametrize("words,cause", [
    (["false"], "exit status 1"), (["sh -c 'echo oops >&2; kill -SEGV $$'"], "signal 11.*oops"),
    (["-S", "sh", "sh -c 'kill -ABRT $$' | cat"], "signal 6"),
    (["/absent/program"], "No such file"), (["--timeout", "0.1", "sleep 60"], "timed out"),
    (["--prepare", "false", "true"], "--prepare"),
], ids=str)
def test_failures_give_no_number(words, cause):
    done = once(*words, status=3)
    assert re.search(cause, done.err) and not done.out


def test_a_missing_allocator_is_refused(tmp_path):
    for version in (2, 3):
        (tmp_path / f"libmimalloc.so.{version}").write_text("not a library")
    done = once("--allocator", "mimalloc", "true", env={"LD_LIBRARY_PATH": str(tmp_path)}, status=3)
    assert "libmimalloc2.0" in done.err


def test_outputs_are_compared():
    assert "is the same" in once("--check-output", "echo a", "printf 'a\\n'").out
    done = once("--check-output", "printf 'a\\nb'", "printf 'a\\nc'", status=1)
    assert "line 2" in done.err and "DIFFERS" in done.out
    once("--check-output", "printf ab", "printf a", status=1)
    once("--check-output", "printf a", "printf ab", status=1)


def test_one_differing_run_is_not_forgiven_by_the_next(tmp_path):
    found = results("run", "-r", 2, "--once", "-S", "sh", "--check-output", "true",
                    "[ -e seen ] || echo first; >seen", cwd=tmp_path, status=1)
    assert [result["same_output"] for result in found] == [True, False]


def test_the_table_marks_noise(planted):
    text = mapbench("run", "-v", "-r", 3, "-n", "old", f"{planted} table 64", "-n", "new",
                    f"{planted} table 32").out
    assert "A: old; B: new" in text and re.search(r"peak heap .* -32.0 MiB +-50.0%\n", text)
    assert re.search(r"allocations .* =\n", text)


def test_runs_are_interleaved_and_prepared(tmp_path):
    mapbench("run", "-r", 2, "-w", 1, "-S", "sh", "-p", "printf . >>log", "-L", "x", "a,b",
             "printf {x} >>log", cwd=tmp_path)
    assert (tmp_path / "log").read_text() == ".a.b" + ".a.a.b.b" * 2


@pytest.mark.parametrize("shell", ["none", "sh"])
def test_a_trace_is_one_word(shell, tmp_path):
    names = ["a b", "it's $(touch gotcha);\""]
    for name in names:
        (tmp_path / name).touch()
    found = results("run", "-r", 1, "-S", shell, "--trace", names[0], "--trace", names[1],
                    "test -f {trace}", "test -f './{trace}'", 'test -f "{trace}"', cwd=tmp_path)
    assert [result.get("reference") for result in found] == [
        None, *[found[0]["name"]] * 2, None, *[found[3]["name"]] * 2]
    assert not (tmp_path / "gotcha").exists()


@pytest.mark.parametrize("command,cause", [("a | b", "needs a shell"), ("'a", "unclosed"),
                                           ("cat {trace}", "needs --trace"), (" ", "empty")])
def test_commands_that_make_no_sense(command, cause):
    assert cause in once(command, status=2).err


@pytest.mark.parametrize("how", ["table", "child", "children", "exec"])
def test_the_profile_is_at_the_peak(how, planted, tmp_path):
    result, = results("run", "-r", 1, "--profiler", "exact,gperftools", "-o", tmp_path,
                      f"{planted} {how} 64")
    largest = [profile for profile in result["profiles"] if profile["scope"] == "process"]
    assert [profile["profiler"] for profile in largest] == ["gperftools", "exact"]
    for profile in largest:
        assert profile["pprof_bytes"] == PEAK and profile["functions"]["plant_table"] == 64 * MIB


def test_a_bare_profile_adds_no_allocators_profiler(planted, tmp_path):
    result, = results("run", "-r", 1, "--profile", "-o", tmp_path, f"{planted} stacks 16")
    assert {profile["profiler"] for profile in result["profiles"]} - {"pages"} == {"exact"}


@pytest.mark.parametrize("profiler", ["gperftools", "jemalloc"])
def test_two_binaries_differ_by_function(profiler, planted, tmp_path):
    other = compile_program("planted.c", tmp_path / "other", "-no-pie", "-Os")
    done = once("-v", "--profiler", f"exact,{profiler}", "-o", tmp_path, f"{planted} table 64",
                f"{other} table 32")
    assert re.search(r"plant_table .* 64.0 MiB +32.0 MiB +-32.0 MiB", done.out)
    assert (", sampled)" in done.out) == (profiler == "jemalloc")
    assert len(json.loads((tmp_path / "results.json").read_text())["results"]) == 2
    assert "plant_table" in (tmp_path / "report.html").read_text()


def test_a_cut_dump_is_refused(planted, tmp_path):
    """gperftools 2.10 cuts a dump at 1 MiB, and 2.16 does not."""
    done = once("--profiler", "gperftools", "-o", tmp_path, f"{planted} stacks 16", status=None)
    dumps = [dump.stat().st_size for dump in tmp_path.glob("profiles/*.heap")]
    if done.returncode:
        assert done.returncode == 3 and "cut short" in done.err and not dumps
    else:
        assert max(dumps) > MIB


def test_the_probe_agrees_with_the_replays_own_count(synth):
    trace = synth("prefork")
    own = metrics("replay", trace)["peak_heap_bytes"]
    probed = metrics("run", "-r", 1, f"{PLAIN} replay {trace} --samples")["peak_heap_bytes"]
    assert probed == pytest.approx(own, rel=0.002)


def test_a_name_never_lands_on_the_wrong_command():
    assert "name them all" in once("true", "-n", "patched", "false", status=2).err
    found = results("run", "-r", 1, "-n", "first", "true", "true 2")
    assert [result["label"] for result in found] == ["first", "true 2"]


@pytest.mark.parametrize("command,advice", [
    ("A=1 true", "put env before it"), ("planted", "put ./ before it"), ("1000", "quote the whole"),
])
def test_advice_on_a_command_that_is_not_found(command, advice, planted):
    assert advice in once(command, status=3, cwd=planted.parent).err
