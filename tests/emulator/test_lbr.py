# SPDX-License-Identifier: GPL-2.0-only
"""Architectural last branch records."""

import pytest

from .bare import SCRATCH, STACK, UNMAPPED
from .x86 import (
    ALL_ONES,
    APIC_ICR,
    BRANCH_TYPES,
    BRANCHES,
    DB,
    DEBUGCTL,
    FREEZE_LBRS,
    GLOBAL_STATUS,
    GP,
    ICR_SMI,
    INT,
    KERNEL,
    LBR_ALL_TYPES,
    LBR_CALL_STACK,
    LBR_CTL,
    LBR_DEPTH,
    LBR_EN,
    LBR_FROM,
    LBR_FROZEN,
    LBR_INFO,
    LBR_OS,
    LBR_STATE,
    LBR_TO,
    LBR_USR,
    LER_FROM,
    LER_TO,
    SPARE,
    STATUS_RESET,
    STATUS_SET,
    TF,
    USER32,
    USER64,
    USER_DATA,
    USR,
    XSS,
    branch,
    lbr_filter,
)

USER_BRANCHES = LBR_EN | LBR_USR | LBR_ALL_TYPES
NEAR_TYPES = LBR_ALL_TYPES & ~lbr_filter("other")
# The taken branches of `path`: label, type, and whether it goes forward against the prediction.
PATH = [
    ("path_cond", "cond", True),
    ("path_rel_jmp", "rel_jmp", False),
    ("path_ind_jmp", "ind_jmp", False),
    ("path_rel_call", "rel_call", False),
    ("path_ret1", "ret", False),
    ("path_ind_call", "ind_call", False),
    ("path_ret2", "ret", False),
    ("path_loop", "cond", False),
    ("path_jrcxz", "cond", True),
    ("path_far_jmp", "other", False),
]


def path_branches(cpu, types=BRANCH_TYPES):
    entry = [branch(ALL_ONES, cpu["path"], "other")] if "other" in types else []
    return entry + [
        branch(cpu[label], cpu[f"{label}_to"], kind, missed)
        for label, kind, missed in PATH
        if kind in types
    ]


def jumps(cpu, numbers):
    return [branch(cpu["jumps"] + 4 * n, cpu["jumps"] + 4 * n + 4, "rel_jmp") for n in numbers]


def test_lbr_is_enumerated(cpu):
    # Depths 8, 16, 32; linear addresses; both filters and call stacks; mispredict and type fields.
    assert cpu.cpuid(0x1C) == (0x8000000B, 0b111, 0b101, 0)
    assert (cpu.rdmsr(LBR_DEPTH), cpu.try_wrmsr(LBR_DEPTH, 24)) == (32, GP)


@pytest.mark.parametrize("cs", [USER64, USER32])
def test_path_through_every_kind_of_branch(cpu, run_path, cs):
    cpu.wrmsr(LBR_CTL, USER_BRANCHES)
    run_path(cpu, cs)
    assert cpu.branches() == path_branches(cpu)


@pytest.mark.parametrize("kind", BRANCH_TYPES)
def test_type_filter(cpu, run_path, kind):
    cpu.wrmsr(LBR_CTL, LBR_EN | LBR_USR | lbr_filter(kind))
    run_path(cpu)
    assert cpu.branches() == path_branches(cpu, [kind])


@pytest.mark.parametrize("missing", [LBR_EN, LBR_USR])
def test_nothing_is_recorded_without(cpu, run_path, missing):
    cpu.wrmsr(LBR_CTL, USER_BRANCHES & ~missing)
    run_path(cpu)
    assert cpu.branches() == []


@pytest.mark.parametrize("depth", [8, 16, 32])
def test_depth(cpu, depth):
    cpu.wrmsr(LBR_DEPTH, depth)
    cpu.wrmsr(LBR_CTL, USER_BRANCHES)
    cpu.run("jumps")
    assert cpu.branches() == jumps(cpu, range(40 - depth, 40))
    if depth < 32:
        assert cpu.attempt("rdmsr", KERNEL, rcx=LBR_FROM + depth).fault == GP
    cpu.wrmsr(LBR_DEPTH, depth)
    assert cpu.branches() == []


def test_depth_can_be_limited(start_cpu):
    cpu = start_cpu("pmu-lbr-depth=16")
    assert (cpu.cpuid(0x1C)[0] & 0xFF, cpu.rdmsr(LBR_DEPTH)) == (0b11, 16)
    assert [cpu.try_wrmsr(LBR_DEPTH, depth) for depth in (0, 12, 24)] == [GP] * 3


@pytest.mark.parametrize("depth", [8, 16, 24, 32])
def test_the_xsave_component_fits_the_largest_depth(start_cpu, depth):
    cpu = start_cpu(f"pmu-lbr-depth={depth}")
    cpu.wrmsr(XSS, LBR_STATE)
    size = 40 + 24 * depth
    assert (cpu.cpuid(0xD, 15)[0], cpu.cpuid(0xD, 1)[1]) == (size, 576 + size)
    assert cpu.rdmsr(LBR_DEPTH) == depth


def test_undefined_bits_of_an_entry_take_writes(cpu):
    cpu.wrmsr(LBR_INFO, ALL_ONES)
    assert cpu.rdmsr(LBR_INFO) == 0xFF00_0000_0000_FFFF


def test_entries_are_writable(cpu):
    for msr, value in ((LBR_FROM, 1 << 47), (LBR_TO, 2), (LBR_INFO, 3 << 56)):
        cpu.wrmsr(msr, value)
    cpu.wrmsr(LBR_CTL, LBR_EN | LBR_USR | NEAR_TYPES)
    cpu.run("near_call")
    call = branch(cpu["near_call"], cpu["stop"], "rel_call")
    assert cpu.branches() == [(0xFFFF8000_00000000, 2, 3 << 56), call]
    assert cpu.try_wrmsr(LBR_CTL, 1 << 4) == GP


def test_addresses_are_linear(cpu):
    cpu.write(cpu["spare_descriptor"], 0x00CFFB000000FFFF | 0x1000 << 16)
    cpu.wrmsr(LBR_CTL, LBR_EN | LBR_USR | NEAR_TYPES)
    cpu.attempt(cpu["jumps"] - 0x1000, SPARE)
    assert cpu.branches() == jumps(cpu, range(8, 40))


@pytest.mark.parametrize("levels", [LBR_USR, LBR_OS, LBR_USR | LBR_OS])
@pytest.mark.parametrize("way", ["syscall", "sysenter", "int_32", "load"])
def test_cpl_filter_goes_by_the_target_and_hides_the_source(cpu, levels, way):
    # The kernel turns the LBR on and returns; whatever way leads back in, it turns it off.
    cpu.set_system_call_entry("lbr_off")
    cpu.set_gate(32, KERNEL, cpu["lbr_off"])
    cpu.set_gate(14, KERNEL, cpu["lbr_off"])
    cpu.write(STACK, cpu[way], USER64, 2, STACK, USER_DATA)
    cpu.run("lbr_on", KERNEL, rax=LBR_EN | levels | LBR_ALL_TYPES, rdi=UNMAPPED)
    both = levels == LBR_USR | LBR_OS
    out = branch(cpu["lbr_on_iret"] if both else ALL_ONES, cpu[way], "other")
    back = branch(cpu[way] if both else ALL_ONES, cpu["lbr_off"], "other")
    assert cpu.branches() == [out] * bool(levels & LBR_USR) + [back] * bool(levels & LBR_OS)


@pytest.mark.parametrize(("levels", "count"), [(LBR_OS, 4), (LBR_USR, 0)])
def test_kernel_branches(cpu, levels, count):
    cpu.run("kernel_loop", KERNEL, rsi=LBR_CTL, rax=LBR_EN | levels | LBR_ALL_TYPES, rdi=5)
    source = cpu["kernel_loop_branch"]
    assert cpu.branches() == [branch(source, source - 6, "cond")] * count


@pytest.mark.parametrize(
    ("depth", "calls", "returns", "left"),
    [(32, 5, 0, 5), (32, 5, 3, 2), (32, 5, 5, 0), (32, 40, 10, 22), (8, 12, 3, 5), (8, 12, 11, 0)],
)
def test_call_stack_mode(cpu, depth, calls, returns, left):
    cpu.wrmsr(LBR_DEPTH, depth)
    types = lbr_filter("rel_call", "ind_call", "ret")
    cpu.wrmsr(LBR_CTL, LBR_EN | LBR_USR | LBR_CALL_STACK | types)
    cpu.run("descend", rcx=calls, rdx=returns)
    assert cpu.branches() == [branch(cpu["descend_call"], cpu["descend"], "rel_call")] * left


@pytest.mark.parametrize(("debugctl", "last"), [(FREEZE_LBRS, 21), (0, 40)])
def test_lbr_freezes_on_pmi(cpu, debugctl, last):
    cpu.enable_pmi()
    cpu.wrmsr(DEBUGCTL, debugctl)
    cpu.wrmsr(LBR_CTL, LBR_EN | LBR_USR | NEAR_TYPES)
    cpu.count(0, BRANCHES, USR | INT, overflow_after=5)
    cpu.resume(cpu.attempt("jumps"))
    assert cpu.branches() == jumps(cpu, range(last))[-32:]
    assert cpu.rdmsr(GLOBAL_STATUS) == 1 | (LBR_FROZEN if debugctl else 0)
    cpu.wrmsr(STATUS_RESET, LBR_FROZEN)
    cpu.run("near_call")
    assert cpu.branches()[-1].source == cpu["near_call"]


@pytest.mark.parametrize("status", [0, LBR_FROZEN], ids=["running", "frozen"])
def test_debug_exception_turns_it_off(cpu, status):
    cpu.wrmsr(STATUS_SET, status)
    cpu.wrmsr(LBR_CTL, USER_BRANCHES)
    assert cpu.attempt("straight", rflags=2 | TF).fault == DB
    assert cpu.rdmsr(LBR_CTL) == USER_BRANCHES & ~LBR_EN


def test_last_event_record(cpu):
    cpu.wrmsr(LBR_CTL, USER_BRANCHES)
    cpu.run("near_call")
    assert (cpu.rdmsr(LER_FROM), cpu.rdmsr(LER_TO)) == (cpu["near_call"], cpu["stop"])


def test_int_n_updates_the_last_event_record(cpu):
    cpu.wrmsr(LBR_CTL, LBR_EN | LBR_USR | NEAR_TYPES)
    cpu.attempt("indirect_call", rdi=cpu["int_32"])
    assert (cpu.rdmsr(LER_FROM), cpu.rdmsr(LER_TO)) == (cpu["indirect_call"], cpu["int_32"])


def test_it_is_off_in_smm(cpu):
    # In 16-bit code: mov $LBR_CTL, %ecx; rdmsr; mov %eax, 0x9000; rsm
    cpu.ram[0x38000:0x3800E] = bytes.fromhex("66b9ce140000 0f32 66a30090 0faa")
    cpu.enable_pmi()
    cpu.wrmsr(LBR_CTL, USER_BRANCHES)
    cpu.wrmsr(APIC_ICR, ICR_SMI)
    assert (cpu.rdmsr(LBR_CTL), cpu.read(0x9000) % 2**32) == (
        USER_BRANCHES,
        USER_BRANCHES & ~LBR_EN,
    )


def test_init_turns_it_off_and_keeps_its_entries(start_cpu):
    cpu = start_cpu(arguments=["-smp", "2"])
    for _ in range(2):
        cpu.run_on_second_cpu("swap_lbr_msrs")
    assert cpu.read(0x9000, 3) == [0x1234, 16, LBR_USR]


@pytest.mark.parametrize("new_depth", [32, 16])
def test_xsaves_and_xrstors(cpu, run_path, new_depth):
    cpu.wrmsr(XSS, LBR_STATE)
    cpu.wrmsr(LBR_CTL, USER_BRANCHES)
    run_path(cpu)
    cpu.run("xsaves", KERNEL, rax=LBR_STATE, rdi=SCRATCH)
    youngest_first = [word for entry in path_branches(cpu)[::-1] for word in entry]
    assert cpu.read(SCRATCH + 576, 2) == [USER_BRANCHES, 32]
    assert cpu.read(SCRATCH + 576 + 40, len(youngest_first)) == youngest_first

    cpu.wrmsr(LBR_DEPTH, new_depth)
    cpu.run("jumps")
    cpu.wrmsr(LBR_CTL, 0)
    cpu.run("xrstors", KERNEL, rax=LBR_STATE, rdi=SCRATCH)
    assert (cpu.rdmsr(LBR_CTL), cpu.rdmsr(LBR_DEPTH)) == (USER_BRANCHES, new_depth)
    assert cpu.branches() == (path_branches(cpu) if new_depth == 32 else [])
