# SPDX-License-Identifier: GPL-2.0-only
"""--perf full and --suite, with a few checks each. tests/selfcheck/ runs the whole suites."""

import json
import shlex
from pathlib import Path

import pytest

MUTANTS = Path(__file__).parents[1] / "selfcheck/mutants"
SELFTESTS = "test", "x86-cet", "--suite", "kselftests"


def test_the_full_perf_unwinds_both_abis(perfproof, results):
    checks = (f"--check=test_dwarf_callchain[cycles-unwound-{abi}]" for abi in ("x86-64", "i386"))
    perfproof("test", "x86-cet", "--perf", "full", *checks, "--out", "out")
    assert [(case["status"], case["samples"] >= 30) for case in results().values()] == [
        ("pass", True)
    ] * 2


def test_each_selftest_case_is_reported_and_compared(perfproof, results, tmp_path):
    perfproof(*SELFTESTS, "--check", "perf_events/mmap", "--out", "out")
    cases = results()
    assert cases["perf_events/mmap[perf_mmap.rb.remap]"]["status"] == "pass"
    assert cases["perf_events/mmap[perf_mmap.aux.remap]"]["status"] == "pass"

    perfproof(*SELFTESTS, "--check", "perf_events/mmap", "--cpu", "zen4", "--out", "out")
    without_aux = results()["perf_events/mmap[perf_mmap.aux.remap]"]
    assert without_aux["message"].startswith("not judged: "), without_aux
    assert "No AUX event found" in (tmp_path / "out" / without_aux["files"][0]).read_text()
    perfproof(*shlex.split(without_aux["repeat"])[1:], "--out", "again")
    said = perfproof("report", "again", "--baseline", "out").stdout
    assert "+kselftests: no change since" in said


def test_perfs_own_tests_run_in_their_root(perfproof, results):
    checks = "--check=Symbols", "--check=perf evlist tests", "--check=x86 hybrid"
    perfproof("test", "x86-cet", "--suite", "perf-test", *checks, "--jobs=1", "--out", "out")
    assert {name: case["status"] for name, case in results().items()} == {
        "Symbols[Symbols]": "pass",
        "Symbols[Kallsyms symbol ends]": "pass",
        "x86 hybrid": "skip",
        "perf evlist tests": "pass",
    }


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("--suite ltp", "--suite is 'ltp'; expected perf-test or kselftests"),
        ("--perf fat", "--perf is 'fat'; expected plain or full"),
        ("-- --perfproof-perf=full", "perf and the results folder before the --"),
        ("--suite kselftests --affected", "cannot be used with --ssh or --affected"),
        ("--suite kselftests -- -k mmap", "choose among its tests with --check"),
        ("--suite kselftests --check mmap", "kselftests has no check mmap"),
    ],
)
def test_a_bad_request_is_named(perfproof, arguments, reason):
    assert reason in perfproof("test", "x86-cet", *arguments.split(), status=2).stderr


@pytest.mark.slow
def test_a_selftest_fails_on_a_broken_kernel_and_can_be_listed(perfproof, results, tmp_path):
    check = "perf_events/sigtrap_threads"
    broken = *SELFTESTS, "--patch", MUTANTS / "arm64/sigtrap-data-stale.patch", "--check", check
    perfproof(*broken, "--out", "out", "--write-known", "known.yaml", status=1)
    case = f"{check}[sigtrap_threads.modify_and_enable_event]"
    assert "Expected ioctl(self->fd, PERF_EVENT_IOC_MODIFY_ATTRIBUTES" in results()[case]["message"]
    perfproof(*broken, "--out", "out", "--known", "known.yaml")
    assert results()[case]["status"] == "xfail"
    assert (
        json.loads((tmp_path / "out/results.json").read_text())["inputs"]["suite"] == "kselftests"
    )


@pytest.mark.slow
def test_a_32_bit_perf_cannot_unwind_without_the_pc(perfproof, results):
    broken = "--without", "arm64-compat-regs", "--perf", "full", "--check", "test_dwarf_callchain"
    perfproof("test", "arm64", *broken, "--out", "out", status=1)
    for name, case in results().items():
        assert case["message"].startswith("DWARF callchain entry") == ("arm32" in name)
