# SPDX-License-Identifier: GPL-2.0-only
"""What only AArch64 tasks have: SVE's vector granule and signed return addresses."""

import pytest

from harness.checks import assert_registers
from harness.checks.chains import assert_reported_chains
from harness.guest.needs import PERF_NAMES_REGISTERS
from harness.samples.model import ABI_64

CYCLES = {"kind": 0, "config": 0}
CPU_CLOCK = {"kind": 1, "config": 0}
VG = 1 << 46
GENERAL_BITS = [1 << bit for bit in range(33)]
RESERVED_BITS = [1 << bit for bit in range(33, 64) if 1 << bit != VG]

on_sve_and_pauth = pytest.mark.cpu("sve-pauth")
for_both_sources = pytest.mark.parametrize("source", ["user", "intr"])


@pytest.mark.needs(source=PERF_NAMES_REGISTERS)
def test_32_bit_perf_sees_a_64_bit_tasks_own_x15(guest):
    names = [f"x{n}" for n in range(16)]
    run = guest.record("spin-arm64", perf="perf-arm32", user_regs=names)
    for hold in run.holds("phase"):
        held = {name: hold.registers[name] for name in names}
        assert_registers(hold.samples(run.samples), held, abi=ABI_64)


@for_both_sources
@pytest.mark.parametrize("counter", [CYCLES, CPU_CLOCK], ids=["cycles", "cpu-clock"])
def test_every_general_register_bit_is_accepted(guest, source, counter):
    masks = [*GENERAL_BITS, sum(GENERAL_BITS)]
    assert guest.open_events(masks, source=source, **counter) == dict.fromkeys(masks, "OK")


@for_both_sources
@pytest.mark.parametrize(
    "cpu", [pytest.param("plain"), pytest.param("sve", marks=on_sve_and_pauth)]
)
def test_every_reserved_bit_is_refused(guest, source, cpu):
    masks = [*RESERVED_BITS, *(bit | 1 for bit in RESERVED_BITS)]
    assert guest.open_events(masks, source=source, **CYCLES) == dict.fromkeys(masks, "EINVAL")


@for_both_sources
def test_vg_is_refused_without_sve(guest, source):
    masks = [VG, VG | 1]
    assert guest.open_events(masks, source=source, **CYCLES) == dict.fromkeys(masks, "EINVAL")


@on_sve_and_pauth
@for_both_sources
def test_vg_needs_a_pmu_with_extended_registers(guest, source):
    answers = [guest.open_events([VG], source=source, **kind)[VG] for kind in (CYCLES, CPU_CLOCK)]
    assert answers == ["OK", "EOPNOTSUPP"], f"cycles and cpu-clock gave {answers}"


@on_sve_and_pauth
def test_vg_follows_the_vector_length(guest, promises):
    names = [*promises.general, "vg"]
    run = guest.record("spin-arm64", "-f", "vector-length", event="cycles", user_regs=names)
    holds = run.holds("phase")
    assert [hold.registers["vg"] for hold in holds] == [2, 4, 8]
    for hold in holds:
        promises.assert_held(run.samples, hold, "user")


@on_sve_and_pauth
def test_callchain_has_no_pointer_authentication_codes(guest, event):
    run = guest.record("signed-chain", event=event, call_graph="fp")
    assert run.report[1]["signed"] > 20, "the return addresses on the stack are not signed"
    assert_reported_chains(run.samples, run.report, ["shallow", "middle"])
