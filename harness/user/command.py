# SPDX-License-Identifier: GPL-2.0-only
"""A user's command, and running it in a guest. What a warm `run` does not need is imported late."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from harness.core.errors import InputError
from harness.core.progress import say
from harness.inputs.request import RunRequest
from harness.user.interrupts import passing_on_signals
from harness.user.streams import piped_input, writer
from harness.vm.machine import WORKING_FOLDER, VirtualMachine

if TYPE_CHECKING:
    from harness.user.root import UserRoot


@dataclass
class UserCommand:
    """Make it before a build, to find bad input at once."""

    target: str
    argv: Sequence[str]
    copies: Sequence[Path] = ()
    sysroot: Path | None = None
    timeout: float = 600
    # Each is NAME=VALUE.
    variables: Sequence[str] = ()
    # Paths in the guest.
    fetches: Sequence[str] = ()
    rootfs: Path | None = None

    def __post_init__(self) -> None:
        if self.fetches:
            from harness.user.fetching import local_names

            local_names(self.fetches)
        if self.rootfs and self.sysroot:
            raise InputError("--sysroot is for the guest's own root; a --rootfs has its libraries")
        words, self.files = self._with_copies()
        # What the guest runs.
        self.words = self._with_variables(words)
        self.root = self._own_root()

    def with_room(self, request: RunRequest) -> RunRequest:
        return self.root.with_room(request) if self.root else request

    def install(self, machine: VirtualMachine) -> None:
        if self.root:
            self.root.enter(machine)
        if self.files:
            with machine.connection() as ssh:
                ssh.put(self.files, 600 * machine.patience)

    def run_and_finish(self, machine: VirtualMachine) -> int:
        """With our own streams and signals."""
        with passing_on_signals(machine) as is_interrupted:
            with machine.connection() as ssh:
                status = ssh.run(
                    self.words,
                    cwd=WORKING_FOLDER,
                    timeout=self.timeout,
                    stdin=piped_input(),
                    stdout=writer(1, may_be_gone=is_interrupted),
                    stderr=writer(2, may_be_gone=is_interrupted),
                ).status
            self.finish(machine, has_failed=bool(status) or is_interrupted())
        return status

    def finish(self, machine: VirtualMachine, *, has_failed: bool) -> None:
        """After a command that failed, a file that it never made is no further error."""
        missing = []
        if self.fetches:
            from harness.user.fetching import fetch_all

            with machine.connection() as ssh:
                missing = fetch_all(ssh, self.fetches, 600 * machine.patience)
        machine.read_kernel_log()
        if unmodelled := ", ".join(f"r{number}" for number in machine.unmodelled_events):
            say(f"The emulated CPU does not model these events, so they read 0: {unmodelled}")
        if missing and not has_failed:
            raise InputError("\n".join(missing))
        for problem in missing:
            say(problem)

    def _own_root(self) -> "UserRoot | None":
        if not self.rootfs:
            return None
        from harness.inputs.targets import load_target
        from harness.user.root import UserRoot

        return UserRoot(self.rootfs, load_target(self.target))

    def _with_copies(self) -> tuple[list[str], dict[str, Path]]:
        """Its words in the guest, and the files to copy there."""
        if not (self.copies or self.sysroot):
            return list(self.argv), {}
        from harness.inputs.targets import load_target
        from harness.user.files import command_for_guest, files_for_guest

        target = load_target(self.target)
        files = files_for_guest(target, self.copies, self.sysroot)
        return command_for_guest(target, self.argv, files, has_own_root=bool(self.rootfs)), files

    def _with_variables(self, words: list[str]) -> list[str]:
        for variable in self.variables:
            if not re.match(r"[A-Za-z_]\w*=", variable, re.A):
                raise InputError(f"--env is '{variable}'; expected NAME=VALUE")
        variables = list(self.variables)
        if self.rootfs:
            from harness.user.root import SEARCH_PATH

            variables.insert(0, f"PATH={SEARCH_PATH}")
        # Or env would take the program's name for one more variable.
        guard = ["/bin/sh", "-c", 'exec "$@"', "sh"] if "=" in words[0] else []
        return ["env", *variables, *guard, *words] if variables else words
