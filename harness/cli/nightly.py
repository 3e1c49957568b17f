# SPDX-License-Identifier: GPL-2.0-only
from pathlib import Path

import click

from harness.cli._options import PATH, kernel_options, origin_option, out_option
from harness.inputs.choice import KernelChoice


@click.command("nightly")
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@kernel_options
@click.option(
    "--baseline",
    type=PATH,
    metavar="RESULTS|DIR|TARBALL",
    help="An earlier run's results, or a kernel source to run first.",
)
@out_option
@origin_option
def command(
    targets: tuple[str, ...],
    choice: KernelChoice,
    baseline: Path | None,
    out: Path | None,
    origin: str,
) -> int:
    """Judge a kernel on arm64 and x86-cet, with long runs and all reports."""
    from harness.workflows.nightly import nightly

    return nightly(
        list(dict.fromkeys(targets or ("arm64", "x86-cet"))), choice, baseline, out, origin
    )
