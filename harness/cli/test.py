# SPDX-License-Identifier: GPL-2.0-only
from pathlib import Path

import click

from harness.cli._options import kernel_options, out_option
from harness.inputs.choice import KernelChoice


@click.command("test")
@click.argument("target")
@kernel_options
@out_option
@click.option("--check", "checks", multiple=True, metavar="NAME", help="Run only this check.")
@click.option(
    "--jobs",
    "-j",
    type=click.IntRange(1, 64),
    metavar="N",
    help="Checks to run at a time. [default: one for each core in a whole built-in suite]",
)
@click.option("--ssh", metavar="USER@HOST", help="Check this running machine, not a guest.")
@click.option(
    "--ssh-config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="As ssh's -F.",
)
@click.option(
    "--may-crash", is_flag=True, help="With --ssh: also run what can crash a faulty kernel."
)
@click.argument("pytest_args", nargs=-1, metavar="[-- PYTEST_ARGS]")
def command(
    target: str,
    choice: KernelChoice,
    out: Path | None,
    checks: tuple[str, ...],
    jobs: int | None,
    ssh: str | None,
    ssh_config: Path | None,
    may_crash: bool,
    pytest_args: tuple[str, ...],
) -> int:
    """Build a target's kernel, boot it and run its suite."""
    from harness.guest.hardware import Hardware
    from harness.vm.openssh import Destination
    from harness.workflows.test import build_and_test

    if not ssh and (ssh is not None or ssh_config or may_crash):
        raise click.UsageError("name the machine with --ssh USER@HOST")
    hardware = Hardware(Destination(ssh, ssh_config), may_crash) if ssh else None
    return build_and_test(target, choice, out, checks, pytest_args, hardware, jobs).exit_code
