# SPDX-License-Identifier: GPL-2.0-only
"""CPUs that QEMU cannot stand in for."""

import pytest

from harness.core.errors import KernelLacks
from harness.vm.real_cpu import Capabilities, probe_cpu


def probe(cpuinfo, pmus, precise="OK"):
    said = {"/proc/cpuinfo": cpuinfo, "ls": pmus, "event-open": precise}
    return probe_cpu(lambda argv, *_: "".join(said.get(word, "") for word in argv).encode())


@pytest.mark.parametrize("pmus", ["cpu_core cpu_atom", "armv8_cortex_a53 armv8_cortex_a72"])
def test_two_kinds_of_core_leave_the_pmu_in_doubt(pmus):
    assert {"pmu", "precise", "branch-stack"} <= probe("", f"software {pmus}").unknown


def test_amds_sme_and_ibs_are_not_arms_sme_and_pebs():
    cpu = probe("flags\t: fpu avx sme\n", "cpu ibs_op")
    assert cpu.has == {"pmu", "avx", "ibs"}
    assert "precise" in cpu.unknown


def test_a_check_that_asks_what_is_unknown_skips():
    has = Capabilities(probe("flags\t: fpu\n", "cpu"))
    assert ("precise" in has, "branch-stack" in has) == (True, False)
    with pytest.raises(KernelLacks, match="cannot tell whether this CPU has adaptive-pebs"):
        assert "adaptive-pebs" not in has
