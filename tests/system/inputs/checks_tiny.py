# SPDX-License-Identifier: GPL-2.0-only
"""A suite that takes seconds, for commands that run a suite several times."""

import os

from harness import assert_registers


def test_pc(guest):
    run = guest.record("spin-arm32", user_regs=["x15", "pc"])
    samples = run.holds("phase")[0].samples(run.samples)
    assert_registers(samples, x15=samples.ip, pc=samples.ip)


def test_long_runs_are_asked_for(guest, run_request):
    assert run_request.sample_goal == int(os.environ["EXPECTED_SAMPLES"])
