# SPDX-License-Identifier: GPL-2.0-only
"""Every general register, against the value that the workload put in it."""

import pytest

from harness import assert_each, assert_registers, is_kernel_address

SOURCES = ["user", "intr"]


# These would meet bugs/pebs-user-registers by chance.
user_registers_alone = pytest.mark.precise_needs(lacks=["fixed-pebs"])


def test_every_sample_names_the_workload_and_its_code(record_all, promises, spin, event):
    """Each sample of a recording has the workload's thread, and an IP in its code or the kernel."""
    run = record_all(spin, event=event)
    task = run.holds()[0]
    # The vDSO and the like are not in the ELF file, so the kernel's MMAP records stand in there.
    code = [range(m.start, m.start + m.size) for m in run.data.mappings if m.path.startswith("[")]

    def judge(sample):
        if (sample.pid, sample.tid) != (task.pid, task.tid):
            return f"the only thread is {task.tid}, but the sample says {sample.pid}/{sample.tid}"
        if sample.in_kernel != is_kernel_address(sample.ip):
            return f"the sample's IP does not fit its mode (misc {sample.misc:#x})"
        if sample.intr.values.get(promises.pc) != sample.ip:
            return "the sample's IP is not the PC among its interrupt registers"
        is_known = sample.in_kernel or run.elf.describe(sample.ip)
        return not (is_known or any(sample.ip in c for c in code)) and "the IP is in no code"

    assert_each(run.samples, judge)


def test_user_registers(record_all, promises, spin, event):
    """The user registers have the task's values and ABI word; the PC is held against the IP."""
    run = record_all(spin, event=event)
    for hold in run.holds("phase"):
        promises.assert_held(run.samples, hold, "user")


def test_interrupt_registers_in_user_mode(record_all, promises, spin, event):
    """In user mode the interrupt registers are the task's own; the PC is held against the IP."""
    run = record_all(spin, event=event)
    for hold in run.holds("phase"):
        promises.assert_held(run.samples, hold, "intr")


def test_registers_in_a_signal_handler(record_all, promises, spin, event):
    """In a signal handler the registers are the handler's, and not the interrupted code's."""
    run = record_all(spin, event=event)
    for hold in run.holds("signal"):
        for source in SOURCES:
            promises.assert_held(run.samples, hold, source)


def test_user_registers_inside_a_system_call(record_all, promises, spin, event):
    """During a system call the user registers, PC included, are those at the call."""
    run = record_all(spin, event=event)
    for hold in run.holds("syscall"):
        promises.assert_held(run.samples, hold, "user")


def test_interrupt_registers_inside_a_system_call_are_the_kernels(
    guest, record_all, promises, spin, event
):
    """During a system call the interrupt SP is in the kernel, and the PC is the sample's IP."""
    run = record_all(spin, event=event)
    (hold,) = run.holds("syscall")
    samples = promises.in_the_kernel(run.samples, hold)
    kernel_half = range(2**63, 2**64)
    assert_registers(samples, {promises.pc: samples.ip}, source="intr")
    assert_registers(
        samples, {promises.pc: kernel_half, guest.registers.sp: kernel_half}, source="intr"
    )


@user_registers_alone
def test_threads_on_two_cpus_keep_their_own_registers(guest, promises, abi, event):
    """Two threads on two CPUs are each sampled with their own registers and their own CPU."""
    run = guest.record(f"spin-{abi}", "-t", event=event, user_regs=promises.general)
    holds = run.holds()
    assert len({hold.tid for hold in holds}) == 2, "the workload did not run two threads"
    for hold in holds:
        samples = promises.assert_held(run.samples, hold, "user")
        cpu = hold.facts["cpu"]
        assert_each(
            samples,
            lambda s, cpu=cpu: (
                s.cpu != cpu
                and f"its thread is pinned to CPU {cpu}, but the sample says CPU {s.cpu}"
            ),
        )


@user_registers_alone
def test_processes_taking_turns_keep_their_own_registers(guest, promises, artifacts, event):
    """Two processes that take turns on one CPU are each sampled with their own registers."""
    spin = f"spin-{artifacts.target.abi.name}"
    run = guest.record(spin, "-p", event=event, user_regs=promises.general)
    holds = run.holds()
    assert len({hold.pid for hold in holds}) == 2, "the workload did not run two processes"
    for hold in holds:
        promises.assert_held(run.samples, hold, "user")


@pytest.mark.parametrize("order", ["64-to-32", "32-to-64"])
@user_registers_alone
def test_exec_changes_the_abi_and_the_registers(guest, promises, artifacts, order, event):
    """After exec between 64 and 32 bits, samples have the new program's ABI and registers."""
    first, second = sorted(artifacts.target.abis[:2], key=lambda abi: abi.bits != int(order[:2]))
    command = f"spin-{first.name}", f"spin-{second.name}", "-s", "2"
    run = guest.record(*command, event=event, user_regs=promises.general)
    holds = run.holds()
    tasks = {(hold.pid, hold.bits) for hold in holds}
    assert tasks == {(holds[0].pid, 32), (holds[0].pid, 64)}, (
        "one process did not run both programs"
    )
    for hold in holds:
        promises.assert_held(run.samples, hold, "user")


@pytest.mark.cpu(has=["pmu"])
def test_several_events_in_one_file(guest, promises, artifacts):
    """With several events in one recording, the samples of each have the task's registers."""
    events = [*artifacts.target.events, "task-clock"]
    events = [event for event in events if not event.endswith("p")]
    periods = guest.periods
    named = [f"{event}/period={periods.get(event, periods['cpu-clock'])}/" for event in events]
    run = guest.record(f"spin-{artifacts.target.abi.name}", event=named, user_regs=promises.general)
    for name in named:
        own = run.samples.filter(lambda sample, name=name: sample.event.name == name)
        for hold in run.holds("phase"):
            promises.assert_held(own, hold, "user")


def test_registers_survive_many_laps_of_the_ring_buffer(record_all, artifacts):
    """Samples stay whole while a small ring buffer wraps around many times."""
    spin = f"spin-{artifacts.target.abi.name}"
    run = record_all(spin, options=["--mmap-pages=64K"], longer=3, bulk=True)
    run.assert_held_in_bulk("phase", "signal", at_least=60)
