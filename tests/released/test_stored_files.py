# SPDX-License-Identifier: GPL-2.0-only
"""Files that each release wrote on real runs open whole. They are in stored/RELEASE/."""

import json
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from harness import read_coverage, read_results

STORED = Path(__file__).parent / "stored"


def each_stored(pattern):
    paths = sorted(STORED.glob(pattern))
    assert paths, f"nothing is stored as {pattern}"
    return pytest.mark.parametrize("path", paths, ids=[str(p.relative_to(STORED)) for p in paths])


def report(*arguments):
    argv = [sys.executable, "-m", "harness", "report", *arguments]
    return subprocess.run(argv, capture_output=True, text=True)


@each_stored("**/results.json")
def test_results_keep_every_value(path):
    written, read = json.loads(path.read_text()), read_results(path).as_json()
    assert written["tests"]
    for then, now in zip(written.pop("tests"), read["tests"], strict=True):
        assert then.items() <= now.items()
    assert written.items() <= {"format": 1, **read}.items()


@each_stored("**/coverage.json")
def test_coverage_keeps_every_value(path):
    written = json.loads(path.read_text())
    assert written["functions"]
    assert {"lines": [], **written} == {"format": 1, **msgspec.to_builtins(read_coverage(path))}


def test_results_serve_as_a_run_and_as_its_baseline(tmp_path):
    done = report(STORED / "4e6309b", "--baseline", STORED / "4e6309b", "--out", tmp_path)
    assert (done.returncode, "still fails" in done.stdout) == (1, True)
    assert "newly" not in done.stdout
    assert 'class="wrong"' in (tmp_path / "report.html").read_text()
