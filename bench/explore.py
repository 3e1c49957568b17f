# SPDX-License-Identifier: GPL-2.0-only
"""The time for one scenario on the ordinary build, against an earlier release's."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from bench.measure import PERFPROOF, RELEASE, TARGETS, Row, earlier_release, in_turns
from harness.core.errors import HostError
from harness.core.process import Argv, capture, command_line, whole_environment

# A short run has the boots and the first translations, and a long one has them too.
_SECONDS = 20, 140
_TOTALS = re.compile(rb"([\d,]+) scenarios \(([\d.]+) a second")
_SECONDS_TO_BUILD = 7200


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    with earlier_release() as (old, apart):
        for target in TARGETS:
            yield side_by_side(target, old, apart, folder, rounds, _SECONDS)


def side_by_side(
    target: str,
    old: Argv,
    apart: Mapping[str, str],
    folder: Path,
    rounds: int,
    seconds: tuple[int, int],
) -> Row:
    """The release forces nothing, and forced runs are no scenarios."""
    options = "explore", target, "--seed=1", "--out"
    ours: Argv = [*PERFPROOF, *options, folder / "ours", "--build=ordinary", "--no-forcing"]
    theirs: Argv = [*old, *options, folder / "theirs"]
    jobs = {
        "ours": lambda: _each(ours, {}, folder, seconds),
        "theirs": lambda: _each(theirs, apart, folder, seconds),
    }
    times = in_turns(rounds, jobs)
    work = f"Each further scenario of `explore {target} --build ordinary --no-forcing`"
    return Row(work, times["ours"], f"At {RELEASE}", times["theirs"], 0.25, "ms")


def _each(argv: Argv, env: Mapping[str, str], folder: Path, seconds: tuple[int, int]) -> float:
    """In milliseconds, by what a long run adds to a short one."""
    (few, short), (many, long) = (_totals([*argv, f"--seconds={n}"], env, folder) for n in seconds)
    if many <= few or long <= short:
        raise HostError(f"{command_line(argv)} did no more in {seconds[1]} s than in {seconds[0]}")
    return 1000 * (long - short) / (many - few)


def _totals(argv: Argv, env: Mapping[str, str], folder: Path) -> tuple[int, float]:
    """Scenarios, and their seconds. A run that has found a bug has measured as much as any."""
    whole = {**whole_environment(), **env}
    done = capture(argv, cwd=folder, env=whole, check=False, timeout=_SECONDS_TO_BUILD)
    if not (totals := _TOTALS.search(done.stderr + done.stdout)):
        said = done.stderr.decode(errors="replace")[-2000:]
        raise HostError(f"{command_line(argv)} exited with {done.returncode}:\n{said}")
    scenarios = int(totals[1].replace(b",", b""))
    return scenarios, scenarios / float(totals[2])
