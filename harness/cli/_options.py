# SPDX-License-Identifier: GPL-2.0-only
"""Options that several commands share."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harness.inputs.choice import KernelChoice

if TYPE_CHECKING:
    from harness.build.artifacts import Artifacts

PATH = click.Path(path_type=Path)

out_option = click.option(
    "--out",
    type=PATH,
    metavar="DIR",
    help="Where the results go. [default: a new folder under results/]",
)
cpu_option = click.option(
    "--cpu", default="default", help="One of the target's CPUs, or a -cpu argument for QEMU."
)
copy_option = click.option(
    "--copy",
    "copies",
    type=PATH,
    multiple=True,
    metavar="FILE",
    help="Copy this to the guest's working folder.",
)
sysroot_option = click.option(
    "--sysroot", type=PATH, metavar="DIR", help="Where a copied program's libraries are."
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

# Each is stored under the name of a field of KernelChoice.
_KERNEL_OPTIONS: dict[str, tuple[str, dict[str, Any], str]] = {
    "kernel": ("--kernel", {"type": PATH, "metavar": "DIR|TARBALL"}, "Your own source, as it is."),
    "rev": ("--rev", {"metavar": "REV"}, "This commit of --kernel DIR, in place of its files."),
    "patches": (
        "--patch",
        {"type": PATH, "multiple": True, "metavar": "FILE|DIR|MESSAGE-ID"},
        "Further patches, on top, in order: a diff, a folder, a quilt series or mail.",
    ),
    "with_topics": (
        "--with",
        {"multiple": True, "metavar": "TOPIC"},
        "Apply this topic to your own source.",
    ),
    "without": (
        "--without",
        {"multiple": True, "metavar": "TOPIC"},
        "Keep this topic's base; leave out its change and fixes.",
    ),
    "no_fixes": ("--no-fixes", {"is_flag": True}, "Every change as its author wrote it."),
    "mailed": (
        "--mailed",
        {"type": PATH, "metavar": "DIR"},
        "Use DIR/TOPIC.* as each topic's change.",
    ),
    "kconfigs": (
        "--kconfig",
        {"multiple": True, "metavar": "FILE|CONFIG_X=y"},
        "Further kernel options.",
    ),
}


def kernel_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options that choose the kernel, and passes them on as `choice`."""

    @functools.wraps(function)
    def with_choice(**arguments: Any) -> Any:
        if arguments["patches"]:
            from harness.inputs.archive import locate_patch

            arguments["patches"] = tuple(map(locate_patch, arguments["patches"]))
        choice = KernelChoice(**{name: arguments.pop(name) for name in _KERNEL_OPTIONS})
        return function(choice=choice, **arguments)

    for name, (flag, settings, text) in reversed(_KERNEL_OPTIONS.items()):
        click.option(flag, name, help=text, **settings)(with_choice)
    return with_choice


def command_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """For commands that run a user's command: copies, sysroot, cpu, timeout and argv."""
    argv = click.argument("argv", nargs=-1, required=True, metavar="-- CMD...")
    return copy_option(sysroot_option(cpu_option(timeout_option(argv(function)))))


def built(target: str, choice: KernelChoice) -> "Artifacts":
    from harness.build.artifacts import build_target
    from harness.inputs.targets import load_target

    return build_target(load_target(target), choice)
