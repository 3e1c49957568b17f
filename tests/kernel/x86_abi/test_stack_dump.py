# SPDX-License-Identifier: GPL-2.0-only
"""A stack dump that reaches the end of the address space."""

import pytest

from harness import INSTRUCTIONS, Between, SampleType, Stage, assert_samples


@pytest.mark.cpu(has=["pmu", "exact-counts"])
@pytest.mark.needs(config="COMPAT")
def test_a_dump_that_ends_with_the_address_space_is_padded(boot):
    """A record stays a multiple of 8 bytes where SP is 4 bytes off and near the end of memory."""
    guest = boot()
    guest.run("sysctl", "-w", "kernel.randomize_va_space=0")
    stage = Stage(guest, "i386")
    actor, wanted = stage.actor(), SampleType.TID | SampleType.STACK_USER
    fields = {"sample_period": 1009, "sample_type": wanted, "sample_stack_user": 0x8000}
    event = stage.open(INSTRUCTIONS, actor, **fields)
    ring = event.map(256)
    actor.do("walk", 500)
    event.disable()
    periods = event.count() // 1009
    assert_samples(ring.samples(), Between(max(10, periods - 1), periods), tid=actor.tid)
