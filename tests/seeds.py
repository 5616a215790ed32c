"""Writes a fuzzer's starting inputs: seeds.py trace|kallsyms|perfmap FOLDER."""

import gzip
import subprocess
import sys
import tempfile
from pathlib import Path

import perfdata as pd

EVERY_FIELD = (pd.IDENTIFIER | pd.IP | pd.TID | pd.TIME | pd.ADDR | pd.ID | pd.STREAM_ID | pd.CPU
               | pd.PERIOD | pd.CALLCHAIN | pd.RAW | pd.BRANCHES | pd.REGS | pd.STACK)


def oddities(order):
    trace = pd.family(layouts=(EVERY_FIELD, pd.IDENTIFIER | pd.IP | pd.TID | pd.READ), order=order)
    trace.mmap(-1, 0xffffffff81000000, 1 << 24, "[kernel.kallsyms]_text", mode=pd.KERNEL)
    trace.mmap(-1, 0xffffffffc0000000, 1 << 16, "/lib/my-mod.ko", mode=pd.KERNEL, build_id=b"id")
    trace.ksymbol(0xffffffffd0000000, 64, "bpf_prog")
    trace.sample(pd.PID, 0xffffffffd0000010, mode=pd.KERNEL,
                 chain=[pd.CONTEXT_KERNEL, 0xffffffff81000010, pd.CONTEXT_DEFERRED, 5])
    trace.deferred(pd.PID, 5, [0x1100])
    trace.ksymbol(0xffffffffd0000000, 64, "bpf_prog", removed=True)
    trace.timed(2, trace.words([1, 9]), 0, 0)
    trace.raw(71, trace.words([16, 0, 0, 0, 0]), payload=bytes(16))
    trace.raw(66, trace.pack("II", 8, 0), payload=bytes(8))
    trace.raw(78, trace.words([2, 1]) + pd.padded("renamed"))
    trace.raw(80, trace.words([4]) + trace.pack("I", 8) + pd.padded("6.1"))
    trace.list_build_id("/absent/parent", b"\1" * 20)
    trace.features[12] = (trace.pack("II", 1, 64) + bytes(64) + trace.pack("II", 1, 8)
                          + pd.padded("cycles") + trace.words([1]))
    return trace


def traces():
    group = pd.Trace((pd.IP | pd.TID | pd.TIME | pd.READ,), read_format=4 | 8)
    group.sample(pd.PID, 0x1000, readings=[2, 10, 1, 20, 1])
    made = [oddities("<"), oddities(">"), group, pd.family(sample_id_all=False, attr_size=64),
            *(pd.random_history(seed, 60, layouts=(pd.IP | pd.TID | pd.TIME,)) for seed in (1, 2)),
            pd.busy_machine(3, 150)]
    for kind in (81, 83):
        made.append(pd.family())
        made[-1].compress(kind)
    plain = made[0].as_file()
    return [gzip.compress(plain, mtime=0), pd.zstd(plain), made[0].as_file(finished=False),
            *(form for trace in made for form in (trace.as_file(), trace.as_pipe()))]


def binaries():
    source = b"int f(int n) { char a[n]; _Alignas(64) char b[9]; return f(*a + *b) + 1; }"
    with tempfile.NamedTemporaryFile() as file:
        for tables in ("-fasynchronous-unwind-tables", "-fno-asynchronous-unwind-tables"):
            subprocess.run(["gcc", "-xc", "-", "-g1", "-shared", "-nostdlib", tables, "-o",
                            file.name, "-Wl,-z,noseparate-code,-z,norelro"], input=source,
                           check=True)
            yield Path(file.name).read_bytes()


SEEDS = {
    "trace": traces,
    "unwind": binaries,
    "kallsyms": lambda: [
        b"ffffffff81000000 T _text\nffffffff81000000 t alias\nffffffff81000080 W weak\n"
        b"ffffffff81000200 r data\nffffffffc0000000 t init\t[ext4]\n",
        b"\xef\xbb\xbf0000000000001000 T _text\r\n0000000000000010 t $x\r\n2000 b last",
    ],
    "perfmap": lambda: [
        b"1000 100 outer\n1000 20 inner\n0x2000 0x80 with some spaces\n10 0 empty\n30 4 ab\n",
        b"ffffffffffffff00 1000 wraps\r\n2040\t10\t_ZN1a1bEv",
    ],
}


def write(target, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for number, data in enumerate(SEEDS[target]()):
        (folder / f"seed-{number}").write_bytes(data)


if __name__ == "__main__":
    write(sys.argv[1], Path(sys.argv[2]))
