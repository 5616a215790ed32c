"""Debian's own programs: their footprint, and whether the suggested limit is one to live under."""

import glob
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Iterator

from common.real_programs import FILES, call
from kernel.comparison import MIB, judged
from kernel.guest import USER, Guest

FATAL_SHARE, GENEROUS_SHARE = 0.85, 1.25  # of the footprint
POSTGRES = max(glob.glob("/usr/lib/postgresql/*/bin"), default="")
MORE_FILES = {
    "postgres.sh": f"""{POSTGRES}/pg_ctl -sD data -o "-h '' -k /tmp -F -c autovacuum=off" start
{POSTGRES}/psql -qh /tmp -U bench postgres -c "create unlogged table rows as
    select repeat('x', 1500) from generate_series(1, 25000)" \\
    -c "set work_mem = '64MB'" -c "select count(*) from (select * from rows order by 1) sorted"
{POSTGRES}/pg_ctl -sD data -m immediate stop
""",
    "redis.sh": """redis-server --port 0 --unixsocket redis --enable-debug-command yes --save '' &
ask() { redis-cli -s redis "$@"; }
until [ -S redis ]; do sleep 0.1; done
ask debug populate 15000 key 4000
ask shutdown
wait $!
""",
    "Makefile": "all: 1.o 2.o 3.o 4.o\n1.o 2.o 3.o 4.o:\n\tcc -c table.c -o $@\n",
    "table.c": "int table[] = {" + "1," * 150000 + "};\n",
}
COMMANDS = {"Python": "/usr/bin/python3 rows.py 15000", "Go": "./rows 60000",
            "PostgreSQL": "sh -e postgres.sh", "Redis": "sh -e redis.sh", "make": "make -s -j4"}
RESETS = {"PostgreSQL": "rm -rf data /dev/shm/* /tmp/.s.*; cp -r fresh data; chmod 700 data",
          "Redis": "rm -f redis", "make": "rm -f *.o"}


def install(guest: Guest) -> None:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        folder.chmod(0o777)
        for file, text in (FILES | MORE_FILES).items():
            (folder / file).write_text(text)
        subprocess.run(["go", "build", "-o", "rows", "rows.go"], cwd=folder, check=True)
        call(folder, f"{POSTGRES}/initdb", "-A", "trust", "-U", "bench", "--no-locale",
             "--wal-segsize=1", "fresh").check_returncode()
        for unused in ("1", "4"):  # the templates, which are slow to copy
            shutil.rmtree(folder / "fresh/base" / unused)
        shutil.make_archive(str(guest.folder / "share/real"), "tar", folder)
    guest.run("tar xmf /share/real.tar --no-overwrite-dir; chmod -R a+rX fresh")


def check(guest: Guest) -> Iterator[tuple[str, bool]]:
    install(guest)
    for name, command in COMMANDS.items():
        prepare = shlex.join(["sh", "-c", RESETS.get(name, "true")])
        reset = f"{USER} {prepare}"
        # Not --once: the probe's notes on a heap would be part of the footprint.
        result = guest.measure(command, "--prepare", prepare)
        guest.run(reset)
        found = judged(guest, result, command)
        yield f"{name}: {found}", found.agrees
        limit, files = (found.result["metrics"][f"suggested_limit_{part}"]
                        for part in ("bytes", "file_bytes"))
        # With no page cached, the cgroup pays for the program's files too.
        guest.run(f"{reset}; sync; echo 3 >/proc/sys/vm/drop_caches")
        verdict = guest.judge(command, "--limit", str(limit))
        yield (f"{name}: finishes under {limit // MIB} MiB, of which {files / MIB:.1f} are files",
               not verdict.status and not verdict.oom_kills
               and limit <= GENEROUS_SHARE * found.footprint_bytes + files)
        guest.run(reset)
        verdict = guest.judge(command, "--limit", str(int(FATAL_SHARE * found.footprint_bytes)))
        yield f"{name}: is killed at {FATAL_SHARE:.0%} of its footprint", verdict.oom_kills > 0
