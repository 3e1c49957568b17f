# SPDX-License-Identifier: GPL-2.0-only
"""Branch stacks, against the labels of images/branches/circuit.S."""

from dataclasses import replace

import pytest

from harness import assert_each, is_kernel_address

PERIOD = 20011
FILTERS = {
    "cond": ["cond"],
    "call": ["call"],
    "ind_call": ["ind_call"],
    "ind_jmp": ["ind"],
    "any_call": ["call", "ind_call"],
    "any_ret": ["ret"],
}

pytestmark = [pytest.mark.cpu(has=["pmu", "branch-stack"]), pytest.mark.workload("branches")]
# Otherwise a precise sample has the branches of its interrupt, which run past its IP.
up_to_the_ip = pytest.mark.precise_needs("precise-branches")
plain_and_precise = pytest.mark.parametrize("event", ["cycles:u", "cycles:upp"])


@pytest.fixture
def own_abi(artifacts):
    return artifacts.target.abi.name


@pytest.fixture
def record_branches(guest, circuit_of, this_cpu, own_abi):
    def record(kinds="any", event="cycles:u", options=None, program=f"branches-{own_abi}"):
        options = options or ["-j", f"{kinds},u,save_type"]
        run = guest.record(program, event=event, period=PERIOD, options=options)
        circuit = circuit_of(run.elf)
        samples = run.samples.where(
            lambda s: circuit.contains(s.ip), at_least=100, label="the circuit"
        )
        assert_each(samples, lambda s: too_deep(s, this_cpu.branches))
        # A context switch empties the record, and a filter may find few branches after one.
        full = [sample for sample in samples if len(sample.branches) == this_cpu.branches]
        assert len(full) > 0.7 * len(samples), (
            f"only {len(full)} of {len(samples)} branch stacks have all {this_cpu.branches} entries"
        )
        return run, circuit, samples

    return record


def too_deep(sample, depth):
    count = len(sample.branches)
    return count > depth and f"the sample has {count} branches, and the CPU keeps {depth}"


def require_branches(run, at_least):
    """Or empty stacks would pass for stacks with nothing forbidden in them."""
    run.samples.where(lambda s: s.branches, at_least=at_least, label="code with branches on record")


def assert_path(circuit, samples, types=()):
    assert_each(
        samples, lambda s: circuit.compare(s.branches, s.ip, retired=s.exact_ip, types=types)
    )


def test_sysfs_gives_the_depth_of_the_branch_stack(guest, this_cpu):
    """The PMU's caps/branches in sysfs is the number of branches that the CPU keeps."""
    depth = guest.run("sh", "-c", "cat /sys/bus/event_source/devices/*/caps/branches").text.strip()
    assert int(depth) == this_cpu.branches, (
        f"the CPU keeps {this_cpu.branches} branches, but sysfs says {depth}"
    )


@plain_and_precise
@up_to_the_ip
def test_branch_stack_retraces_the_path(record_branches, branches, event):
    """Each branch stack retraces the program's known path, back from the sample's IP."""
    _, circuit, samples = record_branches(event=event, program=branches)
    assert_path(circuit, samples)


def test_record_b_gives_every_kind_of_branch(record_branches, this_cpu):
    """With `perf record -b`, a branch stack has every kind of branch on the known path."""
    _, circuit, samples = record_branches(options=["-b"])
    # The kernel gives types that it was not asked for only where they cost it nothing.
    if "branch-types" not in this_cpu.has:
        edges = circuit.entry, circuit.exit, *circuit.lap
        entry, way_out, *lap = (edge._replace(type="unknown") for edge in edges)
        circuit = replace(circuit, lap=lap, entry=entry, exit=way_out)
    assert_path(circuit, samples)


@plain_and_precise
@pytest.mark.parametrize("kind", FILTERS)
@up_to_the_ip
def test_filter_keeps_exactly_its_kind(record_branches, kind, event):
    """With a branch filter, a stack has all the branches of that kind and no others."""
    _, circuit, samples = record_branches(kind, event)
    assert_path(circuit, samples, FILTERS[kind])


@plain_and_precise
@up_to_the_ip
def test_prediction_flags_are_the_cpus(record_branches, event):
    """Each branch is flagged as predicted or mispredicted just as the emulated CPU had it."""
    _, circuit, samples = record_branches(event=event)

    # The emulated CPU mispredicts a taken branch only if it is conditional and goes forward.
    missed = {edge[:2]: edge.type == "cond" and edge.target > edge.source for edge in circuit.lap}

    def judge(sample):
        for number, branch in enumerate(sample.branches):
            expected = missed.get(branch[:2])
            if expected is not None and (branch.mispredicted, branch.predicted) != (
                expected,
                not expected,
            ):
                wanted = "mispredicted" if expected else "predicted"
                return f"branch {number} was {wanted}, but its flags are {branch.flags & 3:#04b}"
        return None

    assert_path(circuit, samples)
    assert_each(samples, judge)


@plain_and_precise
def test_user_branch_stack_has_no_kernel_address(guest, own_abi, event):
    """A user-only branch stack shows no kernel address, even among system calls."""
    # On Arm, far fewer of the workload's instructions are in user mode.
    period = 3001 if guest.registers.name == "x86" else 1009
    options = ["-j", "any,u,save_type"]
    run = guest.record(f"spin-{own_abi}", "-k", event=event, period=period, options=options)
    require_branches(run, 50)

    def judge(sample):
        for branch in sample.branches:
            if is_kernel_address(branch.source | branch.target):
                return f"a user-only stack has the branch {branch.source:#x} -> {branch.target:#x}"
        return None

    assert_each(run.samples, judge)


def test_kernel_branch_stack_has_no_user_target(guest, own_abi):
    """A kernel-only branch stack has no branch into user code."""
    run = guest.record(
        f"spin-{own_abi}", "-k", event="cycles:k", period=50021, options=["-j", "any,k"]
    )
    require_branches(run, 15)

    def judge(sample):
        # BRBE keeps a return to user mode, without its target.
        shown = [b.target for b in sample.branches if b.target or b.type != "eret"]
        leaks = [target for target in shown if not is_kernel_address(target)]
        return leaks and f"a kernel-only stack has a branch to the user address {leaks[0]:#x}"

    assert_each(run.samples, judge)


@plain_and_precise
@up_to_the_ip
def test_branches_against_the_cpu(witness, judge_by_the_cpu, abi, event):
    """Each branch stack of a random program holds the last branches that the CPU really took."""
    rounds = str(30 * witness.guest.evidence.effort)
    assert_followed(judge_by_the_cpu, [f"random-{abi}", "-c", "1", rounds], "any,save_type", event)


@pytest.mark.parametrize(
    "kinds", [*FILTERS, pytest.param("stack", marks=pytest.mark.cpu(has=["call-stack"]))]
)
def test_filtered_branches_against_the_cpu(judge_by_the_cpu, own_abi, kinds):
    """Under each filter, a branch stack holds the last such branches that the CPU really took."""
    assert_followed(judge_by_the_cpu, [f"branches-{own_abi}"], kinds, "cycles:u")


def assert_followed(judge, command, kinds, event):
    asked = {"event": event, "period": PERIOD, "branch_filter": kinds}
    # In nearly half of the circuit, no call is open that was made since the kernel last ran.
    judge(
        command,
        share=0.4 if kinds == "stack" else 0.9,
        at_least=50,
        fields=["branch stacks"],
        **asked,
    )
