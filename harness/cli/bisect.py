# SPDX-License-Identifier: GPL-2.0-only
from pathlib import Path

import click

from harness.cli._options import kernel_options, out_option
from harness.inputs.choice import KernelChoice


@click.command("bisect")
@click.argument("target")
@kernel_options
@out_option
@click.option("--good", required=True, metavar="REV", help="A commit at which the checks hold.")
@click.option("--bad", required=True, metavar="REV", help="A later one, at which some fail.")
@click.option("--check", "checks", multiple=True, metavar="NAME", help="Run only this check.")
def command(
    target: str,
    choice: KernelChoice,
    out: Path | None,
    good: str,
    bad: str,
    checks: tuple[str, ...],
) -> int:
    """Find the first bad commit in the repository --kernel DIR, which is only read."""
    from harness.workflows.bisect import bisect

    return bisect(target, choice, good, bad, checks, out)
