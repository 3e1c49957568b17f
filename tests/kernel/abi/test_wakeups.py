# SPDX-License-Identifier: GPL-2.0-only
"""What poll() says of an event, and when it wakes."""

import select

import pytest

from harness import DUMMY, Between, Ioctl, SampleType, assert_value

from .scenes import RECORD, SLOW, assert_ticks, child_with_copies, every_tick, ticks_in


def woken_by(stage, reader, event, cause, expected):
    """A poll() that was never woken still finds the news when its time is up."""
    reader.start("poll", event.fd, 10_000)
    start = stage.observer.now()
    stage.observer.do("nap", 1, 3000)
    reader.settle()
    cause()
    assert_value("poll()", reader.finish(), expected)
    assert_value("the wait", stage.observer.now() - start, Between(0, 9 * SLOW))


@pytest.mark.parametrize(
    ("fields", "needed"),
    [
        pytest.param({"wakeup_events": 5}, 5, id="events"),
        pytest.param({"watermark": 1, "wakeup_events": 10 * RECORD - 8}, 10, id="watermark"),
        pytest.param({}, None, id="half-full"),
    ],
)
def test_a_reader_is_woken_when_enough_has_come(stage, fields, needed):
    """poll() reports data after wakeup_events samples or the watermark, and not before."""
    actor = stage.actor()
    event = every_tick(stage, actor, **fields)
    ring = event.map(2)
    needed = needed or ring.size // 2 // RECORD + 1
    rounds = needed, needed - (needed > 10)
    for ticks in rounds:
        actor.tick(ticks - 2)
        assert_value("poll() with two samples to go", event.poll(), 0)
        actor.tick(2)
        assert_value("poll() once there are enough", event.poll(10_000), select.POLLIN)
        ring.take()
    assert_ticks("the ticks", ring, range(1, sum(rounds) + 1))


def test_a_reader_may_poll_for_normal_data(stage):
    """poll() for POLLRDNORM reports a sample, as poll() for POLLIN does."""
    actor = stage.actor()
    event = every_tick(stage, actor, wakeup_events=1)
    ring = event.map()
    actor.tick()
    assert_value(
        "poll()", stage.observer.do("poll", event.fd, 3000, select.POLLRDNORM), select.POLLRDNORM
    )
    assert_ticks("the ticks", ring, [1])


def test_a_sleeping_reader_is_woken_by_a_redirected_event(stage):
    """A task that sleeps in poll() on a redirected event wakes for that event's sample."""
    actor, reader = stage.actor(), stage.actor(cpu=0)
    owner = stage.open(DUMMY, actor, by=reader, sample_type=SampleType.RAW)
    ring = owner.map()
    event = every_tick(stage, actor, by=reader, wakeup_events=1)
    event.ioctl(Ioctl.SET_OUTPUT, owner.fd)
    woken_by(stage, reader, event, actor.tick, select.POLLIN)
    assert_value("the ticks", ticks_in(ring), [1])


def test_a_reader_is_told_when_the_last_task_has_exited(stage):
    """poll() gives POLLHUP once the task and all that inherited its event are gone."""
    parent = stage.actor()
    event = stage.open(DUMMY, parent, cpu=1, inherit=1)
    event.map()
    child = parent.fork()
    parent.exit()
    assert_value("POLLHUP while a child lives", event.poll() & select.POLLHUP, 0)
    child.exit()
    assert_value("poll() after the child's exit", event.poll(10_000), select.POLLHUP)


@pytest.mark.parametrize(
    ("deed", "expected"),
    [("tick", select.POLLIN), ("exit", select.POLLHUP)],
    ids=["sample", "exit"],
)
def test_a_sleeping_reader_is_woken_by_a_child(stage, deed, expected):
    """A task that sleeps in poll() wakes for a child's sample, and for the last child's exit."""
    parent, reader = stage.actor(), stage.actor(cpu=0)
    event = every_tick(stage, parent, by=reader, cpu=1, inherit=1, wakeup_events=1)
    ring, child = event.map(), child_with_copies(stage, parent)
    parent.exit()
    woken_by(stage, reader, event, getattr(child, deed), expected)
    assert_value("the ticks", ticks_in(ring), [1] if deed == "tick" else [])


def test_an_event_without_a_buffer_has_nothing_to_wait_for(stage):
    """poll() gives POLLHUP until the event has a buffer."""
    event = stage.open(DUMMY, stage.actor())
    assert_value("poll() without a buffer", event.poll(), select.POLLHUP)
    event.map(1)
    assert_value("poll() with one", event.poll(), 0)
