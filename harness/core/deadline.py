# SPDX-License-Identifier: GPL-2.0-only
"""Time limits that leave out the time in which this process did not run."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from time import monotonic

_LONGEST_WAIT = 0.5
# Whatever lies between two looks at the clock beyond this, the process was stopped or asleep.
_LONGEST_STEP = 2.0


class Stopwatch:
    """It has to be read about once a second."""

    def __init__(self) -> None:
        self._seen, self._seconds = monotonic(), 0.0
        # What the last reading left out.
        self.pause = 0.0

    def read(self) -> float:
        step = (now := monotonic()) - self._seen
        self._seen, self.pause = now, max(step - _LONGEST_STEP, 0)
        self._seconds += step - self.pause
        return self._seconds


def waits(seconds: float) -> Iterator[float]:
    """The lengths of short waits, one after another, until the process has run for SECONDS."""
    watch, left = Stopwatch(), seconds
    while left > 0:
        yield min(left, _LONGEST_WAIT)
        left = seconds - watch.read()


@contextlib.contextmanager
def alarm(seconds: float, ring: Callable[[], None]) -> Iterator[None]:
    """RING is called from another thread, unless the block ends in time."""
    ended = threading.Event()

    def watch() -> None:
        if not any(map(ended.wait, waits(seconds))):
            ring()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
