"""Builds the whole of perf with both series, and installs it beside the system's own."""

import argparse
import tempfile
from pathlib import Path

from perf.builds import SERIES, Builds
from perf.tree import Flavour, Tree, say

# perf would take the name "perf-lean" for its command "lean".
NAME = "leanperf"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", default="",
                        help="a kernel tree, which is only read, or its archive")
    parser.add_argument("--prefix", type=Path, required=True)
    parser.add_argument("--destdir", default="")
    options = parser.parse_args()
    prefix = options.prefix.absolute()
    destdir = Path(options.destdir).absolute() if options.destdir else ""
    with tempfile.TemporaryDirectory() as work:
        tree = Tree(options.source, Path(work))
        say(f"building perf {tree.version} with the series; this takes minutes")
        tree.make(Builds(tree).commits[SERIES], Flavour.WHOLE, "install-tools",
                  f"prefix={prefix}/lib/{NAME}", f"DESTDIR={destdir}")
    link = Path(f"{destdir}{prefix}/bin/{NAME}")
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(f"../lib/{NAME}/bin/perf")
    say(f"installed {link}")


if __name__ == "__main__":
    main()
