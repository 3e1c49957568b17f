# SPDX-License-Identifier: GPL-2.0-only
"""--cpu: one of a target's CPUs, or all of them."""

import json
import subprocess
from xml.etree import ElementTree

import pytest

from harness.core.paths import PROJECT_DATA

DEPTH = "test_sysfs_gives_the_depth_of_the_branch_stack"
CALL_STACK = "test_call_stack_mode_holds_the_open_calls[cycles:u]"
RUNS = ["x86-cet", "x86-cet@sapphire-rapids", "x86-cet@skylake", "x86-cet@zen4"]
SLOW = "test_a_decoded_trace_against_the_cpu[x86-64]"


@pytest.mark.slow
def test_each_cpu_gets_a_column_and_leaves_out_what_it_lacks(perfproof, results, tmp_path):
    checks = "--check", DEPTH, "--check", CALL_STACK
    perfproof("test", "x86-cet", "--cpu", "all", *checks, "--out", "out")
    suites = ElementTree.parse(tmp_path / "out/junit.xml").getroot()
    assert [(s.get("name"), s.get("tests"), s.get("skipped")) for s in suites] == [
        (name, "1" if "zen4" in name else "2", "0") for name in RUNS
    ]
    page = (tmp_path / "out/report.html").read_text()
    assert all(f"<th>{name}<br>" in page for name in RUNS)
    zen4 = json.loads((tmp_path / "out/x86-cet@zen4/results.json").read_text())
    assert list(zen4["left_out"]) == [CALL_STACK]
    assert "AMD PMU driver" in (tmp_path / "out/x86-cet@zen4/console-zen4.log").read_text()

    # Each CPU is held against its own baseline.
    night = "nightly", "--cpu", "zen4", "--check", DEPTH, "--verify-samples", "0"
    done = perfproof(*night, "--baseline", "out", "--out", "night")
    assert "x86-cet@zen4: no change since" in done.stdout
    assert results("night/x86-cet@zen4")[DEPTH]["status"] == "pass"


def test_the_checks_that_a_plain_run_leaves_to_the_night_pass(perfproof, results):
    perfproof("test", "x86-cet", "--out", "out", "--", "-m", "nightly")
    assert results()[SLOW]["status"] == "pass"
    assert {"alder-lake", "sapphire-rapids", "zen4"} <= {case["cpu"] for case in results().values()}


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("run", "x86-cet", "--cpu", "all", "--", "true"), "name one CPU"),
        (("test", "x86-cet", "--cpu", "zen4", "--check", CALL_STACK), "it needs a CPU with"),
        (("test", "x86-cet", "--cpu", "all", "--affected"), "one CPU at a time"),
        (("test", "x86-cet", "--cpu", "all", "--ssh", "root@board"), "--ssh checks one machine"),
        (("nightly", "--cpu", "zen9"), "no usual target has a CPU 'zen9'"),
    ],
)
def test_a_request_that_no_cpu_can_meet_is_refused(perfproof, arguments, complaint):
    done = perfproof(*arguments, status=125 if arguments[0] == "run" else 2)
    assert complaint in done.stdout + done.stderr


def test_make_takes_the_cpu_from_its_command_line_alone():
    def asked(*arguments, **environment):
        rule = "--eval=show: ; @echo $(KERNEL_OPTIONS)"
        command = ["make", "-s", "-C", PROJECT_DATA, rule, "show", *arguments]
        environment = {"PATH": "/usr/bin:/bin", **environment}
        return subprocess.check_output(command, env=environment, text=True).strip()

    assert (asked("CPU=all"), asked(CPU="x86_64")) == ("--cpu all", "")
