# SPDX-License-Identifier: GPL-2.0-only
"""`explore` on real kernels. tests/selfcheck/ has the long runs."""

import json
import re
import signal
import subprocess
import sys

import pytest

from harness.core.store import Store
from harness.explore.scenario import EventPlan, Scenario, Step, read_scenario, write_scenario
from harness.inputs.targets import load_abi

BROKEN = "--without", "arm64-compat-regs"
CLOCK = EventPlan("a", "cpu-clock", 400_000, fields=("IP",), user_registers=("x15",), pages=32)
COMPAT = Scenario("arm32", (CLOCK,), (Step("hold", 5_000_000),))


def test_a_failure_is_replayed_and_can_be_listed_as_known(perfproof, results, tmp_path):
    replay = "explore", "arm64", "--replay", write_scenario(COMPAT, tmp_path / "in.json")
    perfproof(*replay, *BROKEN, "--out", "out", "--write-known", "known.yaml", status=1)
    whole, found = results().values()
    assert whole["samples"]
    assert found["message"].startswith("a clock: user register x15: expected 0x")
    assert [row["name"] for row in found["rows"] if row["wrong"]] == ["x15"]
    assert read_scenario(tmp_path / "out" / found["files"][0]) == COMPAT
    assert "x15" in (tmp_path / "out/junit.xml").read_text()

    source = tmp_path / "out" / found["files"][1]
    compiler = f"{load_abi('arm32').prefix}gcc", "-static", "-O2", "-Wall", "-Werror", "-pthread"
    subprocess.run([*compiler, "-o", tmp_path / "alone", source], check=True)
    said = perfproof("run", "arm64", "--copy", "alone", "--", "./alone", "-v").stdout
    assert " IP=0x" in said
    assert said.endswith(" samples; 0 wrong sizes or held registers\n")

    perfproof(*replay, *BROKEN, "--out", "out", "--known", "known.yaml")
    assert [case["status"] for case in results().values()] == ["pass", "xfail"]


def refreshing(tmp_path, amount):
    """The options for a scenario that meets one of the troubles of the patch."""
    steps = Step("refresh", amount, "a"), Step("hold", 5_000_000)
    scenario = Scenario("x86-64", (EventPlan("a", "cpu-clock", 400_000, pages=32),), steps)
    return "--replay", write_scenario(scenario, tmp_path / "in.json"), "--out", "out"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("amount", "headline", "evidence"),
    [
        (101, "the scenario hangs in ", "perf_ioctl+0x"),
        (102, "the scenario hangs, and keeps running", "perf_ioctl+0x"),
        (103, "kernel fault in ", "No new guest has shown it again"),
    ],
    ids=["sleeps", "spins", "oopses-once"],
)
def test_a_hang_or_one_oops_fails_the_run(
    perfproof, results, inputs, tmp_path, amount, headline, evidence
):
    patch = "--patch", inputs / "trouble-at-refresh.patch"
    perfproof("explore", "x86-cet", *patch, *refreshing(tmp_path, amount), status=1)
    (found,) = (case for case in results().values() if case["status"] == "fail")
    assert found["message"].startswith(headline)
    assert evidence in found["message"]
    scenario, _, console = (tmp_path / "out" / name for name in found["files"])
    assert read_scenario(scenario) == read_scenario(tmp_path / "in.json")
    assert ("NULL pointer dereference" in console.read_text()) == (amount == 103)


def test_a_throttled_group_brings_no_blame(perfproof, tmp_path):
    """The throttle drains the sibling's PEBS records before the leader's sample is written."""
    user = {"flags": ("exclude_kernel",), "fields": ("IP", "PERIOD"), "pages": 32}
    precise = EventPlan("b", "branches", 2003, precise=1, leader="a", **user)
    events = EventPlan("a", "cycles", 40_009, **user), precise
    file = write_scenario(Scenario("x86-64", events, (Step("walk", 400),)), tmp_path / "in.json")
    limit = "--append", "sysctl.kernel.perf_event_max_sample_rate=250"
    done = perfproof("explore", "x86-cet", "--replay", file, *limit, "--known", "none")
    assert "20 were throttled" in done.stderr
    assert "unexplained" not in done.stdout


def test_a_known_bug_is_accepted_unless_none_is(perfproof, results, tmp_path):
    first = EventPlan("a", "page-faults", 1, fields=("IP", "ID"), pages=32)
    events = first, EventPlan("b", "page-faults", 1, fields=("ID",), pages=32)
    scenario = Scenario("x86-64", events, (Step("touch_new_pages", 9),))
    file = write_scenario(scenario, tmp_path / "in.json")
    replay = "explore", "x86-cet", "--replay", file, "--out", "out"
    perfproof(*replay)
    assert [case["bugs"] for case in results().values()] == [[], ["shared-sample-data"]]
    said = perfproof(*replay, "--known", "none", status=1).stdout
    assert "page faults: the sample's ID: expected" in said


def test_a_run_that_judges_nothing_is_not_green(perfproof, tmp_path):
    idle = Scenario("arm64", (EventPlan("a", "cpu-clock"),), ())
    file = write_scenario(idle, tmp_path / "in.json")
    assert (
        "no sample was judged" in perfproof("explore", "arm64", "--replay", file, status=3).stdout
    )


@pytest.mark.slow
@pytest.mark.parametrize(("name", "is_run"), [("spoil-a-field", True), ("fault-on-demand", False)])
def test_the_summary_counts_the_patchs_lines_and_not_the_topics(perfproof, inputs, name, is_run):
    options = "--patch", inputs / f"{name}.patch", "--seconds", 10, "--seed", 1
    said = perfproof("explore", "arm64", *options).stderr
    ran, places = map(int, re.search(r"(\d+) of the (\d+) places in the changed", said).groups())
    assert bool(ran) == is_run
    assert ran < places


@pytest.mark.slow
def test_a_bug_is_found_and_shrunk(perfproof, results, tmp_path):
    options = "--seconds", 300, "--seed", 1, "--stop-at-first", "--out", "out"
    perfproof("explore", "arm64", *BROKEN, *options, status=1)
    (found,) = (case for case in results().values() if case["status"] == "fail")
    scenario = read_scenario(tmp_path / "out" / found["files"][0])
    (event,) = scenario.events
    assert scenario.abi == "arm32"
    assert len(event.user_registers + event.intr_registers) == 1


@pytest.mark.slow
def test_an_interrupted_run_keeps_what_it_found(family, wait_until, tmp_path):
    argv = [sys.executable, "-m", "harness", "explore", "arm64", *BROKEN, "--seconds=600"]
    with subprocess.Popen([*argv, "--out", tmp_path]) as process:
        file = tmp_path / "results.json"
        wait_until(lambda: file.exists() and '"status": "fail"' in file.read_text())
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    document = json.loads(file.read_text())
    assert (document["exit_code"], document["message"]) == (1, "the run did not finish")
    assert all((tmp_path / name).exists() for case in document["tests"] for name in case["files"])


@pytest.mark.slow
@pytest.mark.usefixtures("tiny_suite")
def test_a_night_explores_and_keeps_its_corpus(perfproof, results, monkeypatch):
    monkeypatch.delenv("PERFPROOF_VERIFY_SAMPLES")
    monkeypatch.setenv("EXPECTED_SAMPLES", "100000")
    perfproof("nightly", "arm64", "--explore-seconds", 15, "--out", "out")
    assert results("out/arm64")["explore"]["samples"]
    assert list(Store().root.glob("corpus/arm64/*.json"))
    perfproof("nightly", "arm64", "--baseline", "out", "--out", "out")
