"""An installed copy works from anywhere, without the tree that it came from."""

from support import ROOT, execute


def assert_works(prefix, folder):
    program = prefix / "bin/mapbench"
    execute(program, "bench", "--workload", "kernel-build,relocations", "--strategy", "perf",
            "--allocator", "glibc", "-r", 1, "--no-profiles", "--no-stock-perf", cwd=folder)
    assert "kernel-build" in (folder / "mapbench-results/report.html").read_text()
    assert "peak heap" in execute(program, "run", "-r", 1, "true", cwd=folder).out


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
    depends = execute("dpkg-deb", "--field", package, "Depends").out
    assert all(name in depends for name in ("libelf1", "libmimalloc2.0", "python3-matplotlib"))
    execute("dpkg-deb", "--extract", package, tmp_path / "root")
    assert_works(tmp_path / "root/usr", tmp_path)


def test_a_missing_package_is_named():
    done = execute("make", "-C", ROOT, "need-run", "packages-run=no-such-package", status=2)
    assert "no-such-package" in done.err and "make deps" in done.err
