# SPDX-License-Identifier: GPL-2.0-only
from typing import Any

import click

from harness.cli._options import command_options, request_options
from harness.inputs.options import MACHINE_FIELDS
from harness.inputs.request import RunRequest

_SAMPLING = ("events", "period", "all_cpus", "callchains", "branch_filter", "stack_dump")


@click.command("verify")
@click.argument("target")
@request_options("out", *MACHINE_FIELDS, "known")
@click.option(
    "--event",
    "events",
    multiple=True,
    default=["cpu-clock"],
    show_default=True,
    help="As for perf record -e, with lists and groups. May be repeated.",
)
@click.option(
    "--period", type=click.IntRange(1), help="As for perf record -c. [default: the target's]"
)
@click.option("--all-cpus", is_flag=True, help="Sample each CPU, whatever task it runs.")
@click.option("--callchains", is_flag=True, help="Judge frame-pointer callchains too.")
@click.option(
    "--branch-filter",
    default="",
    metavar="KINDS",
    help="Judge branch stacks too; as for perf record -j, in user mode.",
)
@click.option(
    "--stack-dump", default=0, metavar="BYTES", help="Judge this much of the user's stack too."
)
@command_options
def command(request: RunRequest, **options: Any) -> int:
    """Run any program under perf record, and judge each sample by the CPU's own state."""
    from harness.services.user_command import UserCommand
    from harness.workflows.verify import verify_command

    sampling = {name: options.pop(name) for name in _SAMPLING}
    return verify_command(request, UserCommand(**options), **sampling)
