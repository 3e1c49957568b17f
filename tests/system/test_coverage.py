# SPDX-License-Identifier: GPL-2.0-only
"""perfproof coverage and test --affected, on arm64 with a suite of three checks."""

import json
import re
from difflib import unified_diff

import pytest

from harness import RunRequest
from harness.vm.prepare import build_request

COUNTING = """
from harness import Stage, assert_value

def test_shares_its_recording(guest):
    test_pc(guest)

def test_counts(guest):
    stage = Stage(guest, "arm64")
    actor = stage.actor()
    event = stage.open(stage.ticks(), actor)
    actor.tick(3)
    assert_value("the count", event.count(), 3)
"""
REGS = "arch/arm64/kernel/perf_regs.c"


@pytest.fixture
def suite(tiny_suite, tmp_path):
    """Its path makes it a suite of which nothing is remembered yet."""
    sampling = tiny_suite.read_text().partition("def test_long")[0]
    tiny_suite.write_text(f"{sampling}{COUNTING}\n# {tmp_path.stat().st_ctime_ns} {tmp_path}\n")


def lines_of(lcov, path):
    record = lcov.partition(f"SF:{path}\n")[2].partition("end_of_record")[0]
    return {int(line): int(count) for line, count in re.findall(r"DA:(\d+),(\d+)", record)}


def test_each_line_has_the_checks_that_reached_it(perfproof, suite, tmp_path):
    assert (
        "lines  kernel/events/\n" in perfproof("coverage", "arm64", "--out=out", "--jobs=1").stdout
    )
    lcov, page = ((tmp_path / "out" / name).read_text() for name in ("lcov.info", "coverage.html"))
    assert {0, 2} == set(lines_of(lcov, REGS).values())
    assert max(lines_of(lcov, "kernel/events/core.c").values()) == 4, "three checks and the boot"

    def checks_at(text):
        number = re.search(rf'href="#(checks-\d+)".*{re.escape(text)}', page)[1]
        return re.search(rf'id="{number}">(.*)</p>', page)[1]

    assert checks_at("return regs-&gt;regs[idx];") == "test_pc, test_shares_its_recording"
    assert checks_at("filter_match_preds(event-&gt;filter, record)") == "test_counts"
    assert re.search(r"never ran.*return regs-&gt;sp;", page)

    perfproof("test", "arm64", "--out", "out", "--check", "test_counts")
    assert not (tmp_path / "out/lcov.info").exists()


@pytest.mark.slow
def test_only_the_checks_that_reach_a_change_run(perfproof, suite, results, inputs, tmp_path):
    affected = "test", "arm64", "--affected", "--out", "out"
    perfproof("test", "arm64", "--out", "out", "--jobs=1")

    done = perfproof(*affected, "--without", "arm64-compat-regs", status=1)
    assert "--affected left out 1 cases" in done.stdout
    assert [(name, test["status"]) for name, test in results().items()] == [
        ("test_pc", "fail"),
        ("test_shares_its_recording", "fail"),
    ]
    assert list(json.loads((tmp_path / "out/results.json").read_text())["left_out"]) == [
        "test_counts"
    ]

    done = perfproof(*affected, "--patch", inputs / "fault-on-demand.patch")
    assert "kernel/sys.c has changed, which is not a C file of the perf code" in done.stderr
    assert len(results()) == 3


@pytest.mark.slow
def test_a_change_that_no_check_reaches_is_said_and_booted(perfproof, suite, results, tmp_path):
    path, head = (
        "kernel/events/uprobes.c",
        "int uprobe_pre_sstep_notifier(struct pt_regs *regs)\n{\n",
    )
    old = build_request(RunRequest("arm64")).tree.read(path).decode()
    new = old.replace(head, f"{head}\tbarrier();\n")
    diff = unified_diff(old.splitlines(True), new.splitlines(True), f"a/{path}", f"b/{path}")
    (tmp_path / "edit.patch").write_text("".join(diff))
    perfproof("test", "arm64", "--out", "out", "--jobs=1")

    done = perfproof("test", "arm64", "--affected", "--out", "out", "--patch", "edit.patch")
    assert "No check reaches the changed code" in done.stderr
    assert [test["status"] for test in results().values()] == ["pass"]
