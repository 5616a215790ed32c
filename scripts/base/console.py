"""Text on a terminal, by the same rules as the harness."""

import os
import re
import sys
from typing import TextIO

RED, GREEN, YELLOW = "31", "32", "33"

UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def inert(text: str) -> str:
    """Escapes whatever could end a line, move a cursor or be invalid in XML."""
    return UNSAFE.sub(
        lambda found: "".join(f"\\x{b:02x}" for b in found[0].encode("utf-8", "surrogatepass")),
        text,
    )


def coloured(text: str, colour: str, stream: TextIO) -> str:
    if not stream.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return text
    return f"\033[1;{colour}m{text}\033[0m"


def note(text: str, label: str = "", colour: str = "") -> None:
    label = coloured(label, colour, sys.stderr) if label else ""
    print(f"mapbench: {label}{inert(text)}", file=sys.stderr)


def warn(text: str) -> None:
    note(text, "warning: ", YELLOW)
