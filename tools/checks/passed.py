"""Remembers the inputs with which a check has passed, so that CI need not run it on them again."""

import hashlib
import os
import subprocess
from pathlib import Path
from typing import Iterable


def output_of(*command: str) -> bytes:
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


def key_of(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def _git(*words: str) -> list[str] | None:
    done = subprocess.run(["git", *words], capture_output=True, text=True)
    return None if done.returncode else done.stdout.splitlines()


def changed_files() -> set[str] | None:
    """Since the upstream branch, or HEAD~ if there is nothing newer. None if git cannot tell."""
    fork, head = _git("merge-base", "HEAD", "@{upstream}"), _git("rev-parse", "HEAD")
    changed = _git("diff", "--name-only", "--no-renames", "--relative",
                   fork[0] if fork and fork != head else "HEAD~", "--")
    new = _git("ls-files", "--others", "--exclude-standard") or []
    return None if changed is None else {*changed, *new}


class Passed:
    """A check that has never passed on this machine goes by git, and trusts the older commits."""

    def __init__(self, check: str) -> None:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self.folder = cache / "mapbench/passed" / check
        self.changed = None if self.folder.exists() else changed_files()

    def is_due(self, key: str, files: Iterable[str]) -> bool:
        if self.changed is not None:
            return not self.changed.isdisjoint(files)
        return not (self.folder / key).exists()

    def add(self, key: str) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / key).touch()
