# SPDX-License-Identifier: GPL-2.0-only
"""Each whole suite, against the same with a boot for each check."""

from collections.abc import Iterator
from pathlib import Path

from bench.measure import PERFPROOF, TARGETS, Row, in_turns, seconds_of, timed
from harness.core.process import cores


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    for name in TARGETS:
        timed([*PERFPROOF, "build", name])
        suite = [*PERFPROOF, "test", name, "--out", str(folder)]
        ours = in_turns(rounds, {name: seconds_of(suite)})[name]
        # Once: it is the sum of hundreds of boots.
        booting = timed([*suite, f"--jobs={cores()}", "--guests=booted"]).seconds
        yield Row(f"The {name} suite", ours, "A boot for each case", booting, 0.2)
