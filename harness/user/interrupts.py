# SPDX-License-Identifier: GPL-2.0-only
"""Ctrl-C and SIGTERM go to a user's command, so that it can finish its files."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator

from harness.core.errors import PerfproofError, Signalled
from harness.core.paths import PROJECT_DATA
from harness.core.progress import say
from harness.vm.machine import VirtualMachine

# timeout(1) signals its child, and then its whole group.
_ONE_REQUEST = 1.0
_SENDING_LIMIT = 60


@contextlib.contextmanager
def passing_on_signals(machine: VirtualMachine) -> Iterator[Callable[[], bool]]:
    """Gives a test of whether one has come. We heed the first after the block, a second at once."""
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) != signal.SIG_IGN]
    first: list[tuple[int, float]] = []
    has_ended = threading.Event()

    def send(number: int) -> None:
        try:
            _send(machine, number)
        except Exception:
            # The signal ends the command, and the guest can be closed before the sender hears so.
            if not has_ended.is_set():
                raise

    def receive(number: int, frame: object) -> None:
        if not first:
            first.append((number, time.monotonic()))
            threading.Thread(target=send, args=(number,), daemon=True).start()
        elif time.monotonic() > first[0][1] + _ONE_REQUEST:
            raise Signalled

    usual = {number: signal.signal(number, receive) for number in numbers}
    try:
        yield lambda: bool(first)
    except KeyboardInterrupt:
        pass
    finally:
        has_ended.set()
        for number, handler in usual.items():
            signal.signal(number, handler)
    if first:
        signal.raise_signal(first[0][0])


def _send(machine: VirtualMachine, number: int) -> None:
    name = signal.Signals(number).name
    with contextlib.suppress(OSError):
        say(f"perfproof: the command gets {name}; send it again to stop at once")
    script = (PROJECT_DATA / "images/system/interrupt.sh").read_bytes()
    # If the guest is lost, the command's own thread says why.
    with contextlib.suppress(PerfproofError), machine.connection() as ssh:
        argv = ["sh", "-s", name.removeprefix("SIG")]
        ssh.run(argv, stdin=script, timeout=_SENDING_LIMIT * machine.patience)
