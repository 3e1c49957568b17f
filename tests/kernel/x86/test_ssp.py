# SPDX-License-Identifier: GPL-2.0-only
"""The shadow stack pointer, against what the workload read with RDSSP."""

import pytest

from harness.checks import assert_registers
from harness.guest.needs import PEBS_DRIVER

pytestmark = [pytest.mark.needs(register="ssp"), pytest.mark.may_crash]

SPIN = "spin-x86-64"
WITH_SHADOW_STACK = ("-f", "shadow-stack")
CPU_CLOCK = {"kind": 1, "config": 0}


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
    for source in ("user", "intr"):
        answer = guest.open_events([1 << 24], source=source, **CPU_CLOCK)[1 << 24]
        assert answer == "OK", f"bit 24 gave {answer}"


def test_ssp_equals_rdssp(record_ssp, event):
    assert_own_ssp(record_ssp(SPIN, *WITH_SHADOW_STACK, event=event), "phase")


def test_ssp_lies_in_the_shadow_stack_mapping(record_ssp, event):
    run = record_ssp(SPIN, *WITH_SHADOW_STACK, event=event)
    for hold in run.holds("phase"):
        assert_registers(hold.samples(run.samples), ssp=range(*hold.facts["shadow_mapping"]))


def test_ssp_falls_by_8_for_each_call(record_ssp, event):
    run = record_ssp(SPIN, *WITH_SHADOW_STACK, event=event)
    top, *deeper = run.holds("phase")
    assert [hold.facts["depth"] for hold in (top, *deeper)] == [0, 1, 4]
    for hold in deeper:
        assert_registers(hold.samples(run.samples), ssp=top.facts["ssp"] - 8 * hold.facts["depth"])


def test_ssp_in_a_signal_handler(record_ssp, event):
    assert_own_ssp(record_ssp(SPIN, *WITH_SHADOW_STACK, event=event), "signal")


def test_ssp_inside_a_system_call(record_ssp, promises, event):
    run = record_ssp(SPIN, *WITH_SHADOW_STACK, event=event)
    (hold,) = run.holds("syscall")
    samples = promises.in_the_kernel(run.samples, hold)
    assert hold.facts["ssp"]
    assert_registers(samples, source="user", ssp=hold.facts["ssp"])
    # The kernel itself has no shadow stack.
    assert_registers(samples, source="intr", ssp=0)


def test_each_thread_has_its_own_ssp(record_ssp, event):
    holds = assert_own_ssp(record_ssp(SPIN, "-t", *WITH_SHADOW_STACK, event=event), "phase")
    assert len({tuple(hold.facts["shadow_mapping"]) for hold in holds}) == 2


def test_ssp_after_fork_with_two_processes_on_one_cpu(record_ssp, promises, event):
    run = record_ssp(SPIN, "-p", *WITH_SHADOW_STACK, event=event)
    holds = assert_own_ssp(run, "phase", "signal")
    assert len({hold.pid for hold in holds}) == 2
    assert len({hold.facts["ssp"] for hold in holds if hold.window == "phase0"}) == 2
    for hold in run.holds("syscall"):
        samples = promises.in_the_kernel(run.samples, hold)
        assert_registers(samples, source="user", ssp=hold.facts["ssp"])


def test_ssp_at_a_context_switch(record_ssp):
    """Here the state is on its way between the CPU and the task's XSAVE buffer."""
    run = record_ssp("switcher", event="cycles", period=5003)
    for task in run.report:
        own = run.samples.filter(lambda s, task=task: s.tid == task["tid"] and s.in_kernel)
        in_yield = own.where(
            lambda s, task=task: s.user.values.get("ip") == task["after_yield"], at_least=200
        )
        assert_registers(in_yield, source="user", ssp=task["ssp"])
    assert len({task["ssp"] for task in run.report} - {0}) == 2


def test_ssp_follows_a_switch_to_a_mapped_shadow_stack(record_ssp, event):
    holds = assert_own_ssp(record_ssp(SPIN, "-f", "second-stack", event=event), "phase")
    second = range(*holds[0].facts["second_stack"])
    assert [hold.facts["ssp"] in second for hold in holds] == [False, True, False]


@pytest.mark.parametrize("source", ["user", "intr"])
def test_ssp_can_be_the_only_register(guest, event, source):
    run = guest.record(SPIN, *WITH_SHADOW_STACK, event=event, **{f"{source}_regs": ["ssp"]})
    assert_own_ssp(run, "phase")


@pytest.mark.parametrize("spin", [SPIN, "spin-i386"])
def test_ssp_is_0_without_a_shadow_stack(record_ssp, promises, spin, event):
    # The process before it on this CPU did have one.
    run = record_ssp(SPIN, "-k", *WITH_SHADOW_STACK, spin, event=event)
    _, *holds = run.holds()
    for hold in holds[:-1]:
        assert_registers(hold.samples(run.samples), ssp=0)
    if spin != SPIN:
        assert_registers(promises.in_the_kernel(run.samples, holds[-1]), ssp=0)


@pytest.mark.cpu("stock")
def test_ssp_is_0_on_a_cpu_without_cet(guest, record_ssp):
    assert "shstk" not in guest.run("cat", "/proc/cpuinfo").text
    run = record_ssp(SPIN)
    for hold in run.holds("phase"):
        assert_registers(hold.samples(run.samples), ssp=0)


def test_ssp_is_exact_at_every_instruction(guest, ladder, event):
    names = ["ip", "ssp"]
    run = guest.record(
        "ladder-x86-64", "shadow-stack", event=event, period=ladder.period(event), user_regs=names
    )
    samples = run.samples.within("rungs", at_least=50)
    assert run.report[0]["ssp"], "the workload has no shadow stack"
    assert_registers(samples, ssp=ladder.expected(run, samples)["ssp"])


@pytest.mark.needs(source=PEBS_DRIVER)
def test_precise_ssp_alone_comes_from_the_record(guest, ladder):
    run = guest.record(
        "ladder-x86-64",
        "shadow-stack",
        event="cycles:pp",
        period=ladder.period("cycles"),
        user_regs=["ssp"],
    )
    samples = run.samples.within("rungs", at_least=50)
    assert_registers(samples, ssp=ladder.expected(run, samples)["ssp"])
