# SPDX-License-Identifier: GPL-2.0-only
"""Each warm suite against that of an earlier release: as a whole, and the cases that both have."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from bench.measure import PERFPROOF, RELEASE, TARGETS, Row, earlier_release, timed
from harness.results.renames import names_today
from harness.results.results_file import read_results

_WITH_THE_CPU_LOG = "test_busybox_against_the_cpu"


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    with earlier_release() as (old, apart):
        sides = {"ours": (PERFPROOF, {}), "theirs": (old, apart)}
        for name in TARGETS:
            # This builds all that a suite needs, the CPU's log among it.
            warm_up = ["test", name, "--check", _WITH_THE_CPU_LOG]
            for side, (command, env) in sides.items():
                timed([*command, *warm_up, "--out", folder / side], env)
            turns = []
            for _ in range(rounds):
                whole = [
                    timed([*command, "test", name, "--out", folder / side], env).seconds
                    for side, (command, env) in sides.items()
                ]
                turns.append((*whole, *_common_cases(folder / "ours", folder / "theirs")))
            ours, theirs, count, now, then = map(statistics.median, zip(*turns, strict=True))
            yield Row(f"The {name} suite", ours, f"At {RELEASE}", theirs, 1)
            yield Row(f"The {count:.0f} {name} cases of both", now, f"At {RELEASE}", then, 0.6)


def _common_cases(ours: Path, theirs: Path) -> tuple[int, float, float]:
    """How many of ours the release has too, and the sum of their times on each side."""
    now, then = ({t.name: t.seconds for t in read_results(side).tests} for side in (ours, theirs))
    heirs = {name: now.keys() & set(names_today(name)) for name in then}
    common = set[str]().union(*heirs.values())
    return len(common), sum(now[name] for name in common), sum(then[n] for n in then if heirs[n])
