# SPDX-License-Identifier: GPL-2.0-only
"""Options that several commands share."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from harness.core.errors import InputError
from harness.inputs.options import KERNEL_OPTIONS, OPTIONS
from harness.inputs.request import RunRequest

Command = Callable[..., Any]

PATH = click.Path(path_type=Path)

_FOR_THE_GUEST = (
    click.option(
        "--copy",
        "copies",
        type=PATH,
        multiple=True,
        metavar="FILE",
        help="Copy this to the guest's working folder.",
    ),
    click.option(
        "--sysroot", type=PATH, metavar="DIR", help="Where a copied program's libraries are."
    ),
    click.option(
        "--rootfs", type=PATH, metavar="DIR|TARBALL", help="Run in a copy of this root filesystem."
    ),
    click.option(
        "--env", "variables", multiple=True, metavar="NAME=VALUE", help="Set this for the command."
    ),
    click.option(
        "--fetch",
        "fetches",
        multiple=True,
        metavar="PATH",
        help="Afterwards, copy this file or folder from the guest to the current folder.",
    ),
)
timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=600,
    show_default=True,
    metavar="S",
    help="Seconds that the command may take.",
)


def _kcidb_origin(context: click.Context, parameter: click.Parameter, name: str) -> str:
    if not re.fullmatch(r"[a-z0-9_]+", name):
        raise click.BadParameter("use only a-z, 0-9 and _")
    return name


origin_option = click.option(
    "--origin",
    default="perfproof",
    show_default=True,
    callback=_kcidb_origin,
    metavar="NAME",
    help="Your CI system's name in the KCIDB report.",
)

fail_on_option = click.option(
    "--fail-on",
    type=click.Choice(["any", "new"]),
    default="any",
    show_default=True,
    help="With `new`, a failure that the baseline has too does not change the exit code.",
)


def request_options(*fields: str) -> Callable[[Command], Command]:
    """Adds the options that choose the kernel and those for FIELDS, and passes on a `request`.

    The command's argument TARGET, if it has one, goes into the request too.
    """
    options = [*KERNEL_OPTIONS, *(OPTIONS[name] for name in fields)]

    def decorate(function: Command) -> Command:
        @functools.wraps(function)
        def with_request(target: str = "", **arguments: Any) -> Any:
            given = {option.field: arguments.pop(option.field) for option in options}
            try:
                request = RunRequest.from_environment(target).with_options(given)
            except InputError:
                _leave_no_old_verdict(given.get("out"), arguments.get("baseline"))
                raise
            return function(request, **arguments)

        for option in reversed(options):
            flags = [option.flag, *(["-j"] if option.flag == "--jobs" else [])]
            kind: dict[str, Any] = (
                {"metavar": option.metavar} if option.metavar else {"is_flag": True}
            )
            add = click.option(
                *flags, option.field, multiple=option.repeatable, help=option.help, **kind
            )
            add(with_request)
        return with_request

    return decorate


def _leave_no_old_verdict(out: str | None, baseline: Path | None) -> None:
    """A workflow does so itself, but this one will not start."""
    if out:
        from harness.results.baseline import baselines_to_keep
        from harness.results.folder import Layout, results_folder

        with results_folder(Path(out), "", Layout(), baselines_to_keep(baseline)):
            pass


def guest_options(function: Command) -> Command:
    """What a user's command or shell finds in the guest, and what comes back."""
    for add in reversed(_FOR_THE_GUEST):
        function = add(function)
    return function


def command_options(function: Command) -> Command:
    """For commands that run a user's command: the fields of UserCommand."""
    argv = click.argument("argv", nargs=-1, required=True, metavar="-- CMD...")
    return guest_options(timeout_option(argv(function)))
