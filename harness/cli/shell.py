# SPDX-License-Identifier: GPL-2.0-only
from typing import Any

import click

from harness.cli._options import (
    copy_option,
    env_option,
    fetch_option,
    request_options,
    rootfs_option,
    sysroot_option,
)
from harness.inputs.options import MACHINE_FIELDS
from harness.inputs.request import RunRequest


@click.command("shell")
@click.argument("target")
@request_options(*MACHINE_FIELDS)
@copy_option
@sysroot_option
@rootfs_option
@env_option
@fetch_option
@click.option("--gdb", is_flag=True, help="Open a debugger's socket, and say how to attach.")
def command(request: RunRequest, gdb: bool, **user_command: Any) -> int:
    """Open a shell in a fresh guest.

    Exits with the shell's status, or with 1 after a kernel fault.
    """
    from harness.services.sources import build_request
    from harness.services.user_command import UserCommand
    from harness.workflows.shell import run_shell

    shell = UserCommand(["sh" if user_command["rootfs"] else "/bin/sh"], **user_command)
    argv, files = shell.for_guest(request.target)
    if root := shell.own_root(request.target):
        request = root.with_room(request)
    artifacts = build_request(request)
    return run_shell(
        request, artifacts, files, gdb=gdb, argv=argv, fetches=shell.fetches, root=root
    )
