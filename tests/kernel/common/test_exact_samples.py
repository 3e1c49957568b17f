# SPDX-License-Identifier: GPL-2.0-only
"""The moment that a counter's sample describes, in code whose every instruction is known."""

import pytest

from harness import assert_each, assert_registers

OF_THE_INTERRUPT = [
    pytest.mark.known_bug_with(
        "fixed-pebs", "user register bx: expected", "An older PEBS record gives no user registers"
    )
]

pytestmark = [pytest.mark.cpu(has=["pmu", "exact-counts"]), pytest.mark.workload("ladder")]


@pytest.fixture
def native_ladder(artifacts):
    return f"ladder-{artifacts.target.abi.name}"


@pytest.mark.parametrize(
    ("event", "source"),
    [
        pytest.param(event, source, marks=OF_THE_INTERRUPT * (source == "user" and ":" in event))
        for event in ("cycles", "cycles:p", "cycles:pp")
        for source in ("user", "intr")
    ],
)
def test_registers_belong_to_the_sampled_instruction(guest, ladder, climber, event, source):
    """In code that changes a register at every step, a sample has the state for its IP."""
    # A precise sample has the state at its record, which is some rungs before its interrupt.
    counter, pc = ladder.counter, guest.promises.pc
    # The copy of AArch32's SP at the 64-bit index has checks of its own.
    sp = "x13" if climber in ("ladder-arm32", "ladder-thumb2") else "sp"
    mask = {f"{source}_regs": [counter, sp, pc]}
    run = guest.record(climber, event=event, period=ladder.period(event), **mask)
    samples = run.samples.within("rungs", at_least=50)
    expected = ladder.expected(run, samples)
    assert_registers(samples, {counter: expected[counter], sp: expected["sp"], pc: samples.ip})
    assert len(set(samples.ip)) > 20, (
        f"the samples are at only {len(set(samples.ip))} of 80 addresses"
    )


@pytest.mark.parametrize("event", ["instructions:u", "instructions:upp"])
def test_samples_are_one_period_apart(guest, native_ladder, event):
    """Samples give the period that was asked for, and their number fits the instructions run."""
    period = 10007
    # With a segment register, an x86 kernel takes an interrupt for each precise sample.
    registers = ["ax", "cs"] if guest.registers.name == "x86" else []
    run = guest.record(
        native_ladder, event=event, period=period, user_regs=registers, options=["-P"]
    )
    run.samples.within("rungs", at_least=100)
    assert_each(
        run.samples,
        lambda s: s.period != period and f"the sample's period: expected {period}, got {s.period}",
    )
    # Each rung has two instructions, and each climb five more.
    executed = run.report[0]["climbs"] * (2 * 40 + 5)
    assert executed // period - 2 <= len(run.samples) <= executed * 1.1 // period, (
        f"{executed} instructions make {executed // period} periods, but {len(run.samples)} samples"
    )


def test_a_sample_is_taken_when_the_count_reaches_its_period(guest, native_ladder):
    """The count in a sample, as the kernel read it, is just past a whole number of periods."""
    # The kernel makes up for a late interrupt in the next period, so the rate hides one.
    period = 10007
    run = guest.record(
        native_ladder, event="instructions:uS", period=period, options=["--no-inherit"]
    )
    samples = run.samples.within("rungs", at_least=100)
    late = "the sample came {} instructions after the end of a period".format
    assert_each(samples, lambda s: s.count % period > period // 50 and late(s.count % period))
