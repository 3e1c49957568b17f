# SPDX-License-Identifier: GPL-2.0-only
"""What other people's tests print, as cases. Nothing that is cut short or unexplained passes."""

import pytest

from harness.suite.outside import kselftests, perf_test


def brief(outcomes):
    return [(outcome.case, outcome.status) for outcome in outcomes]


@pytest.mark.parametrize(
    ("output", "status", "expected"),
    [
        ("1..2\nok 1 a\nnot ok 2 b\n", 1, [("a", "pass"), ("b", "fail")]),
        ("1..1\nok 1 a # SKIP no such CPU\n", 0, [("a", "skip")]),
        ("1..2\nok 1 a\n", 0, [("a", "pass"), ("", "fail")]),
        ("1..1\nok 1 a\nSegmentation fault\n", 139, [("a", "pass"), ("", "fail")]),
        ("1..0 # SKIP not here\n", 0, [("", "skip")]),
        ("[OK]\ta\n[OK]\ta\n[SKIP]\tb\n", 0, [("a", "pass"), ("b", "skip")]),
        ("", 0, [("", "pass")]),
        ("", 4, [("", "skip")]),
        ("", 127, [("", "fail")]),
    ],
)
def test_a_selftests_forms(output, status, expected):
    assert brief(kselftests.outcomes_in(output, status)) == expected


def test_each_part_of_a_perf_test_has_its_own_result_and_reason():
    output = (
        "  5.1: One:\n  5.1: One   : Running (1 active)\nfine\n  5.1: One   : Ok\n"
        "  5.2: Two:\npart [Skipped]\npart [Failed: no samples]\nend\n  5.2: Two   : FAILED!\n"
        "  5.3: Three : Skip (no such PMU)\n  5.4: Four:\n"
    )
    outcomes = perf_test.outcomes_in(output, {f"5.{n}": str(n) for n in range(1, 5)})
    assert [(each.status, each.reason) for each in outcomes] == [
        ("pass", "fine"),
        ("fail", "part [Failed: no samples]"),
        ("skip", "no such PMU"),
        ("fail", "perf test ended without a result for it"),
    ]
