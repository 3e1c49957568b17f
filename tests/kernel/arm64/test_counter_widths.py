# SPDX-License-Identifier: GPL-2.0-only
"""Arm's counters of 32 and 64 bits, chained or whole, and what they count in T32 code."""

import pytest

from harness import (
    BRANCHES,
    INSTRUCTIONS,
    Between,
    SampleType,
    Stage,
    assert_answer,
    assert_samples,
    assert_value,
)

# The bits of config1.
LONG, USER_ACCESS = 1, 2
# The instructions that an actor runs in user mode to take a request and to answer it.
OVERHEAD = 5000
GENERAL_COUNTERS = 6

pytestmark = pytest.mark.cpu(has=["pmu", "exact-counts"])
both_kinds = pytest.mark.parametrize(
    "kind",
    [
        pytest.param(kind, marks=pytest.mark.cpu(has=[f"{kind}-counters"]))
        for kind in ("chained", "long")
    ],
)


@pytest.fixture
def stage(guest):
    return Stage(guest, "arm64")


def about(count):
    return Between(count, count + OVERHEAD)


def test_a_long_t32_loop_counts_as_its_instructions(guest):
    """A loop of 40,000,000 T32 instructions counts as that many, those that do nothing included."""
    stage = Stage(guest, "arm32")
    actor = stage.actor()
    events = [stage.open(kind, actor) for kind in (INSTRUCTIONS, BRANCHES)]
    actor.do("thumb_spin", 10_000_000)
    counts = [event.count() for event in events]
    assert_value("the instructions and branches", counts, [about(40_000_000), about(10_000_000)])


@both_kinds
def test_a_64_bit_counter_carries_into_its_upper_half(stage, kind):
    """A 64-bit event counts on exactly, and takes no sample, where its lower half wraps."""
    actor = stage.actor()
    # The counter starts at minus the period, so its lower half wraps after a million.
    event = stage.open(INSTRUCTIONS, actor, config1=LONG, sample_period=2**32 + 1_000_000)
    ring = event.map()
    for total in (800_000, 1_600_000):
        actor.do("spin", 400_000, 1, 0)
        assert_value("the count", event.count(), Between(total, total + 2 * OVERHEAD))
    assert_value("the number of samples", len(ring.samples()), 0)


@both_kinds
def test_a_64_bit_counter_samples_at_its_period(stage, kind):
    """A 64-bit event takes one sample for each period, and counts exactly meanwhile."""
    actor, fields = stage.actor(), {"sample_period": 10_007, "sample_type": SampleType.TID}
    event = stage.open(INSTRUCTIONS, actor, config1=LONG, **fields)
    ring = event.map()
    actor.do("spin", 147_500, 1, 0)
    actor.settle()
    event.disable()
    assert_value("the count", event.count(), about(295_000))
    assert_samples(ring.samples(), 29, tid=actor.tid)


@both_kinds
def test_a_chained_event_takes_two_counters(stage, kind):
    """A group holds half as many 64-bit events where they are chained, and each counts exactly."""
    actor, room = stage.actor(), GENERAL_COUNTERS // (2 if kind == "chained" else 1)
    leader = stage.open(INSTRUCTIONS, actor, config1=LONG)
    others = [stage.open(INSTRUCTIONS, actor, group=leader, config1=LONG) for _ in range(room - 1)]
    one_more = stage.attempt(INSTRUCTIONS, actor, group=leader, config1=LONG)
    assert_answer("one sibling too many", one_more, "EINVAL")
    actor.do("spin", 100_000, 1, 0)
    counts = [event.count() for event in (leader, *others)]
    assert_value("the counts", counts, [about(200_000)] * room)


@both_kinds
@pytest.mark.parametrize("width", [32, 64])
def test_a_task_reads_its_exact_count_directly(stage, kind, width):
    """A task's own reading of its counter grows by its instructions. No chain can be read so."""
    stage.set("/proc/sys/kernel/perf_user_access", 1)
    actor, flags = stage.actor(), USER_ACCESS | LONG * (width == 64)
    if (kind, width) == ("chained", 64):
        refusal = stage.attempt(INSTRUCTIONS, 0, by=actor, config1=flags)
        assert_answer("a chained event with user access", refusal, "EOPNOTSUPP")
        return
    ring = stage.open(INSTRUCTIONS, 0, by=actor, config1=flags).map(0)
    assert_value("the page's pmc_width", ring.page().pmc_width, width)
    for cpu in (0, 1):
        actor.move_to(cpu)
        before = actor.do("rdpmc", ring.address)
        actor.do("spin", 1_000_000, 1, 0)
        assert_value("its growth", actor.do("rdpmc", ring.address) - before, about(2_000_000))
