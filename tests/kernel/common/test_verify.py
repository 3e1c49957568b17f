# SPDX-License-Identifier: GPL-2.0-only
"""Programs with no known values, judged by the emulated CPU's own state."""

import os
import random

from harness.samples.selection import TooFewSamples

# The long run goes on, with new seeds, until it has judged this many samples.
WANTED = int(os.environ.get("PERFPROOF_VERIFY_SAMPLES", "0"))
SEED = int(os.environ.get("PERFPROOF_SEED") or random.SystemRandom().randrange(2**32))


def judge_random(witness, program, seed, rounds, **options):
    features = ["shadow-stack"] if program == "random-x86-64" else []
    # A random value in the frame pointer leaves no callchain to judge.
    mode = ["-c"] if options.get("callchains") else []
    length = rounds * witness.guest.evidence.effort
    result = witness.check([program, *mode, str(seed), str(length), *features], **options)
    try:
        # Samples in the kernel after a fork or a signal cannot be judged.
        result.require(share=0.7, chains=bool(mode))
        if len(result.judged) < 50:
            raise TooFewSamples(f"{len(result.judged)} samples were judged; expected at least 50")
    except AssertionError as error:
        error.args = (f"{error}\nwith PERFPROOF_SEED={seed}",)
        raise
    return len(result.judged)


def test_busybox_against_the_cpu(witness, event):
    blocks = witness.guest.evidence.effort
    witness.guest.run("dd", "if=/bin/perf", "of=input", "bs=500k", f"count={blocks}")
    witness.check(["gzip", "-f", "input"], event=event).require(share=0.95)


def test_random_program_against_the_cpu(witness, event, abi):
    judge_random(witness, f"random-{abi}", SEED, 400, event=event)


def test_random_callchains_against_the_cpu(witness, artifacts, imprecise_event):
    program = f"random-{artifacts.target.abi.name}"
    judge_random(witness, program, SEED, 400, event=imprecise_event, callchains=True)


if WANTED:

    def test_long_run_against_the_cpu(witness, artifacts):
        target, judged = artifacts.target, 0
        turns = [(abi.name, event) for event in target.events for abi in target.abis]
        for turn in range(WANTED):
            abi, event = turns[turn % len(turns)]
            period = target.events[event] // 2 + 1
            judged += judge_random(
                witness, f"random-{abi}", SEED + turn, 1500, event=event, period=period
            )
            if judged >= WANTED:
                break
