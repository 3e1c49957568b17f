# SPDX-License-Identifier: GPL-2.0-only
"""Events that count only user mode, or only the kernel."""

import pytest

from harness import (
    ABI_64,
    ABI_NONE,
    CYCLES,
    SampleType,
    Stage,
    assert_answer,
    assert_chains,
    assert_each,
    assert_registers,
    assert_value,
    is_kernel_address,
)

NOBODY = 1000


def user_only(event):
    name, _, modifiers = event.partition(":")
    return f"{name}:u{modifiers}"


@pytest.fixture
def native(artifacts):
    return f"spin-{artifacts.target.abi.name}"


@pytest.fixture
def record_skids(record_all, guest, promises, native, skidding_event):
    """Samples that overflowed in user mode, and whose interrupt came in the kernel."""

    def has_any_sign_of_it(sample):
        pc = sample.user and sample.user.values.get(promises.pc)
        return not sample.in_user or sample.ip != pc or sample.kernel_chain

    def record(*options):
        asked = {"event": user_only(skidding_event), "call_graph": "fp", "options": options}
        run = record_all(native, "-k", period=guest.periods[skidding_event] // 20 + 1, **asked)
        return run.samples.where(has_any_sign_of_it, at_least=5, label="the skid into the kernel")

    return record


def test_user_only_event_samples_user_mode(record_all, promises, native, event):
    """A user-only event has the task's registers, and never a kernel IP."""
    run = record_all(native, event=user_only(event))
    for hold in run.holds("phase"):
        promises.assert_held(run.samples, hold, "user")
    assert_each(
        run.samples,
        lambda s: is_kernel_address(s.ip) and "there is a kernel IP in a user-only sample",
    )


def test_kernel_only_clock_samples_no_user_code(record_all, promises, native):
    """A kernel-only event has no sample from user mode, but does have the user registers."""
    run = record_all(native, event="cpu-clock:k")
    promises.assert_held(run.samples, run.holds("syscall")[0], "user")
    assert_each(
        run.samples,
        lambda s: (
            not (s.in_kernel and is_kernel_address(s.ip))
            and "a kernel-only event has a sample from user mode"
        ),
    )


def test_skid_into_the_kernel_shows_no_kernel_register(record_skids):
    """A user-only sample that is taken late, in the kernel, hides the kernel's IP and registers."""
    skidded = record_skids()
    assert_registers(skidded, source="intr", abi=ABI_NONE)
    assert_each(
        skidded, lambda sample: sample.ip and f"the sample's IP: expected 0, got {sample.ip:#x}"
    )


def test_skid_into_the_kernel_shows_no_kernel_callchain(record_skids):
    """With exclude_callchain_kernel, a sample that skids into the kernel has no kernel frame."""
    assert_chains(record_skids("--user-callchains"), lambda sample: [], half="kernel")


@pytest.mark.cpu(has=["pmu"])
@pytest.mark.workload("actor")
def test_a_user_only_counters_kernel_callchain_needs_privilege(guest, abi):
    """Since a user-only counter can skid, a plain user gets EACCES for its kernel callchains."""
    stage = Stage(guest, abi)
    stage.set("/proc/sys/kernel/perf_event_paranoid", 2)
    plain = stage.actor()
    plain.do("become", NOBODY, 0)
    fields = {"sample_period": 100_003, "sample_type": SampleType.CALLCHAIN, "disabled": 1}
    assert_answer("with kernel frames", stage.attempt(CYCLES, 0, by=plain, **fields), "EACCES")
    without = stage.attempt(CYCLES, 0, by=plain, exclude_callchain_kernel=1, **fields)
    assert_answer("without them", without, "OK")


def record_idle(guest, record_all):
    microseconds = str(300_000 * guest.evidence.effort)
    run = record_all("usleep", microseconds, call_graph="fp", options=["--all-cpus"])
    return run.samples.where(lambda s: s.pid == 0, at_least=15, label="the idle task")


def test_a_kernel_thread_has_no_user_state(guest, record_all):
    """A sample of the idle task has no user registers and no user callchain."""
    idle = record_idle(guest, record_all)
    assert_registers(idle, source="user", abi=ABI_NONE)
    assert_chains(idle, lambda sample: [])


def test_a_kernel_threads_registers_are_64_bit(guest, record_all, promises):
    """The idle task's interrupt registers are marked 64-bit, and their PC is the sample's IP."""
    idle = record_idle(guest, record_all)
    assert_registers(idle, {promises.pc: idle.ip}, source="intr")
    assert_registers(idle, source="intr", abi=ABI_64)
    assert_value("the idle task's different ABI words", len({s.intr.abi for s in idle}), 1)
