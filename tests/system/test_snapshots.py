# SPDX-License-Identifier: GPL-2.0-only
"""A restored guest against a booted one."""

import pytest

from harness.inputs.choice import KernelChoice
from harness.vm.shortcut import Shortcut

# Between them they use each part of the CPU's state that a snapshot must carry.
CHECKS = {
    "arm64": "test_interrupt_registers_alone or vg_follows or authentication or kernel_thread",
    "x86-cet": "test_ssp_equals_rdssp or test_large_pebs or test_record_b or the_intel_driver",
}


@pytest.mark.parametrize("target", CHECKS)
@pytest.mark.slow
def test_checks_give_the_same_verdicts(perfproof, results, tmp_path, target):
    verdicts = {}
    for guests in ("shared", "restored"):
        selection = "-k", CHECKS[target], f"--perfproof-guests={guests}"
        perfproof("test", target, "--out", guests, "--", *selection)
        verdicts[guests] = {name: test["status"] for name, test in results(guests).items()}
    assert verdicts["restored"] == verdicts["shared"]
    assert (tmp_path / "restored/console.log").read_text().count("perfproof: ready") > 2


def test_each_run_is_fresh_and_has_its_own_keys(perfproof):
    script = "ls; touch left; cat .ssh/authorized_keys /proc/sys/kernel/random/uuid"
    first, second = (perfproof("run", "arm64", "--", "sh", "-c", script).stdout for _ in range(2))
    assert len(first.splitlines()) == len(second.splitlines()) == 2
    assert not set(first.splitlines()) & set(second.splitlines())


def test_a_warm_run_restores_and_imports_no_build(perfproof, monkeypatch):
    perfproof("run", "arm64", "--", "true")
    assert Shortcut("arm64", KernelChoice(), "default").recall().snapshot
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imports = perfproof("run", "arm64", "--", "true").stderr.split()
    assert "paramiko" in imports
    assert not {"harness.build", "harness.core.yamlfile", "elftools", "pytest", "numpy"} & set(
        imports
    )
