# SPDX-License-Identifier: GPL-2.0-only
"""The PMU's counters and its interrupt."""

import pytest

from .bare import SCRATCH, UNMAPPED
from .x86 import (
    APIC_LVT_PMI,
    BRANCH_MISSES,
    BRANCHES,
    COUNTER_RANGE,
    COUNTERS_FROZEN,
    CR4_PCE,
    CYCLES,
    DEBUGCTL,
    EN,
    FIXED0,
    FIXED_CTRL,
    FREEZE_PERFMON,
    GLOBAL_CTRL,
    GLOBAL_INUSE,
    GLOBAL_STATUS,
    GP,
    INSTRUCTIONS,
    INT,
    KERNEL,
    LVT_MASKED,
    LVT_NMI,
    MISC_ENABLE,
    NMI,
    OS,
    PEBS_INDEX,
    PERF_CAPABILITIES,
    REF_CYCLES,
    RF,
    STATUS_RESET,
    STATUS_SET,
    TF,
    USER32,
    USER64,
    USER_DATA,
    USR,
    counter_msr,
    event_select_msr,
)

TURNS = 100_003
DEFAULT_SKID = 16
CACHE_EVENTS = 0b11000


def test_counters_are_enumerated(cpu):
    # Version 6; eight counters of 48 bits; fixed counters 0-2 and 4-6; no AnyThread.
    assert cpu.cpuid(0xA) == (0x07300806, CACHE_EVENTS, 0x77, 0x8603)
    assert cpu.cpuid(7, 1)[0] >> 8 & 1
    assert cpu.cpuid(0x23, 1) == (0xFF, 0x77, 0, 0)
    assert cpu.rdmsr(GLOBAL_CTRL) == 0xFF
    # Darkmont's, without the cache events and LBR inserts.
    assert cpu.cpuid(0x23, 3)[0] == 0x1F7F & ~CACHE_EVENTS & ~0x1000


def test_misc_enable_says_that_there_is_no_debug_store(cpu):
    assert cpu.rdmsr(MISC_ENABLE) == 0x1881
    cpu.wrmsr(MISC_ENABLE, 1)
    assert cpu.rdmsr(MISC_ENABLE) == 0x1881


def test_msrs_of_other_pmus_fault(cpu):
    absent = [0xC9, 0x18E, 0x1A6, 0x1C8, 0x1C9, 0x30C, 0x329, 0x3F1, 0x3F2, 0x3F6, 0x4C9, 0x600]
    for msr in (*absent, 0x680, 0x6C0, 0xDC0, 0x1902, 0x1920, 0x198C):
        faults = cpu.attempt("rdmsr", KERNEL, rcx=msr).fault, cpu.try_wrmsr(msr, 0)
        assert faults == (GP, GP), hex(msr)


@pytest.mark.parametrize("beside_another", [False, True])
def test_the_wrmsr_that_enables_a_counter_counts(cpu, beside_another):
    cpu.count(1, INSTRUCTIONS, OS * beside_another)
    cpu.run("kernel_loop", KERNEL, rsi=event_select_msr(0), rax=INSTRUCTIONS | OS | EN, rdi=1)
    # With one turn of three, and two that clear the value for the WRMSR that ends it.
    assert cpu.counter(0) == 1 + 3 + 2


def test_no_pmi_comes_just_after_mov_ss(start_cpu):
    cpu = start_cpu("pmu-skid=0")
    cpu.enable_pmi()
    cpu.count(0, INSTRUCTIONS, USR | INT, overflow_after=1)
    state = cpu.attempt("mov_ss", rax=USER_DATA)
    assert (state.fault, state.rbx) == (NMI, 1)


@pytest.mark.parametrize("cs", [USER64, USER32])
@pytest.mark.parametrize(
    "options", [(), ("-accel", "tcg,one-insn-per-tb=on"), ("-icount", "shift=0")], ids="".join
)
def test_loop_gives_its_exact_counts(start_cpu, cs, options):
    cpu = start_cpu(arguments=options)
    expected = {
        INSTRUCTIONS: 3 * TURNS,
        CYCLES: 3 * TURNS,
        REF_CYCLES: 3 * TURNS,
        BRANCHES: TURNS,
        BRANCH_MISSES: 1,
    }
    for counter, event in enumerate(expected):
        cpu.count(counter, event)
    cpu.run("loop", cs, rcx=TURNS)
    assert {event: cpu.counter(counter) for counter, event in enumerate(expected)} == expected


def test_a_counter_mask_sees_one_event_in_a_cycle(cpu):
    at_least, fewer_than = (lambda n: n << 24), (lambda n: n << 24 | 1 << 23)
    for counter, mask in enumerate((at_least(1), at_least(2), fewer_than(2))):
        cpu.count(counter, BRANCHES | mask)
    cpu.run("loop", rcx=10)
    assert [cpu.counter(counter) for counter in range(3)] == [10, 0, 30]


def test_fixed_counters(cpu):
    cpu.wrmsr(FIXED_CTRL, 0x2220222)
    cpu.wrmsr(GLOBAL_CTRL, 0x77 << FIXED0)
    cpu.run("loop", rcx=10)
    assert [cpu.counter(FIXED0 + n) for n in (0, 1, 2, 4, 5, 6)] == [30, 30, 30, 1, 9, 30]


@pytest.mark.parametrize(
    ("snippet", "registers", "instructions", "branches"),
    [
        ("straight", {}, 1500, 0),
        ("rep_stos", {"rcx": 70_000, "rdi": SCRATCH}, 1, 0),
        ("rep_stos", {"rcx": 0}, 1, 0),
        ("pause", {}, 1, 0),
        ("three_then_load", {"rdi": SCRATCH}, 5, 0),
        ("three_then_load", {"rdi": UNMAPPED}, 3, 0),
        ("near_call", {"rsp": UNMAPPED}, 0, 0),
        ("straight", {"rflags": 2 | TF}, 1, 0),
        ("int_32", {}, 1, 1),
        ("syscall", {}, 1, 1),
        ("sysenter", {}, 1, 1),
    ],
)
def test_only_retired_instructions_count(cpu, snippet, registers, instructions, branches):
    cpu.set_system_call_entry("straight")
    cpu.count(0, INSTRUCTIONS)
    cpu.count(1, BRANCHES)
    cpu.attempt(snippet, **registers)
    assert (cpu.counter(0), cpu.counter(1)) == (instructions, branches)


def test_every_kind_of_branch_counts(cpu, run_path):
    for counter, event in enumerate((INSTRUCTIONS, BRANCHES, BRANCH_MISSES)):
        cpu.count(counter, event)
    run_path(cpu)
    # Missed: two forward branches that are taken, and two backward ones that are not.
    assert [cpu.counter(counter) for counter in range(3)] == [15, 12, 4]


def test_privilege_filters(cpu):
    cpu.set_system_call_entry("kernel_loop")
    cpu.wrmsr(GLOBAL_CTRL, 0)
    for counter, flags in enumerate((USR, OS, USR | OS, 0)):
        cpu.count(counter, BRANCHES, flags)
    # The counters are on for seven branches in the kernel, and then for five outside.
    cpu.run("syscall", rsi=GLOBAL_CTRL, rax=0xF, rdi=7)
    assert [cpu.counter(counter) for counter in range(4)] == [0, 7, 7, 0]
    cpu.wrmsr(GLOBAL_CTRL, 0b1001)
    cpu.run("loop", rcx=5)
    assert [cpu.counter(counter) for counter in range(4)] == [5, 7, 7, 0]


def test_counter_needs_both_enable_bits(cpu):
    cpu.count(0, INSTRUCTIONS)
    cpu.wrmsr(event_select_msr(1), INSTRUCTIONS | USR)
    cpu.wrmsr(GLOBAL_CTRL, 0b10)
    cpu.run("straight")
    assert (cpu.counter(0), cpu.counter(1)) == (0, 0)
    assert cpu.rdmsr(GLOBAL_INUSE) == 0b11


def test_older_msr_addresses(cpu):
    cpu.wrmsr(0xC1 + 2, 0x1_8000_0000)
    assert cpu.counter(2) == 0xFFFF_8000_0000
    cpu.wrmsr(0x4C1 + 2, 0x1_8000_0000)
    cpu.wrmsr(0x186 + 2, INSTRUCTIONS)
    cpu.wrmsr(0x309 + 1, 77)
    assert cpu.counter(2) == 0x1_8000_0000
    assert (cpu.rdmsr(event_select_msr(2)), cpu.counter(FIXED0 + 1)) == (INSTRUCTIONS, 77)


def test_reserved_bits_and_read_only_msrs(cpu):
    writes = [
        (counter_msr(0), COUNTER_RANGE),
        (event_select_msr(0), 1 << 32),
        (GLOBAL_CTRL, 1 << 8),
        (GLOBAL_CTRL, 1 << FIXED0 + 3),
        (FIXED_CTRL, 1 << 12),
        (GLOBAL_STATUS, 0),
        (PERF_CAPABILITIES, 0),
        *((DEBUGCTL, 1 << bit) for bit in (2, 3, 7, 14, 16, 32)),
        *((msr, 1 << bit) for msr in (STATUS_RESET, STATUS_SET) for bit in (8, FIXED0 + 3, 48)),
        (STATUS_SET, 1 << 63),
        *((PEBS_INDEX, 1 << bit) for bit in (0, 27, 33, 63)),
    ]
    assert [cpu.try_wrmsr(*write) for write in writes] == [GP] * len(writes)


def test_rdpmc(cpu):
    cpu.count(3, INSTRUCTIONS)
    cpu.wrmsr(counter_msr(FIXED0 + 2), 0x1234_0000_5678)
    assert cpu.attempt("rdpmc", rcx=3).fault == GP
    cpu.change_cr(4, on=CR4_PCE)
    state = cpu.run("rdpmc_twice", rcx=3)
    assert (state.rbx, state.rax) == (0, 6)
    state = cpu.run("rdpmc", rcx=1 << 30 | 2)
    assert (state.rdx, state.rax) == (0x1234, 0x5678)
    for missing in (8, 32, 1 << 30 | 3, 1 << 30 | 7):
        assert cpu.attempt("rdpmc", rcx=missing).fault == GP


def test_overflow_sets_a_status_bit(cpu):
    cpu.enable_pmi()
    cpu.count(2, INSTRUCTIONS, overflow_after=1500)
    cpu.count(3, INSTRUCTIONS, overflow_after=1501)
    cpu.run("straight")
    assert (cpu.rdmsr(GLOBAL_STATUS), cpu.counter(2)) == (1 << 2, 0)
    cpu.wrmsr(STATUS_SET, 1 << 5)
    cpu.wrmsr(STATUS_RESET, 1 << 2)
    assert cpu.rdmsr(GLOBAL_STATUS) == 1 << 5


@pytest.mark.parametrize("skid", [0, 1, None, 700])
def test_nmi_comes_after_the_skid(start_cpu, skid):
    cpu = start_cpu("" if skid is None else f"pmu-skid={skid}")
    skid = DEFAULT_SKID if skid is None else skid
    for period in (1, 2, 511, 512, 513, 777):
        cpu.enable_pmi()
        cpu.count(0, INSTRUCTIONS, USR | INT, overflow_after=period)
        state = cpu.attempt("straight")
        assert (state.fault, state.rbx) == (NMI, period + skid)
        assert state.rip == cpu["straight"] + 3 * (period + skid)
        assert not state.rflags & RF
        assert (cpu.rdmsr(GLOBAL_STATUS), cpu.counter(0)) == (1, skid)


def test_branch_overflow_is_as_exact(cpu):
    cpu.enable_pmi()
    cpu.count(0, BRANCHES, USR | INT, overflow_after=1000)
    cpu.count(1, INSTRUCTIONS)
    assert cpu.attempt("loop", rcx=TURNS).fault == NMI
    assert cpu.counter(1) == 3 * 1000 + DEFAULT_SKID


def test_fixed_counter_interrupts(cpu):
    cpu.enable_pmi()
    cpu.wrmsr(counter_msr(FIXED0 + 1), COUNTER_RANGE - 100)
    cpu.wrmsr(FIXED_CTRL, 0xA0)
    cpu.wrmsr(GLOBAL_CTRL, 1 << FIXED0 + 1)
    state = cpu.attempt("straight")
    assert (state.fault, state.rbx) == (NMI, 100 + DEFAULT_SKID)
    assert cpu.rdmsr(GLOBAL_STATUS) == 1 << FIXED0 + 1


def test_skid_runs_on_into_the_kernel(cpu):
    cpu.enable_pmi()
    cpu.set_system_call_entry("straight")
    cpu.count(0, INSTRUCTIONS, USR | INT, overflow_after=1)
    state = cpu.attempt("syscall")
    assert (state.fault, state.cs, state.rbx) == (NMI, KERNEL, DEFAULT_SKID)


@pytest.mark.parametrize(("cleared", "fault"), [(1, None), (2, NMI)])
def test_clearing_the_status_bit_cancels_the_interrupt(cpu, cleared, fault):
    cpu.enable_pmi()
    cpu.set_system_call_entry("wrmsr_then_straight")
    cpu.count(0, INSTRUCTIONS, USR | INT, overflow_after=1)
    assert cpu.attempt("sysenter", rcx=STATUS_RESET, rax=cleared).fault == fault


def test_hlt_cuts_the_skid_short(cpu):
    cpu.enable_pmi()
    cpu.wrmsr(GLOBAL_CTRL, 0)
    cpu.count(0, INSTRUCTIONS, OS | INT, overflow_after=2)
    state = cpu.attempt("halt", KERNEL, rcx=GLOBAL_CTRL, rax=1)
    assert (state.fault, state.rip) == (NMI, cpu["halt_end"])


def test_pmi_masks_its_lvt_entry(cpu):
    cpu.enable_pmi()
    cpu.count(0, INSTRUCTIONS, USR | INT, overflow_after=10)
    state = cpu.attempt("straight")
    assert (state.fault, cpu.rdmsr(APIC_LVT_PMI)) == (NMI, LVT_NMI | LVT_MASKED)
    cpu.count(0, INSTRUCTIONS, USR | INT, overflow_after=10)
    state = cpu.resume(state)
    assert (state.fault, state.rbx) == (None, 1500)


def test_counters_freeze_on_pmi(cpu):
    cpu.enable_pmi()
    cpu.wrmsr(DEBUGCTL, FREEZE_PERFMON)
    cpu.count(0, INSTRUCTIONS, USR | INT, overflow_after=10)
    cpu.count(1, INSTRUCTIONS)
    cpu.resume(cpu.attempt("straight"))
    assert (cpu.counter(1), cpu.rdmsr(GLOBAL_STATUS)) == (10 + DEFAULT_SKID, COUNTERS_FROZEN | 1)
    cpu.wrmsr(STATUS_RESET, COUNTERS_FROZEN)
    cpu.run("straight")
    assert cpu.counter(1) == 10 + DEFAULT_SKID + 1500


def test_code_is_instrumented_only_where_the_pmu_looks(start_cpu, tmp_path):
    log = tmp_path / "ops"
    cpu = start_cpu(arguments=["-d", "op", "-D", log])
    cpu.run("loop", rcx=2)
    cpu.count(0, BRANCHES)
    cpu.run("loop", KERNEL, rcx=2)
    assert "call pmu_" not in log.read_text()
    cpu.run("loop", rcx=2)
    assert "call pmu_" in log.read_text()
