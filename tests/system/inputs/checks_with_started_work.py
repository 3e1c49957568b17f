# SPDX-License-Identifier: GPL-2.0-only
"""Run by test_actors.py. Each name says how the check is to end."""

import pytest

from harness import Stage, assert_value
from harness.guest.sources import DUMMY

A_MINUTE = 60_000


@pytest.fixture
def stage(guest):
    return Stage(guest, guest.artifacts.target.abi.name)


@pytest.mark.parametrize("held", ["actor", "observer"])
def test_pass_overlap(stage, held):
    """The observer's wait ends only by what the actor does meanwhile."""
    actor = stage.actor()
    event = stage.open(stage.ticks(), actor, sample_period=1, wakeup_events=1)
    event.map(1)
    requests = [(actor, ("tick", 1)), (stage.observer, ("poll", event.fd, A_MINUTE // 2))]
    (first, its_request), (second, other) = requests[:: 1 if held == "actor" else -1]
    first.start(*its_request, hold=True)
    second.start(*other)
    assert_value("poll(), and the ticks", [stage.observer.finish(), actor.finish()], [1, 1])


def test_pass_finish_releases_what_is_held(stage):
    actor = stage.actor()
    actor.start("tick", 3, hold=True)
    assert_value("the ticks", actor.finish(), 3)


def test_pass_work_that_goes_on(stage):
    sleeper = stage.actor()
    event = stage.open(DUMMY, sleeper, by=sleeper)
    event.map(1)
    sleeper.start("poll", event.fd, -1)
    stage.actor().start("burn", 10**15)
    stage.actor().start("getpid")


def test_error_no_path(stage):
    stage.actor().start("exec")


def test_error_nobody_asks(stage):
    stage.actor().start("exec", "/nothing")


def test_error_nobody_asks_the_observer(stage):
    stage.observer.start("close", 12345)


def test_error_never_begins(stage):
    stage.actor().start("tick", 1, hold=True)


def test_fail_dies(stage):
    """Nobody waits for work at the check's end, so the death must have come by then."""
    actor, observer = stage.actor(), stage.observer
    actor.start("look", 0)
    path = f"/proc/{actor.pid}/stat\0".encode()
    observer.until("its death", lambda: observer.attempt("get", 1, data=path, wanted=1) < 0)


def test_fail_for_its_own_reason(stage):
    stage.actor().start("exec", "/nothing")
    assert_value("one", 1, 2)
