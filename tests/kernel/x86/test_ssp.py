# SPDX-License-Identifier: GPL-2.0-only
"""The shadow stack pointer, against what the workload read with RDSSP."""

import pytest

from harness import NO_VECTORS, KernelLacks, assert_registers, event_attr, unmet_need

pytestmark = [
    pytest.mark.may_crash,
    pytest.mark.cpu(has=["shadow-stack"]),
    # An older PEBS record has no SSP. The last check is for such a CPU.
    pytest.mark.precise_needs("architectural-pebs"),
]

SPIN = "spin-x86-64"
WITH_SHADOW_STACK = ("-f", "shadow-stack")


@pytest.fixture(autouse=True)
def some_abi_has_ssp(request, guest, this_cpu):
    """The x86-ssp topic has it at bit 24 for any event, and Linux 7.4 at bit 40 for some."""
    if not guest.has_simd_abi:
        session = request.config.pluginmanager.get_plugin("perfproof-session")
        if session.may_skip and (reason := unmet_need(guest.artifacts, register="ssp")):
            raise KernelLacks(reason)
        return
    event = request.node.callspec.params.get("event", "") if "event" in request.fixturenames else ""
    if not {"simd-samples", "shadow-stack"} <= this_cpu.has:
        raise KernelLacks("Linux 7.4's ABI has no SSP on this CPU")
    if event == "cpu-clock":
        raise KernelLacks("Linux 7.4's ABI has no SSP for a software event")


@pytest.fixture
def record_ssp(guest):
    def record(*command, **options):
        masks = {"user_regs": ["ip", "ssp"], "intr_regs": ["ip", "ssp"]}
        return guest.record(*command, **masks | options)

    return record


def assert_own_ssp(run, *windows):
    holds = run.holds(*windows)
    for hold in holds:
        assert hold.facts["ssp"], "the workload has no shadow stack"
        assert_registers(hold.samples(run.samples), ssp=hold.facts["ssp"])
    return holds


def test_ssp_bit_is_accepted(guest):
    """An event may ask for the shadow stack pointer (SSP), at its bit of the mask."""
    simd = guest.has_simd_abi
    mask = guest.registers.mask(["ssp"], simd=simd)
    event, vectors = ("cycles", NO_VECTORS) if simd else ("cpu-clock", None)
    attrs = [event_attr(event, 10**6, **{s: mask}, vectors=vectors) for s in ("user", "intr")]
    for answer in guest.try_events(attrs):
        assert answer == "OK", (
            f"the register mask with bit {mask.bit_length() - 1} gave {answer},"
            " and should be accepted"
        )


def test_ssp_equals_rdssp(record_ssp, event):
    """The sampled shadow stack pointer is the one that the task reads with RDSSP."""
    assert_own_ssp(record_ssp(SPIN, *WITH_SHADOW_STACK, event=event), "phase")


def test_ssp_lies_in_the_shadow_stack_mapping(record_ssp, event):
    """The sampled shadow stack pointer lies in the mapping that smaps calls a shadow stack."""
    run = record_ssp(SPIN, *WITH_SHADOW_STACK, event=event)
    for hold in run.holds("phase"):
        assert_registers(hold.samples(run.samples), ssp=range(*hold.facts["shadow_mapping"]))


def test_ssp_falls_by_8_for_each_call(record_ssp, event):
    """The sampled shadow stack pointer is 8 lower for each open call."""
    run = record_ssp(SPIN, *WITH_SHADOW_STACK, event=event)
    top, *deeper = run.holds("phase")
    assert [hold.facts["depth"] for hold in (top, *deeper)] == [0, 1, 4], (
        "the workload ran at other depths"
    )
    for hold in deeper:
        assert_registers(hold.samples(run.samples), ssp=top.facts["ssp"] - 8 * hold.facts["depth"])


def test_ssp_in_a_signal_handler(record_ssp, event):
    """In a signal handler, the sampled shadow stack pointer is the one that RDSSP reads there."""
    assert_own_ssp(record_ssp(SPIN, *WITH_SHADOW_STACK, event=event), "signal")


def test_ssp_inside_a_system_call(guest, record_ssp, promises, event):
    """During a system call the user's shadow stack pointer is the task's, and the kernel's is 0."""
    run = record_ssp(SPIN, *WITH_SHADOW_STACK, event=event)
    (hold,) = run.holds("syscall")
    samples = promises.in_the_kernel(run.samples, hold)
    assert hold.facts["ssp"], "the workload has no shadow stack"
    assert_registers(samples, source="user", ssp=hold.facts["ssp"])
    # The kernel itself has no shadow stack.
    # Linux 7.4 takes a plain event's SSP from XSAVES, which has the user's in either mode.
    from_xsaves = guest.has_simd_abi and ":p" not in event
    assert_registers(samples, source="intr", ssp={0, hold.facts["ssp"]} if from_xsaves else 0)


def test_each_thread_has_its_own_ssp(record_ssp, event):
    """Two threads on two CPUs are each sampled with their own shadow stack pointer."""
    holds = assert_own_ssp(record_ssp(SPIN, "-t", *WITH_SHADOW_STACK, event=event), "phase")
    assert len({tuple(hold.facts["shadow_mapping"]) for hold in holds}) == 2, (
        "the two threads do not have a shadow stack each"
    )


def test_ssp_after_fork_with_two_processes_on_one_cpu(record_ssp, promises, event):
    """Two processes that take turns on one CPU each have their own shadow stack pointer."""
    run = record_ssp(SPIN, "-p", *WITH_SHADOW_STACK, event=event)
    holds = assert_own_ssp(run, "phase", "signal")
    assert len({hold.pid for hold in holds}) == 2, "the workload did not run two processes"
    assert len({hold.facts["ssp"] for hold in holds if hold.window == "phase0"}) == 2, (
        "the two processes have the same SSP"
    )
    for hold in run.holds("syscall"):
        samples = promises.in_the_kernel(run.samples, hold)
        assert_registers(samples, source="user", ssp=hold.facts["ssp"])


@pytest.mark.cpu(has=["pmu"])
def test_ssp_at_a_context_switch(record_ssp, promises):
    """During a context switch, a sample has the shadow stack pointer of its own task."""
    # Here the state is on its way between the CPU and the task's XSAVE buffer.
    run = record_ssp("switcher", event="cycles", period=5003)
    settled = promises.settled(run.samples)
    for task in run.report:
        own = settled.filter(lambda s, task=task: s.tid == task["tid"] and s.in_kernel)
        in_yield = own.where(
            lambda s, task=task: s.user.values.get("ip") == task["after_yield"],
            at_least=200,
            label="sched_yield()",
        )
        assert_registers(in_yield, source="user", ssp=task["ssp"])
    assert len({task["ssp"] for task in run.report} - {0}) == 2, (
        "the two processes do not have an SSP each"
    )


def test_ssp_follows_a_switch_to_a_mapped_shadow_stack(record_ssp, event):
    """The sampled shadow stack pointer follows a task onto a second shadow stack, and back."""
    holds = assert_own_ssp(record_ssp(SPIN, "-f", "second-stack", event=event), "phase")
    second = range(*holds[0].facts["second_stack"])
    assert [hold.facts["ssp"] in second for hold in holds] == [False, True, False], (
        "the workload did not switch stacks"
    )


@pytest.mark.parametrize("source", ["user", "intr"])
def test_ssp_can_be_the_only_register(guest, event, source):
    """The shadow stack pointer is right when no other register is asked for."""
    run = guest.record(SPIN, *WITH_SHADOW_STACK, event=event, **{f"{source}_regs": ["ssp"]})
    assert_own_ssp(run, "phase")


@pytest.mark.parametrize("spin", [SPIN, "spin-i386"])
def test_ssp_is_0_without_a_shadow_stack(record_ssp, promises, spin, event):
    """A task with no shadow stack has the pointer 0, although the task before it had one."""
    # The process before it on this CPU did have one.
    run = record_ssp(SPIN, "-k", *WITH_SHADOW_STACK, spin, event=event)
    _, *holds = run.holds()
    for hold in holds[:-1]:
        assert_registers(hold.samples(run.samples), ssp=0)
    if spin != SPIN:
        assert_registers(promises.in_the_kernel(run.samples, holds[-1]), ssp=0)


@pytest.mark.cpu(lacks=["shadow-stack"])
def test_ssp_is_0_on_a_cpu_without_cet(guest, record_ssp):
    """On a CPU without shadow stacks, the sampled shadow stack pointer is 0."""
    assert "shstk" not in guest.run("cat", "/proc/cpuinfo").text, (
        "this CPU has no shadow stacks, but /proc/cpuinfo lists them"
    )
    run = record_ssp(SPIN)
    for hold in run.holds("phase"):
        assert_registers(hold.samples(run.samples), ssp=0)


def test_ssp_is_exact_at_every_instruction(guest, ladder, event):
    """In code that calls at every other step, the shadow stack pointer fits the sample's IP."""
    names = ["ip", "ssp"]
    run = guest.record(
        "ladder-x86-64", "shadow-stack", event=event, period=ladder.period(event), user_regs=names
    )
    samples = run.samples.within("rungs", at_least=50)
    assert run.report[0]["ssp"], "the workload has no shadow stack"
    assert_registers(samples, ssp=ladder.expected(run, samples)["ssp"])


@pytest.mark.cpu(has=["pmu", "precise", "architectural-pebs"])
def test_precise_ssp_alone_comes_from_the_record(guest, ladder):
    """A precise event that asks for the shadow stack pointer alone gets that of its PEBS record."""
    run = guest.record(
        "ladder-x86-64",
        "shadow-stack",
        event="cycles:pp",
        period=ladder.period("cycles"),
        user_regs=["ssp"],
    )
    samples = run.samples.within("rungs", at_least=50)
    assert_registers(samples, ssp=ladder.expected(run, samples)["ssp"])


@pytest.mark.cpu(has=["pmu", "precise", "adaptive-pebs"])
def test_ssp_of_a_record_without_one_is_from_its_skid(guest, ladder):
    """With adaptive PEBS, the shadow stack pointer is from between the record and its interrupt."""
    if guest.has_simd_abi:
        raise KernelLacks("Linux 7.4's ABI has no SSP for a precise event on this CPU")
    options = {"event": "cycles:pp", "period": ladder.period("cycles"), "user_regs": ["ssp"]}
    run = guest.record("ladder-x86-64", "shadow-stack", **options)
    # The emulated skid is 16 instructions, or 8 rungs, and must end before the ladder does.
    first = run.elf.address("rungs")
    samples = run.samples.within(range(first, first + 30 * ladder.rung_size), at_least=50)
    at_the_record = ladder.expected(run, samples)["ssp"]
    assert_registers(samples, ssp=[range(ssp - 8 * 8, ssp + 8, 8) for ssp in at_the_record])
