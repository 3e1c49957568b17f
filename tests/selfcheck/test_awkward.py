# SPDX-License-Identifier: GPL-2.0-only
"""Debuggers, coroutines and the like under `verify`, with every ABI and event."""

import pytest

from harness import RunRequest
from harness.core.paths import PROJECT_DATA
from harness.suite.step import run_as_step

CHECKS = PROJECT_DATA / "tests/system/inputs/checks_awkward.py"


@pytest.mark.parametrize("target", ["arm64", "x86-cet"])
def test_no_awkward_program_brings_blame(target, tmp_path):
    result = run_as_step(RunRequest(target, pytest_args=(str(CHECKS),), jobs=2), tmp_path)
    assert [test.message for test in result.tests if test.status != "pass"] == []
    assert len(result.tests) >= 36
