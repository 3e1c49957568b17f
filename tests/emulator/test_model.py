# SPDX-License-Identifier: GPL-2.0-only
"""What the CPU model announces, and how it refuses what is not emulated."""

import time

import pytest

from harness.core.process import capture

from .x86 import CET_S, CET_U, ENDBR_EN, GP, KERNEL, LBR_STATE, S_CET, SH_STK_EN, U_CET, UD


@pytest.mark.parametrize(
    ("properties", "complaint"),
    [
        ("avx512f=on", "avx512f"),
        ("pmu-model=nehalem", "there is no pmu-model 'nehalem'"),
        ("pmu-lbr-depth=12", "pmu-lbr-depth must be 8, 16, 24 or 32"),
    ],
)
def test_qemu_does_not_start_with(qemu_command, properties, complaint):
    done = capture(qemu_command(properties), check=False, timeout=60)
    assert done.returncode == 1
    assert complaint in done.stderr.decode()


def test_guest_cannot_enable_supervisor_shadow_stacks(cpu):
    assert not cpu.output
    assert (cpu.try_wrmsr(S_CET, SH_STK_EN), cpu.rdmsr(S_CET)) == (GP, 0)
    assert "warning: TCG doesn't support supervisor shadow stacks" in cpu.output


@pytest.mark.parametrize(
    ("model", "signature", "counters", "lbr"),
    [
        ("sapphire-rapids", 0x806F8, (0x08300805, 0x18, 15, 0x8604), (0x8000000B, 7, 5, 0)),
        ("skylake", 0x50654, (0x07300404, 0x18, 0, 0x603), None),
    ],
)
def test_intels_other_models_are_enumerated(start_cpu, model, signature, counters, lbr):
    """As the Xeon w7-2475X and Skylake-X, without cache events and timed branches."""
    cpu = start_cpu(model=model)
    assert (cpu.cpuid(1)[0], cpu.cpuid(0xA)) == (signature, counters)
    assert cpu.cpuid(0)[0] == (0x1C if lbr else 0x16)
    assert not lbr or cpu.cpuid(0x1C) == lbr


@pytest.mark.parametrize("model", ["default", "sapphire-rapids", "skylake", "zen4", "alder-lake"])
def test_cpuid_has_what_the_target_says(start_cpu, artifacts, model):
    cpu = start_cpu(model=model)
    _, ebx, ecx, edx = cpu.cpuid(7)
    announced = {"avx": ebx >> 5 & 1, "shadow-stack": ecx >> 7 & 1, "ibt": edx >> 20 & 1}
    announced |= {"trace": ebx >> 25 & 1, "hybrid": edx >> 15 & 1}
    announced["ibs"] = cpu.cpuid(0x80000001)[2] >> 10 & 1
    listed = artifacts.target.cpu(model).has
    assert announced == {name: name in listed for name in announced}


@pytest.mark.parametrize("instruction", ["setssbsy", "clrssbsy"])
def test_supervisor_instructions_are_undefined(cpu, instruction):
    cpu.enable_shadow_stack()
    assert cpu.attempt(instruction, KERNEL).fault == UD


@pytest.mark.parametrize(
    ("properties", "missing"),
    [
        ("", set()),
        ("cet-ss=off", {"cet-ss"}),
        ("cet-ibt=off", {"cet-ibt"}),
        ("cet-ss=off,cet-ibt=off", {"cet-ss", "cet-ibt"}),
        ("arch-lbr=off", {"arch-lbr"}),
        ("pmu=off", {"pmu", "pdcm", "arch-lbr"}),
    ],
)
def test_features_can_be_turned_off(start_cpu, properties, missing):
    cpu = start_cpu(properties)
    _, _, ecx, edx = cpu.cpuid(7)
    announced = {
        "cet-ss": ecx >> 7 & 1,
        "cet-ibt": edx >> 20 & 1,
        "arch-lbr": edx >> 19 & 1,
        "pdcm": cpu.cpuid(1)[2] >> 15 & 1,
        "pmu": cpu.cpuid(0xA)[0],
    }
    assert {name for name, value in announced.items() if not value} == missing
    has_cet = not {"cet-ss", "cet-ibt"} <= missing
    components = (CET_U | CET_S) * has_cet | LBR_STATE * ("arch-lbr" not in missing)
    assert cpu.cpuid(0xD, 1)[2] == components
    for feature, bit in (("cet-ss", SH_STK_EN), ("cet-ibt", ENDBR_EN)):
        assert cpu.try_wrmsr(U_CET, bit) == (GP if feature in missing else None)


def test_tsc_runs_at_the_announced_rate(cpu):
    def read_tsc():
        before = time.monotonic_ns()
        state = cpu.run("rdtsc")
        return before, state.rdx << 32 | state.rax, time.monotonic_ns()

    denominator, numerator, crystal_hz, _ = cpu.cpuid(0x15)
    assert crystal_hz * numerator // denominator == 10**9
    first = read_tsc()
    time.sleep(0.1)
    second = read_tsc()
    assert second[0] - first[2] <= second[1] - first[1] <= second[2] - first[0]


@pytest.mark.parametrize("state", ["on", "off"])
def test_older_machine_types_can_keep_xsaves_from_a_stock_model(start_cpu, state):
    cpu = start_cpu(arguments=["-cpu", f"max,x-tcg-xsaves={state}"])
    xsaves, shadow_stacks = cpu.cpuid(0xD, 1)[0] >> 3 & 1, cpu.cpuid(7)[2] >> 7 & 1
    assert [xsaves, shadow_stacks] == [state == "on"] * 2
