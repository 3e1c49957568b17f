# SPDX-License-Identifier: GPL-2.0-only
"""What only AArch64 tasks have: SVE's vector granule and signed return addresses."""

import pytest

from harness import (
    ABI_64,
    PERF_NAMES_REGISTERS,
    assert_answers,
    assert_registers,
    assert_reported_chains,
)

CYCLES = {"kind": 0, "config": 0}
CPU_CLOCK = {"kind": 1, "config": 0}
VG = 1 << 46
GENERAL_BITS = [1 << bit for bit in range(33)]
RESERVED_BITS = [1 << bit for bit in range(33, 64) if 1 << bit != VG]

with_sve = pytest.mark.cpu(has=["pmu", "sve"])
without_sve = pytest.mark.cpu(has=["pmu"], lacks=["sve"])
for_both_sources = pytest.mark.parametrize("source", ["user", "intr"])


@pytest.mark.needs(source=PERF_NAMES_REGISTERS)
def test_32_bit_perf_sees_a_64_bit_tasks_own_x15(guest):
    """For a 64-bit task, index 15 is x15 and not the PC, even if a 32-bit perf asks."""
    names = [f"x{n}" for n in range(16)]
    run = guest.record("spin-arm64", perf="perf-arm32", user_regs=names)
    for hold in run.holds("phase"):
        held = {name: hold.registers[name] for name in names}
        assert_registers(hold.samples(run.samples), held, abi=ABI_64)


@for_both_sources
@pytest.mark.parametrize("event", ["cycles", "cpu-clock"])
def test_every_general_register_bit_is_accepted(guest, source, event):
    """An event may ask for any general register, alone or with all the others."""
    masks = [*GENERAL_BITS, sum(GENERAL_BITS)]
    counter = CYCLES if event == "cycles" else CPU_CLOCK
    assert_answers(guest.open_events(masks, source=source, **counter), "OK")


@for_both_sources
@pytest.mark.parametrize(
    "cpu", [pytest.param("plain", marks=without_sve), pytest.param("sve", marks=with_sve)]
)
def test_every_reserved_bit_is_refused(guest, source, cpu):
    """A register mask with a bit that names no register gets EINVAL."""
    masks = [*RESERVED_BITS, *(bit | 1 for bit in RESERVED_BITS)]
    assert_answers(guest.open_events(masks, source=source, **CYCLES), "EINVAL")


@without_sve
@for_both_sources
def test_vg_is_refused_without_sve(guest, source):
    """On a CPU without SVE, asking for the vector granule (VG) gets EINVAL."""
    masks = [VG, VG | 1]
    assert_answers(guest.open_events(masks, source=source, **CYCLES), "EINVAL")


@with_sve
@for_both_sources
def test_vg_needs_a_pmu_with_extended_registers(guest, source):
    """With SVE, cycles may sample the vector granule (VG), and cpu-clock may not."""
    answers = [guest.open_events([VG], source=source, **kind)[VG] for kind in (CYCLES, CPU_CLOCK)]
    expected = ["OK", "EOPNOTSUPP"]
    assert answers == expected, f"asking cycles and cpu-clock for VG gave {answers}, not {expected}"


def record_lengths(guest, feature, asked):
    names = [*guest.promises.general, "vg"]
    run = guest.record("spin-arm64", "-f", feature, event="cycles", user_regs=names)
    holds = run.holds("phase")
    lengths = [hold.registers["vg"] for hold in holds]
    assert lengths == asked, f"the workload asked for VG {asked}, and was given {lengths}"
    return run, holds


@with_sve
def test_vg_follows_the_vector_length(guest, promises):
    """The sampled vector granule (VG) is the one that the task itself reads with CNTD."""
    run, holds = record_lengths(guest, "vector-length", [2, 4, 8])
    for hold in holds:
        promises.assert_held(run.samples, hold, "user")


@pytest.mark.cpu(has=["pmu", "sve", "sme"])
def test_vg_in_streaming_mode_is_the_streaming_length(guest, promises):
    """In SME's streaming mode too, VG is what the task reads with CNTD, as DWARF defines it."""
    run, holds = record_lengths(guest, "streaming", [2, 4, 16])
    for hold in holds:
        promises.assert_held(run.samples, hold, "user")


@pytest.mark.cpu(has=["pauth"])
def test_callchain_has_no_pointer_authentication_codes(guest, event):
    """A callchain holds plain return addresses, although those on the stack are signed."""
    run = guest.record("signed-chain", event=event, call_graph="fp")
    assert run.report[1]["signed"] > 20, "the return addresses on the stack are not signed"
    assert_reported_chains(run.samples, run.report, ["shallow", "middle"])
