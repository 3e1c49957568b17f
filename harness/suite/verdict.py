# SPDX-License-Identifier: GPL-2.0-only
"""Turning what a check raised into a status, by the rule that nothing passes by default."""

import re
from dataclasses import dataclass

import pytest

from harness.bugs.symptom import Symptom
from harness.core.errors import InputError, KernelError, KernelLacks, PerfproofError
from harness.core.symptoms import FURTHER, symptom_lines
from harness.results.schema import Status
from harness.vm.kernel_log import KernelFault


@dataclass(frozen=True)
class Marked:
    """What a `known_bug` marker or a topic expects of a check, by a regular expression."""

    symptom: str
    reason: str

    def of(self, case: str, error: BaseException | None) -> Symptom:
        # An oops is never the symptom of a wrong value, whatever words its report holds.
        text = error.summary if isinstance(error, KernelFault) else str(error).partition(FURTHER)[0]
        first = symptom_lines(str(error))[0]

        def fits(line: str, _: object) -> bool:
            return bool(re.search(self.symptom, text if line == first else line))

        return Symptom((case,), fits, self.reason)


def judge(error: BaseException | None, *, may_skip: bool) -> tuple[Status, str]:
    """The status and the message, before any known bug is accepted."""
    if error is None:
        return "pass", ""
    message = str(error)
    if isinstance(error, pytest.skip.Exception | KernelLacks):
        if may_skip:
            return "skip", message
        return "fail", f"no check may skip on the pinned kernel: {message}"
    is_failure = isinstance(error, AssertionError | KernelError | pytest.fail.Exception)
    if is_failure and not isinstance(error, InputError):
        return "fail", message
    is_ours = isinstance(error, PerfproofError)
    return "error", message if is_ours else f"{type(error).__name__}: {message}"
