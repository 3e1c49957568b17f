# SPDX-License-Identifier: GPL-2.0-only
"""The fields of samples that a counter's interrupt or a precise record brings."""

import time

import pytest

from harness import (
    BRANCHES,
    CYCLES,
    INSTRUCTIONS,
    Between,
    Each,
    ReadFormat,
    SampleType,
    assert_samples,
    assert_value,
)

from .scenes import KERNEL_MODE, OVERHEAD, USER_MODE, join, one_for_each_period

pytestmark = pytest.mark.cpu(has=["pmu"])

EXACT_IP, PERIOD = 1 << 14, 10_007
MONOTONIC = {"use_clockid": 1, "clockid": time.CLOCK_MONOTONIC}


def enough_in_the_loop(stage, actor, event, ring):
    """Precise records can wait in the CPU until the event stops."""

    loop = stage.elf.extent("first_loop")

    def has_enough():
        event.enable()
        actor.do("spin", 500_000, 1, 0)
        event.disable()
        return sum(sample.ip in loop for sample in ring.samples()) >= 5

    actor.until("the fifth sample in the loop", has_enough)
    return ring.samples().within("first_loop", at_least=5)


@pytest.mark.parametrize("precise", [0, 2], ids=["plain", "precise"])
def test_a_counters_sample_has_each_field(stage, precise):
    """A counter's sample has its task, CPU, ids, period, cgroup, page size and time."""
    path, actor = stage.cgroup("own"), stage.actor()
    join(stage, actor, path)
    thread, period = actor.thread(), stage.guest.periods["cycles"]
    names = "IP TID TIME ID IDENTIFIER STREAM_ID CPU PERIOD CGROUP CODE_PAGE_SIZE"
    wanted = sum(SampleType[name] for name in names.split())
    fields = {"sample_period": period, "precise_ip": precise, "disabled": 1, **MONOTONIC}
    event = stage.open(CYCLES, thread, sample_type=wanted, **fields)
    ring, start = event.map(), thread.now()
    assert_samples(
        enough_in_the_loop(stage, thread, event, ring),
        one_for_each_period(event, 5),
        **dict.fromkeys(("identifier", "id", "stream_id"), event.id),
        misc=USER_MODE | (EXACT_IP if precise else 0),
        pid=actor.pid,
        tid=thread.tid,
        time=Between(start, thread.now()),
        cpu=1,
        period=period,
        cgroup=stage.observer.identify(path).inode,
        code_page_size=stage.page_size,
    )


@pytest.mark.cpu(has=["exact-counts"])
@pytest.mark.parametrize("clock", ["perf", "monotonic"])
@pytest.mark.parametrize("precise", [2], ids=["precise"])
def test_batched_records_keep_their_time(stage, precise, clock):
    """Each precise record has the time at which it was taken, between those of two tracepoints."""
    actor, fields = stage.actor(), MONOTONIC if clock == "monotonic" else {}
    marks = stage.open(
        stage.ticks(), actor, sample_period=1, sample_type=SampleType.TIME, **fields
    ).map()
    fields = fields | {"sample_period": PERIOD, "sample_type": SampleType.IP | SampleType.TIME}
    event = stage.open(INSTRUCTIONS, actor, precise_ip=precise, **fields)
    ring, loops = event.map(), ("first_loop", "second_loop")
    actor.tick()
    for loop in range(2):
        actor.do("spin", 100_000, 1, loop)
        actor.tick()
    event.disable()
    assert_samples(marks.samples(), 3, misc=KERNEL_MODE)
    times = [sample.time for sample in marks.samples()]
    for loop, start, end in zip(loops, times, times[1:], strict=False):
        samples = ring.samples().within(loop, at_least=1)
        assert_samples(samples, Between(19, 21), time=Between(start, end))
        in_order = sorted({sample.time for sample in samples})
        assert_value("the times in their order", [sample.time for sample in samples], in_order)


@pytest.mark.cpu(has=["exact-counts"])
@pytest.mark.parametrize("precise", [0, 2], ids=["plain", "precise"])
def test_a_counters_sample_has_its_groups_counts(stage, precise):
    """From one sample to the next, a leader has counted its period and its sibling half as many."""
    actor, wanted = stage.actor(), SampleType.IP | SampleType.READ
    fields = {"sample_period": PERIOD, "precise_ip": precise, "read_format": ReadFormat.GROUP}
    leader = stage.open(INSTRUCTIONS, actor, sample_type=wanted, disabled=1, **fields)
    stage.open(BRANCHES, actor, group=leader)
    ring = leader.map()
    leader.enable()
    actor.do("spin", 147_500, 1, 0)
    leader.disable()
    # All of them, since one whose skid reaches into an interrupt has no address in the loop.
    samples = ring.samples().where(lambda _: True, at_least=1)
    first = samples[0].counts.values[1]
    assert_value(
        "the sibling's first count", first, Between(PERIOD / 2 - OVERHEAD / 2, PERIOD / 2 + 100)
    )
    ends = [number * PERIOD for number in range(1, len(samples) + 1)]
    siblings = (first + (end - PERIOD) / 2 for end in ends)
    expected = Each(
        [Between(end, end + 100), Between(sibling - 100, sibling + 100)]
        for end, sibling in zip(ends, siblings, strict=True)
    )
    assert_samples(samples, 29, counts__values=expected)
