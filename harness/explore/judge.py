# SPDX-License-Identifier: GPL-2.0-only
"""A scenario's journal against the CPU's log."""

from collections.abc import Sequence
from dataclasses import replace

from harness.bugs.matcher import Matcher
from harness.bugs.symptom import Symptom
from harness.explore.counts import wrong_counts
from harness.explore.outcome import Excuses, Failure, Outcome, excused
from harness.explore.promised_fields import Limit, Scope
from harness.explore.rings import records_in
from harness.explore.scenario import CLOCKS, FAULTS, PROGRAMS, SWITCHES, EventPlan, Scenario
from harness.explore.scenario_log import ScenarioLog
from harness.explore.side_band import wrong_records
from harness.explore.wire import Journal, attr_of
from harness.results.schema import Row
from harness.samples.model import Sample
from harness.samples.moments import Source
from harness.samples.records import BadRecord
from harness.witness.counted_fields import Period, ReadValues
from harness.witness.fields import BranchStack, DataAddress, Field, StackDump, TaskIds, Time
from harness.witness.reference import Reference
from harness.witness.verification import Verification
from harness.witness.verifier import Describe, Verifier

# The kernel's own limit, unless somebody changes kernel.perf_event_max_stack.
_USUAL_MAX_STACK = 127


class Judge:
    def __init__(
        self,
        reference: Reference,
        describe: Describe,
        scenario: Scenario,
        journal: Journal,
        log: ScenarioLog,
        matcher: Matcher,
    ) -> None:
        self._reference, self._describe, self._scenario = reference, describe, scenario
        self._journal, self._log = journal, log
        # Only those that the kernel accepted.
        self._events = {
            plan: replace(
                attr_of(plan, scenario, reference.table).as_event(),
                name=plan.source,
                ids=(journal.ids[number],),
            )
            for number, plan in enumerate(scenario.events)
            if number in journal.ids
        }
        self._has_clock = reference.has_clock and log.clock_is_stable
        # One zero must fit the times of all events.
        self._time = Time(follows_the_cpu=self._has_clock)
        ids = {plan.name: event.ids[0] for plan, event in self._events.items()}
        self._excuses = Excuses(matcher, scenario, ids)
        self._outcome = Outcome()
        # THROTTLE records, for those of the events that lost no record.
        self._throttles: dict[EventPlan, int] = {}

    def outcome(self) -> Outcome:
        rings = [self._read_ring(plan) for plan in self._events if plan.pages]
        for plan, samples in (each for ring in rings for each in ring.items()):
            self._judge_samples(plan, samples)
        for plan, event in self._events.items():
            has_run_on = self._throttles.get(plan) == 0 and not self._may_lose_an_interrupt
            is_exact = self._reference.has("exact-counts") and (has_run_on or not plan.period)
            for problem in wrong_counts(
                self._scenario, plan, event, self._journal, counts_each_instruction=is_exact
            ):
                self._fail(plan, problem)
        for source, count in self._log.unanswered.items():
            plans = [
                p for p, event in self._events.items() if self._reference.source(event) == source
            ]
            # A task switch in the middle of a page fault passes for that fault.
            alike = [p for p in self._events if source == Source.FAULT and p.source in SWITCHES]
            if count and plans and not any(map(self._may_lose_samples, plans + alike)):
                self._fail(plans[0], f"samples are missing: {count} overflows have none")
        return self._outcome

    def _fail(self, plan: EventPlan, text: str) -> None:
        self._add(self._excuses.applied_to(self._failure(plan, text), event=plan))

    def _failure(self, plan: EventPlan, text: str, rows: Sequence[Row] = ()) -> Failure:
        return Failure(f"{self._kind(plan)}: {text}", tuple(rows))

    def _add(self, failure: Failure) -> None:
        """One of each kind is enough, but a known one does not stand for one that is not."""
        kinds = {(each.symptom, each.excuse) for each in self._outcome.failures}
        if (failure.symptom, failure.excuse) not in kinds:
            self._outcome.failures.append(failure)

    def _kind(self, plan: EventPlan) -> str:
        kinds = dict.fromkeys(CLOCKS, "a clock") | dict.fromkeys(FAULTS, "page faults")
        kind = "a counter" if plan.is_counter else kinds.get(plan.source, plan.source)
        if self._reference.source(self._events[plan]) == Source.PRECISE:
            kind = "a precise counter"
        has_snapshot = plan.has_branches and self._scenario.does(["bpf_branch_snapshot"])
        return f"{kind} with a BPF snapshot" if has_snapshot else kind

    def _lacked_room(self, plan: EventPlan) -> bool:
        """One that only counts has no ring, and overflows when it is full."""
        scenario, mates = self._scenario, self._scenario.ring_mates_of(plan)
        numbers = {scenario.number_of(name) for name in (plan.name, plan.output)}
        return bool(numbers & self._journal.were_full) or scenario.does(["pause_output"], mates)

    def _may_lose_samples(self, plan: EventPlan) -> bool:
        scenario = self._scenario
        return (
            self._lacked_room(plan)
            or scenario.does(["bpf_drop_half"], [plan])
            # While one program runs or is being loaded, an overflow with another is dropped.
            or (scenario.does(PROGRAMS, [plan]) and self._programs > 1)
        )

    @property
    def _programs(self) -> int:
        return sum(step.action in PROGRAMS for step in self._scenario.steps)

    @property
    def _may_lose_an_interrupt(self) -> bool:
        """One counter overflows in another's handler. The branches stay frozen until the next."""
        counters = [plan for plan in self._events if plan.is_counter and plan.period]
        counts_the_kernel = any("exclude_kernel" not in plan.flags for plan in counters)
        return self._reference.has("late-unmask") and len(counters) > 1 and counts_the_kernel

    def _read_ring(self, owner: EventPlan) -> dict[EventPlan, list[Sample | None]]:
        """Judges all but the samples, which it returns."""
        number = self._scenario.number_of(owner.name)
        mates = [plan for plan in self._scenario.ring_mates_of(owner) if plan in self._events]
        if ahead := self._journal.overruns.get(number):
            self._fail(owner, f"data_head is {ahead} bytes ahead of the tail, beyond the ring")
            return {}
        by_id = {self._events[plan].ids[0]: self._events[plan] for plan in mates}
        try:
            written = records_in(self._journal.rings[number], by_id, self._reference.table)
        except BadRecord as error:
            self._fail(owner, str(error))
            return {}
        for plan in mates:
            _, others, complaints = written[self._events[plan].ids[0]]
            for complaint in dict.fromkeys(complaints):
                self._fail(plan, complaint)
            throttles = sum(record.kind == "THROTTLE" for record in others)
            self._outcome.was_throttled |= bool(throttles)
            if not self._lacked_room(plan):
                self._throttles[plan] = throttles
            for problem in wrong_records(
                self._scenario, plan, others, self._journal, may_lose_some=self._lacked_room(plan)
            ):
                # They are the same for every kind of event.
                self._add(self._excuses.applied_to(Failure(problem), event=plan))
        return {plan: written[self._events[plan].ids[0]].samples for plan in mates}

    def _records_while_throttled(self, plan: EventPlan, taken: int) -> int:
        """At most. When a clock throttles its group, a fixed counter runs on to one more."""
        group = self._scenario.group_of(plan)
        if not any(other.period and other.source in CLOCKS for other in group):
            return 0
        # Only the leader writes THROTTLE records.
        return self._throttles.get(group[0], taken)

    def _judge_samples(self, plan: EventPlan, samples: list[Sample | None]) -> None:
        event = self._events[plan]
        if not (source := self._reference.source(event)):
            self._outcome.unjudged["the kernel's own code raised the event"] += len(samples)
            return
        moments = self._log.written[self._scenario.number_of(plan.name)]
        due = len(moments)
        if source == Source.PRECISE:
            moments, due = self._log.precise_records(plan.cpu)
            due -= self._records_while_throttled(plan, due)
            due *= not self._may_lose_samples(plan)
        if not due <= len(samples) <= len(moments):
            self._fail(plan, f"there are {len(samples)} samples, and {len(moments)} were taken")
            if len(samples) > len(moments):
                return

        def find_known(line: str, **circumstances: object) -> Symptom | None:
            return self._excuses.find(self._failure(plan, line), event=plan, **circumstances)

        has_chain = "CALLCHAIN" in plan.fields and source != Source.PRECISE
        verifier = Verifier(
            self._reference.rules,
            self._describe,
            (plan.max_stack or _USUAL_MAX_STACK) if has_chain else None,
            self._fields(plan, source, is_paired=len(samples) == len(moments)),
            find_known,
        )
        result, key = Verification(), (plan.cpu or 0, source)
        verifier.verify_streams(
            ((key, s) for s in samples), {key: len(samples)}, {key: moments}, result
        )
        self._outcome.judged += len(result.judged) + result.wrong
        self._outcome.unjudged += result.unjudged
        for seen in result.known.values():
            self._add(excused(self._failure(plan, seen.message, seen.rows), seen.symptom))
        if wrong := result.first_wrong:
            message = f"{wrong}\n{result.wrong} of {result.total} samples are wrong"
            self._add(self._failure(plan, message, wrong.rows))
        if result.doubled:
            self._fail(plan, f"samples are doubled: {result.doubled} repeat an overflow")

    def _fields(self, plan: EventPlan, source: Source, *, is_paired: bool) -> list[Field]:
        """Where records were lost, a sample may match an earlier one that is like it."""
        scenario, instructions = self._scenario, self._reference.instructions
        is_precise = source == Source.PRECISE
        fields: list[Field] = [
            Scope(plan, scenario.group_of(plan)[0], self._log.task),
            TaskIds(of_any_task=True),
            Limit(),
            DataAddress(),
        ]
        if not is_precise:
            fields.append(StackDump())
        has_its_branches = not is_precise or self._reference.has("precise-branches")
        if scenario.branch_types and has_its_branches and not self._may_lose_an_interrupt:
            fields.append(BranchStack(self._describe))
        if not is_paired:
            return fields
        fields.append(self._time_of(plan))
        if not scenario.does(["set_period"], [plan]):
            fields.append(Period(None if self._may_lose_an_interrupt else instructions))
        if "ID" in plan.read_format and scenario.group_counts_along_with(plan):
            events = [*self._events.values()]
            fields.append(ReadValues(events, instructions, has_clock=self._has_clock))
        return fields

    def _time_of(self, plan: EventPlan) -> Time:
        if "use_clockid" in plan.flags:
            return Time(follows_the_cpu=False)
        # A time from a rival's clock must not move the zero by which all others are judged.
        if any("use_clockid" in rival.flags for rival in self._scenario.rivals_of(plan)):
            return Time(follows_the_cpu=self._has_clock)
        return self._time
