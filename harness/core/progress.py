# SPDX-License-Identifier: GPL-2.0-only
"""Progress of long steps on standard error: bars on a terminal, plain lines elsewhere."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

Advance = Callable[[float], None]

_PLAIN_LINE_INTERVAL = 30
_lock = threading.Lock()
_bars: "Progress | None" = None


def say(message: str) -> None:
    sys.stderr.write(message + "\n")
    sys.stderr.flush()


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.0f} min"


@contextlib.contextmanager
def step(title: str, total: float) -> Iterator[Advance]:
    """Show a step whose work, in any unit, is expected to add up to TOTAL."""
    started = time.monotonic()
    display = _bar if sys.stderr.isatty() else _plain_lines
    with display(title, max(total, 1)) as advance:
        yield advance
    say(f"{title}: done in {duration(time.monotonic() - started)}")


@contextlib.contextmanager
def _plain_lines(title: str, total: float) -> Iterator[Advance]:
    started = last_line = time.monotonic()
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal done, last_line
        done += amount
        now = time.monotonic()
        if now - last_line >= _PLAIN_LINE_INTERVAL and done:
            last_line = now
            if done > total:
                say(f"{title}: more work than expected, {duration(now - started)} so far")
            else:
                left = (now - started) * (total - done) / done
                say(f"{title}: {min(done / total, 0.99):.0%}, about {duration(left)} left")

    say(f"{title} ...")
    yield advance


@contextlib.contextmanager
def _bar(title: str, total: float) -> Iterator[Advance]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    class WithCursor(Console):
        def show_cursor(self, show: bool = True) -> bool:
            """It would stay hidden if we were killed."""
            return False

    global _bars
    with _lock:
        if _bars is None:
            _bars = Progress(console=WithCursor(stderr=True), transient=True, redirect_stdout=False)
            _bars.start()
        bars = _bars
        task = bars.add_task(escape(title), total=total)
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal done, task
        if done <= total < done + amount:
            # A full bar would promise the end. One without a total only pulses.
            full, task = task, bars.add_task(escape(title), total=None)
            bars.remove_task(full)
        done += amount
        bars.advance(task, amount)

    try:
        yield advance
    finally:
        with _lock:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()
                _bars = None
