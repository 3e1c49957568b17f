# SPDX-License-Identifier: GPL-2.0-only
"""Timing programs in turns, and the rows that come of it."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from harness.core.errors import HostError
from harness.core.process import Argv, capture, command_line, spawn, whole_environment
from harness.core.store import Store

T = TypeVar("T")
PERFPROOF = [sys.executable, "-m", "harness"]
BENCH = Path(__file__).parent
TARGETS = ("arm64", "x86-cet")
RELEASE = "63f910c"


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    against: str
    theirs: float
    # The highest ratio of ours to theirs that meets the goal.
    goal: float
    unit: str = "s"

    def __str__(self) -> str:
        ratio = self.ours / self.theirs
        cells = (
            *(self.work, self._figure(self.ours)),
            *(self.against, self._figure(self.theirs)),
            *(f"{ratio:.2f}", f"{self.goal:g}", "met" if ratio <= self.goal else "**missed**"),
        )
        return f"| {' | '.join(cells)} |"

    def _figure(self, value: float) -> str:
        """Three digits, with no exponent."""
        return f"{float(f'{value:.3g}'):,g} {self.unit}"


HEADING = "| Work | | Against | | Ratio | Goal | |\n|---|--:|---|--:|--:|--:|---|"


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_mb: float


def timed(argv: Argv, env: Mapping[str, str] | None = None, cwd: Path | None = None) -> Usage:
    """A program that fails has measured nothing."""
    with tempfile.TemporaryFile() as errors:
        options = {"stdout": subprocess.DEVNULL, "stderr": errors, "cwd": cwd}
        started = time.monotonic()
        with spawn(argv, env={**whole_environment(), **(env or {})}, **options) as process:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        seconds = time.monotonic() - started
        if status:
            errors.seek(0)
            said = errors.read().decode(errors="replace")[-2000:]
            raise HostError(f"{command_line(argv)} exited with {process.returncode}:\n{said}")
    return Usage(seconds, usage.ru_maxrss * 1024 / 1e6)


def in_turns(rounds: int, jobs: Mapping[T, Callable[[], float]]) -> dict[T, float]:
    """Medians. Taking turns spreads a drift in the machine's speed over all of them."""
    results: dict[T, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            results[name].append(job())
    return {name: statistics.median(values) for name, values in results.items()}


def seconds_of(argv: Argv, env: Mapping[str, str] | None = None) -> Callable[[], float]:
    return lambda: timed(argv, env).seconds


@contextlib.contextmanager
def earlier_release() -> Iterator[tuple[Argv, dict[str, str]]]:
    """The command of RELEASE, and the environment for that."""
    # At a path that stays, with a cache of its own, so that it is built once and disturbs nothing.
    with Store().locked(f"bench-{RELEASE}") as home:
        clone, apart = home / "clone", {"PERFPROOF_CACHE": str(home / "cache"), "PYTHONPATH": ""}
        if not clone.exists():
            capture(["git", "clone", "--no-checkout", BENCH.parent, clone])
        capture(["git", "-C", clone, "checkout", RELEASE])
        timed(["make", ".venv/installed"], apart, clone)
        yield [clone / ".venv/bin/perfproof"], apart
