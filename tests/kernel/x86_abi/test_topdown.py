# SPDX-License-Identifier: GPL-2.0-only
"""Slots and their metrics. In a loop, the emulated CPU retires two and loses one to the fetch."""

import pytest

from harness import (
    BRANCHES,
    TASK_CLOCK,
    Between,
    ReadFormat,
    SampleType,
    Source,
    Stage,
    assert_answer,
    assert_samples,
    assert_value,
)

pytestmark = pytest.mark.cpu(has=["topdown", "exact-counts"])

RAW = 4
SLOTS, RETIRING, BAD_SPECULATION, FRONT_END, BACK_END = (
    Source({"type": RAW, "config": config, "exclude_kernel": 1})
    for config in (0x400, 0x8000, 0x8100, 0x8200, 0x8300)
)
METRICS = RETIRING, BAD_SPECULATION, FRONT_END, BACK_END
OVERHEAD, MOST_COUNTERS = 10_000, 12


@pytest.fixture
def stage(guest):
    return Stage(guest, "x86-64")


def open_group(stage, actor, **fields):
    leader = stage.open(SLOTS, actor, read_format=ReadFormat.GROUP, disabled=1, **fields)
    for metric in METRICS:
        stage.open(metric, actor, group=leader)
    leader.enable()
    return leader


def shares_of(laps):
    """The CPU gives each share in 255ths."""
    slack = 3 * laps / 255 + OVERHEAD
    metrics = (Between(n * laps - slack, n * laps + slack) for n in (2, 0, 1, 0))
    return [Between(3 * laps, 3 * laps + OVERHEAD), *metrics]


@pytest.mark.parametrize(
    "core",
    [
        pytest.param("any", marks=pytest.mark.cpu(has=["pmu"])),
        pytest.param("hybrid", marks=[pytest.mark.cpu(has=["hybrid"]), pytest.mark.nightly]),
    ],
)
def test_the_metrics_are_shares_of_a_tasks_slots(stage, core):
    """Each of two tasks that take turns has its own slots and metrics, and a read loses none."""
    laps = {stage.actor(0): 100_000, stage.actor(0): 300_000}
    leaders = [open_group(stage, actor) for actor in laps]
    for rounds in (1, 2, 3):
        for actor, count in laps.items():
            actor.do("spin", count, 1, 0)
        for leader, count in zip(leaders, laps.values(), strict=True):
            values = list(leader.read().values)
            assert_value("the slots and the metrics", values, shares_of(rounds * count))


@pytest.mark.cpu(has=["pmu"])
def test_a_metric_needs_the_slots_as_its_leader(stage):
    """A metric cannot stand alone, come twice in a group, or be sampled."""
    actor = stage.actor()
    leader = stage.open(SLOTS, actor)
    stage.open(RETIRING, actor, group=leader)
    for what, refusal in {
        "a metric alone": stage.attempt(RETIRING, actor),
        "one under a software leader": stage.attempt(
            RETIRING, actor, group=stage.open(TASK_CLOCK, actor)
        ),
        "the same one twice": stage.attempt(RETIRING, actor, group=leader),
        "a sampled one": stage.attempt(FRONT_END, actor, group=leader, sample_period=10_000),
    }.items():
        assert_answer(what, refusal, "EINVAL")


@pytest.mark.cpu(has=["pmu"])
def test_a_metric_joins_slots_that_are_counting(stage):
    """The slots go on from their count when a metric is opened in their group."""
    actor = stage.actor()
    leader = stage.open(SLOTS, cpu=1)
    actor.do("spin", 100_000, 1, 0)
    stage.open(RETIRING, cpu=1, group=leader)
    actor.do("spin", 100_000, 1, 0)
    assert_value("the slots of both loops", leader.count(), Between(600_000, 2**40))


@pytest.mark.cpu(has=["pmu"])
def test_a_group_that_does_not_fit_leaves_the_metrics_free(stage):
    """A topdown group counts after another has often failed to get its counters."""
    actor = stage.actor()
    stage.open(BRANCHES, actor, pinned=1)
    crowded = open_group(stage, actor)
    # As many as a group can have, which is one more than the pinned event leaves.
    for _ in range(MOST_COUNTERS):
        stage.attempt(BRANCHES, actor, group=crowded)
    actor.do("nap", 5, 100)
    crowded.disable()
    leader = open_group(stage, actor)
    actor.do("spin", 100_000, 1, 0)
    assert_value("the slots and the metrics", list(leader.read().values), shares_of(100_000))


@pytest.mark.cpu(has=["pmu"])
def test_slots_are_sampled(stage):
    """Alone, the counter of slots takes a sample for each period like any other."""
    actor = stage.actor()
    event = stage.open(SLOTS, actor, sample_period=30_000, sample_type=SampleType.IP)
    ring = event.map()
    actor.do("spin", 1_000_000, 1, 0)
    event.disable()
    assert_samples(ring.samples().within("first_loop", at_least=90), Between(99, 100))


@pytest.mark.cpu(has=["pmu"])
@pytest.mark.needs(since="6.15")
def test_a_siblings_samples_read_the_metrics(stage):
    """A sample that reads a topdown group has the metrics of its own moment."""
    actor, laps = stage.actor(), 200_000
    leader = open_group(stage, actor)
    fields = {"sample_period": 1, "sample_type": SampleType.READ, "read_format": ReadFormat.GROUP}
    ring = stage.open(stage.ticks(), actor, group=leader, **fields).map()
    for _ in range(3):
        actor.do("spin", laps, 1, 0)
        actor.tick()
    samples = ring.samples()
    assert_samples(samples, 3)
    values = [list(sample.counts.values[:5]) for sample in samples]
    assert_value("the slots and the metrics", values, [shares_of(n * laps) for n in (1, 2, 3)])


@pytest.mark.cpu(has=["pmu"])
@pytest.mark.nightly
def test_slots_against_the_cpu(judge_by_the_cpu):
    """Samples of the slots have the CPU's registers, and counts that follow its instructions."""
    judge_by_the_cpu(
        ["random-x86-64", "-c", "1", "50"],
        event="{slots,instructions}:S",
        period=20_011,
        fields=["read values"],
        share=0.5,
        at_least=50,
    )
