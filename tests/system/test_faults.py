# SPDX-License-Identifier: GPL-2.0-only
"""A real kernel that faults on demand."""


def test_a_fault_fails_its_own_check_and_no_other(perfproof, inputs, results):
    patch, checks = inputs / "fault-on-demand.patch", inputs / "checks_with_faults.py"
    perfproof("test", "arm64", "--patch", patch, "--out", "out", "--", checks, status=1)
    tests = results()
    reports = {
        "warn": "WARNING: ",
        "oops": "Unable to handle kernel",
        "bug": "kernel BUG at",
        "panic": "Kernel panic - not syncing: on demand",
        "lockup": "soft lockup",
    }
    for fault, report in reports.items():
        faulty = tests[f"test_guest[{fault}]"]
        assert faulty["status"] == "fail"
        assert report in faulty["message"]
        assert "sys_sethostname" in faulty["message"]
        assert faulty["seconds"] < 60
        assert tests[f"test_guest[after-{fault}]"]["status"] == "pass"
    others = {
        name: (test["status"], test["message"]) for name, test in tests.items() if "[" not in name
    }
    assert others["test_warns_amid_other_output"][0] == "fail"
    assert "WARNING: " in others["test_warns_amid_other_output"][1]
    assert others["test_skips"] == ("fail", "no check may skip on the pinned kernel: why not")
    assert others["test_judges_nothing"] == (
        "fail",
        "the check recorded samples and judged none of them",
    )
    assert others["test_hangs"][0] == "fail"
    assert "did not end in 1 s" in others["test_hangs"][1]
    assert others["test_kills_qemu"][0] == "error"
    assert "QEMU was killed by signal 9" in others["test_kills_qemu"][1]
    assert others["test_last"] == ("pass", "")


def test_a_panic_before_init_is_the_kernels_fault(perfproof, inputs, results):
    checks = inputs / "checks_with_faults.py::check_without_init"
    perfproof(
        "test", "arm64", "--out", "out", "--", checks, "-o", "python_functions=check", status=1
    )
    assert "Kernel panic" in results()["check_without_init"]["message"]


def test_selecting_nothing_is_not_a_pass(perfproof):
    perfproof("test", "arm64", "--", "-k", "no_such_check", status=2)
    assert (
        "there is no check nothing"
        in perfproof("test", "arm64", "--check", "nothing", status=2).stderr
    )
