# SPDX-License-Identifier: GPL-2.0-only
"""At a uprobe that it has turned into a call, the kernel changes the task's shadow stack."""

import pytest

from harness import EventPlan, Force, Step

pytestmark = pytest.mark.cpu(has=["shadow-stack"])


@pytest.mark.needs(since="7.3")
def test_a_thread_at_a_uprobe_survives_a_fork(forcing):
    """A fork write-protects a thread's shadow stack while the probe's consumers run."""
    event = EventPlan("e", "uprobe-at-long-nop", task="other")
    preempted = Force("preempt", "handle_syscall_uprobe")
    # The first hit is a breakpoint's.
    steps = [Step("thread", other="other"), Step("open", event="e")]
    steps += [Step("call_probed", 1, by="other", force=force) for force in (None, preempted)]
    forcing.run([event], [*steps, Step("fork", other="child")], shadow_stack=True)
