"""CI leaves a slow check out only while nothing that it reads has changed."""

import os
import sys

import pytest

from support import ROOT, execute, git


@pytest.fixture
def project(tmp_path):
    """Its clang-tidy notes each file, and objects to one that says "bad"."""
    folder = tmp_path / "project"
    git(tmp_path, "init", "-q", folder)
    for name, text in {"a.c": '#include "a.h"\n', "a.h": "", "b.c": "", ".clang-tidy": ""}.items():
        (folder / name).write_text(text)
    (tmp_path / "clang-tidy").write_text(
        f'#!/bin/sh\n[ $1 = --version ] || {{ echo $2 >>{tmp_path}/log; ! grep -q bad $2; }}\n')
    (tmp_path / "clang-tidy").chmod(0o755)
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "first")
    return folder


def checked(project, tool, *words, status=0):
    log = project.parent / "log"
    log.write_text("")
    execute(sys.executable, "-B", "-m", f"checks.{tool}", *words, cwd=project, status=status, env={
        "PYTHONPATH": str(ROOT / "tools"), "XDG_CACHE_HOME": str(project.parent / "cache"),
        "PATH": f"{project.parent}:{os.environ['PATH']}"})
    return sorted(log.read_text().split())


def tidied(project, **options):
    return checked(project, "tidy", "--changed", "a.c", "b.c", "--", **options)


def test_a_file_is_checked_until_it_has_passed_as_it_is(project):
    assert tidied(project) == ["a.c", "b.c"] and tidied(project) == []
    assert checked(project, "tidy", "a.c", "b.c", "--") == ["a.c", "b.c"]
    (project / "a.h").write_text("/* NOLINT */\n")
    assert tidied(project) == ["a.c"]
    (project / ".clang-tidy").write_text("Checks: '*'\n")
    assert tidied(project) == ["a.c", "b.c"]
    (project / "b.c").write_text("int bad;\n")
    assert tidied(project, status=1) == tidied(project, status=1) == ["b.c"]


def test_a_new_machine_goes_by_git(project):
    (project / "a.h").write_text("int more;\n")
    git(project, "commit", "-qam", "second")
    assert tidied(project) == ["a.c"]


def test_a_command_is_repeated_after_a_change_or_a_failure(project):
    def ran(**options):
        return checked(project, "if_changed", "slow", "b.c", "--", "clang-tidy", "-", "b.c",
                       **options)
    assert ran() and not ran()
    (project / "a.c").write_text("int other;\n")
    assert not ran()
    (project / "b.c").write_text("int bad;\n")
    assert ran(status=1) and ran(status=1)
