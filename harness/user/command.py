# SPDX-License-Identifier: GPL-2.0-only
"""A user's command, and running it in a guest. What a warm `run` does not need is imported late."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from harness.core.errors import InputError
from harness.core.progress import say
from harness.user.streams import piped_input, writer
from harness.vm.machine import WORKING_FOLDER, VirtualMachine
from harness.vm.qemu import BootSpec

if TYPE_CHECKING:
    from harness.user.root import UserRoot


@dataclass(frozen=True)
class UserCommand:
    argv: Sequence[str]
    copies: Sequence[Path] = ()
    sysroot: Path | None = None
    timeout: float = 600
    # Each is NAME=VALUE.
    variables: Sequence[str] = ()
    # Paths in the guest.
    fetches: Sequence[str] = ()
    rootfs: Path | None = None

    def own_root(self, target_name: str) -> "UserRoot | None":
        if not self.rootfs:
            return None
        from harness.inputs.targets import load_target
        from harness.user.root import UserRoot

        return UserRoot(self.rootfs, load_target(target_name))

    def for_guest(self, target_name: str) -> tuple[list[str], dict[str, Path]]:
        """Its words there, and the files to copy. Ask before a build, to find bad input at once."""
        if self.fetches:
            from harness.user.fetching import local_names

            local_names(self.fetches)
        if self.rootfs and self.sysroot:
            raise InputError("--sysroot is for the guest's own root; a --rootfs has its libraries")
        if not (self.copies or self.sysroot):
            return self._with_variables(list(self.argv)), {}
        from harness.inputs.targets import load_target
        from harness.user.files import command_for_guest, files_for_guest

        target = load_target(target_name)
        files = files_for_guest(target, self.copies, self.sysroot)
        words = command_for_guest(target, self.argv, files, has_own_root=bool(self.rootfs))
        return self._with_variables(words), files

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


def finish(machine: VirtualMachine, fetches: Sequence[str], *, has_failed: bool) -> None:
    """After a command that failed, a file that it never made is no further error."""
    missing = []
    if fetches:
        from harness.user.fetching import fetch_all

        with machine.connection() as ssh:
            missing = fetch_all(ssh, fetches, 600 * machine.patience)
    machine.read_kernel_log()
    if missing and not has_failed:
        raise InputError("\n".join(missing))
    for problem in missing:
        say(problem)


def run_with_our_streams(
    spec: BootSpec,
    command: Sequence[str],
    files: dict[str, Path],
    timeout: float,
    fetches: Sequence[str] = (),
    root: "UserRoot | None" = None,
) -> int:
    with (
        tempfile.TemporaryDirectory(prefix="perfproof-") as folder,
        VirtualMachine(spec, Path(folder, "console.log")) as machine,
    ):
        if root:
            root.enter(machine)
        with machine.connection() as ssh:
            if files:
                ssh.put(files, 600 * machine.patience)
            done = ssh.run(
                command,
                cwd=WORKING_FOLDER,
                timeout=timeout,
                stdin=piped_input(),
                stdout=writer(1),
                stderr=writer(2),
            )
        finish(machine, fetches, has_failed=bool(done.status))
    return done.status
