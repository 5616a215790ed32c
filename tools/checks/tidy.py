"""Runs clang-tidy on C files in parallel: tidy.py [--changed] FILE... -- COMPILER FLAG..."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from checks.passed import Passed, key_of, output_of

CONFIGURATION = ".clang-tidy"


def main(words: list[str]) -> int:
    only_changed = words[0] == "--changed"
    files, flags = words[only_changed:words.index("--")], words[words.index("--") + 1:]
    passed = Passed("clang-tidy")
    # Its --version also names this machine's processor.
    version = re.findall(rb"version \S+", output_of("clang-tidy", "--version"))
    settings = [*version, Path(CONFIGURATION).read_bytes(), " ".join(flags).encode()]

    def check(file: str) -> bool | None:
        # Comments can silence a check, and macros are checked even if they are not used.
        text = output_of("cc", "-E", "-C", "-dD", "-fno-working-directory", *flags, file)
        key = key_of([*settings, text])
        read = {os.path.normpath(name.decode()) for name in re.findall(rb'(?m)^# 1 "(.*)"', text)}
        if only_changed and not passed.is_due(key, {*read, CONFIGURATION}):
            return None
        if subprocess.run(["clang-tidy", "--quiet", file, "--", *flags,
                           "-fno-caret-diagnostics"]).returncode:
            return False
        passed.add(key)
        return True

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(check, files))
    print(f"clang-tidy: {verdicts.count(True)} files are clean, {verdicts.count(False)} are not, "
          f"and {verdicts.count(None)} have not changed")
    return int(False in verdicts)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
