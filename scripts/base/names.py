"""Names of functions and source files, short enough for a terminal."""

import os
import re
from typing import Iterable

LONGEST = 60
# An operator or an arrow is one token, so that it is not taken for a bracket.
TOKENS = re.compile(r"operator ?(?:<<=?|>>=?|<=>|[<>]=?|->\*?|\(\))|->|[<>()]")
TRAIT_CALL = re.compile(r"<([^<>]*(?:<\.\.\.>)?[^<>]*?) as [^<>]*(?:<\.\.\.>)?>")
RUST_HASH = re.compile(r"::h[0-9a-f]{16}\b")


def _without_arguments(name: str) -> str:
    """What is within the brackets that follow a name becomes three dots."""
    kept, start, depth = "", 0, 0
    for token in TOKENS.finditer(name):
        follows_name = re.match(r"[\w:>)}]", name[token.start() - 1:token.start()])
        if token[0] in ("<", "(") and (depth or follows_name):
            kept += name[start:token.end()] * (not depth)
            start, depth = token.end() if not depth else start, depth + 1
        elif token[0] in (">", ")") and depth:
            depth -= 1
            if not depth:
                kept, start = kept + "..." * (token.start() > start), token.start()
    return kept + name[start:]


def _shortened(frame: str) -> str:
    if len(frame) > LONGEST:
        frame = TRAIT_CALL.sub(r"\1", _without_arguments(RUST_HASH.sub("", frame)))
    # The end of a qualified name says most.
    return frame if len(frame) <= LONGEST else "..." + frame[3 - LONGEST:]


def shortened(chain: str) -> str:
    """A name that is short already stays as it is."""
    return " < ".join(map(_shortened, chain.split(" < ")))


def short_paths(paths: Iterable[str]) -> dict[str, str]:
    """Each one's base name, with as many folders as tell it from the others."""
    parts = {path: tuple(os.path.normpath(path).split("/")) for path in set(paths)}
    namesakes: dict[str, set[tuple[str, ...]]] = {}
    for own in parts.values():
        namesakes.setdefault(own[-1], set()).add(own)

    def short(own: tuple[str, ...]) -> str:
        # A path that is the end of this one may be the same file.
        others = [other for other in namesakes[own[-1]] if other != own[-len(other):]]
        count = next((count for count in range(1, len(own))
                      if all(other[-count:] != own[-count:] for other in others)), len(own))
        return "/".join(own[-count:])

    return {path: short(own) for path, own in parts.items()}
