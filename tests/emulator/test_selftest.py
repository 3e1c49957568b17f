# SPDX-License-Identifier: GPL-2.0-only
"""Linux's own test of shadow stacks. It exits with 0 after a skip, so its output is read."""

import re

import pytest

from harness.build.kselftests import build_selftests
from harness.checks.mismatch import fail
from harness.core.store import Store

SELFTEST_PARTS = [
    "Shadow stack pivot",
    "Shadow stack faults",
    "Shadow stack violation test",
    "Shadow gup test",
    "mprotect() test",
    "Userfaultfd test",
    "Guard gap test, other mapping's gaps",
    "Guard gap test, placement mapping's gaps",
    "Ptrace test",
    "32 bit test",
    "Uretprobe test",
    "Uprobe on CALL test",
]


@pytest.fixture(scope="session")
def selftest(artifacts):
    name = "test_shadow_stack_64"
    (program,) = build_selftests(Store(), artifacts.tree, artifacts.target, "x86", name)
    return program


def selftest_results(linux, selftest, *wrapper):
    done = linux.run(*wrapper, linux.install(selftest), check=False)
    lines = re.findall(r"^\[(OK|FAIL|SKIP)\]\t(.*)", done.text, re.M)
    # Into a pipe, each forked child repeats what its parent had not yet flushed.
    return list(dict.fromkeys(lines)), done.status


def test_shadow_stack_selftest(linux, selftest):
    results, status = selftest_results(linux, selftest)
    expected, failed = [("OK", name) for name in SELFTEST_PARTS], False
    for place, (result, name) in enumerate(results):
        if result == "FAIL":
            fail(f"the selftest fails at: {name}")
            expected, failed = [*expected[:place], (result, name)], True
    assert (results, bool(status)) == (expected, failed)


def test_shadow_stack_selftest_without_userfaultfd(linux, selftest, programs):
    """The selftest stops at its first failure. This reaches the parts after that one."""
    expected = [("OK", name) for name in SELFTEST_PARTS]
    expected[SELFTEST_PARTS.index("Userfaultfd test")] = "SKIP", "Userfaultfd unavailable."
    wrapper = linux.install(programs["no-userfaultfd"])
    assert selftest_results(linux, selftest, wrapper) == (expected, 0)
