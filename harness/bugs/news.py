# SPDX-License-Identifier: GPL-2.0-only
"""A known bug that a baseline was without is news, and news stays red from night to night."""

from dataclasses import replace

from harness.bugs.matcher import Known, Matcher
from harness.bugs.stored import listed_for, not_accepted, with_cases
from harness.results.compare import Pair, pair_up
from harness.results.runs import FAILS_ANEW, LOST, NEWLY_FAILS, Run
from harness.results.schema import CheckResult, RunResult

_CAME_BACK = "This known bug is news here, since the baseline was without it: "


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
