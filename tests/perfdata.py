"""Writes perf.data in all its forms. It shares no code with the reader that it tests."""

import random
import struct
import subprocess

IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCHES, REGS, STACK = (
    1 << bit for bit in range(14))
IDENTIFIER = 1 << 16
KERNEL, USER = 1, 2
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640
FLAG = 0x2000  # FORK_EXEC, COMM_EXEC or MMAP_DATA
PID = 6_000_000  # above every real one


def padded(text):
    data = text if isinstance(text, bytes) else text.encode()
    return data + bytes(8 - len(data) % 8)


def zstd(data, *options):
    return subprocess.run(["zstd", "-qc", *options], input=data, capture_output=True,
                          check=True).stdout


class Trace:
    """`layouts` has one sample_type per event. Event N has the id N + 1."""

    def __init__(self, layouts=(IP | TID | TIME,), order="<", attr_size=112, sample_id_all=True,
                 read_format=0, branch_type=0, inherit=False, registers=7):
        self.layouts, self.order, self.attr_size = layouts, order, attr_size
        self.sample_id_all, self.read_format, self.branch_type = (
            sample_id_all, read_format, branch_type)
        self.registers = registers
        self.records, self.features, self.time, self.inherit = [], {}, 1000, inherit

    def pack(self, form, *values):
        return struct.pack(self.order + form, *values)

    def frame(self, kind, body=b"", misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def raw(self, kind, body=b"", misc=0, payload=b""):
        self.records.append(self.frame(kind, body, misc) + payload)

    def stamp(self, time):
        self.time += 10
        return self.time if time is None else time

    def timed(self, kind, body, pid, tid, misc=0, time=None):
        fields = [(TID, self.pack("ii", pid, tid)), (TIME, self.pack("Q", self.stamp(time))),
                  *((bit, self.pack("Q", 1)) for bit in (ID, STREAM_ID, CPU, IDENTIFIER))]
        trailer = b"".join(data for bit, data in fields if self.layouts[0] & bit)
        self.raw(kind, body + (trailer if self.sample_id_all else b""), misc)

    def comm(self, pid, name, tid=None, is_exec=False, time=None):
        tid = pid if tid is None else tid
        self.timed(3, self.pack("ii", pid, tid) + padded(name), pid, tid, FLAG * is_exec, time)

    def fork(self, parent, pid, tid=None, parent_tid=None, flagged=False, time=None):
        body = self.pack("iiiiQ", pid, parent, tid or pid, parent_tid or parent, 0)
        self.timed(7, body, parent, parent, FLAG * flagged, time)

    def exit(self, pid, tid=None):
        self.timed(4, self.pack("iiiiQ", pid, pid, tid or pid, pid, 0), pid, tid or pid)

    def mmap(self, pid, start, length, path, pgoff=0, prot=5, mode=USER, inode=0, build_id=b"",
             time=None, tid=None):
        identity = (bytes([len(build_id), 0, 0, 0]) + build_id.ljust(20, b"\0") if build_id
                    else self.pack("IIQQ", 0, 0, inode, 0))
        body = (self.pack("iiQQQ", pid, tid or pid, start, length, pgoff) + identity
                + self.pack("II", prot, 2) + padded(path))
        self.timed(10, body, pid, tid or pid, mode | (0x4000 if build_id else 0), time)

    def ksymbol(self, start, length, name, removed=False):
        self.timed(17, self.pack("QIHH", start, length, 1, removed) + padded(name), 0, 0)

    def words(self, values):
        return self.pack(f"{len(values)}Q", *values)

    def deferred(self, pid, cookie, chain):
        self.timed(22, self.words([cookie, len(chain), *chain]), pid, pid, USER)

    def sample(self, pid, ip, tid=None, mode=USER, event=0, time=None, period=1, chain=(), addr=0,
               branches=(), readings=(), registers=(1, 2, 3), stack=bytes(16)):
        extra = [0] * bool(self.branch_type & 1 << 17)
        fields = [
            (IDENTIFIER, self.words([event + 1])), (IP, self.words([ip])),
            (TID, self.pack("ii", pid, pid if tid is None else tid)),
            (TIME, self.words([self.stamp(time)])), (ADDR, self.words([addr])),
            (ID, self.words([event + 1])), (STREAM_ID, self.words([7])), (CPU, self.words([0])),
            (PERIOD, self.words([period])), (READ, self.words(readings)),
            (CALLCHAIN, self.words([len(chain), *chain])), (RAW, self.pack("I", 12) + b"r" * 12),
            (BRANCHES, self.words([len(branches), *extra,
                                   *(word for pair in branches for word in (*pair, 0))])),
            (REGS, self.words([2, *registers])),
            (STACK, self.words([len(stack)]) + stack + self.words([len(stack)])),
        ]
        self.raw(9, b"".join(data for bit, data in fields if self.layouts[event] & bit), mode)

    def round(self):
        self.raw(68)

    def list_build_id(self, path, build_id, mode=USER):
        body = self.pack("i", -1) + build_id.ljust(24, b"\0") + padded(path)
        self.features[2] = self.features.get(2, b"") + self.frame(0, body, mode)

    def name_events(self, *names):
        self.features[12] = self.pack("II", len(names), self.attr_size) + b"".join(
            self.attr(event) + self.pack("II", 1, len(padded(name))) + padded(name)
            + self.words([event + 1]) for event, name in enumerate(names))

    def compress(self, kind=81, chunk=50):
        """One stream across many records, so that the records inside straddle them."""
        stream = zstd(b"".join(self.records), "--no-check")
        self.records = []
        for at in range(0, len(stream), chunk):
            piece = stream[at:at + chunk]
            self.raw(kind, self.words([len(piece)]) + padded(piece) if kind == 83 else piece)

    def attr(self, event):
        inherit, sample_id_all = (0x40, 0x20) if self.order == ">" else (2, 4)
        flags = bytes([inherit * self.inherit, 0, sample_id_all * self.sample_id_all]) + bytes(5)
        data = (self.pack("IIQQQQ", 1, self.attr_size, event, 1, self.layouts[event],
                          self.read_format) + flags + bytes(24)
                + self.words([self.branch_type, self.registers]))
        return data.ljust(self.attr_size, b"\0")[:self.attr_size]

    def as_file(self, finished=True):
        events = range(len(self.layouts))
        ids = self.words([event + 1 for event in events])
        attrs = b"".join(self.attr(event) + self.words([104 + 8 * event, 8]) for event in events)
        data = b"".join(self.records)
        data_at = 104 + len(ids) + len(attrs)
        table, sections = b"", b""
        for _, section in sorted(self.features.items()):
            table += self.words([data_at + len(data) + 16 * len(self.features) + len(sections),
                                 len(section)])
            sections += section
        header = self.words([0x32454c4946524550, 104, self.attr_size + 16, 104 + len(ids),
                             len(attrs), data_at, len(data) * finished, 0, 0,
                             sum(1 << bit for bit in self.features), 0, 0, 0])
        return header + ids + attrs + data + (table + sections if finished else b"")

    def as_pipe(self):
        attrs = b"".join(self.frame(64, self.attr(event) + self.words([event + 1]))
                         for event in range(len(self.layouts)))
        return self.words([0x32454c4946524550, 16]) + attrs + b"".join(self.records)

    def save(self, path):
        path.write_bytes(self.as_file())
        return path


def family(**options):
    """A parent, and a child that execs. FAMILY_SAMPLES is how its samples resolve."""
    trace = Trace(**options)
    last_event = len(trace.layouts) - 1
    trace.comm(PID, "parent")
    trace.mmap(PID, 0x1000, 0x3000, "/absent/parent")
    trace.sample(PID, 0x1100, chain=[CONTEXT_USER, 0x1100], branches=[(0x1100, 0x1200)])
    trace.fork(PID, PID + 1)
    trace.comm(PID + 1, "child", is_exec=True)
    trace.mmap(PID + 1, 0x2000, 0x1000, "/absent/child")
    trace.round()
    trace.sample(PID + 1, 0x2100, event=last_event)
    trace.sample(PID + 1, 0x3100)
    trace.sample(PID, 0x2100, event=last_event)
    trace.sample(PID, 0x9000)
    return trace


FAMILY_SAMPLES = [("parent", "/absent/parent"), ("child", "/absent/child"),
                  ("child", "/absent/parent"), ("parent", "/absent/parent"),
                  ("parent", "[unknown]")]


def random_history(seed, steps=400, busy=False, **options):
    """Forks of every kind, execs, overlaps, JIT code, pid reuse, late and unordered records."""
    rng = random.Random(seed)
    trace = Trace(**{"layouts": (IP | TID | TIME | ADDR | CALLCHAIN,), **options})
    tasks = [(PID, PID)]
    trace.comm(PID, "root")

    def address():
        return 0x10000 + rng.randrange(64) * 0x1000

    for step in range(steps):
        pid, tid = rng.choice(tasks[-6:])
        new, kind = PID + 1 + rng.randrange(24), rng.randrange(100 if busy else 20)
        if kind < 3 and new not in (pid, tid):
            tasks.append((pid if kind == 0 else new, new))
            trace.fork(pid, *tasks[-1], parent_tid=tid, flagged=rng.randrange(8) == 0)
        elif kind == 3:
            trace.comm(pid, f"name{step % 7}", tid, is_exec=rng.random() < 0.5)
        elif kind == 4:
            trace.exit(pid, tid)
        elif kind < 10:
            path = rng.choice(["//anon", "[heap]", *(f"/absent/lib{n}" for n in range(12))])
            trace.mmap(pid, address(), rng.randrange(1, 12) * 0x1000, path, tid=tid,
                       pgoff=rng.randrange(4) * 0x1000, prot=rng.choice([3, 5, 5]))
        elif kind == 10:
            trace.round()
        else:
            ip = address() + 8
            trace.sample(pid, ip, tid, addr=address(), chain=[CONTEXT_USER, ip, address()],
                         time=max(trace.time - rng.randrange(600), 1) if kind == 11 else None)
    return trace


def busy_machine(seed, steps):
    """A history of mostly plain samples, written as three CPUs' buffers one after another."""
    trace = random_history(seed, steps, layouts=(IP | TID | TIME,), busy=True)
    rng, cpus = random.Random(seed), [[], [], []]
    for record in trace.records:
        rng.choice(cpus).append(record)
    trace.records = [record for cpu in cpus for record in cpu if len(record) > 8]
    return trace
