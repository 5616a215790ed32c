"""Runs a command unless it has passed with these files: if_changed.py NAME PATH... -- COMMAND..."""

import subprocess
import sys
from pathlib import Path

from checks.passed import Passed, key_of, output_of


def main(words: list[str]) -> int:
    (name, *paths), command = words[:words.index("--")], words[words.index("--") + 1:]
    for path in paths:
        if not Path(path).exists():
            sys.exit(f"{name} depends on {path}, which is not there")
    files = sorted(str(file) for path in map(Path, paths) for file in [path, *path.rglob("*")]
                   if file.is_file() and file.suffix != ".pyc")
    key = key_of([output_of("cc", "--version"), *(file.encode() for file in files),
                  *(Path(file).read_bytes() for file in files)])
    passed = Passed(name)
    if not passed.is_due(key, files):
        print(f"{name}: nothing that it depends on has changed")
        return 0
    status = subprocess.run(command, close_fds=False).returncode  # make's job slots are inherited
    if not status:
        passed.add(key)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
