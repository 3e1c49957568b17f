# SPDX-License-Identifier: GPL-2.0-only
"""Hardware events: the driver, the moment that a sample describes, and large PEBS."""

import itertools
import re

import pytest

from harness import assert_answers, assert_each, assert_registers

LADDERS = ["ladder-x86-64", "ladder-i386"]
STATE = ["bx", "sp", "ip"]
CYCLES = {"kind": 0, "config": 0}

with_pmu = pytest.mark.cpu(has=["pmu"])
needs_pebs = pytest.mark.cpu(has=["pmu", "precise"])


def interrupts(guest):
    row = re.search(r"PMI:([\d ]+)", guest.run("cat", "/proc/interrupts").text)
    return sum(map(int, row[1].split()))


@pytest.mark.cpu(has=["branch-stack"])
@needs_pebs
def test_the_intel_driver_finds_lbr_and_pebs(guest, this_cpu):
    """The Intel PMU driver says that it found the CPU's kind of PEBS, and last branch records."""
    log = guest.run("dmesg").text
    said = "".join(re.findall(r"Performance Events:.*", log)) or "nothing"
    pebs = "Architectural PEBS" if "architectural-pebs" in this_cpu.has else r"(?<!no )PEBS fmt"
    wanted = rf"Performance Events:.*{pebs}.*LBR.*Intel PMU driver"
    assert re.search(wanted, log, re.S | re.I), (
        f"the driver found no PEBS or no LBR. It said {said}"
    )


@pytest.mark.cpu(has=["shadow-stack"])
@pytest.mark.needs(config="X86_USER_SHADOW_STACK")
def test_the_cpu_has_user_shadow_stacks(guest):
    """The kernel offers user shadow stacks on a CPU that has them."""
    flags = guest.run("cat", "/proc/cpuinfo").text.split()
    assert "user_shstk" in flags, "the CPU has shadow stacks, but /proc/cpuinfo lacks user_shstk"


@pytest.mark.cpu(lacks=["pmu"])
@pytest.mark.parametrize("spin", ["spin-x86-64", "spin-i386"])
def test_software_events_on_a_cpu_without_a_pmu(record_all, promises, spin):
    """On a CPU without a PMU, cpu-clock samples still have the task's registers."""
    run = record_all(spin)
    for hold in run.holds():
        promises.assert_held(run.samples, hold, "user")


@pytest.mark.parametrize("event", ["cycles", "cycles:p", "cycles:pp"])
def test_only_an_eventing_ip_is_marked_exact(guest, ladder, event):
    """A sample's IP is marked exact for a `pp` event, and for no less precise one."""
    run = guest.record(LADDERS[0], event=event, period=ladder.period(event), user_regs=STATE)
    exact = event.endswith("pp")
    samples = run.samples.within("rungs", at_least=50)
    wrong = f"a sample of {event} is {'not ' * exact}marked as having an exact IP"
    assert_each(samples, lambda sample: sample.exact_ip != exact and wrong)


@pytest.mark.parametrize("program", LADDERS)
@needs_pebs
def test_large_pebs_keeps_each_records_own_state(guest, ladder, program):
    """When one interrupt brings many PEBS records, each sample has the state for its own IP."""
    before = interrupts(guest)
    run = guest.record(program, event="cycles:upp", period=2003, intr_regs=STATE, fresh=True)
    taken = interrupts(guest) - before
    samples = run.samples.within("rungs", at_least=1000)
    assert 0 < taken < len(samples) / 10, (
        f"an interrupt should bring many records, but {len(samples)} took {taken}"
    )
    expected = ladder.expected(run, samples)
    assert_registers(samples, bx=expected["bx"], sp=expected["sp"], ip=samples.ip)
    # A record that stood in for its neighbours would agree with itself.
    repeats = sum(a == b for a, b in itertools.pairwise(samples.ip))
    assert repeats < len(samples) / 10, (
        f"{repeats} of {len(samples)} samples repeat the IP of the one before"
    )


@needs_pebs
def test_a_mask_with_a_segment_register_rules_out_large_pebs(guest, ladder):
    """A PEBS record has no SS, so an event that asks for it takes an interrupt for each sample."""
    before = interrupts(guest)
    period = ladder.period("cycles")
    run = guest.record(
        LADDERS[0], event="cycles:upp", period=period, user_regs=["ip", "ss"], fresh=True
    )
    taken, samples = interrupts(guest) - before, run.samples.within("rungs", at_least=50)
    # A distribution's watchdog has a counter too.
    assert 0.9 * len(samples) <= taken <= 1.1 * len(run.samples), (
        f"each record needs its own interrupt, but {len(samples)} took {taken}"
    )
    assert_registers(samples, ip=samples.ip)


@with_pmu
@pytest.mark.parametrize("source", ["user", "intr"])
@pytest.mark.parametrize("precise", [0, 2])
def test_hardware_events_refuse_the_same_masks(guest, source, precise):
    """A hardware event gets EINVAL for an empty mask, a data segment or a reserved bit."""
    event = {"source": source, "precise": precise, **CYCLES}
    assert_answers(guest.open_events([0, 1 << 12, 1 << 25, 1 << 31], **event), "EINVAL")
    assert_answers(guest.open_events([1], **event), "OK")


@with_pmu
@pytest.mark.parametrize("source", ["user", "intr"])
def test_xmm_registers_are_refused_without_pebs(guest, this_cpu, source):
    """An event that is not precise may ask for XMM only where the kernel saves it in the NMI."""
    # Before Linux 7.4, the kernel would read past its pt_regs.
    is_saved = guest.has_simd_abi and "simd-samples" in this_cpu.has
    expected = ["OK"] if is_saved else ["EINVAL", "EOPNOTSUPP"]
    assert_answers(guest.open_events([3 << 32], source=source, **CYCLES), *expected)
