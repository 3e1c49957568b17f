# SPDX-License-Identifier: GPL-2.0-only
"""perfproof cache: what takes the room, and making more."""

import re
import time
from collections import defaultdict

import click

from harness.core.pruning import Item, contents, format_size, limit, parse_size, prune, set_limit
from harness.core.store import Store


@click.group("cache", invoke_without_command=True)
@click.pass_context
def command(context: click.Context) -> None:
    """Show what is in the cache, or prune it."""
    if not context.invoked_subcommand:
        _show(Store())


@command.command("prune")
@click.option("--to", "size", metavar="SIZE", help="As in 5G; 0 for all. [default: the limit]")
def prune_command(size: str | None) -> None:
    """Remove what was used longest ago, but nothing that a run is using."""
    store = Store()
    wanted = limit(store) if size is None else parse_size(size, "--to")
    removed, kept = prune(store, wanted)
    print(f"Removed {format_size(_total(removed))}; {format_size(_total(kept))} is left.")
    if _total(kept) > wanted:
        print(f"Another run is using {', '.join(sorted(set(map(_kind, kept))))}")


@command.command("limit")
@click.argument("size")
def limit_command(size: str) -> None:
    """Set the size that builds prune the cache to."""
    store = Store()
    set_limit(store, size)
    click.echo(f"The limit of {store.root} is {format_size(limit(store))}")


def _show(store: Store) -> None:
    items = contents(store)
    groups: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        groups[_kind(item)].append(item)
    print(f"{'size':>10}  {'count':>5}  {'last used':16}  what")
    for kind, group in sorted(groups.items(), key=lambda pair: -_total(pair[1])):
        used = time.strftime("%Y-%m-%d %H:%M", time.localtime(group[-1].last_used))
        print(f"{format_size(_total(group)):>10}  {len(group):5}  {used}  {kind}")
    print(f"{format_size(_total(items))} in {store.root}; the limit is {format_size(limit(store))}")


def _kind(item: Item) -> str:
    name = item.folder.name
    if item.folder.parent.name == "work":
        return f"work/{name}"
    return "store/" + re.sub(r"(?<=^program)-.*|-[0-9a-f]{20}(\..*)?$", "", name)


def _total(items: list[Item]) -> int:
    return sum(item.size for item in items)
