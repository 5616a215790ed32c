"""Generates programs that waste memory in one known way, each with a twin that has it mended."""

import json
import random
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable

from common.ratios import MAPBENCH

MIB = 1 << 20
ALLOCATORS = ("glibc", "jemalloc", "tcmalloc", "mimalloc")
PLANTED = "/* planted */"


@dataclass
class Program:
    """Its source has a function `plant`, and is its own twin when MENDED is 1."""

    kind: str
    source: str
    allocator: str
    flags: list[str]

    @property
    def line(self) -> int:
        return self.source[:self.source.index(PLANTED)].count("\n") + 1


def _allocation(rng: random.Random, size: str) -> str:
    return rng.choice([f"malloc({size})", f"calloc(1, {size})", f"xmalloc({size})"])


def _duplicates(rng: random.Random, total: int) -> str:
    """Some point to a name that is a copy too, and some count their references."""
    size = rng.choice([56, 72, 120, 200, 500, 1500])
    count = total // size
    kinds = count // rng.choice([4, 10, 100, 1000]) + 1
    is_deep = size > 100 and rng.random() < 0.5
    return f"""
struct item {{ uint32_t references, kind; char *name; char data[{size - 16}]; }};
static SITE struct item *plant(uint64_t kind)
{{
    struct item *item = {_allocation(rng, "sizeof *item")}; {PLANTED}
    item->references = 0;
    item->kind = (uint32_t)kind;
    item->name = {"filled(malloc(16), 16, ~kind)" if is_deep else "NULL"};
    filled(item->data, sizeof item->data, kind);
    return item;
}}
static void work(void)
{{
    struct item **known = calloc({kinds}, sizeof *known);
    struct item **uses = malloc({count} * 3 * sizeof *uses);
    for (uint64_t i = 0; i < {count}; i++) {{
        uint64_t kind = below({kinds}, i);
        struct item *item = MENDED && known[kind] ? known[kind] : plant(kind);
        known[kind] = MENDED ? item : NULL;
        for (uint64_t more = below({rng.choice([1, 3])}, ~i) + 1; more--; item->references++)
            *uses++ = item;
        use(item->data, sizeof item->data);
    }}
}}
"""


def _constant_fields(rng: random.Random, total: int) -> str:
    fields = [(f"field{i}", 8 * rng.choice([1, 1, 1, 2, 5]), i % 2 and rng.random() < 0.8)
              for i in range(rng.randint(6, 24))] + [("spare", 8 * rng.randint(6, 30), True)]
    rng.shuffle(fields)
    fields.append(("last", 8, False))
    members = "".join(f"#if !MENDED || {int(not is_constant)}\n    char {name}[{size}];\n#endif\n"
                      for name, size, is_constant in fields)
    values = "".join(
        f"#if !MENDED\n    memset(row->{name}, {rng.choice([0, 0, 7])}, {size});\n#endif\n"
        if is_constant else f"    use(filled(row->{name}, {size}, i * 32 + {place}), {size});\n"
        for place, (name, size, is_constant) in enumerate(fields))
    return f"""
struct row {{
{members}}};
static SITE struct row *plant(uint64_t i)
{{
    struct row *row = {_allocation(rng, "sizeof *row")}; {PLANTED}
{values}    return row;
}}
static void work(void)
{{
    for (uint64_t i = 0; i < {total // sum(size for _, size, _ in fields)}; i++)
        plant(i);
}}
"""


def _never_written(rng: random.Random, total: int) -> str:
    """Buffers of one capacity, or arrays that have grown by a factor."""
    capacity = rng.choice([256, 600, 1024, 3000, 4000])
    room = rng.choice([str(capacity), "used * 2", "used * 3"])
    allocation = rng.choice([_allocation(rng, "size"), "realloc(malloc(8), size)"])
    return f"""
static SITE char *plant(size_t used, uint64_t i)
{{
    size_t size = MENDED ? used : {room};
    char *buffer = {allocation}; {PLANTED}
    return filled(buffer, used, i);
}}
static void work(void)
{{
    for (uint64_t i = 0; i < {total // capacity}; i++) {{
        size_t used = {capacity // 8} + below({capacity // rng.choice([2, 4])}, i);
        use(plant(used, i), used);
    }}
}}
"""


def _overhead(rng: random.Random, total: int) -> str:
    size = rng.choice([17, 20, 33, 36, 49, 66, 130])
    count = total // size
    return f"""
static SITE char *plant(uint64_t i)
{{
    static char *arena;
    if (MENDED && !arena)
        arena = mapped({count * size});
    char *node = MENDED ? arena + i * {size} : {_allocation(rng, str(size))}; {PLANTED}
    return filled(node, {size}, i);
}}
static void work(void)
{{
    for (uint64_t i = 0; i < {count}; i++)
        use(plant(i), {size});
}}
"""


def _free(rng: random.Random, total: int) -> str:
    """Survivors among blocks that are freed, and then memory that cannot reuse the holes."""
    size = rng.choice([64, 128, 256])
    every = rng.choice([4, 8, 16])
    return f"""
static SITE void *plant(uint64_t i)
{{
    return filled({_allocation(rng, str(size))}, {size}, i); {PLANTED}
}}
static void work(void)
{{
    void **last = NULL;
    char *apart = mapped({total});
    for (uint64_t i = 0; i < {total // size}; i++) {{
        if (i % {every}) {{
            void **scratch = filled(MENDED ? apart + i * {size} : malloc({size}), {size}, i);
            *scratch = last;
            last = scratch;
        }} else {{
            use(plant(i), {size});
        }}
    }}
    for (void **next; !MENDED && last; last = next) {{
        next = *last;
        free(last);
    }}
    munmap(apart, {total});
    use(filled(mapped({total}), {total}, 1), {total});
}}
"""


def _same_pages(rng: random.Random, total: int) -> str:
    workers = rng.randint(2, 6)
    size = total // workers
    allocation = rng.choice([f"malloc({size})",
                             f"mmap(NULL, {size}, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)"])
    return f"""
static char *table;
static SITE void plant(void)
{{
    table = {allocation}; {PLANTED}
    filled(table, {size}, 7);
}}
static void serve(void)
{{
    if (!MENDED)
        plant();
    use(table, {size});
}}
static void work(void)
{{
    if (MENDED)
        plant();
    with_workers({workers}, serve);
}}
"""


def _tight(rng: random.Random, total: int) -> str:
    """Full arrays, and a tree in one of them; sometimes shared with workers."""
    return f"""
struct node {{ struct node *left, *right; uint64_t key; }};
static void serve(void)
{{
    add_ballast({MIB}, {MIB}, 1000 + (uint64_t)getpid());
    checksum = 0;
}}
static void work(void)
{{
    struct node *nodes = {_allocation(rng, str(total // 2))}; {PLANTED}
    uint64_t count = {total // 2} / sizeof *nodes;
    for (uint64_t i = 0; i < count; i++)
        nodes[i] = (struct node){{2 * i + 2 < count ? &nodes[2 * i + 1] : NULL,
                                 2 * i + 2 < count ? &nodes[2 * i + 2] : NULL, noise(i, 0)}};
    add_ballast({total // 2}, {rng.choice([2048, 4096, 8192, MIB])}, 2);
    with_workers({rng.choice([0, 0, 2])}, serve);
}}
"""


WASTES: dict[str, Callable[[random.Random, int], str]] = {
    "duplicates": _duplicates, "constant_fields": _constant_fields,
    "never_written": _never_written, "overhead": _overhead, "free": _free,
    "same_pages": _same_pages}


def generate(kind: str, seed: int, allocator: str, mib: int) -> Program:
    """`kind` may also be "tight"."""
    rng = random.Random(f"{kind} {seed}")
    body = WASTES.get(kind, _tight)(rng, mib * MIB)
    stale = rng.choice([0, mib * MIB // 4]) if kind != "tight" else 0
    # Under jemalloc a block of 32 KiB touches a ninth page, so ballast of that size is not tight.
    pieces = [4096, 8192 if kind == "tight" else 32768, MIB]
    return Program(kind, f"""#include "twins.h"
{body}
int main(void)
{{
    dirty_the_heap({stale}, {rng.choice([96, 1000, 20000])});
    add_ballast({rng.randint(1, 4) * mib * MIB // 8}, {rng.choice(pieces)}, 1);
    work();
    printf("%lu\\n", checksum);
}}
""", allocator, [rng.choice(["-O0", "-O1", "-O2"]), rng.choice(["-g", "-g", "-g1"])])


def _build(program: Program, folder: Path, is_mended: bool) -> Path:
    binary = folder / ("mended" if is_mended else "wasteful")
    (folder / "program.c").write_text(program.source)
    subprocess.run(["cc", *program.flags, "-fno-builtin", "-D_GNU_SOURCE",
                    f"-DMENDED={int(is_mended)}", "-I", Path(__file__).parent, folder / "program.c",
                    "-o", binary], check=True)
    return binary


def measure(program: Program, folder: Path, is_mended: bool,
            mapbench: Path = MAPBENCH) -> dict[str, Any]:
    """The result of one run: of the program with --savings, or of its twin."""
    done = subprocess.run(
        [mapbench, "run", "--json", "-r1", "--steady", "--allocator", program.allocator,
         *([] if is_mended else ["--savings"]), _build(program, folder, is_mended)],
        capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return dict(json.loads(done.stdout)["results"][0])


@dataclass
class Outcome:
    row: dict[str, Any]  # the first
    is_in_place: bool
    really_saved: int

    @property
    def error(self) -> float:
        return float(self.row["bytes"] / max(self.really_saved, 1) - 1)


def compare(program: Program, folder: Path, mapbench: Path = MAPBENCH) -> Outcome:
    wasteful, mended = (measure(program, folder, which, mapbench) for which in (False, True))
    if len({subprocess.check_output(result["command"]) for result in (wasteful, mended)}) > 1:
        raise RuntimeError("the twins print different checksums")
    row = (wasteful["savings"] or [{"bytes": 0}])[0]
    return Outcome(row, [row.get(key) for key in ("kind", "function", "line")]
                   == [program.kind, "plant", program.line],
                   wasteful["metrics"]["peak_footprint_bytes"]
                   - mended["metrics"]["peak_footprint_bytes"])
