# SPDX-License-Identifier: GPL-2.0-only
"""A machine that is already up, made to look like a guest. images/remote/visit.c is its half."""

import contextlib
import io
import re
import socket
import stat
import subprocess
import tarfile
from collections.abc import Iterator
from pathlib import Path

from harness.core import cpio
from harness.core.errors import HostError, InputError, PerfproofError
from harness.core.progress import say
from harness.vm.console import Console
from harness.vm.kernel_log import KernelFault
from harness.vm.lifetime import Lifetime
from harness.vm.openssh import Destination, connected
from harness.vm.ssh import ConnectionLost, Ssh, TimedOut

_PROMPTLY = 60
_COPY_LIMIT = 600


class RemoteMachine(Lifetime):
    """Entering it logs in and copies IMAGE. After any error from it, it is of no further use."""

    def __init__(
        self, destination: Destination, image: Path, visit: Path, log: Path, patience: float
    ) -> None:
        super().__init__()
        self.destination = destination
        self.patience = patience
        self._image, self._visit, self._log = image, visit, log
        self._failed = False

    @property
    def healthy(self) -> bool:
        return not (self._failed or self._console.stopped)

    @contextlib.contextmanager
    def connection(self) -> Iterator[Ssh]:
        """Commands run in the image. If they cannot, the error says why."""
        try:
            yield self._ssh.wrapped(f"{self._folder}/visit", "enter", "sh", "-c")
        except ConnectionLost as error:
            raise self._diagnose(error) from None
        # The end of the log's watch also ends the running command.
        if self._console.stopped:
            raise self._diagnose(ConnectionLost("the kernel log ended"))

    def read_kernel_log(self) -> None:
        """Raise any fault that the kernel has logged up to now."""
        if not self._console.is_clean_up_to_now(_PROMPTLY * self.patience):
            raise self._diagnose(ConnectionLost("the kernel log cannot be read"))

    def installed_config(self) -> tuple[str, str]:
        """The name and the text of the config that the kernel's package left, if it left one."""
        for path in (f"/boot/config-{self.release}", f"/lib/modules/{self.release}/config"):
            done = self._ssh.run(["cat", path], timeout=_PROMPTLY * self.patience)
            if not done.status:
                # A login script may print before the command does.
                return path, "".join(re.findall(r"^CONFIG_\w+=.*\n", done.text, re.M))
        return "", ""

    def _start(self) -> None:
        name, keep = self.destination.name, self._resources.enter_context
        self._ssh = keep(connected(self.destination, _PROMPTLY * self.patience))
        self.uname = self._ask("uname", "-srvm")
        self.release = self.uname.split()[1]
        if self._ask("id", "-u") != "0":
            raise InputError(f"--ssh: the checks need root, and {name} is another user")
        self._folder = self._ask("mktemp", "-d", "-t", "perfproof.XXXXXX")
        self._resources.callback(self._remove_folder)
        self._unpack([cpio.file("visit", self._visit.read_bytes(), 0o700)])

        self._keeper_socket, far = map(keep, socket.socketpair())
        self._console = Console(
            self._keeper_socket, self._log, self._dismiss_keeper, is_tagged=True
        )
        self._resources.callback(self._console.join, 5)
        with far:
            argv = [f"{self._folder}/visit", "keep"]
            self._keeper = keep(self._ssh.start(argv, stdin=far, stdout=far, stderr=far))
        self._resources.callback(self._wait_for_keeper)
        self.read_kernel_log()
        self._unpack(cpio.members(self._image.read_bytes()))

    def _ask(self, *argv: str, stdin: bytes = b"") -> str:
        done = self._ssh.run(argv, stdin=stdin, timeout=_COPY_LIMIT * self.patience)
        if done.status:
            raise HostError(f"on {self.destination.name}, {done}")
        # A login script may print before the command does.
        return done.text.strip().rpartition("\n")[2]

    def _unpack(self, members: list[cpio.Member]) -> None:
        self._ask("tar", "-xf", "-", "-C", self._folder, stdin=_as_tar(members))

    def _dismiss_keeper(self) -> None:
        with contextlib.suppress(OSError):
            self._keeper_socket.shutdown(socket.SHUT_WR)

    def _wait_for_keeper(self) -> None:
        self._dismiss_keeper()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._keeper.wait(_PROMPTLY / 4 * self.patience)

    def _remove_folder(self) -> None:
        """The keeper does this, unless it never started."""
        try:
            done = self._ssh.run(["rm", "-rf", self._folder], timeout=_PROMPTLY / 4 * self.patience)
            if not done.status:
                return
        except ConnectionLost:
            pass
        say(f"perfproof: {self._folder} may be left on {self.destination.name}")

    def _diagnose(self, error: ConnectionLost) -> PerfproofError:
        self._failed = True
        if not isinstance(error, TimedOut):
            self._console.join(2)
        if fault := self._console.fault():
            return fault
        if isinstance(error, TimedOut):
            return KernelFault(f"{error}; the kernel log ends with:", self._console.tail())
        said = f"{self._console.tail(5)}\n{self._ssh.complaints}".strip()
        return HostError(f"on {self.destination.name} ({self.uname}), {error}:\n{said}")


def _as_tar(members: list[cpio.Member]) -> bytes:
    """Every machine has tar, and few have cpio. Devices are left out."""
    kinds = {
        stat.S_IFREG: tarfile.REGTYPE,
        stat.S_IFDIR: tarfile.DIRTYPE,
        stat.S_IFLNK: tarfile.SYMTYPE,
    }
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for member in members:
            if kind := kinds.get(stat.S_IFMT(member.mode)):
                entry = tarfile.TarInfo(member.path)
                entry.type, entry.mode = kind, stat.S_IMODE(member.mode)
                entry.linkname = member.content.decode() if entry.issym() else ""
                entry.size = len(member.content) if entry.isfile() else 0
                tar.addfile(entry, io.BytesIO(member.content))
    return archive.getvalue()
