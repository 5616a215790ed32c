"""Writes small perf.data files, and binaries for their samples to fall into."""

import os
import random
import struct
from collections.abc import Sequence
from pathlib import Path

from perf.tree import run

MMAP, COMM, EXIT, FORK, SAMPLE, HEADER_ATTR = 1, 3, 4, 7, 9, 64
MISC_USER, MISC_EXEC, CONTEXT_USER = 2, 0x2000, 2**64 - 512
IP_TID_PERIOD, CALLCHAIN, BRANCH_STACK, USER_STACK = 0x103, 0x20, 0x800, 0x3000
# perf's numbers for the stack pointer and the program counter, which follows it.
REGISTERS = 3 << {"x86_64": 7, "aarch64": 31}[os.uname().machine]
REGISTERS_ABI_64, STACK_POINTER = 2, 0x7ffc00000000
# Above any real pid, so that perf finds nothing of it in /proc.
PID = 5_000_000
BASE, MAP_BYTES = 1 << 40, 1 << 28


def _words(*values: int) -> bytes:
    return struct.pack(f"{len(values)}Q", *values)


def _record(kind: int, body: bytes, misc: int = MISC_USER) -> bytes:
    body += bytes(-len(body) % 8)
    return struct.pack("IHH", kind, misc, 8 + len(body)) + body


def _attr(sample_type: int) -> bytes:
    """A software event, which takes any branch if it takes branches."""
    return _words(96 << 32 | 1, 0, 1, sample_type, *[0] * 5, 8 if sample_type & BRANCH_STACK else 0,
                  REGISTERS if sample_type & USER_STACK else 0, 0)


def functions(binary: Path) -> list[int]:
    """Their addresses in order, which in a shared object are also their offsets."""
    return [int(line.split()[0], 16) for line in run("nm", "-n", binary).splitlines()
            if line[17:18] in ("t", "T")]


def library(path: Path, names: list[str], size: int = 16, shuffled: bool = False,
            unwindable: bool = False) -> list[int]:
    """A function starts every 16 bytes. The symbol table is in the order of first mention."""
    listed = random.Random(1).sample(names, len(names)) if shuffled else names
    body = ".cfi_startproc\n.skip 16\n.cfi_endproc" if unwindable else ".skip 16"
    source = path.with_suffix(".s")
    source.write_text("".join(f".type {name},%function\n.size {name},{size}\n" for name in listed)
                      + ".text\n" + "".join(f"{name}: {body}\n" for name in names))
    run("cc", "-shared", "-nostdlib", source, "-o", path)
    return functions(path)


class Trace:
    """Its records have no times, so perf takes them in this order."""

    def __init__(self, extras: int = CALLCHAIN) -> None:
        self.sample_type, self.records = IP_TID_PERIOD | extras, list[bytes]()
        self.comm(PID, "shape")

    def comm(self, pid: int, name: str, is_exec: bool = False) -> None:
        self.records.append(_record(COMM, struct.pack("II", pid, pid) + name.encode() + b"\0",
                                    MISC_EXEC * is_exec))

    def mmap(self, pid: int, name: str | Path, start: int = BASE, size: int = MAP_BYTES) -> None:
        self.records.append(_record(MMAP, struct.pack("IIQQQ", pid, pid, start, size, 0)
                                    + str(name).encode() + b"\0"))

    def fork(self, pid: int, tid: int, kind: int = FORK) -> None:
        self.records.append(_record(kind, struct.pack("IIIIQ", pid, PID, tid, PID, 0), 0))

    def exit(self, pid: int, tid: int) -> None:
        self.fork(pid, tid, EXIT)

    def sample(self, offsets: Sequence[int], pid: int = PID, tid: int = 0, base: int = BASE,
               branches: bytes = b"") -> None:
        """`offsets` starts with the innermost frame."""
        chain = [base + offset for offset in offsets]
        body = struct.pack("QIIQ", chain[0], pid, tid or pid, 1)
        if self.sample_type & CALLCHAIN:
            body += _words(len(chain) + 1, CONTEXT_USER, *chain)
        self.records.append(_record(SAMPLE, body + branches))

    def sample_stack(self, offsets: Sequence[int], pid: int = PID) -> None:
        """For the unwinder. No function has a frame, so the stack holds only return addresses."""
        leaf, *callers = (BASE + offset + 1 for offset in offsets)
        stack = _words(*callers, 0)
        head = struct.pack("QIIQ", leaf, pid, pid, 1) + _words(0)  # and an empty call chain
        registers, size = _words(REGISTERS_ABI_64, STACK_POINTER, leaf), _words(len(stack))
        self.records.append(_record(SAMPLE, head + registers + size + stack + size))

    def write_stream(self, path: Path) -> Path:
        """In the form of a pipe, which perf reads and does not map."""
        path.write_bytes(b"PERFILE2" + _words(16) + _record(HEADER_ATTR, _attr(self.sample_type), 0)
                         + b"".join(self.records))
        return path

    def write(self, path: Path) -> Path:
        """The feature of branch stacks has an empty section."""
        attr, data = _attr(self.sample_type) + _words(0, 0), b"".join(self.records)
        start, features = 104 + len(attr), 1 << 15 if self.sample_type & BRANCH_STACK else 0
        header = _words(104, len(attr), 104, len(attr), start, len(data), 0, 0, features, 0, 0, 0)
        path.write_bytes(b"PERFILE2" + header + attr + data + _words(start + len(data) + 16, 0))
        return path


def branch_stacks(path: Path, program: Path) -> Path:
    """Among a real binary's functions, since few machines can record them."""
    starts, draw = functions(program)[100:106], random.Random(1)
    trace = Trace(CALLCHAIN | BRANCH_STACK)
    trace.mmap(PID, program)
    for _ in range(400):
        chain = draw.choices(starts, k=4)
        trace.sample(chain, branches=_words(len(chain)) + b"".join(
            _words(BASE + start + 8, BASE + draw.choice(chain), draw.randrange(1 << 10) & ~0xc)
            for start in chain))
    return trace.write(path)
