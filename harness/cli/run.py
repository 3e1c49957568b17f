# SPDX-License-Identifier: GPL-2.0-only
from pathlib import Path

import click

from harness.cli._options import command_options, kernel_options
from harness.inputs.choice import KernelChoice


@click.command("run")
@click.argument("target")
@kernel_options
@command_options
def command(
    target: str,
    choice: KernelChoice,
    copies: tuple[Path, ...],
    sysroot: Path | None,
    cpu: str,
    timeout: float,
    argv: tuple[str, ...],
) -> int:
    """Run one command in a fresh guest.

    Exits with the command's status, or with 125 where there is none.
    """
    from harness.workflows.run import run_in_fresh_guest

    return run_in_fresh_guest(target, choice, argv, copies, sysroot, timeout, cpu)
