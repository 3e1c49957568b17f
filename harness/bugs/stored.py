# SPDX-License-Identifier: GPL-2.0-only
"""--known for results that are already written, by themselves and beside a baseline.

A known bug that a baseline was without is news, and news stays red from night to night.
"""

from dataclasses import replace

from harness.bugs.lists import release_of
from harness.bugs.matcher import UPSTREAM, Known, Matcher
from harness.bugs.record import load_bugs
from harness.bugs.symptom import Subject, require_version
from harness.results.compare import Pair, pair_up
from harness.results.runs import FAILS_ANEW, LOST, NEWLY_FAILS, Run
from harness.results.schema import CheckResult, RunResult, exit_code_of

_CAME_BACK = "This known bug is news here, since the baseline was without it: "


def judged_again(result: RunResult, known: Known) -> RunResult:
    if not result.tests:
        return result
    # A run that had the records knew more than its results tell, such as each case's CPU.
    is_judged = result.inputs.get("known") == UPSTREAM
    lists = listed_for(result, known)
    matcher = lists if is_judged else known.on(_subject(result))
    cases = []
    for case in result.tests:
        if case.status == "xfail" and not known.accepts_shipped:
            case = not_accepted(case)
        cases.append((lists if case.status == "pass" else matcher).applied_to(case))
    return with_cases(result, cases)


def listed_for(result: RunResult, known: Known) -> Matcher:
    """Only what the user's own lists accept."""
    if known.listed and result.tests:
        require_version(release_of(result))
    return replace(known, accepts_shipped=False).on(_subject(result))


def not_accepted(case: CheckResult) -> CheckResult:
    """An xfail as the failure that it is."""
    message = case.message.removeprefix(f"{case.reason}: ")
    return replace(case, status="fail", message=message, reason="", known=[], by_chance=False)


def with_cases(result: RunResult, cases: list[CheckResult]) -> RunResult:
    """With the exit code that follows."""
    after = replace(result, tests=cases)
    is_settled = result.message or exit_code_of(cases) == exit_code_of(result.tests)
    return after if is_settled else after.conclude()


def _subject(result: RunResult) -> Subject:
    inputs = result.inputs
    # Older files do not say which fixes the kernel had. One with our topics may have had any.
    unsure = (bug.id for bug in load_bugs().values() if bug.fixed_in_source)
    fixed = inputs["fixed"] if "fixed" in inputs else unsure if inputs.get("topics") else ()
    return Subject(str(inputs["target"]), release_of(result), fixed=frozenset(fixed))


def against(run: Run, baseline: RunResult | None, known: Known) -> Run:
    """RUN beside its baseline. Its result then holds all that the next night must know."""
    if not baseline:
        return run
    lists = listed_for(run.result, known)
    pairs = pair_up(baseline, run.result)
    back = {id(pair.after) for pair in pairs if pair.has_a_bug_back}
    cases = [_as_news(case, lists) if id(case) in back else case for case in run.result.tests]
    run = replace(run, result=with_cases(run.result, cases), baseline=baseline)
    excused = {pair.name for pair in run.changes[LOST] if lists.find(pair.name, LOST)}
    kept = [case for case in baseline.tests if case.name not in excused]
    run = replace(run, baseline=replace(baseline, tests=kept))
    news: list[Pair] = [p for kind in (NEWLY_FAILS, FAILS_ANEW, LOST) for p in run.changes[kind]]
    run.result.held_over = {pair.name: pair.before for pair in news if baseline.tests and cases}
    return run


def _as_news(case: CheckResult, lists: Matcher) -> CheckResult:
    failed = lists.applied_to(not_accepted(case))
    if failed.status == "fail":
        failed.message += f"\n{_CAME_BACK}{case.reason}"
        failed.repeat = failed.repeat.replace(" --check ", " --known=none --check ", 1)
    return failed
