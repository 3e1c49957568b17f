# SPDX-License-Identifier: GPL-2.0-only
"""Checks under PERFPROOF_PATH, in a folder that the project has too."""

import os
import re

from harness.core.paths import PROJECT_DATA

MINE = "from .scenes import MINE\n\ndef test_mine(own):\n    assert own == MINE\n"
OWN = "import pytest\n\n@pytest.fixture\ndef own():\n    return 7\n"
ON_ZEN4 = "def test_booted(boot):\n    assert boot('zen4').run('echo', 'up').text == 'up\\n'\n"


def test_a_file_hides_only_its_namesake(perfproof, results, tmp_path):
    folder = tmp_path / "more/tests/kernel/abi"
    folder.mkdir(parents=True)
    hidden = min((PROJECT_DATA / "tests/kernel/abi").glob("test_*.py"))
    files = {"__init__.py": "", "conftest.py": OWN, "scenes.py": "MINE = 7\n", "test_mine.py": MINE}
    for name, text in {**files, hidden.name: ON_ZEN4}.items():
        (folder / name).write_text(text)
    environment = {**os.environ, "PERFPROOF_PATH": str(tmp_path / "more")}

    def checks(**options):
        said = perfproof("test", "x86-cet", "--", "--collect-only", **options).stdout
        return set(re.findall(r"<Function (\w+)", said))

    built_in = checks()
    kept = built_in - set(re.findall(r"(?m)^def (\w+)", hidden.read_text()))
    assert kept < built_in
    assert checks(env=environment) == kept | {"test_mine", "test_booted"}
    chosen = ("--check", "test_mine", "--check", "test_booted")
    perfproof("test", "x86-cet", *chosen, "--out", "out", env=environment)
    assert {name: (case["status"], case["cpu"]) for name, case in results().items()} == {
        "test_mine": ("pass", "default"),
        "test_booted": ("pass", "zen4"),
    }
