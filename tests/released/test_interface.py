# SPDX-License-Identifier: GPL-2.0-only
"""Names, arguments, flags, make targets and variables. No kernel is needed."""

import re
import subprocess
import sys

from harness.core.paths import PROJECT_DATA


def test_pytest_has_its_options_markers_and_fixtures(release, tmp_path):
    source = (release / "harness/guest/plugin.py").read_text()
    patterns = {
        "--help": r'"(--perfproof-[\w-]+)"',
        "--markers": r'^    "(\w+)[(:].*",$',
        "--fixtures": r"^@pytest.fixture.*\ndef ([a-z]\w+)",
    }
    for question, pattern in patterns.items():
        argv = [sys.executable, "-m", "pytest", question]
        answer = subprocess.check_output(argv, cwd=tmp_path, text=True)
        names = re.findall(pattern, source, re.M)
        assert len(names) > 3
        assert set(names) <= set(re.findall(r"[\w-]+", answer))


def test_make_has_its_targets_and_variables(release):
    then, now = ((root / "Makefile").read_text() for root in (release, PROJECT_DATA))
    for pattern in (r"^([a-z][\w-]+):", r"\b([A-Z]+)=[] ]"):
        assert set() < set(re.findall(pattern, then, re.M)) <= set(re.findall(pattern, now, re.M))


def test_every_environment_variable_is_still_read(release):
    def variables(root):
        files = [*root.glob("harness/**/*.py"), *root.glob("tests/kernel/**/*.py")]
        return {name for file in files for name in re.findall(r"PERFPROOF_\w+", file.read_text())}

    assert set() < variables(release) <= variables(PROJECT_DATA)
