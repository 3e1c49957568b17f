# SPDX-License-Identifier: GPL-2.0-only
import json

import click

from harness.cli._options import built, kernel_options
from harness.inputs.choice import KernelChoice


@click.command("build")
@click.argument("target")
@kernel_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(target: str, choice: KernelChoice, as_json: bool) -> None:
    """Build a target, and say where its files are."""
    from harness.workflows.build import describe

    files = describe(built(target, choice))
    lines = (f"{name:8}{value}" for name, value in files.items())
    click.echo(json.dumps(files, indent=1) if as_json else "\n".join(lines))
