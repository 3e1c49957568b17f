# SPDX-License-Identifier: GPL-2.0-only
import click

from harness.bugs.catalogue import description, kernels, worst_first
from harness.bugs.record import load_bug, load_bugs
from harness.core.text import printable


@click.group("bugs", invoke_without_command=True)
@click.pass_context
def command(context: click.Context) -> None:
    """List the known kernel bugs, or show one."""
    if context.invoked_subcommand:
        return
    rows = [("ID", "severity", "upstream", "kernels", "title")]
    for bug in worst_first(load_bugs().values()):
        rows.append((bug.id, bug.severity, bug.status, kernels(bug.scope), bug.title))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo(printable("  ".join(map(str.ljust, row, widths)).rstrip()))


@command.command("show")
@click.argument("name", metavar="ID")
def show_command(name: str) -> None:
    """Print all that the bug's record says."""
    bug = load_bug(name)
    click.echo(printable(f"# {bug.title}\n\n{description(bug, str(bug.folder))}"))
