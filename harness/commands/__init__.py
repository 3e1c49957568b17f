# SPDX-License-Identifier: GPL-2.0-only
"""The command line: one module for each command, imported only when it is asked for."""

import contextlib
import importlib
import os
import pkgutil
import signal
import sys
import threading
from typing import NoReturn

import click

from harness.core.errors import HostError, PerfproofError, Signalled
from harness.core.process import interruptions
from harness.core.text import printable

# `run` passes on its command's status, so its own failures need one that is set apart.
_NO_STATUS = 125
_repeats: list[threading.Timer] = []


class _Commands(click.Group):
    """Each public module of this package is one command, and calls it `command`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        names = (module.name for module in pkgutil.iter_modules(__path__))
        return sorted(name.replace("_", "-") for name in names if not name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(
            f"{__name__}.{cmd_name.replace('-', '_')}"
        ).command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            status = super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:
            # Click would exit with 1, which blames the kernel.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            return 128 + signal.SIGPIPE
        return status


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="perfproof")
def perfproof() -> None:
    """Build Linux, boot it in QEMU, and check what perf samples, value by value.

    Exit codes: 0 all held; 1 the kernel failed; 2 bad input; 3 the host or the harness failed.
    """


def main() -> NoReturn:
    _reopen_closed_streams()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    sys.unraisablehook = _repeat_a_dropped_signal
    status = _run()
    if interruptions:
        for repeat in _repeats:
            repeat.cancel()
        # Also when pytest has caught it, and returned as if nothing had happened.
        status = _complain(
            f"interrupted by {signal.Signals(interruptions[0]).name}", 128 + interruptions[0]
        )
    sys.exit(status)


def _interrupt(number: int, frame: object) -> NoReturn:
    interruptions.append(number)
    raise Signalled


def _repeat_a_dropped_signal(dropped: "sys.UnraisableHookArgs") -> None:
    """Python drops what a finalizer raises. The repeat must come after this hook has returned."""
    if dropped.exc_type is Signalled and interruptions:
        _repeats.append(threading.Timer(0.05, os.kill, (os.getpid(), interruptions[0])))
        _repeats[-1].start()
    else:
        sys.__unraisablehook__(dropped)


def _run() -> int:
    try:
        return int(perfproof.main(prog_name="perfproof", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort:
        return 128 + signal.SIGINT
    except (PerfproofError, OSError) as error:
        code = error.exit_code if isinstance(error, PerfproofError) else HostError.exit_code
        return _complain(str(error), _NO_STATUS if sys.argv[1:2] == ["run"] else code)
    except Exception:
        # An import can turn a signal into another error.
        if not interruptions:
            sys.excepthook(*sys.exc_info())
        # Python's own status would be 1, which blames the kernel.
        return _NO_STATUS if sys.argv[1:2] == ["run"] else HostError.exit_code


def _complain(message: str, status: int) -> int:
    with contextlib.suppress(OSError):
        click.echo(f"perfproof: {printable(message)}", err=True)
    return status


def _reopen_closed_streams() -> None:
    """Or the first file or socket that we open would be taken for one of them."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
        name, mode = (("stdin", "r"), ("stdout", "w"), ("stderr", "w"))[descriptor]
        setattr(sys, name, os.fdopen(descriptor, mode))
    os.close(descriptor)
