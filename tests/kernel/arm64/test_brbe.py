# SPDX-License-Identifier: GPL-2.0-only
"""What only Arm's branch records have: exceptions, cycle counts, and nothing of AArch32."""

import itertools

import pytest

from harness import (
    INSTRUCTIONS,
    Between,
    SampleType,
    Stage,
    assert_each,
    assert_samples,
    assert_value,
    is_kernel_address,
)

USER, KERNEL, ANY, ANY_CALL, ANY_RETURN, HW_INDEX = 1, 2, 1 << 3, 1 << 4, 1 << 5, 1 << 17
# The entry of the vector table for a system call, by the task's width.
VECTOR = {64: 0x400, 32: 0x600}

pytestmark = pytest.mark.cpu(has=["pmu", "branch-stack", "only-64-bit-branches"])


def record_system_calls(guest, spin):
    options = ["-j", "any,u,k,save_type"]
    run = guest.record(spin, "-k", event="cycles", period=20011, options=options)
    return run, run.holds("syscall")[0]


def vector_of(guest, hold):
    return guest.kernel_symbols.named("vectors")[0].address + VECTOR[hold.bits]


def test_a_system_call_and_its_return_are_recorded(guest):
    """SVC is recorded from the address after it to its vector, and ERET back to that address."""
    run, hold = record_system_calls(guest, "spin-arm64")
    after, vector = hold.code.start, vector_of(guest, hold)
    loop = hold.code.stop - 4, after - 4

    def judge(sample):
        # The loop's own branch says where the call and the return must be.
        for newer, older in itertools.pairwise(sample.branches):
            found = newer.source, newer.target, newer.type
            if older[:2] == loop and newer.type != "irq" and found != (after, vector, "syscall"):
                got = f"{newer.type} {newer.source:#x} -> {newer.target:#x}"
                return f"expected syscall {after:#x} -> {vector:#x}, got {got}"
            if newer[:2] == loop and not (older.type == "eret" and older.target in hold.code):
                return f"expected an eret into the loop, got {older.type} to {older.target:#x}"
        return None

    assert_each(
        run.samples.where(
            lambda s: any(b[:2] == loop for b in s.branches[1:-1]),
            at_least=15,
            label="code just after the system call",
        ),
        judge,
    )


@pytest.mark.parametrize("spin", ["spin-arm32", "spin-thumb2"])
def test_nothing_of_a_32_bit_task_is_recorded(guest, spin):
    """A 32-bit task leaves no address in a branch stack, and its system call has only a target."""
    run, hold = record_system_calls(guest, spin)
    vector = vector_of(guest, hold)

    def judge(sample):
        for branch in sample.branches:
            if shown := [at for at in branch[:2] if at and not is_kernel_address(at)]:
                return f"a {branch.type} branch has the 32-bit address {shown[0]:#x}"
            if branch.type == "syscall" and branch[:2] != (0, vector):
                got = f"{branch.source:#x} -> {branch.target:#x}"
                return f"expected syscall 0x0 -> {vector:#x}, got {got}"
        return None

    run.samples.where(
        lambda s: any(branch.target == vector for branch in s.branches),
        at_least=15,
        label="code just after the system call",
    )
    assert_each(run.samples, judge)


@pytest.mark.parametrize("spin", ["spin-arm32", "spin-thumb2"])
def test_a_32_bit_tasks_user_branch_stack_is_empty(guest, spin):
    """With a filter for user mode, every sample of a 32-bit task has an empty branch stack."""
    run = guest.record(spin, event="cycles:u", options=["-j", "any,u"])
    run.holds("phase")[0].samples(run.samples)
    assert_each(run.samples, lambda s: s.branches and f"it has {len(s.branches)} branches")


@pytest.mark.parametrize("event", ["cycles:k", "instructions:k"])
def test_the_records_freeze_before_the_interrupt(guest, event):
    """A kernel sample's newest branch leads to the code at its IP, and not into the handler."""
    options = ["-j", "any,k,save_type"]
    run = guest.record("spin-arm64", "-k", event=event, period=20011, options=options)
    handler = guest.kernel_symbols.matching("armv8pmu_handle_irq").values()

    def judge(sample):
        newest = sample.branches[0]
        if any(newest.target in code for code in handler) or newest.type == "irq":
            return "the newest branch is of the interrupt that took the sample"
        return None

    samples = run.samples.where(lambda s: s.branches, at_least=15, label="code with branches")
    # Where interrupts are off, the records freeze some time before the sample's IP.
    close = sum(0 <= s.ip - s.branches[0].target < 512 for s in samples)
    assert_value(
        "the stacks that lead up to the IP", close, Between(len(samples) // 5, len(samples))
    )
    assert_each(samples, judge)


@pytest.mark.workload("branches")
def test_each_branch_has_the_cycles_since_the_one_before(guest, circuit_of):
    """On the known path, a branch's cycles are the instructions from the last target to it."""
    run = guest.record("branches-arm64", event="cycles:u", period=20011, options=["-j", "any,u"])
    circuit = circuit_of(run.elf)
    steps = set(itertools.pairwise(edge[:2] for edge in [*circuit.lap, circuit.lap[0]]))

    def judge(sample):
        for number, (newer, older) in enumerate(itertools.pairwise(sample.branches)):
            expected = (newer.source - older.target) // 4 + 1
            # After a time in the kernel, the CPU does not know.
            if (older[:2], newer[:2]) in steps and newer.cycles not in (expected, 0):
                return f"branch {number}'s cycles: expected {expected}, got {newer.cycles}"
        unknown = sum(not branch.cycles for branch in sample.branches)
        return unknown > 8 and f"{unknown} of its branches have no cycles"

    samples = run.samples.where(lambda s: circuit.contains(s.ip), at_least=100, label="the circuit")
    assert_each(samples, judge)


def test_the_hardware_index_is_zero(guest):
    """The records are in the order of their age, for which the ABI gives hw_idx as 0."""
    stage = Stage(guest, "arm64")
    actor, fields = stage.actor(), {"sample_period": 10_007, "sample_type": SampleType.BRANCH_STACK}
    ring = stage.open(INSTRUCTIONS, actor, branch_sample_type=USER | ANY | HW_INDEX, **fields).map()
    actor.do("spin", 50_000, 1, 0)
    assert_samples(ring.samples(), Between(9, 10), branch_index=0)


def test_events_with_other_filters_get_their_own_branches(guest):
    """Of three events that share the records, each sees only its own kinds and privilege level."""
    stage = Stage(guest, "arm64")
    actor, wanted = stage.actor(), SampleType.IP | SampleType.BRANCH_STACK
    filters = {
        USER | ANY_CALL: ({"call", "ind_call"}, False),
        USER | ANY_RETURN: ({"ret"}, False),
        KERNEL | ANY: (None, True),
    }
    fields = {"sample_type": wanted, "exclude_kernel": 0, "disabled": 1}
    events = [
        stage.open(INSTRUCTIONS, actor, branch_sample_type=kinds, sample_period=period, **fields)
        for kinds, period in zip(filters, (10_007, 10_501, 11_003), strict=True)
    ]
    rings = [event.map(128) for event in events]
    for event in events:
        event.enable()
    in_user_mode = stage.open(INSTRUCTIONS, actor, exclude_kernel=1)
    actor.do("walk", 4000)
    actor.tick(500)
    in_user_mode.disable()
    for event in events:
        event.disable()

    for event, ring, (types, in_kernel) in zip(events, rings, filters.values(), strict=True):

        def judge(sample, types=types, in_kernel=in_kernel):
            for branch in sample.branches:
                if types and branch.type not in types:
                    return f"the filter is for {sorted(types)}, and a branch is a {branch.type}"
                if any(at and is_kernel_address(at) != in_kernel for at in branch[:2]):
                    shown = f"{branch.source:#x} -> {branch.target:#x}"
                    return f"a {'kernel' if in_kernel else 'user'}-only stack has {shown}"
            return None

        # While interrupts are off, any number of periods gives one sample, or none if the task
        # leaves the CPU. How long they are off depends on the host, so only user mode is sure.
        least, most = (each.count() // event.attr.sample_period for each in (in_user_mode, event))
        samples = ring.samples()
        assert_value("the number of samples", len(samples), Between(0.8 * least, most))
        samples.where(lambda s: s.branches, at_least=5, label="code with branches on record")
        assert_each(samples, judge)
