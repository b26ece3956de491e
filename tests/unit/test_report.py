"""The count at the end of `make test`."""

import sys

import pytest

from tests.report import report
from tests.support.cli import run

SUITE = """
import pytest
def test_passes(): pass
@pytest.mark.parametrize("n", [1, 2])
def test_skips(n): pytest.skip("needs helm on PATH")
"""


@pytest.mark.parametrize(("strict", "code"), [(False, 0), (True, 1)])
def test_skips_are_counted_by_reason_and_fail_in_ci(tmp_path, strict, code):
    (tmp_path / "test_some.py").write_text(SUITE)
    run(sys.executable, "-m", "pytest", "--junitxml=results.xml", cwd=tmp_path)
    lines, status = report([tmp_path / "results.xml"], strict)
    assert (lines[0], lines[-1], status) == (
        "Skipped 2: needs helm on PATH",
        "1 passed, 0 failed, 2 skipped",
        code,
    )
