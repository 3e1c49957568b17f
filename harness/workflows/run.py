# SPDX-License-Identifier: GPL-2.0-only
"""perfproof run: one command in a fresh guest. What a warm run does not need is imported late."""

import contextlib
import os
import select
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from harness.guest import WORKING_FOLDER
from harness.guest.shortcut import Shortcut
from harness.inputs.choice import KernelChoice
from harness.vm.machine import VirtualMachine
from harness.vm.qemu import BootSpec

if TYPE_CHECKING:
    from harness.build.artifacts import Artifacts


def run_in_fresh_guest(
    name: str,
    choice: KernelChoice,
    argv: Sequence[str],
    copies: Sequence[Path],
    sysroot: Path | None,
    timeout: float,
    cpu: str,
) -> int:
    command, files = _for_guest(name, argv, copies, sysroot)
    shortcut = Shortcut(name, choice, cpu)
    if not (spec := shortcut.recall()):
        spec = _restorable(_build(name, choice), cpu)
        shortcut.remember(spec)
    return _run(spec, command, files, timeout)


def prepare(
    name: str,
    choice: KernelChoice,
    argv: Sequence[str],
    copies: Sequence[Path],
    sysroot: Path | None,
) -> tuple["Artifacts", list[str], dict[str, Path]]:
    """The build, the command and the files to copy. Bad input is found before the build."""
    command, files = _for_guest(name, argv, copies, sysroot)
    return _build(name, choice), command, files


def run_command(
    artifacts: "Artifacts", command: Sequence[str], files: dict[str, Path], timeout: float, cpu: str
) -> int:
    """For a caller that has the build at hand, from `prepare`."""
    return _run(_restorable(artifacts, cpu), command, files, timeout)


def _for_guest(
    name: str, argv: Sequence[str], copies: Sequence[Path], sysroot: Path | None
) -> tuple[list[str], dict[str, Path]]:
    if not (copies or sysroot):
        return list(argv), {}
    from harness.guest.user_files import command_for_guest, files_for_guest
    from harness.inputs.targets import load_target

    target = load_target(name)
    files = files_for_guest(target, copies, sysroot)
    return command_for_guest(target, argv, files), files


def _build(name: str, choice: KernelChoice) -> "Artifacts":
    from harness.build.artifacts import build_target
    from harness.inputs.targets import load_target

    return build_target(load_target(name), choice)


def _restorable(artifacts: "Artifacts", cpu: str) -> BootSpec:
    from harness.guest.boot import boot_spec
    from harness.vm.snapshot import with_snapshot

    return with_snapshot(boot_spec(artifacts, cpu))


def _run(spec: BootSpec, command: Sequence[str], files: dict[str, Path], timeout: float) -> int:
    with (
        tempfile.TemporaryDirectory(prefix="perfproof-") as folder,
        VirtualMachine(spec, Path(folder, "console.log")) as machine,
    ):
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
        machine.read_kernel_log()
    return done.status


def piped_input() -> bytes | Callable[[], bytes]:
    if sys.stdin is None or sys.stdin.isatty():
        return b""
    return lambda: os.read(0, 1 << 16)


def writer(descriptor: int) -> Callable[[bytes], None]:
    def write(data: bytes) -> None:
        while data:
            # Some CI runners hand out pipes that do not block.
            select.select([], [descriptor], [])
            with contextlib.suppress(BlockingIOError):
                data = data[os.write(descriptor, data) :]

    return write
