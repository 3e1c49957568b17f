# SPDX-License-Identifier: GPL-2.0-only
"""RAPL's energy counters."""

import pytest

from .x86 import GP, KERNEL

INTEL_UNITS, PACKAGE, CORES, MEMORY = 0x606, 0x611, 0x639, 0x619
AMD_UNITS, AMD_CORE, AMD_PACKAGE = range(0xC0010299, 0xC001029C)
NANOSECONDS = 20_000_000


@pytest.mark.parametrize(
    ("model", "msr", "watts", "unit"),
    [
        ("sapphire-rapids", PACKAGE, 96, 14),
        ("sapphire-rapids", MEMORY, 12, 14),
        ("alder-lake", CORES, 40, 14),
        ("skylake", MEMORY, 12, 16),
        ("zen4", AMD_PACKAGE, 96, 16),
        ("zen4", AMD_CORE, 40, 16),
    ],
)
def test_a_counter_follows_the_clock(start_cpu, model, msr, watts, unit):
    cpu = start_cpu(model=model)
    before, first, start = cpu.tsc(), cpu.rdmsr(msr), cpu.tsc()
    while (end := cpu.tsc()) < start + NANOSECONDS:
        pass
    used, after = (cpu.rdmsr(msr) - first) % 2**32, cpu.tsc()
    least, most = ((watts << unit) * time // 10**9 for time in (end - start, after - before))
    assert least <= used <= most + 1
    assert cpu.try_wrmsr(msr, 0) == GP


@pytest.mark.parametrize(
    ("model", "own", "units", "foreign"),
    [("skylake", INTEL_UNITS, 0xA0E03, AMD_PACKAGE), ("zen4", AMD_UNITS, 0xA1003, PACKAGE)],
)
def test_each_vendor_has_its_own_msrs(start_cpu, model, own, units, foreign):
    cpu = start_cpu(model=model)
    assert (cpu.rdmsr(own), cpu.attempt("rdmsr", KERNEL, rcx=foreign).fault) == (units, GP)
    assert cpu.cpuid(0x80000007)[3] >> 14 & 1 == (model == "zen4")
