# SPDX-License-Identifier: GPL-2.0-only
"""What a check is told of the CPU, where the target's file is not the whole truth."""

import re
from dataclasses import replace

import pytest

from harness import KernelChoice, RunRequest, build_request, load_target
from harness.core.paths import PROJECT_DATA
from harness.guest.needs import usable_cpu
from harness.vm.boot import boot_spec
from harness.vm.machine import VirtualMachine
from harness.vm.real_cpu import probe_cpu

# The emulated CPU has these, although the target's file does not offer them to checks.
UNCLAIMED = {"stock": {"tsc"}, "sve-pauth": {"shadow-stack"}}
CPUS = [
    pytest.param(name, cpu, marks=[] if cpu in ("default", "zen4") else pytest.mark.slow)
    for name in ("x86-cet", "arm64")
    for cpu in load_target(name).cpus
]


@pytest.mark.parametrize(("target", "cpu"), CPUS)
def test_a_probe_finds_what_the_targets_file_says(target, cpu, tmp_path):
    request = RunRequest(target, KernelChoice())
    artifacts = build_request(request)
    spec = boot_spec(artifacts, cpu, request=request)
    with VirtualMachine(spec, tmp_path / "log") as machine, machine.connection() as ssh:
        found = probe_cpu(lambda argv, stdin=b"": ssh.run(argv, stdin=stdin, timeout=60).stdout)
    declared = artifacts.target.cpu(cpu)
    settled = set() if "hybrid" in declared.has else {"pmu", "precise", "branch-stack"}
    # IBS takes precise events too, so that opening one tells nothing of PEBS.
    settled -= {"precise"} if "ibs" in declared.has else set()
    assert not found.unknown & {*settled, "shadow-stack", "trace", "ibs", "hybrid"}
    there = declared.has | UNCLAIMED.get(cpu, set())
    assert found.has == there - found.unknown - {"exact-counts"}
    assert found.branches == (declared.branches if "branch-stack" in found.has else 0)


def test_a_capability_without_its_driver_is_not_offered(tmp_path):
    artifacts = build_request(RunRequest("x86-cet", KernelChoice()))
    whole = usable_cpu(artifacts, "default").has
    assert whole == artifacts.target.cpu("default").has
    config = tmp_path / "config"
    config.write_text(artifacts.config.read_text().replace("CONFIG_X86_USER_SHADOW_STACK=y", ""))
    assert whole - usable_cpu(replace(artifacts, config=config), "default").has == {"shadow-stack"}


@pytest.mark.slow
def test_random_programs_run_on_a_kernel_without_shadow_stacks(perfproof, debian_kernel, results):
    image, package = debian_kernel("6.1", "cloud-amd64")
    kernel = "--kernel-image", image, "--modules", package
    case = "test_random_program_against_the_cpu[cpu-clock-x86-64]"
    perfproof("test", "x86-cet", *kernel, "--check", case, "--out", "out")
    assert results()[case]["status"] == "pass"


def test_what_has_crashed_a_kernel_is_not_run_over_ssh_unasked(perfproof):
    mutants = (path.read_text() for path in PROJECT_DATA.glob("tests/selfcheck/mutants/*/*.patch"))
    crashing = "".join(text for text in mutants if "Ends-in: a kernel fault" in text)
    known = {*re.findall(r"^Caught-by: (\w+)", crashing, re.M)}
    listed = perfproof("test", "x86-cet", "--", "--collect-only", "-m", "may_crash").stdout
    assert known
    assert known <= {*re.findall(r"test_\w+", listed)}
