# SPDX-License-Identifier: GPL-2.0-only
"""One run of a scenario, as the judges see it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from typing import Literal, NamedTuple

from msgspec import structs

from harness.explore.abi.actions import ACTIONS, DROPPING, PROGRAMS
from harness.explore.force import FAILURES, RACES, Force
from harness.explore.model.cpus import History, Stay
from harness.explore.model.forced import may_go_without, racing_calls
from harness.explore.model.spans import NEVER, Span
from harness.explore.palette import Palette
from harness.explore.scenario import EventPlan, Scenario, Step
from harness.explore.story import tell_step
from harness.explore.wire import NOT_TRIED, Journal, Result, attr_of
from harness.samples.model import Event

# With many events, KASAN, and the other CPUs' turns.
_LONGEST_SWITCH = 1_000_000


class Taken(NamedTuple):
    """A step that has begun."""

    number: int
    step: Step
    span: Span
    value: int
    kept: bytes

    @property
    def succeeded(self) -> bool:
        return self.value >= 0 and self.span.end != NEVER


class Wrong(NamedTuple):
    # Failures with the same first line, but for its numbers, are merged.
    text: str
    event: EventPlan | None = None
    during: Taken | None = None
    # What of the event tells one such failure from another. Side-band records, for one, are alike.
    goes_by: Literal["source", "scope", "nothing"] = "source"


@dataclass(frozen=True)
class Run:
    scenario: Scenario
    # With its ending.
    steps: tuple[Step, ...]
    palette: Palette
    journal: Journal
    history: History
    # The number by which the CPU's log knows each task.
    numbers: Mapping[str, int]
    # The kernel has said that it lowers the limit on the rate of samples.
    has_slowed_down: bool
    # The steps on which something was forced.
    forced: Mapping[int, Force] = field(default_factory=dict)
    # Of two racing calls, the second is taken to have come first.
    is_swapped: bool = False

    @cached_property
    def taken(self) -> list[Taken]:
        """In their order. Either of two racing calls can take effect at any moment of both."""
        found = self._begun()
        if len(pair := [each for each in found if each.number in self.race]) == 2:
            span = Span(pair[0].span.begin, max(each.span.end for each in pair))
            place, pair = found.index(pair[0]), pair[::-1] if self.is_swapped else pair
            found[place : place + 2] = (each._replace(span=span) for each in pair)
        return found

    @cached_property
    def race(self) -> tuple[int, ...]:
        return racing_calls(self.scenario)

    @cached_property
    def stalls(self) -> list[Span]:
        """The steps in which a CPU was made to stand still, at any instruction."""
        stalled = {n for n, force in self.forced.items() if force.what in (*RACES, "interrupt")}
        return [each.span for each in self.taken if each.number in stalled]

    def with_its_stalls(self, span: Span) -> Span:
        """For what takes only a moment, unless its CPU stands still."""
        spans = [span, *filter(span.meets, self.stalls)]
        return Span(min(each.begin for each in spans), max(each.end for each in spans))

    def switch_to(self, stay: Stay) -> Span:
        """From when the kernel can have begun it."""
        switch = self.with_its_stalls(Span(stay.begin - _LONGEST_SWITCH, stay.begin))
        return Span(max(stay.after, switch.begin), stay.begin)

    @cached_property
    def program_may_drop(self) -> list[Span]:
        """When a hit that comes to a BPF program may end there.

        No program runs while another does on its CPU, or while bpf() is in a map.
        """
        programs = [step.action for step in self.steps if step.action in PROGRAMS]
        if programs[1:] or {*programs} & {*DROPPING} or self.forced:
            return [Span(0, NEVER)]
        marks, calls = self.history.marks, enumerate(self.steps)
        return [
            Span(first.time, last.time if (last := marks.get(2 * number + 1)) else NEVER)
            for number, step in calls
            if "bpf" in step.action and (first := marks.get(2 * number))
        ]

    @property
    def has_lacked_memory(self) -> bool:
        return any(force.what == "fail_allocation" for force in self.forced.values())

    def was_made_to_fail(self, taken: Taken) -> bool:
        return taken.number in self.forced and self.forced[taken.number].what in FAILURES

    def _begun(self) -> list[Taken]:
        marks, found = self.history.marks, []
        for number, (step, result) in enumerate(zip(self.steps, self.journal.results, strict=True)):
            # A program that is not loaded leaves its map, which holds the other event.
            has_a_map = ACTIONS[step.action].kind == "program" and step.other
            if result.value == NOT_TRIED and step.probed and not has_a_map:
                # It has still called that function.
                step, result = Step("join", by=step.by, probed=True), Result(0, b"")
            if (first := marks.get(2 * number)) and (result.value != NOT_TRIED or has_a_map):
                # Nobody waits for the victim of an early kill.
                last = None if step.early and step.action == "kill" else marks.get(2 * number + 1)
                found.append(
                    Taken(number, step, Span(first.time, last.time if last else NEVER), *result)
                )
        return found

    @cached_property
    def ordered_until(self) -> int:
        """When calls first overlap or repeat, or use what is not modelled. The model ends there."""
        calls = [each for each in self.taken if ACTIONS[each.step.action].kind != "work"]
        for first, second in zip_longest(calls, calls[1:]):
            if not self._is_modelled(first.step):
                return int(first.span.begin)
            if self.was_made_to_fail(first) and first.value >= 0 and may_go_without(self.scenario):
                return int(first.span.begin)
            if second and {first.number, second.number} == {*self.race}:
                continue
            if first.step.repeats or first.span.end > (second.span.begin if second else NEVER - 1):
                return int(first.span.begin)
        return NEVER

    def _is_modelled(self, step: Step) -> bool:
        opens_a_unit = (
            step.action == "open" and not self.scenario.event(step.event).counts.is_modelled
        )
        return ACTIONS[step.action].is_modelled and not opens_a_unit

    @cached_property
    def is_unhurried(self) -> bool:
        """Each step is taken once, and ends before the next begins."""
        return not any(step.early or step.repeats or step.force for step in self.steps)

    @cached_property
    def ids(self) -> dict[str, int]:
        """Of the events that the kernel accepted."""
        opens = (each for each in self.taken if each.step.action == "open" and each.succeeded)
        return {each.step.event: each.value for each in opens}

    @cached_property
    def events(self) -> dict[str, Event]:
        """The same events, as their samples have them."""
        found, scenario = {}, self.scenario
        for plan, (kind, config) in zip(
            scenario.events, self.journal.types_and_configs, strict=True
        ):
            if plan.name in self.ids:
                event = attr_of(plan, scenario, self.palette.table).as_event()
                # A probe's PMU has a number of its own, which would pass for a counter's.
                kind = 2 if plan.counts.is_traced or plan.counts.kind == "unit" else kind
                ids = (self.ids[plan.name],)
                found[plan.name] = replace(
                    event, type=kind, config=config, name=plan.source, ids=ids
                )
        return found

    def done(self, *actions: str, event: str | None = None) -> list[Taken]:
        """The steps that have succeeded, or may have. One with repeats stands twice."""
        places = sorted(place for name in {*actions} for place in self._done.get(name, ()))
        found = (self.taken[place] for place in places)
        return [each for each in found if event in (None, each.step.event)]

    @cached_property
    def _done(self) -> dict[str, list[int]]:
        """By their action, their places in `taken`."""
        places: dict[str, list[int]] = {}
        for place, each in enumerate(self.taken):
            times = 2 if each.step.repeats else each.value >= 0
            places.setdefault(each.step.action, []).extend([place] * times)
        return places

    def up_to(self, last: Taken | None) -> Scenario:
        """Only what the kernel had done when that step ended, or when all had."""
        steps = tuple(
            each.step
            for each in self.taken
            if not last or each.span.begin <= last.span.end
            # A change of attributes that fails has still stopped its event.
            if each is last or each.value >= 0 or each.step.repeats or each.step.action == "modify"
        )
        names = {step.event for step in steps}
        for plan in reversed(self.scenario.events):
            names |= {plan.leader} if plan.name in names else set()
        events = tuple(plan for plan in self.scenario.events if plan.name in names)
        return structs.replace(self.scenario, events=events, steps=steps)

    def has_another(self, *knobs: str) -> bool:
        """One of them is at some time not as a kernel boots with it."""
        return self.scenario.turns(*knobs) or any(name in self.palette.knobs for name in knobs)

    def tell(self, taken: Taken) -> str:
        place = (
            "the last look"
            if taken.number >= len(self.scenario.steps)
            else f"step {taken.number + 1}"
        )
        return f"At {place}, {tell_step(taken.step, self.scenario)}"
