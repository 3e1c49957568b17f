# SPDX-License-Identifier: GPL-2.0-only
"""Callchains of a process with a guarded control stack, against what that stack holds."""

import pytest

from harness import assert_chains, assert_reported_chains, record_uprobe

SCENES = ["calls", "signal", "thread"]

pytestmark = pytest.mark.cpu(has=["shadow-stack"])


@pytest.mark.parametrize("scene", SCENES)
def test_callchain_is_the_guarded_control_stack(guest, event, scene):
    """Below calls, in a signal handler and in a thread, a callchain is what the GCS holds."""
    run = guest.record("guarded", event=event, call_graph="fp")
    line = run.report[SCENES.index(scene)]
    # A handler adds its own call, the way back to the kernel, and the call that it interrupted.
    found, expected = (len(line["returns"]), line["caps"]), (7, 1) if scene == "signal" else (4, 0)
    assert found == expected, f"the GCS has {found} calls and signal marks, and not {expected}"
    assert_reported_chains(run.samples, run.report, [scene])


def record_probed(guest, **probes):
    return record_uprobe(
        guest, "guarded", "calls_begin", call_graph="fp", arguments=["probed"], **probes
    )


def test_simulated_calls_and_returns_keep_the_guarded_control_stack(guest):
    """With uprobes on a BL, a BLR and a RET, the GCS and the callchain are as without them."""
    run = record_probed(guest, also_at=["direct_call", "indirect_call", "plain_return"])
    assert run.probed_returns == run.returns, (
        f"the GCS holds {run.returns}, and with the probes {run.probed_returns}"
    )
    assert_chains(run.samples, lambda sample: [run.address, *run.returns])


def test_callchain_with_a_uretprobe_in_the_guarded_control_stack(guest):
    """Where a uretprobe has replaced an entry of the GCS, the callchain has the real caller."""
    run = record_probed(guest, returns_of=["relay"])
    replaced = [a != b for a, b in zip(run.returns, run.probed_returns, strict=True)]
    assert replaced == [False, False, True, False], "the uretprobe is not in the GCS"
    assert_chains(run.samples, lambda sample: [run.address, *run.returns])
