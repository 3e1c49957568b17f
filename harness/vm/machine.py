# SPDX-License-Identifier: GPL-2.0-only
"""One guest: QEMU, its console and its SSH connection, from start to clean-up."""

import contextlib
import functools
import re
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from harness.core.errors import HostError, PerfproofError
from harness.core.process import command_line, spawn
from harness.vm.console import Console
from harness.vm.kernel_log import CommandTimedOut, KernelFault, is_a_watchdogs
from harness.vm.lifetime import Lifetime
from harness.vm.qemu import SNAPSHOT_CONSOLE, BootSpec, qemu_command
from harness.vm.source_lines import with_source_lines

WORKING_FOLDER = "/root"

if TYPE_CHECKING:
    from harness.vm.direct_port import DirectPort
    from harness.vm.ssh import GuestSsh

_READY = "perfproof: ready"
_UNIMPLEMENTED, _UNMODELLED = "unimplemented.log", re.compile(r"PMU event 0x(\w+) is not emulated")

_ANSWER_LIMIT = 10
_SILENCE = 60
_BOOT_LIMIT = 600


class VirtualMachine(Lifetime):
    """Entering it boots, or restores a snapshot. After any error it is of no further use."""

    def __init__(self, spec: BootSpec, console_log: Path, *, notes_events: bool = False) -> None:
        """With NOTES_EVENTS, it can tell its `unmodelled_events`."""
        super().__init__()
        self._notes_events = notes_events
        self.spec = spec
        self.patience = spec.patience
        self.console_log = console_log
        self._used_since_log_was_read = True

    @property
    def healthy(self) -> bool:
        return not self.console.stopped and self._ssh.transport.is_active()

    @property
    def qemu_output(self) -> str:
        return (self.folder / "qemu.log").read_text(errors="replace").strip()

    @property
    def unmodelled_events(self) -> list[str]:
        """The raw numbers of those that the guest has counted, and that the emulated CPU lacks."""
        with (self.folder / _UNIMPLEMENTED).open(errors="replace") as log:
            return [*dict.fromkeys(found[1] for found in map(_UNMODELLED.match, log) if found)]

    @functools.cached_property
    def direct_port(self) -> "DirectPort":
        """For use within `connection`."""
        from harness.vm.direct_port import DirectPort

        return DirectPort(self._direct, self._ssh, self)

    @contextlib.contextmanager
    def connection(self) -> Iterator["GuestSsh"]:
        """The SSH connection. If it is lost, the error says why."""
        from harness.vm.ssh import ConnectionLost, TimedOut

        self._used_since_log_was_read = True
        try:
            yield self._ssh
        except ConnectionLost as error:
            hung = isinstance(error, TimedOut)
            if hung and self.console.is_clean_up_to_now(_ANSWER_LIMIT * self.patience):
                raise CommandTimedOut(f"{error}, although the kernel still answers") from None
            raise self._diagnose(str(error), timed_out=hung) from None

    def read_kernel_log(self) -> None:
        """Raise any fault that the kernel has logged up to now, even one still on its way."""
        if self.healthy and not (self._used_since_log_was_read or self.console.fault()):
            return
        if not self.console.is_clean_up_to_now(_SILENCE * self.patience):
            raise self._diagnose("the kernel log no longer reaches the console", timed_out=True)
        self._used_since_log_was_read = False

    def _start(self) -> None:
        self._start_qemu()
        # Imported only now, so that the guest starts meanwhile.
        from harness.vm.keys import Keys

        keys = Keys()
        with contextlib.suppress(OSError):
            self._port.sendall(b"".join(keys.files.values()))

        import paramiko

        from harness.vm.ssh import GuestSsh

        pair = keys.for_paramiko()
        self._wait_for_init(_READY)
        # Once this is back, a program's text on the console is not taken for the kernel's.
        mark, limit = self.console.send_mark(), _SILENCE * self.patience
        self._ssh = GuestSsh(paramiko.Transport(self._port))
        self.callback(self._ssh.close)
        with self.connection() as connection:
            connection.log_in(*pair, limit)
        if not self.console.wait_for(mark, silence=limit, limit=limit):
            raise self._diagnose("the kernel log does not reach the console", timed_out=True)

    def _start_qemu(self) -> None:
        keep = self.enter_context
        self.folder = Path(keep(tempfile.TemporaryDirectory(prefix="perfproof-")))
        if self.spec.snapshot:
            with self.console_log.open("ab") as log:
                log.write((self.spec.snapshot / SNAPSHOT_CONSOLE).read_bytes())
        console, console_far = map(keep, socket.socketpair())
        self._port, port_far = map(keep, socket.socketpair())
        self._direct, direct_far = map(keep, socket.socketpair())
        self.console = Console(console, self.console_log, on_stop=self._hang_up)
        self.callback(self.console.join, 5)

        inherited = console_far.fileno(), port_far.fileno(), direct_far.fileno()
        self.command = qemu_command(self.spec, self.spec.image, *inherited)
        if self._notes_events:
            self.command += ["-d", "unimp", "-D", str(self.folder / _UNIMPLEMENTED)]
        passed = (*inherited, *self.spec.descriptors)
        with console_far, port_far, direct_far, (self.folder / "qemu.log").open("wb") as output:
            self.process = keep(spawn(self.command, pass_fds=passed, stdout=output, stderr=output))

    def _hang_up(self) -> None:
        """Every wait on the guest's ports ends."""
        for port in (self._port, self._direct):
            with contextlib.suppress(OSError):
                port.shutdown(socket.SHUT_RDWR)

    def _wait_for_init(self, line: str) -> None:
        silence, limit = _SILENCE * self.patience, _BOOT_LIMIT * self.patience
        if not self.console.wait_for(line, silence=silence, limit=limit) or self.console.fault():
            raise self._diagnose("the kernel did not reach init", timed_out=True)

    def _diagnose(self, symptom: str, *, timed_out: bool) -> PerfproofError:
        """The kernel's own report comes first, then QEMU's end, then what we saw."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            if self.console.stopped or not timed_out:
                self.console.join(2)
                if not (self.console.fault() or self.console.shutdown):
                    self.process.wait(2)
        if fault := self.console.fault():
            # The guest's clock runs on while QEMU is stopped.
            if (pause := self.console.pause_before_fault) and is_a_watchdogs(fault):
                return HostError(
                    f"the host did not run for {pause:.0f} s, which the kernel's watchdog"
                    f" can take for a hang; run it again\n{fault}"
                )
            return with_source_lines(fault, self.spec.debug_info)
        if self.console.shutdown:
            return self.console.shutdown
        if failure := self.console.failure:
            return HostError(f"cannot write {self.console_log}: {failure.strerror}")
        status = self.process.poll()
        if status or "terminating on signal" in self.qemu_output:
            ending = (
                f"was killed by signal {-status}"
                if status and status < 0
                else f"exited with {status}"
            )
            return HostError(f"QEMU {ending}: {self.qemu_output}\n{command_line(self.command)}")
        if status == 0:
            return KernelFault("the guest reset or powered off with no report", self.console.tail())
        if timed_out:
            return KernelFault(f"{symptom}; the console ends with:", self.console.tail())
        return HostError(f"{symptom}; the console ends with:\n{self.console.tail()}")
