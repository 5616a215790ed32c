"""Runs the cmocka programs, and the fuzz targets on their seeds and past findings."""

import pytest

import seeds
from support import BUILD, ROOT, execute


@pytest.mark.parametrize("name", sorted(p.stem for p in (ROOT / "tests/unit").glob("*_test.c")))
def test_unit(name):
    assert "PASSED" in execute(BUILD / "tests" / name).err


@pytest.mark.parametrize("target", seeds.SEEDS)
def test_fuzz_inputs(target, tmp_path):
    seeds.write(target, tmp_path)
    findings = (ROOT / "tests/fuzz/findings").glob(f"{target}-*")
    execute(BUILD / "tests" / f"{target}_fuzzer", *tmp_path.iterdir(), *findings)
