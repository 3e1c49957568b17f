# SPDX-License-Identifier: GPL-2.0-only
"""review.txt says what ran, where and on what, and claims no more."""

from harness.report.review import as_review
from harness.results.schema import CheckResult, RunResult

OURS = [{"name": "patches/linux/t/change.patch", "subject": "[PATCH] ours"}]
SERIES = [{"name": "/in/m (mail 1)", "subject": "[PATCH v2] fix"}, {"name": "/in/more.diff"}]


def run(patches, *tests):
    inputs = {
        "target": "x86-cet",
        "cpu": "default",
        "kernel": {"release": "7.3.8", "commit": "a" * 40, "edited": True, "config": "x86+kasan"},
        "topics": {"t": {"change": "project"}},
        "patches": patches,
        "qemu": {"cpus": {"default": "max,pmu=on", "zen4": "EPYC-Genoa,pmu=on"}},
    }
    return RunResult(inputs, list(tests))


def review(*tests):
    text = as_review(run(OURS, *tests), run(OURS + SERIES, *tests), None)
    assert max(map(len, text.splitlines())) <= 72
    return text


def test_one_check_on_another_cpu():
    text = review(CheckResult("test_lbr[a]", "pass", cpu="zen4"), CheckResult("test_no", "skip"))
    assert " ".join(text.split()) == (
        "I tested this series with perfproof: [PATCH v2] fix more.diff"
        " The base was Linux 7.3.8 at commit aaaaaaaaaaaa, with changes that are not committed,"
        " plus 1 patch of perfproof's for t. Its config was x86+kasan."
        " These x86-cet checks ran, without and with the series."
        " The CPUs were emulated by QEMU, and not real hardware."
        " 1 case of 1 check on zen4 (EPYC-Genoa) test_lbr"
        " With the series: 1 pass, 1 skip."
        " No case that passed without it fails with it."
        " Which of its lines ran is not known."
    )


def test_many_checks_are_counted_for_each_cpu():
    many = [CheckResult(f"test_{n}", "pass", cpu="default") for n in range(11)]
    text = review(*many, CheckResult("test_lbr", "pass", cpu="zen4"))
    assert "\n  11 cases of 11 checks on max\n  1 case of 1 check on zen4 (EPYC-Genoa)\n" in text
