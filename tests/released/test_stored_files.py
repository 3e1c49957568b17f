# SPDX-License-Identifier: GPL-2.0-only
"""Files that each release wrote on real runs open whole. They are in stored/RELEASE/."""

import json
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
import yaml

from harness import InputError, RunRequest, read_coverage, read_results
from harness.bugs.lists import read_list
from harness.commands.nightly import _stored_baselines
from harness.explore.scenario_file import read_scenario
from harness.results.schema import run_name
from harness.suite.step import for_each_cpu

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


@each_stored("*/nightly")
def test_a_night_serves_as_a_baseline(path, tmp_path):
    done = report(path, "--baseline", path, "--fail-on=new", "--out", tmp_path)
    assert (done.returncode, "newly" in done.stdout) == (0, False), done.stdout + done.stderr
    cases = [case for file in path.glob("*/results.json") for case in read_results(file).tests]
    written = (tmp_path / "results.ktap").read_text()
    assert {case.check in written for case in cases} == {True}


@each_stored("*/known.yaml")
def test_a_drafted_list_accepts_the_failures_that_it_names(path):
    written = yaml.safe_load(path.read_text())["failures"]
    assert written
    for then, now in zip(written, read_list(path), strict=True):
        assert set(then["checks"]) <= set(now.checks)
        assert now.fits(then["symptom"].replace("#", "1"), {})


@each_stored("*/corpus/**/*.json")
def test_a_scenario_keeps_every_value(path):
    """Format 1 opened and mapped every event first, and gave a step a place where it has a task."""
    written, read = json.loads(path.read_text()), msgspec.to_builtins(read_scenario(path))
    read = json.loads(json.dumps(read))
    steps = iter(read.pop("steps"))

    def is_next(**wanted):
        return any(wanted.items() <= step.items() for step in steps)

    for then, now in zip(written.pop("events"), read.pop("events"), strict=True):
        pages, output, name = then.pop("pages", 0), then.pop("output", ""), then["name"]
        assert now == {**then, "open_flags": ["FD_CLOEXEC"]}
        assert is_next(action="open", event=name)
        assert not pages or is_next(action="map", event=name, amount=pages)
        assert not output or is_next(action="set_output", event=name, other=output)
    for step in (each for each in written.pop("steps") if each["action"] != "join_all"):
        place, cpu = step.pop("place", ""), step.pop("cpu", 0)
        if place:
            assert is_next(action={"child": "fork"}.get(place, place))
            assert is_next(action="move_to", **{"amount": cpu} if cpu else {})
        if step["action"] == "exec_and_walk":
            assert is_next(action="exec")
            step["action"] = "walk"
        assert is_next(**step)
    assert {"format": 1, **read} == written


def test_a_stored_night_is_a_baseline_for_cpus_that_it_lacks(capsys):
    night = STORED / "63f910c/nightly"

    def every_cpu(target):
        return {run_name(target, r.cpu): r for r in for_each_cpu(RunRequest(target, cpu="all"))}

    assert [*_stored_baselines(night, every_cpu("x86-cet"))] == ["x86-cet"]
    assert "has no run of x86-cet@alder-lake" in capsys.readouterr().err
    with pytest.raises(InputError, match="has no run of arm64"):
        _stored_baselines(night, every_cpu("arm64"))
