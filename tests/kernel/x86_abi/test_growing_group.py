# SPDX-License-Identifier: GPL-2.0-only
"""An NMI can come while the kernel changes a group."""

import pytest

from harness import (
    DUMMY,
    INSTRUCTIONS,
    Between,
    ReadFormat,
    SampleType,
    Stage,
    assert_each,
    assert_samples,
)

PERIOD, MEMBERS = 3001, 30


def wrong_counts(sample):
    """The leader and the sampler count instructions. The others, and a newcomer, count nothing."""
    _, *others = sample.counts.values
    if len(others) + 1 not in (MEMBERS, MEMBERS + 1):
        return f"the group has {MEMBERS} or {MEMBERS + 1} members, and the sample {len(others) + 1}"
    counting = [place for place, count in enumerate(others, 1) if count]
    return counting != [MEMBERS - 1] and f"the siblings with a count are {counting}"


@pytest.mark.cpu(has=["exact-counts"])
def test_a_sample_fits_its_record_while_its_group_grows(guest):
    """A sample with its group's counts is whole, although a sibling is just joining."""
    stage = Stage(guest, "x86-64")
    actor = stage.actor()
    leader = stage.open(INSTRUCTIONS, 0, by=actor, disabled=1)
    # The kernel brings each member's size up to date in turn, and the sampler's comes last.
    for _ in range(MEMBERS - 2):
        stage.open(DUMMY, 0, by=actor, group=leader)
    fields = {"sample_type": SampleType.READ, "read_format": ReadFormat.GROUP, "exclude_kernel": 0}
    sampler = stage.open(INSTRUCTIONS, 0, by=actor, group=leader, sample_period=PERIOD, **fields)
    ring = sampler.map(32)
    for turn in range(60):
        leader.enable()
        # Or each turn could be the same number of periods long.
        actor.do("spin", 1 + 25 * turn, 1, 0)
        newcomer = stage.open(DUMMY, 0, by=actor, group=leader)
        leader.disable()
        newcomer.close()
        ring.take()
    samples, periods = ring.samples(), sampler.read().values[MEMBERS - 1] // PERIOD
    assert_samples(samples, Between(max(60, 0.9 * periods), periods))
    assert_each(samples, wrong_counts)
