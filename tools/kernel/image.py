"""Fetches a kernel from Debian, and packs what it needs to start."""

import lzma
import re
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

from common.ratios import ROOT

KEPT = ROOT / "build/kernels"
# Those that a kernel has built in, or does not know, are passed over.
MODULES = """virtio_pci virtio_blk 9pnet_virtio 9p crc32c_generic ext4 fuse
    unix_diag tcp_diag udp_diag"""


def package_of(series: str) -> str:
    """The newest image of a series such as 6.12."""
    names = subprocess.check_output(
        ["apt-cache", "search", "--names-only",
         rf"^linux-image-{re.escape(series)}\.[0-9]+(-[0-9]+|\+deb[0-9]+)-amd64-unsigned$"],
        text=True)
    found = [line.split()[0] for line in names.splitlines()]
    if not found:
        raise SystemExit(f"apt knows no image of Linux {series}; try apt-get update, or KERNELS=")
    return max(found, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])


def in_loading_order(tree: Path) -> dict[str, bytes]:
    paths = {path.name.split(".")[0].replace("-", "_"): path for path in tree.rglob("*.ko*")}
    ordered: dict[str, bytes] = {}

    def add(name: str) -> None:
        if name in ordered or name not in paths:
            return
        code = paths[name].read_bytes()
        code = lzma.decompress(code) if paths[name].suffix == ".xz" else code
        for needed in b"".join(re.findall(rb"\0depends=([^\0]*)", code)).decode().split(","):
            add(needed.replace("-", "_"))
        ordered[name] = code

    for name in MODULES.split():
        add(name)
    return ordered


def unpacked(image: bytes) -> bytes:
    """The ELF file in a bzImage, by the x86 boot protocol. To unpack it in the guest is slow."""
    offset, length = struct.unpack_from("<II", image, 0x248)
    start = (image[0x1f1] + 1) * 512 + offset
    payload = image[start:start + length - 4]  # its size follows
    return subprocess.check_output(["zstd", "-dc"], input=payload)  # it reads xz too


def fetch(series: str) -> Path:
    """A folder with vmlinux and modules/. Nothing is installed."""
    if not (KEPT / series).exists():
        KEPT.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=KEPT) as name:
            folder = Path(name)
            subprocess.run(["apt-get", "-qq", "-o", "APT::Sandbox::User=root", "download",
                            package_of(series)], cwd=folder, check=True)
            subprocess.run(["dpkg-deb", "-x", *folder.glob("*.deb"), folder / "all"], check=True)
            (folder / "kept/modules").mkdir(parents=True)
            (folder / "kept/vmlinux").write_bytes(
                unpacked(next(folder.glob("all/boot/vmlinuz-*")).read_bytes()))
            for position, (module, code) in enumerate(in_loading_order(folder / "all").items()):
                (folder / f"kept/modules/{position:02}-{module}.ko").write_bytes(code)
            (folder / "kept").rename(KEPT / series)
    return KEPT / series


def pack_initramfs(kernel: Path, folder: Path) -> Path:
    root, archive = folder / "root", folder / "initramfs"
    shutil.copytree(kernel / "modules", root / "modules")
    (root / "busybox").mkdir()
    shutil.copy("/bin/busybox", root / "busybox")
    (root / "busybox/sh").symlink_to("busybox")
    shutil.copy(Path(__file__).with_name("init.sh"), root / "init")
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    archive.write_bytes(subprocess.check_output(
        ["/bin/busybox", "cpio", "-o", "-H", "newc"], input=names.encode(), cwd=root,
        stderr=subprocess.DEVNULL))
    return archive
