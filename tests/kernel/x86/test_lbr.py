# SPDX-License-Identifier: GPL-2.0-only
"""What only x86's last branch records have: SYSCALL's record, and call-stack mode."""

import pytest

from harness import assert_each, is_kernel_address

pytestmark = pytest.mark.cpu(has=["pmu", "branch-stack"])


def test_system_calls_cross_the_privilege_boundary(guest):
    """A SYSCALL instruction is recorded as a syscall branch to the kernel's entry point."""
    run = guest.record(
        "spin-x86-64", "-k", event="cycles", period=50021, options=["-j", "any,u,k,save_type"]
    )
    instruction = run.holds("syscall")[0].code.start - 2
    entry = guest.kernel_symbols.named("entry_SYSCALL_64")[0].address
    expected = instruction, entry, "syscall"

    def crossings(sample):
        """Known by their source. An interrupt can come at the same address."""
        return [b for b in sample.branches if b.source == instruction and b.type != "irq"]

    def judge(sample):
        for branch in crossings(sample):
            if (branch.source, branch.target, branch.type) != expected:
                got = f"a {branch.type} branch to {branch.target:#x}"
                return f"the SYSCALL instruction leads to {entry:#x}, but is recorded as {got}"
        for branch in (branch for branch in sample.branches if branch.target == entry):
            if branch.type != "syscall" or is_kernel_address(branch.source):
                got = f"a {branch.type} branch from {branch.source:#x}"
                return f"only a user's SYSCALL leads to {entry:#x}, but it is reached by {got}"
        return None

    run.samples.where(crossings, at_least=15, label="code just after the system call")
    assert_each(run.samples, judge)


@pytest.mark.cpu(has=["call-stack"])
@pytest.mark.parametrize("event", ["cycles:u", "cycles:upp"])
def test_call_stack_mode_holds_the_open_calls(guest, event, this_cpu):
    """In call-stack mode, the branch stack holds the calls that have not returned yet."""
    run = guest.record("chain-x86-64", event=event, call_graph="lbr")
    elf = run.elf
    for line in run.report:
        samples = run.samples.within(
            range(line["begin"], line["end"]), at_least=15, label=line["chain"]
        )
        returns = line["returns"][: this_cpu.branches]
        # The leaf is called through a register, in two bytes; all others directly, in five.
        sources = [returns[0] - 2, *(address - 5 for address in returns[1:])]
        callees = [f"{line['chain']}_leaf", *["descend"] * (len(line["returns"]) - 2), "outermost"]
        expected = list(zip(sources, map(elf.address, callees), strict=False))

        def judge(sample, expected=expected):
            actual = [branch[:2] for branch in sample.branches[: len(expected)]]
            # The calls of a leaf's own helper have pushed the oldest entry out of a full stack.
            if (
                len(actual) < min(len(expected), this_cpu.branches - 1)
                or actual != expected[: len(actual)]
            ):
                wanted, got = (
                    ", ".join(elf.describe(a) or hex(a) for call in calls for a in call)
                    for calls in (expected, actual)
                )
                return f"the open calls, each as source and target, are {wanted}; got {got}"
            return None

        assert_each(samples, judge)
