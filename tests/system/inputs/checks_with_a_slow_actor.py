# SPDX-License-Identifier: GPL-2.0-only
from harness import Stage, assert_value


def test_waiting_hits_no_kprobe(guest):
    """A BPF program at a kprobe runs in any task, so the observer's waits must not reach it."""
    stage = Stage(guest, "arm64")
    actor = stage.actor()
    hits = stage.open(stage.probe("kprobe", "find_task_by_vpid"), stage.observer)
    actor.burn(500)
    assert_value("the hits in a long wait", hits.count(), 0)
    stage.observer.do("getsid", actor.pid)
    assert_value("the hits after getsid()", hits.count(), 1)
