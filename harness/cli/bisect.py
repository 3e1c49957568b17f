# SPDX-License-Identifier: GPL-2.0-only
import click

from harness.cli._options import request_options
from harness.inputs.request import RunRequest


@click.command("bisect")
@click.argument("target")
@request_options("out", "cpu", "checks", "known")
@click.option("--good", required=True, metavar="REV", help="A commit at which the checks hold.")
@click.option("--bad", required=True, metavar="REV", help="A later one, at which some fail.")
@click.option("--bug", metavar="ID", help="Look for the commit that brought this known bug.")
def command(request: RunRequest, good: str, bad: str, bug: str | None) -> int:
    """Find the first bad commit in the repository --kernel DIR, which is only read."""
    from harness.workflows.bisect import find_first_bad

    return find_first_bad(request, good, bad, bug)
