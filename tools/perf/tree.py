"""A scratch copy of perf's source under git: its commits, its builds and its patch series."""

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
PARTS = ["Makefile", "tools", "scripts", "lib", "include", "arch/*/include", "arch/*/tools"]
LEFT_OUT = ("LIBPYTHON LIBPERL LIBBPF JEVENTS JVMTI LIBLLVM LIBNUMA LIBTRACEEVENT RUST "
            "SHELLCHECK GTK2")
# The version that the rules are written for, and the Debian suite that has it.
WANTED, SUITE = "linux-source-7.3", "trixie-backports"
# Neither can be avoided: a new file, and libdw's names for its types.
UNAVOIDABLE = "FILE_PATH_CHANGES,CAMELCASE"
GIT = ["git", "-c", "user.name=mapbench", "-c", "user.email=mapbench@example.invalid",
       "-c", "commit.gpgsign=false", "-c", "core.hooksPath=/dev/null", "-c", "format.signOff=false"]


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
    for path in (path for part in PARTS[1:] for path in source.glob(part)):
        shutil.copytree(path, root / path.relative_to(source), symlinks=True, ignore=built)
    shutil.copy(source / PARTS[0], root)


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

    def build(self, commit: str, name: str, sanitized: bool = False) -> Path:
        say(f"building perf {self.version}: {name}")
        self.git("checkout", "--quiet", "--detach", commit)
        objects = self.work / ("sanitized" if sanitized else "objects")
        program = self.work / "bin" / name
        objects.mkdir(exist_ok=True)
        # perf turns its checks of reference counts on by itself under ASan.
        flags = ["EXTRA_CFLAGS=-O0 -fsanitize=address", "DEBUG=1"] if sanitized else [
            "EXTRA_CFLAGS=-g1"]
        run("make", f"-j{min(4, os.cpu_count() or 1)}", f"O={objects}", "WERROR=0", *flags,
            *(f"NO_{feature}=1" for feature in LEFT_OUT.split()), "perf",
            cwd=self.root / "tools/perf")
        program.parent.mkdir(exist_ok=True)
        shutil.copy(objects / "perf", program)
        return program

    def added_lines(self, first: str, last: str) -> set[tuple[str, int]]:
        """By the name of their file, without its folder."""
        added, name = set[tuple[str, int]](), ""
        for path, start, count in re.findall(r"(?m)^\+\+\+ (.*)|^@@ \S+ \+(\d+),?(\d*)",
                                             self.git("diff", "--unified=0", first, last)):
            name = Path(path).name or name
            if start:
                added |= {(name, int(start) + line) for line in range(int(count or 1))}
        return added

    def write_series(self, last: str, folder: Path, subject: str, letter: str) -> None:
        """Fails unless the patches give `last` again on the stock tree, and pass checkpatch.pl."""
        shutil.rmtree(folder, ignore_errors=True)
        self.git("format-patch", "--quiet", "--cover-letter", "--no-signature", "--stat=72", "-o",
                 folder, f"{self.stock}..{last}")
        cover, *patches = sorted(folder.iterdir())
        cover.write_text(cover.read_text().replace("*** SUBJECT HERE ***",
                                                   subject).replace("*** BLURB HERE ***", letter))
        self.git("checkout", "--quiet", "--detach", self.stock)
        self.git("am", "--quiet", *patches)
        self.git("diff", "--exit-code", last)
        verdict = run("perl", "scripts/checkpatch.pl", "--strict", "--no-tree", "--no-signoff",
                      "--terse", "--color=never", "--ignore", UNAVOIDABLE, *patches, cwd=self.root,
                      allowed=(0, 1))
        if verdict.strip():
            sys.exit(f"bench-perf: checkpatch.pl objects:\n{verdict}")
        say(f"the {len(patches)} patches apply, and checkpatch.pl --strict has no remark")
