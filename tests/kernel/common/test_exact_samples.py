# SPDX-License-Identifier: GPL-2.0-only
"""The moment that a counter's sample describes, in code whose every instruction is known."""

import pytest

from harness import Stage, assert_each, assert_registers, assert_value, is_kernel_address

RUNGS = 40
# The instructions of one climb, and how many climbs make a round. See images/branches/.
CLIMB, CLIMBS = 2 * RUNGS + 5, 500
# The most that the program's own code runs outside the ladder: in each round, and at its end.
BETWEEN_ROUNDS, AT_THE_END = 600, 30_000

pytestmark = [pytest.mark.cpu(has=["pmu", "exact-counts"]), pytest.mark.workload("ladder")]


@pytest.fixture
def native_ladder(artifacts):
    return f"ladder-{artifacts.target.abi.name}"


def later_moment(foot, rung, counter, sp):
    """Names the moment that the registers are of, if it is one that an interrupt could come at."""
    depth, rest = divmod(foot["sp"] - sp, foot["word"])
    if is_kernel_address(sp):
        return "the user registers are the kernel's"
    if rung > RUNGS - 10 and abs(depth) < RUNGS // 2:
        return "the user registers are those of a moment after the ladder's top"
    is_higher_up = not rest and rung < counter <= RUNGS and depth in (counter - 1, counter)
    return is_higher_up and f"the user registers are those of {counter - rung} rungs after the IP"


@pytest.mark.parametrize("source", ["user", "intr"])
@pytest.mark.parametrize("event", ["cycles", "cycles:p", "cycles:pp"])
def test_registers_belong_to_the_sampled_instruction(guest, ladder, climber, event, source):
    """In code that changes a register at every step, a sample has the state for its IP."""
    # A precise sample has the state at its record, which is some rungs before its interrupt.
    counter, pc = ladder.counter, guest.promises.pc
    # The copy of AArch32's SP at the 64-bit index has checks of its own.
    sp = "x13" if climber in ("ladder-arm32", "ladder-thumb2") else "sp"
    mask = {f"{source}_regs": [counter, sp, pc]}
    run = guest.record(climber, event=event, period=ladder.period(event), **mask)
    samples = run.samples.within("rungs", at_least=50)
    assert_registers(samples, {pc: samples.ip})
    rungs = dict(
        zip((s.offset for s in samples), ladder.expected(run, samples)[counter], strict=True)
    )

    def is_late(sample):
        if not (sample.user and sample.event.precise_ip):
            return None
        values = sample.user.values
        return later_moment(run.report[0], rungs[sample.offset], values[counter], values[sp])

    assert_each(samples, is_late)
    if in_time := samples.filter(lambda sample: not is_late(sample)):
        expected = ladder.expected(run, in_time)
        assert_registers(in_time, {counter: expected[counter], sp: expected["sp"]})
    assert len(set(samples.ip)) > 20, (
        f"the samples are at only {len(set(samples.ip))} of 80 addresses"
    )


@pytest.mark.parametrize("event", ["instructions:u", "instructions:upp"])
def test_samples_are_one_period_apart(guest, native_ladder, event):
    """Samples give the period that was asked for, and their number fits the instructions run."""
    period = 10007
    # A tick has room for 400 samples, and a fast host or a late tick brings more.
    Stage(guest, guest.artifacts.target.abi.name).set_sample_rate(10_000_000)
    # With a segment register, an x86 kernel takes an interrupt for each precise sample.
    registers = ["ax", "cs"] if guest.registers.name == "x86" else []
    run = guest.record(
        native_ladder, event=event, period=period, user_regs=registers, options=["-P"]
    )
    first = min(sample.time for sample in run.samples.within("rungs", at_least=100))
    assert_each(
        run.samples,
        lambda s: s.period != period and f"the sample's period: expected {period}, got {s.period}",
    )
    climbs = run.report[0]["climbs"]
    executed, beside = climbs * CLIMB, climbs // CLIMBS * BETWEEN_ROUNDS + AT_THE_END
    # What runs before main() is up to the toolchain: GCC 14's libgcc reads every unwind entry.
    in_start = sum(sample.time < first for sample in run.samples)
    # The vDSO spins for as long as the host keeps the other CPU from updating the clock.
    in_vdso = sum(s.in_user and not run.elf.describe(s.ip) for s in run.samples)
    most = (executed + beside) // period + in_start + in_vdso
    # Each CPU has an event of its own, which may end with nearly a period to go.
    assert executed // period - 2 <= len(run.samples) <= most, (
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
    for cpu in {sample.cpu for sample in run.samples}:
        own = [sample for sample in run.samples if sample.cpu == cpu]
        for number, sample in enumerate(own, 1):
            assert_value("the periods in a CPU's next sample", sample.count // period, number)
