# SPDX-License-Identifier: GPL-2.0-only
"""PEBS in the debug store. Fields are cited by their names in Linux's Intel driver."""

import pytest

from .bare import HIGH, PEBS_BUFFER, REGISTERS, SCRATCH, STACK
from .x86 import (
    BRANCHES,
    COUNTER_RANGE,
    EN,
    EVTSEL0,
    FIXED0,
    FIXED_CTR0,
    FIXED_CTRL,
    GLOBAL_CTRL,
    GLOBAL_STATUS,
    GP,
    INSTRUCTIONS,
    KERNEL,
    LBR_CTL,
    LBR_EN,
    LBR_USR,
    MISC_ENABLE,
    NMI,
    PERF_CAPABILITIES,
    PMC0,
    PRESENT,
    USR,
    WRITABLE,
    branch,
    lbr_filter,
)

DS_AREA, PEBS_ENABLE, DATA_CFG = 0x600, 0x3F1, 0x3F2
AREA = SCRATCH + 4096
# struct debug_store
INDEX, RESET, FIXED_RESET = AREA + 0x28, AREA + 0x40, AREA + 0x80
ADAPTIVE, FIXED_ADAPTIVE, THRESHOLD_STATUS = 1 << 34, 1 << 32, 1 << 62
MEMORY, GPRS, XMM, LBRS = 1, 2, 4, 8
# Through the second mapping, so that a physical address would miss.
BUFFER = HIGH + PEBS_BUFFER
VALUES = {name: 0x0101010101010101 * (n + 1) for n, name in enumerate(REGISTERS)} | {"rcx": 1}
AFTER = VALUES | {"rax": 0x01010104, "rcx": 0, "rsp": STACK}

skylake, sapphire_rapids = pytest.mark.model("skylake"), pytest.mark.model("sapphire-rapids")
both = pytest.mark.parametrize(
    "size", [pytest.param(200, marks=skylake), pytest.param(32, marks=sapphire_rapids)]
)


def sample(cpu, event, period, room=1 << 16, threshold=1 << 16):
    cpu.write(AREA + 0x20, BUFFER, BUFFER, BUFFER + room, BUFFER + threshold)
    cpu.write(RESET + 8, COUNTER_RANGE - period)
    cpu.wrmsr(DS_AREA, HIGH + AREA)
    cpu.wrmsr(PMC0 + 1, COUNTER_RANGE - period)
    cpu.wrmsr(EVTSEL0 + 1, event | USR | EN)
    cpu.wrmsr(PEBS_ENABLE, 0b10)


def written(cpu):
    size = cpu.read(INDEX) - BUFFER
    return cpu.read(BUFFER, size // 8) if size else []


@pytest.mark.parametrize(
    "capabilities",
    [pytest.param(0x23C5, marks=skylake), pytest.param(0xE4FF, marks=sapphire_rapids)],
)
def test_the_debug_store_is_enumerated(cpu, capabilities):
    _, _, ecx, edx = cpu.cpuid(1)
    assert (ecx >> 2 & 1, edx >> 21 & 1) == (1, 1)
    assert cpu.rdmsr(PERF_CAPABILITIES) == capabilities
    # PEBS is there, and BTS is not.
    assert cpu.rdmsr(MISC_ENABLE) == 0x881


@skylake
def test_format_3(cpu):
    """struct pebs_record_skl"""
    sample(cpu, INSTRUCTIONS, 2)
    cpu.run("loop", **VALUES)
    *record, tsc = written(cpu)
    order = ["rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp", *REGISTERS[7:]]
    state = [0x46, cpu["loop_branch"], *(AFTER[name] for name in order)]
    assert record == [*state, 0b10, 0, 0, 0, cpu["loop"] + 3, 0]
    assert tsc


@skylake
@pytest.mark.parametrize("event", [0x108000C0, 0x108001C0, 0x01C0], ids=hex)
def test_the_events_that_linux_takes_for_precise_cycles(cpu, event):
    sample(cpu, event, 100)
    cpu.run("straight")
    assert written(cpu)[22::25] == [cpu["straight"] + 3 * n for n in range(99, 1500, 100)]


@sapphire_rapids
def test_adaptive_groups(cpu):
    """pebs_basic, pebs_meminfo, pebs_gprs, pebs_xmm, and then LBR entries."""
    groups = MEMORY | GPRS | XMM | LBRS | 1 << 24
    cpu.run("write_xmm1", rax=0x1234)
    cpu.wrmsr(LBR_CTL, LBR_EN | LBR_USR | lbr_filter("rel_call"))
    cpu.run("near_call")
    cpu.wrmsr(DATA_CFG, groups)
    sample(cpu, INSTRUCTIONS | ADAPTIVE, 2)
    cpu.run("loop", **VALUES)
    record = written(cpu)
    assert record[:3] == [8 * len(record) << 48 | groups, cpu["loop"] + 3, 0b10]
    order = [*REGISTERS[:4], "rsp", *REGISTERS[4:]]
    gprs = [0x46, cpu["loop_branch"], *(AFTER[name] for name in order)]
    lbrs = [*branch(cpu["near_call"], cpu["stop"], "rel_call"), 0, 0, 0]
    assert record[4:] == [0] * 4 + gprs + [0, 0, 0x1234] + [0] * 29 + lbrs


@sapphire_rapids
@pytest.mark.parametrize(("bit", "size"), [(0, 32), (FIXED_ADAPTIVE, 176)])
def test_a_counter_has_the_groups_only_if_it_asks(cpu, bit, size):
    sample(cpu, BRANCHES, 1)
    cpu.write(FIXED_RESET, COUNTER_RANGE - 700)
    cpu.wrmsr(DATA_CFG, GPRS)
    cpu.wrmsr(FIXED_CTR0, COUNTER_RANGE - 700)
    cpu.wrmsr(FIXED_CTRL, 2 | bit)
    cpu.wrmsr(PEBS_ENABLE, 1 << FIXED0)
    cpu.wrmsr(GLOBAL_CTRL, 1 << FIXED0)
    cpu.run("straight")
    records = written(cpu)
    assert (8 * len(records), records[0] >> 48, records[2]) == (2 * size, size, 1 << FIXED0)
    assert cpu.rdmsr(FIXED_CTR0) == COUNTER_RANGE - 600


@both
def test_the_threshold_interrupts(cpu, size):
    cpu.enable_pmi()
    sample(cpu, INSTRUCTIONS, 100, threshold=3 * size)
    state = cpu.attempt("straight")
    assert (state.fault, state.rbx, 8 * len(written(cpu))) == (NMI, 316, 3 * size)
    assert cpu.rdmsr(GLOBAL_STATUS) == THRESHOLD_STATUS


@both
def test_no_record_passes_the_absolute_maximum(cpu, size):
    sample(cpu, INSTRUCTIONS, 100, room=3 * size - 8)
    cpu.run("straight")
    assert 8 * len(written(cpu)) == 2 * size
    assert not any(cpu.read(BUFFER + 2 * size, 32))


@both
@pytest.mark.parametrize(("flags", "records"), [(PRESENT | WRITABLE, 1), (PRESENT, 0), (0, 0)])
def test_the_buffer_is_written_with_the_kernels_rights(cpu, size, flags, records):
    cpu.map_page(PEBS_BUFFER, flags)
    sample(cpu, INSTRUCTIONS, 1000)
    cpu.run("straight")
    assert 8 * len(written(cpu)) == records * size


@pytest.mark.parametrize(
    ("absent", "reserved"),
    [
        pytest.param(
            [DATA_CFG, 0x3F4, 0x3F5, 0x14CE, 0x1500, 0x1900, PMC0 + 4, 0x329, 0xC0010200],
            [(PEBS_ENABLE, 1 << 4), (EVTSEL0, ADAPTIVE), (FIXED_CTRL, FIXED_ADAPTIVE)],
            marks=skylake,
            id="skylake",
        ),
        pytest.param(
            [0x3F4, 0x3F5, 0x1C8, 0x680, 0x1900, 0x30D, 0xC0000301],
            [(PEBS_ENABLE, 1 << FIXED0 + 4), (DATA_CFG, 1 << 4), (DS_AREA, 1 << 47)],
            marks=sapphire_rapids,
            id="sapphire-rapids",
        ),
    ],
)
def test_what_the_model_lacks_faults(cpu, absent, reserved):
    assert [cpu.attempt("rdmsr", KERNEL, rcx=msr).fault for msr in absent] == [GP] * len(absent)
    writes = [*((msr, 0) for msr in absent), *reserved, (0x390, 1 << 54)]
    assert [cpu.try_wrmsr(*write) for write in writes] == [GP] * len(writes)
