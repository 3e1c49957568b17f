# SPDX-License-Identifier: GPL-2.0-only
from pathlib import Path

import click

from harness.cli._options import built, copy_option, cpu_option, kernel_options, sysroot_option
from harness.inputs.choice import KernelChoice


@click.command("shell")
@click.argument("target")
@kernel_options
@copy_option
@sysroot_option
@cpu_option
@click.option("--gdb", is_flag=True, help="Open a debugger's port, and say how to attach.")
def command(
    target: str,
    choice: KernelChoice,
    copies: tuple[Path, ...],
    sysroot: Path | None,
    cpu: str,
    gdb: bool,
) -> int:
    """Open a shell in a fresh guest.

    Exits with the shell's status, or with 1 after a kernel fault.
    """
    from harness.guest.user_files import files_for_guest
    from harness.inputs.targets import load_target
    from harness.workflows.shell import open_shell

    files = files_for_guest(load_target(target), copies, sysroot)
    return open_shell(built(target, choice), files, cpu, gdb=gdb)
