# SPDX-License-Identifier: GPL-2.0-only
"""Work that a check starts and does not wait for."""


def test_started_work_overlaps_and_is_not_forgotten(perfproof, inputs, results):
    checks = inputs / "checks_with_started_work.py"
    perfproof("test", "x86-cet", "--jobs", 1, "--out", "out", "--", checks, status=1)
    tests = results()
    assert len(tests) == 10
    assert {name: test["status"] for name, test in tests.items()} == {
        name: name.split("_")[1] for name in tests
    }
    reasons = {
        "test_error_no_path": "exec(path) cannot take 0 arguments",
        "test_error_nobody_asks": "exec() failed with ENOENT",
        "test_error_nobody_asks_the_observer": "close() failed with EBADF",
        "test_error_never_begins": "never began",
        "test_fail_dies": "the task died in look()",
        "test_fail_for_its_own_reason": "one: expected 2, got 1",
    }
    for name, reason in reasons.items():
        assert reason in tests[name]["message"]
