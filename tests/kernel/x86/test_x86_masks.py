# SPDX-License-Identifier: GPL-2.0-only
"""The register masks that an x86-64 kernel accepts, and a real 32-bit perf."""

import pytest

from harness import assert_answers

CPU_CLOCK = {"kind": 1, "config": 0}
SEGMENTS = ["ds", "es", "fs", "gs"]

for_both_sources = pytest.mark.parametrize("source", ["user", "intr"])


@for_both_sources
def test_every_general_register_bit_is_accepted(guest, promises, source):
    """An event may ask for any general register, alone or with all the others."""
    masks = [guest.registers.mask([name]) for name in promises.general]
    assert_answers(guest.open_events([*masks, sum(masks)], source=source, **CPU_CLOCK), "OK")


@for_both_sources
def test_data_segment_registers_are_refused(guest, source):
    """A register mask with DS, ES, FS or GS gets EINVAL."""
    masks = [guest.registers.mask([name, *more]) for name in SEGMENTS for more in ([], ["ip"])]
    assert_answers(guest.open_events(masks, source=source, **CPU_CLOCK), "EINVAL")


@for_both_sources
def test_reserved_bits_are_refused(guest, source):
    """A register mask with one of the bits 25 to 31 gets EINVAL."""
    masks = [1 << bit | low for bit in range(25, 32) for low in (0, 1)]
    assert_answers(guest.open_events(masks, source=source, **CPU_CLOCK), "EINVAL")


@for_both_sources
def test_xmm_registers_are_refused_for_software_events(guest, source):
    """A software event that asks for XMM registers gets EOPNOTSUPP."""
    masks = [3 << bit for bit in range(32, 64, 2)]
    assert_answers(guest.open_events(masks, source=source, **CPU_CLOCK), "EOPNOTSUPP")


@pytest.mark.parametrize("spin", ["spin-i386", "spin-x86-64"])
def test_32_bit_perf_reads_the_first_twelve_registers(guest, promises, spin):
    """A real 32-bit perf reads the values that a task holds in the twelve i386 registers."""
    names = promises.general[:12]
    run = guest.record(spin, perf="perf-i386", user_regs=names)
    for hold in run.holds():
        promises.assert_held(run.samples, hold, "user", only=set(names))
