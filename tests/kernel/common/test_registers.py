# SPDX-License-Identifier: GPL-2.0-only
"""Every general register, against the value that the workload put in it."""

import pytest

from harness.checks import assert_each, assert_registers

SOURCES = ["user", "intr"]


def test_user_registers(record_all, promises, spin, event):
    run = record_all(spin, event=event)
    for hold in run.holds("phase"):
        promises.assert_held(run.samples, hold, "user")


def test_interrupt_registers_in_user_mode(record_all, promises, spin, event):
    run = record_all(spin, event=event)
    for hold in run.holds("phase"):
        promises.assert_held(run.samples, hold, "intr")


def test_abi_word_is_the_tasks(record_all, spin, event):
    run = record_all(spin, event=event)
    for hold in run.holds("phase", "signal"):
        assert_registers(hold.samples(run.samples), abi=hold.abi)


def test_registers_in_a_signal_handler(record_all, promises, spin, event):
    run = record_all(spin, event=event)
    for hold in run.holds("signal"):
        for source in SOURCES:
            promises.assert_held(run.samples, hold, source)


def test_user_registers_inside_a_system_call(record_all, promises, spin, event):
    run = record_all(spin, event=event)
    for hold in run.holds("syscall"):
        promises.assert_held(run.samples, hold, "user")


def test_interrupt_registers_inside_a_system_call_are_the_kernels(
    guest, record_all, promises, spin, event
):
    run = record_all(spin, event=event)
    (hold,) = run.holds("syscall")
    samples = promises.in_the_kernel(run.samples, hold)
    kernel_half = range(2**63, 2**64)
    assert_registers(samples, {promises.pc: samples.ip}, source="intr")
    assert_registers(
        samples, {promises.pc: kernel_half, guest.registers.sp: kernel_half}, source="intr"
    )


def test_threads_on_two_cpus_keep_their_own_registers(guest, promises, abi, event):
    run = guest.record(f"spin-{abi}", "-t", event=event, user_regs=promises.general)
    holds = run.holds()
    assert len({hold.tid for hold in holds}) == 2
    for hold in holds:
        samples = promises.assert_held(run.samples, hold, "user")
        cpu = hold.facts["cpu"]
        assert_each(samples, lambda s, cpu=cpu: s.cpu != cpu and f"expected CPU {cpu}, got {s.cpu}")


def test_processes_taking_turns_keep_their_own_registers(guest, promises, artifacts, event):
    spin = f"spin-{artifacts.target.abi.name}"
    run = guest.record(spin, "-p", event=event, user_regs=promises.general)
    holds = run.holds()
    assert len({hold.pid for hold in holds}) == 2
    for hold in holds:
        promises.assert_held(run.samples, hold, "user")


@pytest.mark.parametrize("order", ["64-to-32", "32-to-64"])
def test_exec_changes_the_abi_and_the_registers(guest, promises, artifacts, order, event):
    first, second = sorted(artifacts.target.abis[:2], key=lambda abi: abi.bits != int(order[:2]))
    command = f"spin-{first.name}", f"spin-{second.name}", "-s", "2"
    run = guest.record(*command, event=event, user_regs=promises.general)
    holds = run.holds()
    assert {(hold.pid, hold.bits) for hold in holds} == {(holds[0].pid, 32), (holds[0].pid, 64)}
    for hold in holds:
        promises.assert_held(run.samples, hold, "user")


def test_several_events_in_one_file(guest, promises, artifacts):
    events = [*artifacts.target.events, "task-clock"]
    events = [event for event in events if not event.endswith("p")]
    periods = artifacts.target.events
    named = [f"{event}/period={periods.get(event, periods['cpu-clock'])}/" for event in events]
    run = guest.record(f"spin-{artifacts.target.abi.name}", event=named, user_regs=promises.general)
    for name in named:
        own = run.samples.filter(lambda sample, name=name: sample.event.name == name)
        for hold in run.holds("phase"):
            promises.assert_held(own, hold, "user")


def test_registers_survive_many_laps_of_the_ring_buffer(record_all, artifacts):
    spin = f"spin-{artifacts.target.abi.name}"
    run = record_all(spin, options=["--mmap-pages=64K"], longer=3, bulk=True)
    run.assert_held_in_bulk("phase", "signal", at_least=60)
