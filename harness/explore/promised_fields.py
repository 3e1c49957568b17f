# SPDX-License-Identifier: GPL-2.0-only
"""What an event's own attributes promise of its samples. `verify` leaves these to perf."""

from collections.abc import Iterator

from harness.checks.mismatch import Problem
from harness.checks.truth import BETWEEN_TASKS
from harness.explore.scenario import EventPlan
from harness.samples.model import Event, SampleType, is_kernel_address
from harness.samples.moments import Task
from harness.witness.fields import Field, Finding, Pair


class Scope(Field):
    """Where the event may fire, and what it may show."""

    name = "scopes"

    def __init__(self, plan: EventPlan, leader: EventPlan, opener: Task) -> None:
        self._plan, self._opener = plan, opener
        # A group is inherited as its leader says, unless that was refused or has been closed.
        self._ways = [{*event.flags} for event in (plan, leader) if "inherit" in event.flags]

    def applies(self, event: Event) -> bool:
        return True

    def judge(self, pair: Pair, before: Pair | None) -> Finding:
        is_known = pair.moment.task and not pair.moment.switching
        return list(map(Problem, self._problems(pair))) or (None if is_known else BETWEEN_TASKS)

    def _problems(self, pair: Pair) -> Iterator[str]:
        (sample, moment, _), plan = pair, self._plan
        if "CPU" in plan.fields and sample.cpu != moment.cpu:
            yield f"the sample's CPU: expected {moment.cpu}, got {sample.cpu}"
        if plan.cpu not in (None, moment.cpu):
            yield f"the event is for CPU {plan.cpu}, but fired on CPU {moment.cpu}"
        for name in ("IDENTIFIER", "ID"):
            if (
                name in plan.fields
                and (got := getattr(sample, name.lower())) not in sample.event.ids
            ):
                yield f"the sample's {name}: expected {sample.event.ids[0]}, got {got}"
        if sample.event.exclude_kernel and is_kernel_address(sample.ip):
            yield "there is a kernel IP in a user-only sample"
        if moment.switching or not (task := moment.task):
            return
        is_own = task is self._opener or (bool(self._ways) and task.is_recorded)
        if all("inherit_thread" in flags for flags in self._ways):
            is_own &= self._opener in (task, task.leader)
        if not (is_own or plan.any_task):
            yield "the event fired in a task that neither has it nor inherits it"


class Limit(Field):
    name, sample_type = "callchain limits", SampleType.CALLCHAIN

    def judge(self, pair: Pair, before: Pair | None) -> Finding:
        sample = pair.sample
        length, limit = len(sample.kernel_chain + sample.user_chain), sample.event.max_stack
        if 0 < limit < length:
            return Problem(f"the callchain has {length} entries, and its limit is {limit}")
        return None
