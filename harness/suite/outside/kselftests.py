# SPDX-License-Identifier: GPL-2.0-only
"""The kernel's selftests of perf events and of shadow stacks."""

import re
from pathlib import Path

from harness.arch import architecture
from harness.build.artifacts import Artifacts
from harness.build.kselftests import build_selftests
from harness.core.store import Store
from harness.guest.guest import Guest
from harness.inputs.request import RunRequest
from harness.suite.outside.suite import Check, Outcome, complaint

_FOLDER = "/selftests"
_SKIPPED = 4
# It counts instructions.
_NEEDS = {"perf_events/remove_on_exec": ["exact-counts"]}
_PLAN = re.compile(r"^1\.\.(\d+)", re.M)
_TAP_LINE = re.compile(r"^(not )?ok \d+ ?(.*?)(?: ?# (SKIP|XFAIL|XPASS) ?(.*))?$", re.M)
_X86_LINE = re.compile(r"^\[(OK|FAIL|SKIP)\]\t(.*)", re.M)


class Kselftests:
    skips_are_usual = False

    def __init__(self, artifacts: Artifacts) -> None:
        target = artifacts.target
        of_shadow_stacks = architecture(target.abi.registers).shadow_stack_selftests
        self._checks: list[Check] = []
        self._folders: dict[str, Path] = {}
        for folder, wanted in {"perf_events": "*", **of_shadow_stacks}.items():
            common = ["shadow-stack"] if folder in of_shadow_stacks else []
            for program in build_selftests(Store(), artifacts.tree, target, folder, wanted):
                name, place = f"{folder}/{program.name}", f"{_FOLDER}/{folder}"
                needs = frozenset(_NEEDS.get(name, common))
                self._folders[place] = program.parent
                # One starts its helper from the current folder.
                argv = ("sh", "-c", 'cd "$0" && exec "$1"', place, f"./{program.name}")
                self._checks.append(
                    Check(name, f"The kernel's selftest {name} passes.", argv, needs)
                )

    def with_room(self, request: RunRequest) -> RunRequest:
        return request

    def furnish(self, guest: Guest) -> None:
        guest.install_all(self._folders)

    def checks(self, guest: Guest) -> list[Check]:
        return self._checks

    def outcomes(self, check: Check, status: int, output: str) -> list[Outcome]:
        return outcomes_in(output, status)


def outcomes_in(output: str, status: int) -> list[Outcome]:
    """A selftest reports in TAP, in x86's own form, or only by its exit status."""
    cases, plan = _tap_cases(output), _PLAN.search(output)
    if plan and int(plan[1]) != len(cases):
        reason = f"it planned {plan[1]} cases, reported {len(cases)} and exited with {status}"
        return [*cases, Outcome("", "fail", reason, output)]
    cases = cases or _x86_cases(output)
    if status not in (0, _SKIPPED) and all(case.status != "fail" for case in cases):
        why = complaint(output, "fail")
        return [
            *cases,
            Outcome("", "fail", f"it exited with {status}: {why}", output),
        ]
    if not cases and (status or plan):
        return [Outcome("", "skip", complaint(output, "skip"), output)]
    return cases or [Outcome("", "pass")]


def _tap_cases(output: str) -> list[Outcome]:
    cases, start = [], 0
    for line in _TAP_LINE.finditer(output):
        said, start = output[start : line.end()], line.end()
        has_failed, name, directive, reason = line.groups()
        if has_failed:
            cases.append(Outcome(name, "fail", complaint(said, "fail"), said))
        elif directive == "SKIP":
            cases.append(Outcome(name or reason, "skip", reason or complaint(said, "skip"), said))
        else:
            cases.append(Outcome(name, "pass"))
    return cases


def _x86_cases(output: str) -> list[Outcome]:
    # Into a pipe, each forked child repeats what its parent had not yet flushed.
    return [
        Outcome(name, "pass")
        if result == "OK"
        else Outcome(name, "skip" if result == "SKIP" else "fail", f"[{result}] {name}", output)
        for result, name in dict.fromkeys(_X86_LINE.findall(output))
    ]
