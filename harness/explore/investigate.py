# SPDX-License-Identifier: GPL-2.0-only
"""From a failure that was seen once to the smallest scenario that shows it again."""

import time

from harness.explore.outcome import Failure, Finding
from harness.explore.runner import Runner
from harness.explore.scenario import Scenario
from harness.explore.shrink import shrunk

_TRIES_TO_CONFIRM, _MOST_TRIES_FOR_A_CUT = 12, 6
_SECONDS_TO_SHRINK = 60


def investigate(runner: Runner, finding: Finding, abi: str | None) -> Finding:
    """It is shrunk toward this ABI, or with none only confirmed."""
    case = finding.failure.case

    def attempt(scenario: Scenario, tries: int) -> tuple[Failure | None, int]:
        for number in range(1, tries + 1):
            for failure in runner.run(scenario).failures:
                if failure.case == case and not failure.excuse:
                    return failure, number
                if failure.is_fault:
                    runner.other_faults.append(Finding(scenario, failure))
        return None, tries

    def confirmed(scenario: Scenario) -> tuple[Finding | None, int]:
        runner.discard_guest()
        failure, tries = attempt(scenario, _TRIES_TO_CONFIRM)
        return Finding(scenario, failure, is_confirmed=True) if failure else None, tries

    whole, tries = confirmed(finding.scenario)
    if not (whole and abi):
        return whole or finding
    deadline, tries = time.monotonic() + _SECONDS_TO_SHRINK, min(2 * tries, _MOST_TRIES_FOR_A_CUT)

    def still_fails(scenario: Scenario) -> bool:
        return time.monotonic() < deadline and bool(attempt(scenario, tries)[0])

    return confirmed(shrunk(finding.scenario, still_fails, abi))[0] or whole
