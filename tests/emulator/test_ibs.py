# SPDX-License-Identifier: GPL-2.0-only
"""AMD's instruction-based sampling. Fields are cited by their names in AMD's manual."""

import pytest

from .bare import HIGH, SCRATCH, STACK
from .x86 import GP, KERNEL, LVT_MASKED, LVT_NMI, NMI

pytestmark = pytest.mark.model("zen4")

FETCH_CTL, FETCH_LINEAR, FETCH_PHYSICAL, OP_CTL, OP_RIP, OP_DATA = range(0xC0011030, 0xC0011036)
OP_DATA3, DC_LINEAR, DC_PHYSICAL, IBS_CTL, BRANCH_TARGET = range(0xC0011037, 0xC001103C)
FETCH_EN, FETCH_VAL, FETCH_COMP = 1 << 48, 1 << 49, 1 << 50
L3_MISS_ONLY, OP_EN, OP_VAL = 1 << 16, 1 << 17, 1 << 18
RETURN, TAKEN, MISPREDICTED, BRANCH = 1, 2, 4, 8
LOAD, STORE, BOTH_ADDRESSES = 1, 2, 3 << 17
EXTENDED_FEATURES, EXTENDED_LVT = 0x840, 0x850
SKID = 16


def switch_on(cpu, msr, value, **registers):
    """IBS counts at any privilege level, so the snippet follows the WRMSR, which is the first."""
    registers = {"rcx": msr, "rax": value % HIGH, "rdx": value >> 32} | registers
    return cpu.attempt(registers.pop("snippet", "wrmsr_then_straight"), KERNEL, **registers)


def test_it_is_enumerated(cpu):
    """The leaves are as in InstLatx64's dump of an EPYC 9654."""
    extended_apic_and_ibs = 1 << 3 | 1 << 10
    assert cpu.cpuid(0x80000001)[2] & extended_apic_and_ibs == extended_apic_and_ibs
    assert (cpu.cpuid(0x8000001B), cpu.rdmsr(IBS_CTL)) == ((0xBFF, 0, 0, 0), 1 << 8)
    cpu.enable_pmi()
    assert (cpu.rdmsr(EXTENDED_FEATURES), cpu.rdmsr(EXTENDED_LVT + 3)) == (4 << 16, LVT_MASKED)


def test_the_operation_at_the_end_of_the_period_is_kept_until_it_is_read(cpu):
    assert not switch_on(cpu, OP_CTL, OP_EN | 10).fault
    assert (cpu.rdmsr(OP_CTL), cpu.rdmsr(OP_RIP)) == (
        OP_EN | OP_VAL | 10,
        cpu["straight"] + 3 * 158,
    )
    assert (cpu.rdmsr(OP_DATA) >> 34, cpu.rdmsr(OP_DATA3)) == (0, 0)


def test_the_current_count_shortens_the_period(cpu):
    switch_on(cpu, OP_CTL, OP_EN | 10 | 1 << 20 | (2**20 + 100) << 32)
    assert cpu.rdmsr(OP_RIP) == cpu["straight"] + 3 * 58


def test_a_fetch_has_both_its_addresses(cpu):
    switch_on(cpu, FETCH_CTL, FETCH_EN | 10, snippet=HIGH + cpu["wrmsr_then_straight"])
    sampled = cpu["straight"] + 3 * 158
    assert cpu.rdmsr(FETCH_CTL) & (FETCH_VAL | FETCH_COMP) == FETCH_VAL | FETCH_COMP
    assert (cpu.rdmsr(FETCH_LINEAR), cpu.rdmsr(FETCH_PHYSICAL)) == (HIGH + sampled, sampled)


@pytest.mark.parametrize(
    ("snippet", "branch", "access", "address"),
    [
        ("load", 0, LOAD, HIGH + SCRATCH),
        ("store", 0, STORE, HIGH + SCRATCH),
        ("load_and_store", 0, LOAD | STORE, HIGH + SCRATCH),
        ("near_call", BRANCH | TAKEN, STORE, STACK - 8),
        ("near_ret", BRANCH | TAKEN | RETURN, LOAD, STACK),
    ],
)
def test_an_operation_tells_of_its_branch_and_its_access(cpu, snippet, branch, access, address):
    cpu.write(STACK, cpu["stop"])
    third = OP_EN | 1 | 13 << 32
    switch_on(cpu, OP_CTL, third, snippet="wrmsr_then_jump", rsi=cpu[snippet], rdi=HIGH + SCRATCH)
    assert (cpu.rdmsr(OP_RIP), cpu.rdmsr(OP_DATA) >> 34) == (cpu[snippet], branch)
    assert cpu.rdmsr(BRANCH_TARGET) == (cpu["stop"] if branch else 0)
    assert cpu.rdmsr(OP_DATA3) & (BOTH_ADDRESSES | LOAD | STORE) == BOTH_ADDRESSES | access
    assert (cpu.rdmsr(DC_LINEAR), cpu.rdmsr(DC_PHYSICAL)) == (address, address % HIGH)


def test_the_interrupt_comes_through_its_own_entry_after_a_skid(cpu):
    cpu.enable_pmi()
    cpu.wrmsr(EXTENDED_LVT, LVT_NMI)
    state = switch_on(cpu, OP_CTL, OP_EN | 10)
    assert (state.fault, state.rbx) == (NMI, 159 + SKID)


def test_nothing_misses_the_cache(cpu):
    switch_on(cpu, OP_CTL, OP_EN | L3_MISS_ONLY | 10)
    assert not cpu.rdmsr(OP_CTL) & OP_VAL


@pytest.mark.model("default")
def test_intel_has_none_of_it(cpu):
    cpu.enable_pmi()
    absent = [FETCH_CTL, OP_CTL, IBS_CTL, EXTENDED_LVT]
    assert [cpu.attempt("rdmsr", KERNEL, rcx=msr).fault for msr in absent] == [GP] * len(absent)
