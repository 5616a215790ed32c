"""Reads text however it was saved, and writes it whole or not at all."""

import fcntl
import json
import os
import shutil
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterable, Iterator

from base.failure import BadInput

STANDARD = "-"  # input or output


def read_text(path: str, limit_mib: int) -> str:
    """The file's text without a byte-order mark. Stray bytes are kept, to be written back."""
    try:
        with open(sys.stdin.fileno() if path == STANDARD else path, "rb") as file:
            data = file.read((limit_mib << 20) + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error
    if len(data) > limit_mib << 20:
        raise BadInput(f"{path} is larger than the limit of {limit_mib} MiB")
    try:
        text = data.decode(json.detect_encoding(data), "surrogateescape")
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not a text file; save it as UTF-8") from error
    if "\0" in text:
        raise BadInput(f"{path} is not a text file; save it as UTF-8")
    return text


def print_text(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except OSError as error:
        raise BadInput(f"cannot write to standard output: {error.strerror}") from error


def _is_stream(path: Path) -> bool:
    """Whether it is a device, a pipe, or a file that our own output is going to."""
    return path.exists() and (not path.is_file() or any(
        os.path.samestat(path.stat(), os.fstat(fd)) for fd in (1, 2)))


def append_text(path: Path | str, text: str) -> None:
    """In one write, so that other writers' text stays whole."""
    if path == STANDARD:
        return print_text(text)
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with open(path, "ab") as file:
            file.write(text.encode())
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from error


def write_text(path: Path | str, text: str) -> None:
    temporary = None
    try:
        if path == STANDARD or _is_stream(Path(path)):
            return append_text(path, text)
        target = Path(path).resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary = target.with_name(f"{target.name}.part.{os.getpid()}")
        temporary.write_text(text, encoding="utf-8", errors="surrogateescape", newline="")
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from error
    finally:
        if temporary:
            with suppress(OSError):  # on a read-only mount, even for a file that is not there
                temporary.unlink()


@contextmanager
def sole_writer(path: str) -> Iterator[None]:
    """Waits for others that rewrite the file. Its folder is locked, as the file is replaced."""
    folder = Path(path).resolve().parent
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from error
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


def refuse_to_overwrite(outputs: Iterable[Path | str], inputs: Iterable[Path | str]) -> None:
    """Fails if an output is an input or another output, under any name."""
    def identity(path: Path | str) -> object:
        if os.path.exists(path):
            return os.stat(path).st_dev, os.stat(path).st_ino
        return os.path.realpath(path)

    taken = {identity(path): f"the input {path}" for path in inputs if path != STANDARD}
    for path in outputs:
        if path == STANDARD or os.path.exists(path) and not os.path.isfile(path):
            continue
        if identity(path) in taken:
            raise BadInput(f"writing {path} would destroy {taken[identity(path)]}")
        if not _is_stream(Path(path)):
            taken[identity(path)] = f"the output {path}"
