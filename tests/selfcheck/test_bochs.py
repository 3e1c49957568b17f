# SPDX-License-Identifier: GPL-2.0-only
"""A second opinion: we wrote both the CPU and its tests, so the tests of CET also run on Bochs."""

import subprocess
import sys

from harness.core.paths import PROJECT_DATA
from harness.results.results_file import read_results

FILES = ["test_shadow_stack.py", "test_far_transfers.py", "test_ibt.py"]


def test_bochs_agrees_but_for_the_listed_differences(tmp_path):
    files = [PROJECT_DATA / "tests/emulator" / name for name in FILES]
    command = [sys.executable, "-m", "harness", "test", "x86-cet", "--out", tmp_path]
    subprocess.run([*command, "--", *files, "--on-bochs"], check=True)
    assert read_results(tmp_path).counts() == {"pass": 132, "xfail": 14}
