# SPDX-License-Identifier: GPL-2.0-only
"""Periods and read values against what the CPU ran between two samples."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from harness.checks.mismatch import Problem
from harness.samples.model import Event, Sample, SampleType
from harness.samples.moments import Kind, Moment, is_tagged
from harness.witness.fields import CLOCK_DRIFT, CLOCK_GRAIN, Field, Finding, Pair

# On a CPU with exact counts, each of these is one for each instruction.
_INSTRUCTION_EVENTS = re.compile(
    r"(cpu_(core|atom)/)?(instructions|(cpu-|ref-)?cycles|ibs_op|ibs_fetch)([:/,].*)?"
)
# The slots in which an instruction retires, and all slots. A branch can waste two more.
_RETIRING, _SLOTS = (
    re.compile(rf"(cpu(_core)?/)?{name}\b.*") for name in ("topdown-retiring", "slots")
)
_MOST_SLOTS = 3
# The emulated CPUs draw these watts. A count is in 2^-32 J, and a counter's step is at most this.
_WATTS = {"power/energy-pkg/": 96, "power/energy-cores/": 40, "power/energy-ram/": 12}
_ENERGY_STEP = 2**18
# IBS has no room for the lowest bits of a period.
_IBS_GRAIN = 16
# Drivers lengthen a period that would be over before the interrupt had returned.
_SHORTEST_PERIOD = 1000

_BROKEN = "the event has not counted in one task without a break since its last sample"
_LATE = "it is late, as when its interrupt came while another counter's was still masked"


@dataclass(frozen=True)
class Instructions:
    """For a CPU with exact counts."""

    # Instructions from an overflow to its interrupt.
    skid: int

    def between(self, event: Event, first: Moment, second: Moment) -> range:
        """The kernel stops the counters for some of its own code, so that only has a bound."""
        start, end = first.progress, second.progress
        user = end.user_instructions - start.user_instructions
        least = 0 if event.exclude_user else user
        most = 0 if event.exclude_user else user + end.repeats - start.repeats
        if not event.exclude_kernel:
            most += end.kernel_instructions_after - start.kernel_instructions
        slack = self.skid + 2 * (end.kernel_entries - start.kernel_entries + 1)
        return range(max(0, least - slack), most + slack + 1)


def _counts_instructions(event: Event) -> bool:
    return event.is_hardware and bool(_INSTRUCTION_EVENTS.fullmatch(event.name))


def _is_unbroken(before: Pair, pair: Pair) -> bool:
    return before.moment.progress.stretch == pair.moment.progress.stretch


def _span(allowed: range) -> str:
    return f"{allowed.start} to {allowed.stop - 1}"


class Period(Field):
    name, sample_type = "periods", SampleType.PERIOD

    def __init__(self, instructions: Instructions | None, *, may_be_masked: bool = False) -> None:
        """MAY_BE_MASKED if a counter can overflow at the end of another's handler, unheard."""
        self._instructions, self._may_be_masked = instructions, may_be_masked
        # By event and CPU: the last sample, and by how many instructions it may have been late.
        self._late: dict[tuple[int, int], tuple[Sample, int]] = {}

    def applies(self, event: Event) -> bool:
        """A page fault's sample stands for that one fault, whatever the period."""
        return super().applies(event) and not (event.has_frequency or event.is_page_fault)

    def judge(self, pair: Pair, before: Pair | None) -> Finding:
        event, period = pair.sample.event, pair.sample.period
        lost = event.period % _IBS_GRAIN * is_tagged(event, pair.moment.state)
        if period != event.period - lost:
            return Problem(f"the sample's period: expected {event.period - lost}, got {period}")
        if not (self._instructions and _counts_instructions(event)):
            return "the figure is as was asked, but this event cannot be counted apart"
        if period < _SHORTEST_PERIOD:
            return f"the period is below {_SHORTEST_PERIOD}"
        if not (before and _is_unbroken(before, pair)):
            return _BROKEN
        ran = self._instructions.between(event, before.moment, pair.moment)
        # An overflow waits while NMIs are blocked, and the kernel shortens the next period for it.
        key = id(event), pair.sample.cpu
        last, late = self._late.get(key, (None, 0))
        if not event.exclude_kernel:
            self._late[key] = pair.sample, max(0, ran.stop - 1 - period)
            if self._may_be_masked and period < ran.start:
                return _LATE
        if not ran.start <= period < ran.stop + late * (last is before.sample):
            return Problem(
                f"the period is {period}, but the CPU ran {_span(ran)} instructions"
                " since the event's last sample"
            )
        return None


class AdjustedPeriod(Field):
    """With a frequency, the kernel may cut a period short and start another. None is made up."""

    name, sample_type = "adjusted periods", SampleType.PERIOD

    def __init__(self, instructions: Instructions) -> None:
        self._instructions = instructions

    def applies(self, event: Event) -> bool:
        is_punctual = _counts_instructions(event) and event.exclude_kernel
        return super().applies(event) and event.has_frequency and is_punctual

    def judge(self, pair: Pair, before: Pair | None) -> Finding:
        if not (before and _is_unbroken(before, pair)):
            return _BROKEN
        ran = self._instructions.between(pair.sample.event, before.moment, pair.moment)
        if pair.sample.period >= max(ran.stop, _SHORTEST_PERIOD):
            return Problem(
                f"the period is {pair.sample.period}, but the CPU ran only {_span(ran)}"
                " instructions since the event's last sample"
            )
        return None


class ReadValues(Field):
    name, sample_type = "read values", SampleType.READ

    def __init__(
        self, events: Sequence[Event], instructions: Instructions | None, *, has_clock: bool
    ) -> None:
        self._events = {number: event for event in events for number in event.ids}
        self._instructions = instructions
        self._has_clock = has_clock

    def judge(self, pair: Pair, before: Pair | None) -> Finding:
        counts = pair.sample.counts
        if not (counts and counts.ids and self._events.keys() >= set(counts.ids)):
            return Problem("the read values are not those of the recording's events")
        if not (before and before.sample.counts and _is_unbroken(before, pair)):
            return _BROKEN
        if before.sample.counts.ids == counts.ids[:-1][: len(before.sample.counts.ids)]:
            return "an event has joined the group"
        if counts.ids != before.sample.counts.ids:
            return Problem("the read values are of other events than in the last sample")
        finding: Finding = "they do not fall, but none of these events can be counted apart"
        problems = []
        for number, old, new in zip(
            counts.ids, before.sample.counts.values, counts.values, strict=True
        ):
            event = self._events[number]
            if new < old:
                problems.append(f"the read value of {event.name} fell by {old - new}")
            elif growth := self._growth(event, before.moment, pair.moment):
                finding = None
                if new - old not in growth:
                    problems.append(
                        f"the read value of {event.name} grew by {new - old},"
                        f" and by the CPU's log it grew by {_span(growth)}"
                    )
        return list(map(Problem, problems)) or finding

    def _growth(self, event: Event, first: Moment, second: Moment) -> range | None:
        if self._instructions and _counts_instructions(event):
            return self._instructions.between(event, first, second)
        if self._instructions and _SLOTS.fullmatch(event.name):
            ran = self._instructions.between(event, first, second)
            return range(ran.start, _MOST_SLOTS * ran.stop)
        if self._instructions and _RETIRING.fullmatch(event.name):
            ran = self._instructions.between(event, first, second)
            # The CPU gives each share in 255ths of the slots.
            slack = _MOST_SLOTS * ran.stop // 255 + 1
            return range(max(0, ran.start - slack), ran.stop + slack)
        if watts := _WATTS.get(event.name):
            passed = self._time_between(first, second)
            ends = (watts * 2**32 * end // 10**9 for end in (passed.start, passed.stop))
            return passed and range(max(0, next(ends) - _ENERGY_STEP), next(ends) + _ENERGY_STEP)
        is_clock = event.is_sampled_by_interrupt and not event.is_hardware
        return self._time_between(first, second) if is_clock else None

    def _time_between(self, first: Moment, second: Moment) -> range:
        # The log has the time of a PEBS record, and not that of its reading.
        if not self._has_clock or first.state.kind == Kind.PEBS:
            return range(0)
        least = second.times.entered - first.times.finished
        most = second.times.finished - first.times.entered
        slack = round(CLOCK_DRIFT * most) + CLOCK_GRAIN
        return range(max(0, least - slack), most + slack + 1)
