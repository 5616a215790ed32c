"""Reads text however it was saved, and writes it whole or not at all."""

import codecs
import os
import shutil
import sys
from pathlib import Path

from failure import BadInput


def read_text(path: str, limit_mib: int) -> str:
    """The file's text without a byte-order mark; "-" is standard input."""
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb") as file:
            data = file.read((limit_mib << 20) + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error
    if len(data) > limit_mib << 20:
        raise BadInput(f"{path} is larger than the limit of {limit_mib} MiB")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    else:
        encodings = ["utf-8-sig", "cp1252"]
    for encoding in encodings:
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text
    raise BadInput(f"{path} is not a text file; save it as UTF-8")


def _is_stream(path: Path) -> bool:
    """Whether it is a device, a pipe, or a file that our own output is going to."""
    return path.exists() and (not path.is_file() or any(
        os.path.samestat(path.stat(), os.fstat(fd)) for fd in (1, 2)))


def write_text(path: Path, text: str) -> None:
    temporary = None
    try:
        if _is_stream(path):
            with path.open("a", encoding="utf-8") as stream:
                stream.write(text)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary = target.with_name(f"{target.name}.part.{os.getpid()}")
        temporary.write_text(text, encoding="utf-8", newline="")
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from error
    finally:
        if temporary:
            temporary.unlink(missing_ok=True)


def append_text(path: Path, text: str) -> None:
    before = read_text(str(path), 64) if path.exists() and not _is_stream(path) else ""
    write_text(path, before + text)
