# SPDX-License-Identifier: GPL-2.0-only
"""perfproof shell: an interactive guest, with a debugger's socket if wanted."""

import contextlib
import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from harness.commands._options import guest_options, request_options
from harness.core.errors import InputError
from harness.core.progress import say
from harness.inputs.options import MACHINE_FIELDS
from harness.inputs.request import RunRequest
from harness.user.command import UserCommand
from harness.user.debugger import Stub, with_variables
from harness.user.preparing import prepare_for
from harness.user.streams import writer
from harness.vm.boot import boot_spec
from harness.vm.kernel_log import ShutDown
from harness.vm.machine import VirtualMachine
from harness.vm.terminal import Terminal

_A_YEAR = 365 * 24 * 3600


@click.command("shell")
@click.argument("target")
@request_options(*MACHINE_FIELDS)
@guest_options
@click.option(
    "--gdb",
    is_flag=True,
    help="Build the kernel with types and variables, open a socket, and say how to attach gdb.",
)
@click.option("--lines-only", is_flag=True, help="With --gdb: take the usual build, without them.")
def command(request: RunRequest, gdb: bool, lines_only: bool, **user_command: Any) -> int:
    """Open a shell in a fresh guest.

    Exits with the shell's status, or with 1 after a kernel fault.
    """
    if lines_only and not gdb:
        raise InputError("--lines-only needs --gdb")
    if gdb and not lines_only:
        request = replace(request, kernel=with_variables(request.kernel))
    argv = ["sh" if user_command["rootfs"] else "/bin/sh"]
    shell = UserCommand(request.target, argv, timeout=_A_YEAR, **user_command)
    request, artifacts = prepare_for(shell, request, mend_perf=True)
    with contextlib.ExitStack() as resources:
        folder = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="perfproof-")))
        spec, console = boot_spec(artifacts, request.cpu, request=request), folder / "console.log"
        notes = [f"The kernel's console is logged in {console}"]
        if stub := resources.enter_context(Stub()) if gdb else None:
            spec = stub.added_to(spec)
            notes.append(f"Attach from another terminal with:\n  {stub.command(artifacts)}")
        machine = resources.enter_context(VirtualMachine(spec, console, notes_events=True))
        if stub:
            machine.console.is_debugged = stub.is_attached
        shell.install(machine)
        say("\n".join(notes))
        try:
            return _converse(shell, machine)
        except ShutDown as ending:
            if shell.fetches:
                raise InputError(f"--fetch: nothing was copied, since {ending}") from None
            return 0


def _converse(shell: UserCommand, machine: VirtualMachine) -> int:
    if not os.isatty(0):
        return shell.run_and_finish(machine)
    with machine.connection() as ssh:
        status = ssh.interact(
            Terminal(0), lambda: os.read(0, 1 << 16), writer(1), [*shell.words, "-l"]
        )
    shell.finish(machine, has_failed=bool(status))
    return status
