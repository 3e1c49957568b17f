# SPDX-License-Identifier: GPL-2.0-only
"""Hardware events: the driver, the moment that a sample describes, and large PEBS."""

import itertools
import re

import pytest

from harness.checks import assert_each, assert_registers
from harness.guest.needs import PEBS_DRIVER

LADDERS = ["ladder-x86-64", "ladder-i386"]
STATE = ["bx", "sp", "ip"]
CYCLES = {"kind": 0, "config": 0}

needs_pebs = pytest.mark.needs(source=PEBS_DRIVER)


def interrupts(guest):
    row = re.search(r"PMI:([\d ]+)", guest.run("cat", "/proc/interrupts").text)
    return sum(map(int, row[1].split()))


@pytest.mark.cpu("default")
@needs_pebs
def test_the_intel_driver_finds_lbr_and_pebs(guest):
    log = guest.run("dmesg").text
    assert re.search(
        r"Performance Events:.*Architectural PEBS.*LBR.*Intel PMU driver", log, re.S | re.I
    ), log
    assert guest.run("cat", "/sys/bus/event_source/devices/cpu/caps/branches").text == "32\n"


@pytest.mark.needs(config="X86_USER_SHADOW_STACK")
def test_the_cpu_has_user_shadow_stacks(guest):
    assert "user_shstk" in guest.run("cat", "/proc/cpuinfo").text.split()


@pytest.mark.cpu("stock")
@pytest.mark.parametrize("spin", ["spin-x86-64", "spin-i386"])
def test_software_events_on_a_cpu_without_a_pmu(record_all, promises, spin):
    run = record_all(spin)
    for hold in run.holds():
        promises.assert_held(run.samples, hold, "user")


@pytest.mark.parametrize("program", LADDERS)
@pytest.mark.parametrize("source", ["user", "intr"])
@pytest.mark.parametrize("event", ["cycles", "cycles:p", "cycles:pp"])
def test_registers_belong_to_the_sampled_instruction(guest, ladder, program, event, source):
    """A precise sample has the state at its record, which is some rungs before its interrupt."""
    run = guest.record(
        program, event=event, period=ladder.period(event), **{f"{source}_regs": STATE}
    )
    samples = run.samples.within("rungs", at_least=50)
    expected = ladder.expected(run, samples)
    assert_registers(samples, bx=expected["bx"], sp=expected["sp"], ip=samples.ip)
    assert len(set(samples.ip)) > 20


@pytest.mark.parametrize("event", ["cycles", "cycles:p", "cycles:pp"])
def test_only_an_eventing_ip_is_marked_exact(guest, ladder, event):
    run = guest.record(LADDERS[0], event=event, period=ladder.period(event), user_regs=STATE)
    exact = event.endswith("pp")
    samples = run.samples.within("rungs", at_least=50)
    assert_each(samples, lambda s: s.exact_ip != exact and f"exact IP flag: expected {exact}")


@pytest.mark.parametrize("event", ["instructions:u", "instructions:upp"])
def test_samples_are_one_period_apart(guest, ladder, event):
    """The ladder's climbs are all alike, so the distance between two samples can be read off."""
    period = 10007
    run = guest.record(
        LADDERS[0], event=event, period=period, user_regs=["ax", "cs"], options=["-P"]
    )
    samples = run.samples.within("rungs", at_least=100)
    assert_each(
        samples, lambda s: s.period != period and f"period: expected {period}, got {s.period}"
    )
    # Each rung has two instructions, and each climb five more.
    executed = run.report[0]["climbs"] * (2 * 40 + 5)
    assert executed // period - 2 <= len(run.samples) <= executed * 1.1 // period, (
        f"{len(run.samples)} samples for {executed} instructions"
    )


def test_a_sample_is_taken_when_the_count_reaches_its_period(guest):
    """The kernel makes up for a late interrupt in the next period, so the rate hides one."""
    period = 10007
    run = guest.record(LADDERS[0], event="instructions:uS", period=period, options=["--no-inherit"])
    samples = run.samples.within("rungs", at_least=100)
    late = "it came {} instructions after the end of a period".format
    assert_each(samples, lambda s: s.count % period > period // 50 and late(s.count % period))


@pytest.mark.parametrize("program", LADDERS)
@needs_pebs
def test_large_pebs_keeps_each_records_own_state(guest, ladder, program):
    before = interrupts(guest)
    run = guest.record(program, event="cycles:upp", period=2003, intr_regs=STATE, fresh=True)
    taken = interrupts(guest) - before
    samples = run.samples.within("rungs", at_least=1000)
    assert 0 < taken < len(samples) / 10, f"{len(samples)} records took {taken} interrupts"
    expected = ladder.expected(run, samples)
    assert_registers(samples, bx=expected["bx"], sp=expected["sp"], ip=samples.ip)
    # A record that stood in for its neighbours would agree with itself.
    repeats = sum(a == b for a, b in itertools.pairwise(samples.ip))
    assert repeats < len(samples) / 10, f"{repeats} of {len(samples)} repeat the sample before"


@needs_pebs
def test_a_mask_with_a_segment_register_rules_out_large_pebs(guest, ladder):
    """A record has no CS or SS, so each one needs its own interrupt."""
    before = interrupts(guest)
    period = ladder.period("cycles")
    run = guest.record(
        LADDERS[0], event="cycles:upp", period=period, user_regs=["ip", "ss"], fresh=True
    )
    taken, samples = interrupts(guest) - before, run.samples.within("rungs", at_least=50)
    assert taken >= 0.9 * len(samples), f"{len(samples)} records took {taken} interrupts"


@pytest.mark.parametrize("source", ["user", "intr"])
@pytest.mark.parametrize("precise", [0, 2])
def test_hardware_events_refuse_the_same_masks(guest, source, precise):
    refused = [0, 1 << 12, 1 << 25, 1 << 31]
    answers = guest.open_events([*refused, 1], source=source, precise=precise, **CYCLES)
    assert answers == {**dict.fromkeys(refused, "EINVAL"), 1: "OK"}


@pytest.mark.parametrize("source", ["user", "intr"])
def test_xmm_registers_are_refused_without_pebs(guest, source):
    """Only a PEBS record has them; from an NMI, the kernel would read past its pt_regs."""
    assert guest.open_events([3 << 32], source=source, **CYCLES)[3 << 32] in (
        "EINVAL",
        "EOPNOTSUPP",
    )
