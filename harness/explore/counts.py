# SPDX-License-Identifier: GPL-2.0-only
"""What read() gave for an event, against the ABI and against the scenario's own work."""

import errno
import itertools
from collections.abc import Iterator, Sequence

from harness.checks.values import answer_name
from harness.explore.scenario import CONTROLS, FAULTS, PROGRAMS, WATCHPOINT, EventPlan, Scenario
from harness.explore.wire import Journal
from harness.samples.model import Counts, Event
from harness.samples.records import BadRecord, Cursor, read_counts

# With one of these, an event may miss some of the work.
_PARTIAL = {"disabled", "exclude_user", "freq", "pinned", "exclusive", "remove_on_exec"}


def wrong_counts(
    scenario: Scenario,
    plan: EventPlan,
    event: Event,
    journal: Journal,
    *,
    counts_each_instruction: bool,
) -> Iterator[str]:
    answers, reads = journal.reads[scenario.number_of(plan.name)], []
    group = scenario.group_of(plan)
    for answer in answers:
        if isinstance(answer, int):
            # By design, the kernel does not sum a group while a child's copy is taken apart.
            if answer != -errno.ECHILD or not (
                group[1:] and "inherit" in plan.flags + group[0].flags
            ):
                yield f"read() failed with {answer_name(answer)}"
        elif answer:
            try:
                reads.append(read_counts(cursor := Cursor(answer), event.read_format))
                cursor.require_end()
            except BadRecord as error:
                yield f"read() is malformed: {error}"
        elif not any("pinned" in member.flags for member in group):
            yield "read() gave nothing, which is for a pinned event that lost its counter"
    yield from _against_each_other(reads, may_fall=scenario.does(["reset", "close_event"], group))
    if not reads or len(reads) < len(answers):
        return
    if group == [plan] and reads[-1].ids not in ([], [*event.ids]):
        yield f"read() gave the id {reads[-1].ids[0]}, and the event's is {event.ids[0]}"
    is_always_on = not (_PARTIAL & {*plan.flags} or scenario.does(CONTROLS + PROGRAMS, group))
    if group == [plan] and is_always_on and plan.cpu is None:
        yield from _against_the_work(scenario, plan, reads[-1], counts_each_instruction)


def _against_each_other(reads: Sequence[Counts], *, may_fall: bool) -> Iterator[str]:
    for counts in reads:
        if counts.enabled is not None and (counts.running or 0) > counts.enabled:
            yield f"time_running is {counts.running}, and time_enabled only {counts.enabled}"
    for old, new in itertools.pairwise(() if may_fall else reads):
        for before, after in zip(old.values, new.values, strict=False):
            if after < before:
                yield f"from one read() to the next, a count fell by {before - after}"


def _against_the_work(
    scenario: Scenario, plan: EventPlan, counts: Counts, counts_each_instruction: bool
) -> Iterator[str]:
    places = ["here"]
    if "inherit" in plan.flags:
        places += ["thread"] if "inherit_thread" in plan.flags else ["thread", "child"]

    def amount_of(action: str) -> int:
        return sum(s.amount for s in scenario.steps if s.action == action and s.place in places)

    count, least = counts.values[0], 0
    if plan.source == WATCHPOINT and count != (stores := amount_of("store_to_watched")):
        yield f"the count: expected {stores}, got {count}"
    if plan.source in FAULTS:
        least = amount_of("touch_new_pages")
    # A counter may have to take turns.
    never_waited = counts.enabled is not None and counts.enabled == counts.running
    if counts_each_instruction and plan.is_counter and never_waited:
        least = amount_of("hold") * (1 if plan.source == "branches" else 2)
    if count < least:
        yield f"the count: expected at least {least}, got {count}"
