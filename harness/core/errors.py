# SPDX-License-Identifier: GPL-2.0-only
"""Errors, sorted by whose fault they are, which decides the exit code."""

import contextlib
import errno
import os
from collections.abc import Iterator

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


class PerfproofError(Exception):
    """An error whose message is enough for the user: it is shown without a traceback."""

    exit_code = 3


class KernelError(PerfproofError):
    """The kernel under test failed a check, crashed or did not compile."""

    exit_code = 1


class InputError(PerfproofError):
    """A file or an argument from the user is wrong."""

    exit_code = 2


class HostError(PerfproofError):
    """The host or the harness failed, so nothing is known about the kernel."""

    exit_code = 3


class Signalled(KeyboardInterrupt):
    """Python dies of SIGINT at its exit if the class itself ever left an exec(), caught or not."""


def is_out_of_room(error: BaseException | None) -> bool:
    """Of the host's disk. A guest's own complaint is no OSError, and has other words around it."""
    if isinstance(error, HostError) and str(error).startswith("cannot write "):
        return str(error).endswith(tuple(map(os.strerror, _NO_ROOM)))
    return isinstance(error, OSError) and error.errno in _NO_ROOM


@contextlib.contextmanager
def refusing(problem: str, cause: type[Exception] = OSError) -> Iterator[None]:
    """Such an error is the input's fault. Each packed format's library has errors of its own."""
    try:
        yield
    except InputError:
        raise
    except cause as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(":")
        raise InputError(f"{problem}: {reason}") from error


class KernelLacks(InputError):
    """A check cannot go on without it. That is a skip, except on the pinned kernel."""
