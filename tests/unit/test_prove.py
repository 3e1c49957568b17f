# SPDX-License-Identifier: GPL-2.0-only
from dataclasses import replace

import pytest

from harness.commands.prove import topic_objections
from harness.inputs.patches.topics import load_topic
from harness.results.compare import Pair
from harness.results.schema import CheckResult


def pair(before, after, name="test_a[x]", message="x15: wrong"):
    return Pair(
        name, *(status and CheckResult(name, status, 1, message) for status in (before, after))
    )


@pytest.mark.parametrize(
    ("pairs", "objection"),
    [
        ([pair("fail", "pass"), pair("pass", "pass", "test_b")], None),
        ([pair("pass", "pass")], "must fail without"),
        ([pair("error", "pass")], "must fail without"),
        ([pair("fail", "pass", message="kernel fault")], "but not with /x15/"),
        ([pair("fail", "skip")], "must pass with"),
        ([pair("fail", "pass"), pair("fail", "pass", "test_b")], "not listed"),
        ([], "did not run"),
    ],
)
def test_a_proof_needs_the_listed_failures_and_no_others(pairs, objection):
    topic = replace(load_topic("arm64-compat-regs"), fails_without={"test_a": "x15"})
    found = topic_objections(topic, pairs)
    assert [objection in text for text in found] == ([True] if objection else [])


@pytest.mark.parametrize(
    ("before", "after", "fixed", "broken"),
    [
        ("fail", "pass", True, False),
        ("xfail", "xpass", True, False),
        ("fail", "fail", False, False),
        ("skip", "pass", False, False),
        ("pass", "fail", False, True),
        ("pass", "skip", False, True),
        ("pass", None, False, True),
        ("xfail", "fail", False, True),
    ],
)
def test_what_counts_as_fixed_and_as_broken(before, after, fixed, broken):
    assert (pair(before, after).fixed, pair(before, after).broken) == (fixed, broken)
