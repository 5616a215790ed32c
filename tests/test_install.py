"""An installed copy works from anywhere, without the tree that it came from."""

import shutil

import pytest

from support import ROOT, execute


def assert_works(prefix, folder):
    program = prefix / "bin/mapbench"
    flags = execute("pkg-config", "--cflags", "mapbench",
                    env={"PKG_CONFIG_PATH": str(prefix / "share/pkgconfig")}).out.split()
    execute("cc", "-shared", "-fPIC", prefix / "share/mapbench/examples/log.c", *flags,
            "-o", folder / "log.so")
    execute(program, "bench", "--workload", "kernel-build,relocations", "--plugin", "log.so",
            "--strategy", "log", "--allocator", "glibc", "-r", 1, "--no-profiles",
            "--no-stock-perf", cwd=folder)
    assert "kernel-build/log/glibc" in (folder / "mapbench-results/report.html").read_text()
    execute(program, "run", "-r", 1, "--profile", "sort /etc/passwd", "-o", "run", cwd=folder)
    assert "peak heap" in execute(program, "diff", "run", "run", cwd=folder).out


def test_install_move_and_uninstall(tmp_path):
    place = ["-C", ROOT, f"DESTDIR={tmp_path}/stage", "PREFIX=/opt/tools"]
    execute("make", "install", *place)
    prefix = tmp_path / "stage/opt/tools"
    page = (prefix / "share/man/man1/mapbench.1").read_text()
    assert ".SS mapbench slim" in page and "\\-\\-check\\-output" in page
    assert_works(prefix.rename(tmp_path / "moved"), tmp_path)
    (tmp_path / "moved").rename(prefix)
    execute("make", "uninstall", *place)
    assert [path for path in prefix.rglob("*") if path.is_file()] == []


def test_the_debian_package(tmp_path):
    execute("make", "-C", ROOT, "deb")
    package = max((ROOT / "build").glob("*.deb"), key=lambda path: path.stat().st_mtime)
    depends = execute("dpkg-deb", "--field", package, "Depends", "Recommends").out
    assert all(name in depends for name in ("libelf1", "libmimalloc3", "python3-matplotlib"))
    execute("dpkg-deb", "--extract", package, tmp_path / "root")
    assert_works(tmp_path / "root/usr", tmp_path)
    sums = execute("dpkg-deb", "--info", package, "md5sums").stdout
    assert "changelog.gz: OK" in execute("md5sum", "-c", stdin=sums, cwd=tmp_path / "root").out
    if shutil.which("lintian"):
        execute("lintian", "--fail-on", "error", package)


@pytest.mark.parametrize("system,package", [("debian", "for-debian"), ("ubuntu", "for-ubuntu"),
                                            ("fedora", "for-fedora"), ("plan9", "no-such-tool")])
def test_what_is_missing_is_named_for_each_system(system, package, tmp_path):
    (tmp_path / "list").write_text("run program:no-such-tool for-debian for-ubuntu for-fedora\n")
    (tmp_path / "os").write_text(f"ID={system}\n")
    done = execute("make", "-C", ROOT, "need-run", status=2,
                   env={"PACKAGES": str(tmp_path / "list"), "OS_RELEASE": str(tmp_path / "os")})
    assert package in done.err
