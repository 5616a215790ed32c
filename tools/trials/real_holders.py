"""Checks what the table of holders calls free against Redis's own count, and what it calls
returnable against what each allocator then returns."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from common.ratios import MAPBENCH
from common.real_programs import free_port

MIB = 1 << 20
ERROR = 0.1
AT_ONCE = "MIMALLOC_PURGE_DELAY=0 MIMALLOC_DECOMMIT_DELAY=0"  # its mi_collect may keep them
Json = dict[str, Any]

# It frees runs of blocks of random lengths, and with a third argument then has them returned.
RIDDLED = """#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
void *blocks[1 << 20];
void give_back(void) {
    int (*mallctl)(const char *, void *, void *, void *, size_t) = dlsym(0, "mallctl");
    void (*release)(void) = dlsym(0, "MallocExtension_ReleaseFreeMemory");
    if (mallctl) mallctl("thread.tcache.flush", 0, 0, 0, 0);
    if (mallctl) mallctl("arena.4096.purge", 0, 0, 0, 0);
    else if (release) release();
    else malloc_trim(0);
}
int main(int count, char **words) {
    long most = atol(words[1]), total = 0;
    for (long bytes = 0, size; bytes < atol(words[2]) << 20; bytes += size)
        size = 1 + random() % most, blocks[total++] = memset(malloc(size), 1, size);
    for (long i = 0; i < total - 1; i++)
        for (long run = random() % 200; run-- && i < total - 1; i++) free(blocks[i]);
    if (count > 3) give_back();
}"""


def run(folder: Path, *words: str, mapbench: Path = MAPBENCH) -> list[Json]:
    done = subprocess.run([mapbench, "run", "-r1", "--json", "--profiler", "exact", *words],
                          cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return list(json.loads(done.stdout)["results"])


def at_end(result: Json, *kinds: str, key: str = "bytes") -> float:
    return float(sum(row.get(key, 0) for row in result["holders_at_end"] if row["kind"] in kinds))


def agrees(title: str, ours: float, theirs: float, whole: float) -> bool:
    error = abs(ours - theirs) / whole
    print(f"{title}: {ours / MIB:.1f} MiB, against {theirs / MIB:.1f}: off by {error:.1%}",
          flush=True)
    return error <= ERROR


def redis(folder: Path) -> bool:
    port = free_port()
    client = f"redis-cli -h 127.0.0.1 -p {port}"
    result, = run(
        folder, "--allocator", "jemalloc", f"redis-server --bind 127.0.0.1 --port {port} --save ''",
        "--load", f"{client} eval \"for i = 1, 400000 do redis.call('set', i, string.rep('x', 50 + "
        "i % 400)) end for i = 1, 400000 do if i % 10 > 0 then redis.call('del', i) end end\" 0 "
        f"&& sleep 12 && {client} info memory > info")  # jemalloc purges over ten seconds
    info = {name: int(value) for name, value in re.findall(r"(?m)^(\w+):(\d+)$",
                                                           (folder / "info").read_text())}
    whole = result["metrics"]["final_footprint_bytes"]
    return all([agrees("Redis, free", at_end(result, "free"),
                       info["allocator_resident"] - info["allocator_allocated"], whole),
                agrees("Redis, blocks and overhead", at_end(result, "blocks", "overhead"),
                       info["used_memory"], whole)])


def returnable(folder: Path, allocator: str, largest: int, mib: int = 100,
               mapbench: Path = MAPBENCH) -> tuple[float, float, float]:
    """What is said to be, what the footprint falls by, and that footprint."""
    subprocess.run(["cc", "-g", "-xc", "-", "-o", folder / "riddled"], input=RIDDLED, text=True,
                   check=True)
    kept, returned = run(folder, "--allocator", allocator, f"./riddled {largest} {mib}",
                         f"env {AT_ONCE} ./riddled {largest} {mib} return", mapbench=mapbench)
    before, after = (result["metrics"]["final_footprint_bytes"] for result in (kept, returned))
    return at_end(kept, "free", key="returnable_bytes"), before - after, before


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        met = [redis(Path(name))]
        for allocator in "glibc", "jemalloc", "tcmalloc", "mimalloc":
            for largest in 300, 3000, 30000:
                said, fell, whole = returnable(Path(name), allocator, largest)
                is_close = agrees(f"{allocator}, blocks up to {largest} B, returnable", said, fell,
                                  fell if allocator == "glibc" else whole)
                met += [is_close] * (allocator == "glibc")  # the others' is only an estimate
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
