"""An emulated machine with no network, which sees /usr, /etc and build/ read-only."""

import json
import shlex
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator, NamedTuple

from common.ratios import NOBODY, ROOT
from kernel import image

PATIENCE_SECONDS = 1200  # for one command, on a busy host
SWAP_BYTES, DISK_BYTES = 512 << 20, 2 << 30
USER, RUN = shlex.join(NOBODY), "/build/mapbench run -r1"


class Verdict(NamedTuple):
    """What the cgroup said of a command."""
    status: int
    held_bytes: int
    oom_kills: int


@dataclass
class Guest:
    qemu: "subprocess.Popen[str]"
    folder: Path

    def read_answer(self) -> tuple[int, str]:
        assert self.qemu.stdout
        lines: list[str] = []
        timer = threading.Timer(PATIENCE_SECONDS, self.qemu.kill)
        timer.start()
        try:
            for line in self.qemu.stdout:
                if line.startswith("@exit "):
                    return int(line.split()[1]), "".join(lines).strip()
                lines.append(line)
        finally:
            timer.cancel()
        console = (self.folder / "console").read_text(errors="replace")
        raise SystemExit(f"the guest has stopped:\n{''.join(lines)}{console[-2000:]}")

    def attempt(self, script: str) -> tuple[int, str]:
        """Runs it as root, and returns its status and all that it printed."""
        assert self.qemu.stdin
        (self.folder / "share/script").write_text(script)
        print("/bin/sh /share/script", file=self.qemu.stdin, flush=True)
        return self.read_answer()

    def run(self, script: str) -> str:
        status, printed = self.attempt(f"set -e\n{script}")
        if status:
            raise SystemExit(f"in the guest, exit {status} from: {script}\n{printed}")
        return printed

    def judge(self, command: str, *options: str) -> Verdict:
        """Runs it alone in a cgroup."""
        printed = self.run(f"/build/kernel/judge {shlex.join(options)} -- {USER} {command}")
        return Verdict(*map(int, printed.splitlines()[-1].split()))

    def measure(self, command: str, *options: str) -> dict[str, Any]:
        """The result of `mapbench run`."""
        self.run(f"{USER} {RUN} --json {shlex.join([*options, command])} >/share/result.json")
        result: dict[str, Any] = json.loads(
            (self.folder / "share/result.json").read_text())["results"][0]
        return result


def make_disks(folder: Path) -> None:
    for name, size in (("disk", DISK_BYTES), ("swap", SWAP_BYTES)):
        with open(folder / name, "wb") as file:
            file.truncate(size)
    subprocess.run(["/sbin/mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-E",
                    "lazy_itable_init=0", folder / "disk"], check=True)


@contextmanager
def booted(series: str) -> Iterator[Guest]:
    """Its clock counts instructions, so that the host's load does not change what happens in it."""
    kernel = image.fetch(series)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        (folder / "share").mkdir()
        make_disks(folder)
        words = ["qemu-system-x86_64", "-nodefaults", "-display", "none", "-nic", "none",
                 "-no-reboot", "-cpu", "qemu64", "-m", "1536", "-icount", "shift=1",
                 "-kernel", f"{kernel}/vmlinux",
                 "-initrd", str(image.pack_initramfs(kernel, folder)),
                 "-append", "console=ttyS0 quiet panic=-1 mitigations=off init_on_alloc=0 "
                 "acpi=off norandmaps cryptomgr.notests transparent_hugepage=madvise",
                 "-serial", f"file:{folder}/console", "-serial", "stdio"]
        for disk in ("disk", "swap"):
            words += ["-drive", f"file={folder / disk},format=raw,if=virtio,cache=unsafe"]
        for tag, path in (("usr", "/usr"), ("etc", "/etc"), ("build", ROOT / "build"),
                          ("share", folder / "share")):
            words += ["-virtfs", f"local,path={path},mount_tag={tag},security_model=none,"
                      f"multidevs=remap,readonly={'off' if tag == 'share' else 'on'}"]
        with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                              errors="replace") as qemu:
            try:
                guest = Guest(qemu, folder)
                guest.read_answer()
                yield guest
            finally:
                qemu.kill()
