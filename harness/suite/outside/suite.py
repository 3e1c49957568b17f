# SPDX-License-Identifier: GPL-2.0-only
"""What an outside suite is to its runner."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from harness.guest.guest import Guest
from harness.inputs.request import RunRequest

Said = Literal["pass", "fail", "skip"]

# How scripts and test libraries mark a line on a part that failed.
_FAILED_PART = r"\[ ?(Fail|FAIL)|^FAIL(ED)?\b|:Expected |terminated by"
# Of a line that gives the reason, the most telling first.
_SIGNS = {"fail": (_FAILED_PART, r"(?i)\b(fail|error)"), "skip": (r"(?i)\bskip",), "pass": ()}


@dataclass(frozen=True)
class Check:
    """One command, which may report several cases."""

    name: str
    description: str
    argv: Sequence[str]
    # The capabilities that its CPU must have.
    needs: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Outcome:
    """What a test said of one of its cases."""

    # Empty for the check as a whole.
    case: str
    status: Said
    # In one line.
    reason: str = ""
    output: str = ""


class Suite(Protocol):
    # Whether some of its tests are for what no guest has, so that they skip on the pinned kernel.
    skips_are_usual: bool

    def with_room(self, request: RunRequest) -> RunRequest:
        """The request, with the memory that the suite needs."""

    def furnish(self, guest: Guest) -> None:
        """Put the tests in a new guest."""

    def checks(self, guest: Guest) -> list[Check]: ...

    def outcomes(self, check: Check, status: int, output: str) -> list[Outcome]:
        """Never none. A command that ends early, or says nothing, has failed."""


def lines_of(output: str) -> list[str]:
    return list(filter(None, (line.strip(" #\t") for line in output.splitlines())))


def failed_parts(output: str) -> list[str]:
    sign = rf"{_FAILED_PART}|^Event test failure"
    marked = (line for line in output.splitlines() if re.search(sign, line))
    return list(dict.fromkeys(lines_of("\n".join(marked))))


def complaint(output: str, status: Said) -> str:
    """The line that best says why a test failed or skipped."""
    lines = lines_of(output)
    for sign in _SIGNS[status]:
        if found := [line for line in lines if re.search(sign, line)]:
            return found[0][:300]
    return lines[-1][:300] if lines else "it gives no reason"
