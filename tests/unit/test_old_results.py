# SPDX-License-Identifier: GPL-2.0-only
"""A run that fails before it has a verdict leaves no green file of the run before it."""

import json
import subprocess
import sys

import pytest

from harness import CheckResult, RunResult
from harness.core.ledger import claim
from harness.report.write import write_reports
from harness.results.baseline import read_baseline
from harness.results.folder import results_folder, step_folder
from harness.results.results_file import write_results
from harness.results.runs import Run

BAD_INPUT = "--patch", "no-such.patch"


def fill(out, *steps):
    """As a green run and `report` leave it."""
    runs = []
    with results_folder(out, ""):
        for step in steps:
            with step_folder(out / step) as folder:
                for name in ("console.log", "suite.log", "perf.data", "checks/test_a/perf.data"):
                    claim(folder / name).write_text("test_a")
                result = RunResult({"target": step or "arm64"}, [CheckResult("test_a", "pass", 9)])
                write_results(result, folder)
                runs.append(Run(result, folder))
        write_reports(runs, out, "me")
    (out / "notes.txt").write_text("the user's own")


def refused(out, *arguments):
    done = subprocess.run(
        [sys.executable, "-m", *map(str, arguments)], cwd=out.parent, capture_output=True
    )
    assert done.returncode == 2, done.stderr
    assert (out / "notes.txt").exists()
    for file in out.rglob("results.json"):
        assert json.loads(file.read_text())["exit_code"] == 2
    files = (path for path in out.rglob("*") if path.is_file())
    return sorted(str(path.relative_to(out)) for path in files if "test_a" in path.read_text())


@pytest.mark.parametrize(
    ("command", "steps"),
    [
        (("test", "arm64", *BAD_INPUT), [""]),
        (("test", "no-such-target"), [""]),
        (("test", "arm64", "--jobs", "0"), [""]),
        (("verify", "arm64", *BAD_INPUT, "true"), [""]),
        (("verify", "arm64", "--copy", "no-such", "true"), ["arm64", "x86-cet"]),
        (("nightly", *BAD_INPUT), ["arm64", "x86-cet"]),
        (("nightly", "arm64", "--baseline", "no-such"), ["arm64", "x86-cet"]),
        (("prove", "arm64", *BAD_INPUT), ["with", "without", "0001"]),
        (("prove", "no-such-topic"), ["with", "without"]),
        (("bisect", "arm64", "--good=a", "--bad=b"), ["0123456789ab"]),
    ],
)
def test_no_file_of_the_old_run_is_left(tmp_path, command, steps):
    fill(tmp_path / "out", *steps)
    assert refused(tmp_path / "out", "harness", command[0], "--out=out", *command[1:]) == []


def test_nor_is_one_under_plain_pytest(tmp_path):
    fill(tmp_path / "out", "")
    options = "--perfproof-target=arm64", "--perfproof-out=out", "--perfproof-patch=no-such.patch"
    assert refused(tmp_path / "out", "pytest", *options) == []


def test_a_report_that_cannot_be_made_takes_the_old_one_away(tmp_path):
    fill(tmp_path / "out", "")
    argv = [sys.executable, "-m", "harness", "report", "out", "--baseline", "no-such"]
    assert subprocess.run(argv, cwd=tmp_path).returncode == 2
    assert not (tmp_path / "out/junit.xml").exists()


@pytest.mark.parametrize("baseline", ["out", "out/arm64", "out/arm64/results.json"])
def test_nights_without_a_verdict_do_not_cost_the_baseline(tmp_path, baseline):
    fill(tmp_path / "out", "arm64")
    night = "harness", "nightly", "arm64", *BAD_INPUT, "--baseline", baseline, "--out=out"
    for _ in range(2):
        assert refused(tmp_path / "out", *night) == ["arm64/baseline.json"]
        kept = read_baseline(tmp_path / baseline, ["arm64"])["arm64"]
        assert [test.name for test in kept.result.tests] == ["test_a"]
