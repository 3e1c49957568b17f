# SPDX-License-Identifier: GPL-2.0-only
"""From a failure that was seen once to the smallest scenario that shows it again."""

import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from msgspec.structs import replace

from harness.explore.outcome import Failure, Finding
from harness.explore.runner import Runner
from harness.explore.scenario import Scenario, flaws

T = TypeVar("T")

_TRIES_TO_CONFIRM, _MOST_TRIES_FOR_A_CUT = 12, 6
_SECONDS_TO_SHRINK = 60
_LISTS = ("user_registers", "intr_registers", "fields", "flags", "read_format")
_PLAINEST: dict[str, Any] = {
    "leader": "",
    "stack_bytes": 0,
    "has_branches": False,
    "max_stack": 0,
    "precise": 0,
    "wakeup_events": 0,
    "any_task": False,
    "cpu": None,
}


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


def shrunk(scenario: Scenario, still_fails: Callable[[Scenario], bool], abi: str) -> Scenario:
    """Without all that its failure does not need. ABI is the plainest.

    The steps go last, since more work makes more samples to judge by.
    """

    def adopt(simpler: Scenario) -> bool:
        nonlocal scenario
        if simpler == scenario or any(flaws(simpler)) or not still_fails(simpler):
            return False
        scenario = simpler
        return True

    def change(number: int, **fields: Any) -> bool:
        events = list(scenario.events)
        events[number] = replace(events[number], **fields)
        return adopt(replace(scenario, events=tuple(events)))

    for event in reversed(scenario.events):
        adopt(_without_event(scenario, event.name))
    adopt(replace(scenario, abi=abi))
    adopt(replace(scenario, shadow_stack=False))
    for number, event in enumerate(scenario.events):
        if event.output:
            change(number, output="", pages=32)
        for name, value in _PLAINEST.items():
            change(number, **{name: value})
        for name in _LISTS:
            _thin(getattr(event, name), lambda few, at=number, key=name: change(at, **{key: few}))  # type: ignore[misc]
    if not any(event.has_branches for event in scenario.events):
        scenario = replace(scenario, branch_filter=())
    _thin(scenario.branch_filter, lambda few: adopt(replace(scenario, branch_filter=few)))
    _thin(scenario.steps, lambda few: adopt(replace(scenario, steps=few)))
    return scenario


def _thin(items: tuple[T, ...], is_enough: Callable[[tuple[T, ...]], bool]) -> None:
    """Try without all of them, then without each half, and so on."""
    kept = set(range(len(items)))
    for part in _parts(range(len(items))):
        if kept & {*part} and is_enough(tuple(items[n] for n in sorted(kept - {*part}))):
            kept -= {*part}


def _parts(places: range) -> Iterator[range]:
    yield places
    if len(places) > 1:
        yield from _parts(places[len(places) // 2 :])
        yield from _parts(places[: len(places) // 2])


def _without_event(scenario: Scenario, name: str) -> Scenario:
    events = [event for event in scenario.events if event.name != name]
    events = [replace(e, leader="") if e.leader == name else e for e in events]
    events = [replace(e, output="", pages=32) if e.output == name else e for e in events]
    steps = tuple(step for step in scenario.steps if step.event != name)
    return replace(scenario, events=tuple(events), steps=steps)
