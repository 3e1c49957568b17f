# SPDX-License-Identifier: GPL-2.0-only
"""The fuzzers of tests/unit, for longer."""

import os
import subprocess
import sys

from harness.core.paths import PROJECT_DATA


def test_every_reader_stands_a_long_run():
    argv = [sys.executable, "-m", "pytest", "-q", PROJECT_DATA / "tests/unit/test_fuzz.py"]
    subprocess.run(argv, env={"PERFPROOF_FUZZ_EXAMPLES": "2000", **os.environ}, check=True)
