# SPDX-License-Identifier: GPL-2.0-only
from pathlib import Path
from typing import Any

import click

from harness.cli._options import command_options, kernel_options, out_option
from harness.inputs.choice import KernelChoice


@click.command("verify")
@click.argument("target")
@kernel_options
@out_option
@click.option("--event", default="cpu-clock", show_default=True, help="As for perf record -e.")
@click.option(
    "--period", type=click.IntRange(1), help="As for perf record -c. [default: the target's]"
)
@click.option("--callchains", is_flag=True, help="Judge frame-pointer callchains too.")
@command_options
def command(
    target: str,
    choice: KernelChoice,
    out: Path | None,
    copies: tuple[Path, ...],
    sysroot: Path | None,
    argv: tuple[str, ...],
    **sampling: Any,
) -> int:
    """Run any program under perf record, and judge each sample by the CPU's own state."""
    from harness.workflows.run import prepare
    from harness.workflows.test import prepare_out
    from harness.workflows.verify import Sampling, verify

    artifacts, words, files = prepare(target, choice, argv, copies, sysroot)
    return verify(
        artifacts, words, files, Sampling(**sampling), prepare_out(out, f"verify-{target}")
    )
