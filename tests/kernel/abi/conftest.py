# SPDX-License-Identifier: GPL-2.0-only
"""The stage, once for each of the target's ABIs, and what its CPU counts."""

import pytest

from harness import Between, Stage

from .scenes import FASTEST, OVERHEAD


@pytest.fixture
def stage(guest, abi):
    return Stage(guest, abi)


@pytest.fixture
def native(guest):
    """A stage of the kernel's own ABI, since arm64 has no uprobes in 32-bit tasks."""
    return Stage(guest, guest.artifacts.target.abi.name)


@pytest.fixture
def cycles_are_instructions(this_cpu, run_request):
    """As on the emulated CPUs that count exactly. On the others, they are nanoseconds."""
    return "exact-counts" in this_cpu.has and not run_request.ssh


@pytest.fixture
def cycles_of(cycles_are_instructions, run_request):
    """The bounds of a count of user-mode cycles that has so many laps, and SLACK instructions."""

    def bounds(laps, watch, slack=OVERHEAD):
        if cycles_are_instructions:
            return Between(2 * laps, 2 * laps + slack)
        return Between(laps / FASTEST, watch.most() * (FASTEST if run_request.ssh else 1))

    return bounds
