"""Workloads on Debian's own runtimes and servers. Each holds about {n} kB more than when idle."""

import glob
import os
import shlex
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator

from common.ratios import MAPBENCH, NOBODY

FILES = {
    "rows.py": """import json, sys
rows = [json.loads('{"id": %d, "tags": ["a%d", "b"]}' % (i, i))
        for i in range(2 * int(sys.argv[1]))]
""",
    "rows.js": """const rows = [];
for (let i = 0; i < process.argv[2]; i++) rows.push(Buffer.alloc(1000, i).toString('latin1'));
""",
    "rows.go": """package main
import ("bytes"; "os"; "strconv")
func main() {
    n, _ := strconv.Atoi(os.Args[1])
    rows := map[int][]byte{}
    for i := 0; i < n; i++ { rows[i] = bytes.Repeat([]byte("row "), 250) }
}
""",
    "site_app.py": """import os
cache = [str(i).ljust(200) for i in range(int(os.environ["ROWS"]))]
def app(environ, start):
    start("200 OK", [])
    return [cache[7].encode()]
""",
    "fetch.py": """import sys, time, urllib.request
for _ in range(200):
    urllib.request.urlopen("http://127.0.0.1:" + sys.argv[1]).read()
time.sleep(0.5)  # until the last worker has started
""",
}


def free_port(lowest: int = 0) -> int:
    """Below those that clients are given, or a past connection might hold it between two runs."""
    for port in range(lowest or 20000 + os.getpid() % 5000, 30000):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("no port is free")


def call(folder: Path, *words: str | Path) -> subprocess.CompletedProcess[str]:
    """PostgreSQL refuses to run as root."""
    return subprocess.run([*NOBODY * (os.getuid() == 0), *words], cwd=folder, capture_output=True,
                          text=True, env={"PATH": os.environ["PATH"], "HOME": str(folder)})


@contextmanager
def prepared() -> Iterator[tuple[Path, dict[str, list[str]]]]:
    """A folder that has mapbench too, and each workload's words for run."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder, port = Path(name), free_port()
        folder.chmod(0o777)
        shutil.copy(MAPBENCH, folder)
        shutil.copytree(MAPBENCH.parent / "lib", folder / "lib")
        for file, text in FILES.items():
            (folder / file).write_text(text)
        subprocess.run(["go", "build", "-o", "rows", "rows.go"], cwd=folder, check=True)
        tools = max(glob.glob("/usr/lib/postgresql/*/bin"))
        call(folder, f"{tools}/initdb", "-A", "trust", "-U", "bench", "data").check_returncode()
        query = "select length(repeat('x', {n} * 1000))"
        yield folder, {
            "Python": ["/usr/bin/python3 rows.py {n}"],
            "Go": ["./rows {n}"],
            "node": ["node rows.js {n}"],
            "PostgreSQL": [
                f"{tools}/postgres -D data -h 127.0.0.1 -p {port} -k ''", "--load",
                f"until {tools}/pg_isready -h 127.0.0.1 -p {port}; do sleep 0.05; done; "
                f"{tools}/psql -h 127.0.0.1 -p {port} -U bench postgres -c {shlex.quote(query)}"],
            "gunicorn": [f"gunicorn -w 4 -b 127.0.0.1:{port} site_app:app", "--env", "ROWS={n}",
                         "--load", f"/usr/bin/python3 fetch.py {port}"],
        }
