# SPDX-License-Identifier: GPL-2.0-only
"""Alder Lake's two kinds of core."""

import pytest

from .x86 import GP, KERNEL, PERF_CAPABILITIES, PMC0

BIG, SMALL = 0x40000001, 0x20000001


@pytest.mark.model("alder-lake")
def test_cpuid_has_only_what_both_kinds_have(cpu):
    """As the Core i7-12800HX, without cache events."""
    assert cpu.cpuid(7)[3] >> 15 & 1
    assert cpu.cpuid(0xA) == (0x07300605, 0x18, 7, 0x8603)
    assert cpu.rdmsr(PERF_CAPABILITIES) >> 15 & 1
    assert [cpu.attempt("rdmsr", KERNEL, rcx=PMC0 + n).fault for n in (7, 8)] == [None, GP]


def test_the_second_core_is_a_small_one(start_cpu):
    cpu = start_cpu(model="alder-lake", arguments=["-smp", "2"])
    cpu.run_on_second_cpu("small_core")
    # Its conditional branches have another number than the big core's, which counts nothing here.
    assert (cpu.cpuid(0x1A)[0], cpu.read(0x9000, 3)) == (BIG, [SMALL, 10, 0])
