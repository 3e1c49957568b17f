# SPDX-License-Identifier: GPL-2.0-only
"""Each core's own event numbers, as in the vendors' lists, and Intel's topdown slots."""

import pytest

from .bare import SCRATCH, STACK, UNMAPPED
from .test_debug_store import ADAPTIVE, DATA_CFG, MEMORY, sample, written
from .x86 import (
    COUNTER_RANGE,
    CR4_PCE,
    EN,
    EVTSEL0,
    FIXED0,
    FIXED_CTR0,
    FIXED_CTRL,
    GLOBAL_CTRL,
    GLOBAL_STATUS,
    PMC0,
    USR,
)

# What the snippet `path` has of each.
ON_THE_PATH = {
    "conditional": 5,
    "conditional and taken": 3,
    "not taken": 2,
    "near and taken": 9,
    "taken": 10,
    "unconditional": 7,
    "calls": 2,
    "returns": 2,
    "indirect": 2,
    "far": 1,
    "loads": 3,
    "stores": 2,
}
INSTRUCTIONS, MISSES, TAKEN = 15, 4, 10
ACCESSES = {"loads": 0x81D0, "stores": 0x82D0}
BIG_CORE = {"calls": 0x02C4, "returns": 0x08C4, "not taken": 0x10C4, "near and taken": 0x20C4}
BIG_CORE |= ACCESSES | {"far": 0x40C4}
GOLDEN_COVE = BIG_CORE | {
    "conditional": 0x11C4,
    "conditional and taken": 0x01C4,
    "indirect": 0x80C4,
}
NUMBERS = {
    "skylake": BIG_CORE | {"conditional": 0x01C4},
    "sapphire-rapids": GOLDEN_COVE,
    "alder-lake": GOLDEN_COVE,
    "default": ACCESSES
    | {"conditional": 0x07C4, "conditional and taken": 0x03C4, "near and taken": 0xFBC4}
    | {"calls": 0x30C4, "returns": 0x08C4, "indirect": 0x50C4},
    "zen4": {"conditional": 0xD1, "taken": 0xC4, "returns": 0xC8, "indirect": 0xCC, "far": 0xC6}
    | {"unconditional": 0x1000000C9, "loads": 0x0129, "stores": 0x0229},
}
AMD_SELECT, AMD_COUNTER = 0xC0010200, 0xC0010201
SLOTS, METRICS, METRICS_ON = FIXED_CTR0 + 3, 0x329, 1 << 48

with_slots = pytest.mark.parametrize("model", ["sapphire-rapids", "alder-lake"])


def count(cpu, event, work, msrs=(EVTSEL0, PMC0)):
    select, counter = msrs
    cpu.wrmsr(counter, 0)
    cpu.wrmsr(select, event | USR | EN)
    work()
    return cpu.rdmsr(counter)


@pytest.mark.parametrize("model", NUMBERS)
def test_each_kind_is_counted(start_cpu, run_path, model):
    cpu, numbers = start_cpu(model=model), NUMBERS[model]
    msrs = (AMD_SELECT, AMD_COUNTER) if model == "zen4" else (EVTSEL0, PMC0)
    counts = {kind: count(cpu, n, lambda: run_path(cpu), msrs) for kind, n in numbers.items()}
    assert counts == {kind: ON_THE_PATH[kind] for kind in numbers}


@pytest.mark.parametrize(
    ("snippet", "registers", "loads", "stores"),
    [
        ("load", {"rdi": SCRATCH}, 1, 0),
        ("load", {"rdi": UNMAPPED}, 0, 0),
        ("store", {"rdi": SCRATCH}, 0, 1),
        ("load_and_store", {"rdi": SCRATCH}, 1, 1),
        ("read_mxcsr", {"rdi": SCRATCH}, 0, 1),
        ("int_32", {}, 0, 0),
        ("straight", {}, 0, 0),
    ],
)
def test_an_access_counts_when_its_instruction_retires(cpu, snippet, registers, loads, stores):
    counts = [count(cpu, n, lambda: cpu.attempt(snippet, **registers)) for n in ACCESSES.values()]
    assert counts == [loads, stores]


def test_a_shadow_stack_adds_no_store(cpu):
    cpu.enable_shadow_stack()
    assert count(cpu, ACCESSES["stores"], lambda: cpu.run("near_call")) == 1


@pytest.mark.model("sapphire-rapids")
def test_a_precise_store_has_its_address(cpu):
    cpu.wrmsr(DATA_CFG, MEMORY)
    sample(cpu, ACCESSES["stores"] | ADAPTIVE, 1)
    cpu.run("near_call")
    record = written(cpu)
    assert (len(record), record[1], record[4]) == (8, cpu["near_call"], STACK - 8)


def test_an_unknown_event_is_named_and_stays_at_zero(start_cpu, run_path):
    cpu = start_cpu(arguments=["-d", "unimp"])
    assert [count(cpu, event, lambda: run_path(cpu)) for event in (0x412E, 0x30C4)] == [0, 2]
    assert cpu.output == "PMU event 0x412e is not emulated\n"


def count_slots(cpu):
    cpu.wrmsr(FIXED_CTRL, 2 << 12)
    cpu.wrmsr(GLOBAL_CTRL, 1 << FIXED0 + 3 | METRICS_ON)


@with_slots
def test_the_metrics_are_shares_of_the_slots(start_cpu, run_path, model):
    cpu, slots = start_cpu(model=model), INSTRUCTIONS + MISSES + TAKEN
    count_slots(cpu)
    run_path(cpu)
    cpu.wrmsr(FIXED_CTRL, 0)
    retiring, bad, front_end, back_end = (round(255 * n / slots) for n in (15, MISSES, TAKEN, 0))
    shares = [retiring, bad, front_end, back_end, 0, bad, front_end, 0]
    assert (cpu.rdmsr(SLOTS), [*cpu.rdmsr(METRICS).to_bytes(8, "little")]) == (slots, shares)
    cpu.change_cr(4, on=CR4_PCE)
    assert cpu.run("rdpmc", rcx=1 << 29).rax == cpu.rdmsr(METRICS) % 2**32
    cpu.wrmsr(METRICS, 0)
    assert cpu.rdmsr(METRICS) == 0


@with_slots
def test_the_slots_overflow(start_cpu, model):
    cpu = start_cpu(model=model)
    cpu.wrmsr(SLOTS, COUNTER_RANGE - 100)
    count_slots(cpu)
    cpu.run("loop", rcx=100)
    # Each turn but the last is taken, and the last is mispredicted.
    assert (cpu.rdmsr(SLOTS), cpu.rdmsr(GLOBAL_STATUS)) == (300, 1 << FIXED0 + 3)
