"""No output replaces a file of another kind, hides why it failed, or leaves litter for good."""

import gzip
import os
import re
import resource
import select
import subprocess

import pytest

import perfdata as pd
from support import MAPBENCH, execute, git, mapbench

FILE_OUTPUTS = {
    ("slim", "--output"): "in.data",
    ("synth", "--output"): "shell --forks 2",
    ("report", "--pprof"): "in.data",
    ("verify", "--output"): "--strategy perf --histories 1",
    ("gate", "--junit"): "results -b budgets.toml",
    ("gate", "--bencher"): "results -b budgets.toml",
}
NOT_REPLACED = {"--input", "--kallsyms", "--plugin", "--budgets", "--markdown", "--trace"}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    mapbench("synth", "prefork", "--forks", 50, "--samples", 3000, "--callchains",
             "-o", folder / "in.data")
    (folder / "results").write_text(mapbench("replay", folder / "in.data", "--json").out)
    mapbench("gate", "results", "-b", "budgets.toml", "--update", cwd=folder)
    return folder


def test_every_option_that_names_a_file_is_known_here():
    commands = re.findall(r"(?m)^  (\w+)  ", mapbench("--help").out)
    assert set(FILE_OUTPUTS) == {
        (command, option) for command in commands
        for option in re.findall(r"(?m)^ +(?:-\w, )?(--[\w-]+) FILE",
                                 mapbench(command, "--help").out) if option not in NOT_REPLACED}


@pytest.mark.parametrize("command,option", FILE_OUTPUTS)
def test_only_its_own_kind_is_replaced(command, option, inputs, tmp_path):
    def write(name, status=0):
        return mapbench(command, *FILE_OUTPUTS[command, option].split(), option, tmp_path / name,
                        cwd=inputs, status=status)
    recording = pd.Trace()
    recording.sample(1234, 0x1000)
    foreign = {"notes": b"my notes\n", "recording": recording.as_file(),
               "archive": gzip.compress(recording.as_file()),
               "results": (inputs / "results").read_bytes(), "junit": b"<testsuites/>\n"}
    for name, content in foreign.items():
        (tmp_path / name).write_bytes(content)
        assert "so it is not replaced" in write(name, status=2).err
        assert (tmp_path / name).read_bytes() == content
    (tmp_path / "own").touch()
    write("own")
    write("own")


@pytest.mark.parametrize("pipe", [[], ["--pipe"]])
def test_slim_replaces_its_own_output_but_no_original(pipe, tmp_path):
    for name in "ab":
        mapbench("synth", "shell", "--forks", 2, *pipe, "-o", tmp_path / name)
        mapbench("slim", tmp_path / name, "-o", tmp_path / "slim")
    mapbench("slim", tmp_path / "a", "-o", tmp_path / "b", status=2)


@pytest.mark.parametrize("name,line", [
    ("t.kallsyms", "synth shell --forks 2 -o t"),
    ("all/history-0.data", "verify --strategy perf --histories 1 --save-all all"),
    ("out/workloads/shell.data", "bench --workload shell --strategy perf --allocator glibc -o out"),
])
def test_nor_is_a_file_with_a_derived_name(name, line, tmp_path):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    assert name in mapbench(*line.split(), cwd=tmp_path, status=2).err
    assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize("line", ["report in.data", "report in.data --folded", "explain in.data",
                                  "replay in.data --samples", "synth shell -o -", "--help",
                                  "render results"])
def test_a_full_standard_output_is_called_full(line, inputs):
    done = execute("sh", "-c", f"exec {MAPBENCH} {line} >/dev/full", cwd=inputs, status=2)
    assert "cannot write to standard output: No space left on device" in done.err


@pytest.mark.parametrize("line", ["slim in.data -o", "report in.data --pprof", "synth shell -o"])
def test_a_file_that_cannot_grow_gives_that_cause(line, inputs, tmp_path):
    done = mapbench(*line.split(), tmp_path / "out", cwd=inputs, status=2,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert "File too large" in done.err and not list(tmp_path.iterdir())


@pytest.fixture
def repository(tmp_path):
    (tmp_path / "scratch").mkdir()
    git(tmp_path, "init", "-q", "repository")
    for _ in range(2):
        git(tmp_path / "repository", "commit", "-q", "--allow-empty", "-m", "step")
    return tmp_path / "repository"


def test_a_killed_build_ends_and_the_next_run_clears_its_checkout(repository, tmp_path):
    """The build's last process, in a session of its own, holds a pipe open as long as it lives."""
    scratch, alive = tmp_path / "scratch", tmp_path / "alive"
    execute("mkfifo", alive)
    with subprocess.Popen(["env", f"TMPDIR={scratch}", MAPBENCH, "run", "--revisions", "HEAD",
                           "--build", f"setsid sh -c 'pwd; exec sleep 200' >{alive} & wait",
                           "true"], cwd=repository, stderr=subprocess.DEVNULL) as running:
        with open(alive) as pipe:
            checkout = tmp_path / pipe.readline().strip()
            again = ("run", "-r", 1, "--revisions", "HEAD", "true")
            mapbench(*again, cwd=repository, env={"TMPDIR": str(scratch)})
            assert checkout.exists()
            running.kill()
            assert select.select([pipe], [], [], 100)[0] and pipe.read() == ""
    assert checkout.exists()
    mapbench(*again, cwd=repository, env={"TMPDIR": str(scratch)})
    assert not checkout.exists()


def test_a_build_may_leave_folders_that_are_closed_to_its_user(repository, tmp_path):
    plain = ["setpriv", "--bounding-set", "-dac_override,-dac_read_search,-fowner",
             "--inh-caps", "-all"] * (os.getuid() == 0)
    execute(*plain, MAPBENCH, "run", "-r", 1, "--revisions", "HEAD~,HEAD", "--build",
            f"pwd >{tmp_path}/where; mkdir a a/b && touch a/b/c && chmod 0 a/b && chmod 500 a",
            "true", cwd=repository, env={"TMPDIR": str(tmp_path / "scratch")})
    assert not os.path.exists((tmp_path / "where").read_text().strip())
