# SPDX-License-Identifier: GPL-2.0-only
import click


@click.command("doctor")
@click.option("--install", is_flag=True, help="First install the system packages that are missing.")
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
def command(targets: tuple[str, ...], install: bool) -> int:
    """Say what this machine lacks, and how to get it."""
    from harness.workflows.doctor import doctor

    return doctor(targets, install)
