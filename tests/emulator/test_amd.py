# SPDX-License-Identifier: GPL-2.0-only
"""AMD's core counters and PerfMonV2, and the timer that the model has with them."""

import time

import pytest

from .bare import SCRATCH
from .x86 import (
    APIC_LVT_PMI,
    COUNTER_RANGE,
    CR4_PCE,
    DEBUGCTL,
    EN,
    ENDBR_EN,
    FREEZE_LBRS,
    GP,
    INT,
    KERNEL,
    LBR_FROZEN,
    LVT_NMI,
    NMI,
    U_CET,
    USR,
    Fault,
)

pytestmark = pytest.mark.model("zen4")

SELECT, COUNTER = 0xC0010200, 0xC0010201
STATUS, CONTROL, STATUS_CLEAR, STATUS_SET = range(0xC0000300, 0xC0000304)
CYCLES, INSTRUCTIONS, BRANCHES, MISSES, REF_CYCLES = 0x76, 0xC0, 0xC2, 0xC3, 0x100000120
HOST_ONLY, GUEST_ONLY = 1 << 41, 1 << 40
LVT_TIMER, DEADLINE_MODE, TSC_DEADLINE, INTERRUPTS_ON = 0x832, 1 << 18, 0x6E0, 0x202


def count(cpu, counter, event, overflow_after=0):
    cpu.wrmsr(COUNTER + 2 * counter, -overflow_after % COUNTER_RANGE)
    cpu.wrmsr(SELECT + 2 * counter, event | USR | EN)


def test_the_pmu_is_enumerated(cpu):
    # As the EPYC 9654, without the counters of its fabric and its memory controllers.
    assert cpu.cpuid(0x80000022) == (7, 0x304106 & 0x3FF, 0, 0)
    assert cpu.cpuid(0x80000001)[2] >> 23 & 1
    assert cpu.cpuid(0xA) == (0, 0, 0, 0)
    assert cpu.rdmsr(CONTROL) == 0x3F


def test_a_loop_gives_its_exact_counts(cpu):
    expected = {CYCLES: 300, INSTRUCTIONS: 300, REF_CYCLES: 300, BRANCHES: 100, MISSES: 1, 0x3C: 0}
    for counter, event in enumerate(expected):
        count(cpu, counter, event)
    cpu.run("loop", rcx=100)
    assert [cpu.rdmsr(COUNTER + 2 * n) for n in range(6)] == list(expected.values())
    # The K7's addresses.
    assert (cpu.rdmsr(0xC0010003), cpu.rdmsr(0xC0010007)) == (BRANCHES | USR | EN, 100)
    cpu.change_cr(4, on=CR4_PCE)
    assert cpu.run("rdpmc", rcx=3).rax == 100
    assert [cpu.attempt("rdpmc", rcx=n).fault for n in (6, 1 << 30)] == [GP, GP]


def test_nothing_is_host_or_guest_while_svm_is_off(cpu):
    for counter, bits in enumerate((HOST_ONLY, GUEST_ONLY, 0, 0)):
        count(cpu, counter, INSTRUCTIONS | bits)
    cpu.wrmsr(CONTROL, 0b0111)
    cpu.run("straight")
    assert [cpu.rdmsr(COUNTER + 2 * n) for n in range(4)] == [0, 0, 1500, 0]


def test_the_interrupt_does_not_mask_itself(cpu):
    cpu.enable_pmi()
    cpu.wrmsr(DEBUGCTL, FREEZE_LBRS)
    count(cpu, 5, INSTRUCTIONS | INT, overflow_after=100)
    state = cpu.attempt("straight")
    assert (state.fault, state.rbx, cpu.rdmsr(APIC_LVT_PMI)) == (NMI, 116, LVT_NMI)
    assert cpu.rdmsr(STATUS) == LBR_FROZEN | 1 << 5
    # Linux writes ones to the reserved bits too.
    cpu.wrmsr(STATUS_CLEAR, 2**64 - 1)
    cpu.wrmsr(STATUS_SET, 1)
    assert cpu.rdmsr(STATUS) == 1


def test_intels_msrs_and_ibt_fault(cpu):
    absent = [
        0xC1,
        0x186,
        0x1C8,
        0x309,
        0x345,
        0x38F,
        0x3F1,
        0x600,
        0x14CE,
        SELECT + 12,
        0xC0010320,
    ]
    assert [cpu.attempt("rdmsr", KERNEL, rcx=msr).fault for msr in absent] == [GP] * len(absent)
    assert cpu.try_wrmsr(U_CET, ENDBR_EN) == GP


def test_the_timer_fires_at_its_deadline(cpu):
    cpu.enable_pmi()
    cpu.wrmsr(LVT_TIMER, DEADLINE_MODE | 32)
    far_off = cpu.tsc() + 10**13
    cpu.wrmsr(TSC_DEADLINE, far_off)
    time.sleep(0.01)
    cpu.run("stop", rflags=INTERRUPTS_ON)
    assert cpu.rdmsr(TSC_DEADLINE) == far_off
    soon = cpu.tsc() + 10**8
    cpu.wrmsr(TSC_DEADLINE, soon)
    assert cpu.attempt("wait", rdi=SCRATCH, rflags=INTERRUPTS_ON).fault == Fault(32)
    assert (cpu.tsc() >= soon, cpu.rdmsr(TSC_DEADLINE)) == (True, 0)
