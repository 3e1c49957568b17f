# SPDX-License-Identifier: GPL-2.0-only
"""Runs in a row give no false alarm, on an idle host and on a busy one."""

import contextlib
import os

import pytest

from harness.core.process import cores, spawn
from harness.inputs.request import RunRequest
from harness.suite.step import run_as_step

RUNS = int(os.environ.get("PERFPROOF_RUNS", "20"))


@pytest.mark.parametrize("target", ["arm64", "x86-cet"])
@pytest.mark.parametrize("number", range(RUNS))
def test_no_false_alarm(number, target, tmp_path):
    with contextlib.ExitStack() as load:
        for _ in range(cores() if number % 4 == 3 else 0):
            load.enter_context(spawn(["sha256sum", "/dev/zero"]))
        result = run_as_step(RunRequest.from_environment(target), tmp_path)
    assert [test.message for test in result.tests if test.status not in ("pass", "xfail")] == []
    assert result.exit_code == 0
