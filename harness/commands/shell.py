# SPDX-License-Identifier: GPL-2.0-only
"""perfproof shell: an interactive guest, with a debugger's socket if wanted."""

import contextlib
import os
import socket
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from harness.build.artifacts import Artifacts
from harness.commands._options import guest_options, request_options
from harness.core.process import command_line
from harness.core.progress import say
from harness.inputs.options import MACHINE_FIELDS
from harness.inputs.request import RunRequest
from harness.inputs.targets.packages import ensure_packages
from harness.user.command import UserCommand
from harness.user.streams import writer
from harness.vm.boot import boot_spec
from harness.vm.machine import VirtualMachine
from harness.vm.prepare import build_request
from harness.vm.qemu import BootSpec
from harness.vm.terminal import Terminal

_A_YEAR = 365 * 24 * 3600


@click.command("shell")
@click.argument("target")
@request_options(*MACHINE_FIELDS)
@guest_options
@click.option("--gdb", is_flag=True, help="Open a debugger's socket, and say how to attach.")
def command(request: RunRequest, gdb: bool, **user_command: Any) -> int:
    """Open a shell in a fresh guest.

    Exits with the shell's status, or with 1 after a kernel fault.
    """
    argv = ["sh" if user_command["rootfs"] else "/bin/sh"]
    shell = UserCommand(request.target, argv, timeout=_A_YEAR, **user_command)
    request = shell.with_room(request)
    artifacts = build_request(request)
    with contextlib.ExitStack() as resources:
        folder = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="perfproof-")))
        spec, console = boot_spec(artifacts, request.cpu, request=request), folder / "console.log"
        notes = [f"The kernel's console is logged in {console}"]
        if gdb:
            # Only its owner can enter the folder. TMPDIR can be too long for a socket's name.
            private = tempfile.TemporaryDirectory(prefix="perfproof-", dir="/tmp")
            stub = Path(resources.enter_context(private), "gdb")
            listener = resources.enter_context(
                socket.create_server(str(stub), family=socket.AF_UNIX)
            )
            spec = _with_gdb_stub(spec, listener)
            debugger = _debugger_command(artifacts, stub)
            notes.append(f"Attach from another terminal with:\n  {debugger}")
        machine = resources.enter_context(VirtualMachine(spec, console))
        shell.install(machine)
        say("\n".join(notes))
        if os.isatty(0):
            with machine.connection() as ssh:
                status = ssh.interact(
                    Terminal(0), lambda: os.read(0, 1 << 16), writer(1), [*shell.words, "-l"]
                )
        else:
            status = shell.run_with_our_streams(machine)
        shell.finish(machine, has_failed=bool(status))
    return status


def _with_gdb_stub(spec: BootSpec, listener: socket.socket) -> BootSpec:
    chardev = f"socket,id=gdb,fd={listener.fileno()},server=on,wait=off"
    return replace(
        spec,
        arguments=(*spec.arguments, "-chardev", chardev, "-gdb", "chardev:gdb"),
        descriptors=(listener.fileno(),),
        cmdline=(*spec.cmdline, "nokaslr"),
    )


def _debugger_command(artifacts: Artifacts, stub: Path) -> str:
    program = "gdb" if artifacts.target.abi.is_native else "gdb-multiarch"
    ensure_packages([program])
    symbols = [str(artifacts.vmlinux)] if artifacts.vmlinux else []
    if not artifacts.choice.image:
        with artifacts.tree.checked_out(artifacts.target.built_as) as source:
            # The names in vmlinux are relative to a folder directly below the source.
            symbols = ["-d", str(source / "kernel"), *symbols]
    attach = ["-ex", f"target remote {stub}"]
    return command_line([program, "-q", *symbols, *attach])
