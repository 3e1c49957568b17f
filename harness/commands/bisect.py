# SPDX-License-Identifier: GPL-2.0-only
"""perfproof bisect: the first commit at which a check fails."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from harness.bugs.matcher import read_known
from harness.bugs.record import load_bug
from harness.build.history import History, Mark
from harness.commands._options import request_options
from harness.core.errors import InputError, KernelError
from harness.core.text import printable
from harness.inputs.request import RunRequest
from harness.inputs.targets import load_target
from harness.inputs.variant import resolve_variant
from harness.results.compare import pair_up
from harness.results.folder import OF_A_STEP, Layout, results_folder
from harness.results.schema import PASSING, CheckResult, RunResult
from harness.suite.step import run_as_step
from harness.vm.prepare import build_request, has_check

# A suite's worth of cases can break at once, and each is run again at every step.
_MOST_WATCHED = 8


@click.command("bisect")
@click.argument("target")
@request_options("out", "cpu", "checks", "known")
@click.option("--good", required=True, metavar="REV", help="A commit at which the checks hold.")
@click.option("--bad", required=True, metavar="REV", help="A later one, at which some fail.")
@click.option("--bug", metavar="ID", help="Look for the commit that brought this known bug.")
def command(request: RunRequest, good: str, bad: str, bug: str | None) -> int:
    """Find the first bad commit in the repository --kernel DIR, which is only read."""
    choice = request.kernel
    layout = Layout(steps={"[0-9a-f]" * 12: OF_A_STEP})
    with results_folder(request.out, f"bisect-{request.target}", layout) as folder:
        if not choice.kernel or choice.rev:
            raise InputError("bisect needs --kernel DIR, a git repository, and takes no --rev")
        load_target(request.target)
        resolve_variant(choice)
        read_known(request.known)
        if bug:
            request = replace(request, checks=request.checks or _checks_of(bug, request.target))
        return _search(request, History(choice.kernel, good, bad), folder, bug)


def _checks_of(bug: str, target: str) -> tuple[str, ...]:
    symptoms = (symptom for symptom in load_bug(bug).symptoms if not symptom.sometimes)
    names = {check.partition("[")[0] for symptom in symptoms for check in symptom.checks}
    if not (checks := tuple(sorted(name for name in names if has_check(target, name)))):
        raise InputError(f"--bug: no check of {target} meets {bug} in every run")
    return checks


def _search(request: RunRequest, history: History, folder: Path, bug: str | None) -> int:
    checks = request.checks
    results: dict[str, RunResult] = {}

    def at(commit: str, selection: Sequence[str] = ()) -> RunRequest:
        return replace(request, kernel=replace(request.kernel, rev=commit), checks=tuple(selection))

    def run(commit: str, selection: Sequence[str]) -> RunResult:
        name = commit[:12]
        results[commit] = run_as_step(at(commit, selection), folder / name, f"check {name}")
        return results[commit]

    def run_end(which: str, commit: str, selection: Sequence[str]) -> RunResult:
        try:
            return run(commit, selection)
        except KernelError as error:
            raise InputError(f"{which} {history.title(commit)} does not build.\n{error}") from None

    after = run_end("--bad", history.bad, checks)
    after = replace(after, tests=[test for test in after.tests if not bug or bug in test.bugs])
    failing = {test.check for test in after.tests if test.status in ("fail", "xfail")}
    if not failing:
        raise InputError(f"no check fails at --bad {history.title(history.bad)}; see {folder}")
    watched = regressions(run_end("--good", history.good, checks or sorted(failing)), after)
    if not watched:
        raise InputError(f"nothing that fails at --bad passes at --good; see {folder}")
    _show("Watching:", *(f"  {test.name}" for test in watched))

    def judge(commit: str, left: int) -> Mark:
        mark: Mark
        try:
            build_request(at(commit))
        except (KernelError, InputError) as error:
            mark, reason = "skip", str(error)
        else:
            mark, reason = mark_for(run(commit, [test.name for test in watched]), watched)
        _show(f"{left:5} left: {mark:4} {history.title(commit)}")
        _show(*(f"{'':12}{line}" for line in reason.splitlines()[:2]))
        return mark

    suspects = history.first_bad(judge)
    if len(suspects) > 1:
        titles = (f"  {history.title(commit)}" for commit in suspects)
        _show("Skipped commits hide the first bad one. It is among:", *titles)
    else:
        _show(f"The first bad commit is {history.title(suspects[0])}")
    names = {test.name for test in watched}
    failure = next(
        t for t in results[suspects[-1]].tests if t.name in names and _is_bad(t, watched)
    )
    _show(f"{failure.name}: {failure.message}", f"Repeat with: {failure.repeat}")
    _show(f"Results: {folder}")
    return KernelError.exit_code if len(suspects) > 1 else 0


def regressions(before: RunResult, after: RunResult) -> list[CheckResult]:
    """The failures to search for: new ones, or else known bugs that BEFORE is without."""
    pairs = pair_up(before, after)
    new = [p for p in pairs if p.statuses[1] == "fail" and p.statuses[0] in (*PASSING, "xfail")]
    found = new or [pair for pair in pairs if pair.has_a_bug_back]
    return [pair.after for pair in found if pair.after][:_MOST_WATCHED]


def _is_bad(test: CheckResult, watched: Sequence[CheckResult]) -> bool:
    sought = (case for case in watched if case.name == test.name and case.status == "xfail")
    has_the_bug = test.status == "xfail" and any({*case.bugs} <= {*test.bugs} for case in sought)
    return test.status == "fail" or has_the_bug


def mark_for(result: RunResult, watched: Sequence[CheckResult]) -> tuple[Mark, str]:
    """A kernel that does not boot says nothing about a wrong value, unless that is the fault."""
    about_booting = any(test.did_not_boot for test in watched)
    for test in result.tests:
        if _is_bad(test, watched) and (about_booting or not test.did_not_boot):
            return "bad", ""
    for test in result.tests:
        if test.status in ("fail", "error", "skip"):
            return "skip", f"{test.name}: {test.message}"
    return "good", ""


def _show(*lines: str) -> None:
    for line in lines:
        print(printable(line), flush=True)
