# SPDX-License-Identifier: GPL-2.0-only
import click

from harness.cli._options import kernel_options
from harness.inputs.choice import KernelChoice


@click.command("apply")
@kernel_options
def command(choice: KernelChoice) -> int:
    """Say for each patch: applies, already in the tree, or conflicts and where.

    Nothing is built, and none of your files is changed.
    """
    from harness.workflows.apply import try_choice

    return try_choice(choice)
