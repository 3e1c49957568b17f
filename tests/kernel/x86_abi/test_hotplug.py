# SPDX-License-Identifier: GPL-2.0-only
"""Precise events after their CPU has been offline."""

import pytest

from harness import INSTRUCTIONS, Between, SampleType, Stage, assert_samples

ONLINE = "/sys/devices/system/cpu/cpu1/online"


@pytest.mark.cpu(has=["pmu", "precise", "adaptive-pebs"])
@pytest.mark.needs(config="HOTPLUG_CPU")
def test_the_same_precise_event_works_again_after_hotplug(boot):
    """An event with registers is sampled after CPU hotplug just as it was before."""
    stage = Stage(boot(), "x86-64")
    actor, wanted = stage.actor(), SampleType.TID | SampleType.REGS_INTR
    fields = {"sample_period": 10_007, "sample_type": wanted, "sample_regs_intr": 1}
    rounds = []
    for _ in range(2):
        event = stage.open(INSTRUCTIONS, actor, precise_ip=2, **fields)
        ring = event.map()
        actor.do("spin", 100_000, 1, 0)
        event.disable()
        rounds.append(ring.samples())
        ring.unmap()
        event.close()
        stage.observer.write(ONLINE, 0)
        stage.observer.write(ONLINE, 1)
        actor.move_to(1)
    assert len(rounds[0]) >= 19, f"before the hotplug, there were only {len(rounds[0])} samples"
    for samples in rounds:
        assert_samples(samples, Between(19, 20), tid=actor.tid)
