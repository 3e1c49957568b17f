# SPDX-License-Identifier: GPL-2.0-only
"""A cgroup's events and its clock, as other events start and stop beside them."""

import pytest

from harness import (
    DUMMY,
    Between,
    EventPlan,
    OpenFlag,
    SampleType,
    Step,
    assert_samples,
    assert_value,
)

from .scenes import TIMES, Stopwatch, every_tick, in_cgroup, join, open_path, take_turns


def test_a_cgroups_time_ignores_its_tasks_own_events(stage):
    """Members with events of their own take turns, and the cgroup gains no more than has passed."""
    path, members, turns = stage.cgroup("own"), [stage.actor(), stage.actor()], 2000
    watch, event = Stopwatch(stage), in_cgroup(stage, DUMMY, path, read_format=TIMES)
    for member in members:
        join(stage, member, path)
        stage.open(DUMMY, member)
    take_turns(dict.fromkeys(members, turns))
    enabled = event.read().enabled
    assert_value(f"time_enabled after {2 * turns} turns", enabled, Between(1, watch.most()))


def test_a_cgroups_time_stands_still_once_its_member_has_left(stage):
    """An event that a member has disabled gains no time when it is enabled for an empty cgroup."""
    inside, outside, actor = stage.cgroup("inside"), stage.cgroup("outside"), stage.actor()
    fields = {"cpu": 1, "flags": OpenFlag.PID_CGROUP, "read_format": TIMES}
    watch, event = Stopwatch(stage), stage.open(DUMMY, open_path(actor, inside), by=actor, **fields)
    join(stage, actor, inside)
    event.disable()
    join(stage, actor, outside)
    before = event.read().enabled
    event.enable()
    actor.burn(3)
    gained = event.read().enabled - before
    assert_value(f"the time that it gained in {watch.most():.0f} ns", gained, 0)


def test_a_cpus_event_starts_beside_that_of_an_empty_cgroup(stage):
    """A CPU's first event is for a cgroup that never runs, and its second counts once enabled."""
    actor = stage.actor()
    in_cgroup(stage, DUMMY, stage.cgroup("empty"))
    event = stage.open(stage.ticks(), cpu=1, disabled=1)
    event.enable()
    actor.tick(3)
    assert_value("the count beside a cgroup's event", event.count(), 3)


def test_a_cgroups_time_starts_when_a_watched_member_opens_its_event(stage):
    """A CPU's first event, which a member with an event of its own opens, has no older time."""
    clock = every_tick(stage, stage.observer, 1, sample_type=SampleType.TIME | SampleType.TID).map()
    stage.observer.tick(1, 1)
    path, actor = stage.cgroup("own"), stage.actor()
    join(stage, actor, path)
    stage.open(DUMMY, actor)
    fields = {"cpu": 1, "flags": OpenFlag.PID_CGROUP, "read_format": TIMES}
    watch, event = Stopwatch(stage), stage.open(DUMMY, open_path(actor, path), by=actor, **fields)
    burned, enabled = actor.burn(3), event.read().enabled
    expected = watch.at_least(burned)
    stage.observer.tick(1, 1)
    assert_samples(clock.samples(), 2, tid=stage.observer.tid)
    first, last = (sample.time for sample in clock.samples())
    what = f"time_enabled, with perf's clock at {first} and {last - first} ns later"
    assert_value(what, enabled, expected)


@pytest.mark.cpu(has=["pmu"])
@pytest.mark.needs(config="CGROUP_PERF")
def test_a_cgroups_pinned_event_takes_a_counter_from_a_task(forcing):
    """A task whose flexible events fill the PMU enters a cgroup, whose pinned event then runs."""
    events = [EventPlan("pinned", "cycles", flags=("pinned",), cpu=0, any_task=True, cgroup="a")]
    events += (EventPlan(f"flexible {number}", "cycles") for number in range(12))
    steps = [Step("move_to", 0), *(Step("open", event=event.name) for event in events)]
    forcing.run(events, [*steps, Step("enter_cgroup", other="a"), Step("walk", 9)])


@pytest.mark.cpu(has=["pmu"])
@pytest.mark.needs(config="CGROUP_PERF")
def test_a_waiting_cgroup_event_keeps_time_for_another_cpu(forcing):
    """An event that gets no counter is enabled as long as its cgroup runs, wherever it is read."""
    on_cpu_0 = {"cpu": 0, "any_task": True}
    events = [
        EventPlan("rival", "cycles", flags=("pinned", "exclusive"), **on_cpu_0),
        EventPlan("e", "cycles", read_format=("ENABLED",), cgroup="a", **on_cpu_0),
    ]
    steps = [Step("open", event="rival"), Step("open", event="e"), Step("thread", other="t")]
    steps += Step("enter_cgroup", by="t", other="a"), Step("move_to", 1)
    steps.append(Step("hold", 2_000_000, by="t", early=True))
    # A rotation brings the time up to date, so one read could miss it.
    forcing.run(events, [*steps, *3 * [Step("hold", 200_000), Step("read_counts", event="e")]])
