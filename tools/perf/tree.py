"""A scratch copy of perf's source under git: its commits and its builds."""

import enum
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from perf import rules
from perf.rules import Patch

# What perf's build reaches for.
PARTS = ["Makefile", "tools", "scripts", "lib", "include", "arch/*/Makefile*", "arch/*/include",
         "arch/*/tools"]
# These would make the build depend on whichever Java, LLVM or Rust happens to be installed.
LEFT_OUT = "NO_JVMTI=1 NO_LIBLLVM=1 NO_RUST=1 NO_SHELLCHECK=1"
_UNOPTIMISED = ("DEBUG=1", "NO_LIBPYTHON=1", "NO_LIBBPF=1", "NO_JEVENTS=1", "NO_LIBNUMA=1")
# The version that the rules are written for, and the Debian suite that has it.
WANTED, SUITE = "linux-source-7.3", "trixie-backports"
GIT = ["git", "-c", "user.name=mapbench", "-c", "user.email=mapbench@example.invalid",
       "-c", "commit.gpgsign=false", "-c", "core.hooksPath=/dev/null", "-c", "format.signOff=false"]


class Flavour(enum.Enum):
    """Ways to build perf, by make's variables."""
    WHOLE = ("EXTRA_CFLAGS=-g1", f"PYTHON={sys.executable}")
    QUICK = (*_UNOPTIMISED, "EXTRA_CFLAGS=-O0 -g1")
    # perf turns its checks of reference counts on by itself under ASan.
    SANITIZED = (*_UNOPTIMISED, "EXTRA_CFLAGS=-O0 -g1 -fsanitize=address,undefined")


def say(text: str) -> None:
    print(f"bench-perf: {text}", file=sys.stderr, flush=True)


def run(*command: str | Path, cwd: Path | None = None, allowed: tuple[int, ...] = (0,)) -> str:
    inherited = {name: value for name, value in os.environ.items()
                 if not name.startswith(("MAKE", "MFLAGS", "GIT_"))}
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace",
                          stdin=subprocess.DEVNULL, env=inherited)
    if done.returncode not in allowed:
        sys.exit(f"bench-perf: {' '.join(map(str, command))} failed:\n{done.stderr[-3000:]}")
    return done.stdout


def _other_suite(folder: Path) -> list[str]:
    """Options that make apt read SUITE from the system's mirror, with lists of its own."""
    mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not mirrors:
        return []
    (folder / "lists/partial").mkdir(parents=True)
    (folder / "sources.list").write_text(f"deb {mirrors[0]} {SUITE} main\n")
    options = [f"-oDir::{key}={value}" for key, value in {
        "Etc::SourceList": folder / "sources.list", "Etc::SourceParts": "-",
        "State::Lists": folder / "lists", "Cache": folder}.items()]
    run("apt-get", *options, "update", allowed=(0, 100))
    return options


def _fetch(folder: Path) -> Path:
    """The archive of WANTED, or else of the newest source that the system knows."""
    def known(options: list[str]) -> list[str]:
        return re.findall(r"linux-source-[\d.]+",
                          run("apt-cache", *options, "pkgnames", "linux-source-"))

    own = known([]) if shutil.which("apt-cache") else []
    if not own:
        sys.exit("bench-perf: no linux-source package is known here; give PERF_SRC=a kernel tree")
    name, options = WANTED, [] if WANTED in own else _other_suite(folder)
    if WANTED not in known(options):
        name, options = max(own, key=rules.numbers), []
    say(f"fetching {name}")
    run("apt-get", *options, "download", name, cwd=folder)
    run("dpkg-deb", "--extract", next(folder.glob("*.deb")), folder)
    return next(folder.glob("usr/src/**/linux-source-*.tar.*"))


def _copy(source: Path, root: Path) -> None:
    if source.is_file():
        root.mkdir()
        with tarfile.open(source) as archive:
            top = next(iter(archive)).name.split("/")[0]
        run("tar", "xf", source.resolve(), "--strip-components=1", "--wildcards",
            "--exclude=*/tools/testing", *(f"{top}/{part}" for part in PARTS), cwd=root)
        return
    if not (source / "tools/perf").is_dir():
        sys.exit(f"bench-perf: {source} is no kernel tree: it has no tools/perf")
    built = shutil.ignore_patterns("*.o", "*.a", "*.d", ".*.cmd", "testing")
    for path in (path for part in PARTS for path in source.glob(part)):
        copy = root / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            shutil.copytree(path, copy, symlinks=True, ignore=built)
        else:
            shutil.copy(path, copy)


class Tree:
    def __init__(self, source: str, work: Path) -> None:
        """`source` is a kernel tree or its archive, or empty for the distribution's package."""
        self.work, self.root = work, work / "linux"
        self.source = Path(source) if source else _fetch(work)
        _copy(self.source, self.root)
        numbers = dict(
            re.findall(r"(?m)^(VERSION|PATCHLEVEL) = (\d+)", (self.root / "Makefile").read_text()))
        self.version = f"{numbers['VERSION']}.{numbers['PATCHLEVEL']}"
        self.git("init", "--quiet")
        self.git("add", "--force", "tools/perf")
        self.git("commit", "--quiet", "--message", f"Linux {self.version}")
        self.stock = self.head()

    def git(self, *words: str | Path) -> str:
        return run(*GIT, *words, cwd=self.root)

    def head(self) -> str:
        return self.git("rev-parse", "HEAD").strip()

    def commit(self, patch: Patch, parent: str, note: str = "") -> str:
        self.git("checkout", "--quiet", "--detach", parent)
        try:
            rules.apply(patch, self.root / "tools/perf")
        except rules.Mismatch as error:
            sys.exit(f"bench-perf: in perf {self.version}, {error}. "
                     "The rules are for 6.12 and 7.3.")
        self.git("add", "--force", "tools/perf")
        self.git("commit", "--quiet", "--message", f"{patch.subject}\n\n{patch.message}\n{note}")
        return self.head()

    def make(self, commit: str, flavour: Flavour, *words: str) -> Path:
        """Returns the folder of the objects."""
        self.git("checkout", "--quiet", "--detach", commit)
        objects = self.work / flavour.name.lower()
        objects.mkdir(exist_ok=True)
        run("make", "-f", "Makefile.perf", f"-j{len(os.sched_getaffinity(0))}", f"O={objects}",
            "WERROR=0", *LEFT_OUT.split(), *flavour.value, *words, cwd=self.root / "tools/perf")
        return objects

    def build(self, commit: str, flavour: Flavour, name: str) -> Path:
        label = flavour.name.lower()
        say(f"building perf {self.version}: {name}, {label}")
        objects = self.make(commit, flavour, str(self.work / label / "perf"))
        program = self.work / "bin" / f"{label}-{name}"
        program.parent.mkdir(exist_ok=True)
        return Path(shutil.copy(objects / "perf", program))

    def added_lines(self, first: str, last: str) -> set[tuple[str, int]]:
        """By the name of their file, without its folder."""
        added, name = set[tuple[str, int]](), ""
        for path, start, count in re.findall(r"(?m)^\+\+\+ (.*)|^@@ \S+ \+(\d+),?(\d*)",
                                             self.git("diff", "--unified=0", first, last)):
            name = Path(path).name or name
            if start:
                added |= {(name, int(start) + line) for line in range(int(count or 1))}
        return added
