# SPDX-License-Identifier: GPL-2.0-only
"""What a stored run stands for as a baseline, and what a new run owes it."""

from dataclasses import replace

from harness.bugs.matcher import Known, Matcher
from harness.bugs.stored import listed_for, not_accepted, with_cases
from harness.core.renames import names_today, wordings_today
from harness.core.results import CheckResult, RunResult
from harness.core.symptoms import FURTHER, symptoms
from harness.report.compare import Pair, pair_up
from harness.report.runs import FAILS_ANEW, LOST, NEWLY_FAILS, Run

_CAME_BACK = "This known bug is news here, since the baseline was without it: "
# Where cases were merged, the first of these that any had is the new case's status.
_WORST_FIRST = ("fail", "error", "xfail", "skip", "xpass", "pass")


def as_baseline(stored: RunResult) -> RunResult:
    """Without what was news in it, and in today's names and words."""
    cases = [case for case in stored.tests if case.name not in stored.held_over]
    cases += filter(None, stored.held_over.values())
    kept: list[CheckResult] = []
    moved: list[CheckResult] = []
    for case in map(_reworded, cases):
        for name in names_today(case.name):
            (kept if name == case.name else moved).append(replace(case, name=name))
    for case in moved:
        twins = [other for other in kept if other.name == case.name]
        kept = [*(other for other in kept if other not in twins), _merged([*twins, case])]
    return replace(stored, tests=kept, held_over={})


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


def _reworded(case: CheckResult) -> CheckResult:
    if case.status != "fail":
        return case
    today = [now for was in symptoms(case.message) for now in wordings_today(case.name, was)]
    return replace(case, message=f"\n{FURTHER}".join([case.message, *today]))


def _merged(cases: list[CheckResult]) -> CheckResult:
    worst, *others = sorted(cases, key=lambda case: _WORST_FIRST.index(case.status))
    further = [line for case in others if case.status == "fail" for line in symptoms(case.message)]
    return replace(worst, message=f"\n{FURTHER}".join([worst.message, *further]), bugs=[])
