# SPDX-License-Identifier: GPL-2.0-only
"""Bounds for an event's count, times and overflows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from harness.explore.model.hits import DRIFT, GRAIN, Hits
from harness.explore.model.presence import Presence
from harness.explore.model.run import Run
from harness.explore.model.spans import NEVER, START, Bounds, Span, common, without
from harness.explore.model.state import Copy, OpenEvent
from harness.explore.model.turns import Turns
from harness.explore.scenario import EventPlan

# Overflows between two ticks that the usual limit allows, at any tick rate.
_UNTHROTTLED = 90
# In so long, each of the most groups that a scenario has gets a turn, at any tick rate.
_ROUND_OF_TURNS, _SHORTEST_TURN = 180_000_000, 500_000
_THREE_TICKS = 30_000_000
_STARTS = ("open", "enable", "refresh", "modify", "enable_all")
_ALWAYS = (Span(0, NEVER),)


class Meter:
    def __init__(self, run: Run, presence: Presence, turns: Turns, hits: Hits) -> None:
        self._run, self._presence, self._turns, self._hits = run, presence, turns, hits
        self._history = run.history

    def count(self, event: OpenEvent, at: Span, events: Mapping[str, OpenEvent]) -> Bounds:
        reset = event.last_reset
        sure = [Span(reset.end, at.begin)]
        possible = [Span(0 if event.had_children_at_reset else reset.begin, at.end)]
        least = (
            0 if self.may_be_throttled(event, events) else self._hits.of(event, sure, surely=True)
        )
        return Bounds(least, self._hits.of(event, possible, surely=False))

    def count_of(self, copy: Copy, events: Mapping[str, OpenEvent]) -> Bounds:
        """Over its whole life, with no reset."""
        least, most = (
            self._hits.of(copy.event, _ALWAYS, surely=surely, copies=[copy])
            for surely in (True, False)
        )
        return Bounds(0 if self.may_be_throttled(copy.event, events) else least, most)

    def time(self, event: OpenEvent, at: Span, *, is_running: bool) -> Bounds:
        """A task's event is enabled while its task runs on any CPU, and running on its own."""
        least, most = (
            self._presence.duration(
                event.copies, [Span(0, until)], surely=surely, is_running=is_running
            )
            for until, surely in ((at.begin, True), (at.end, False))
        )
        if self._turns.may_wait(event.plan) and (is_running or self._turns.may_fail(event.plan)):
            is_due = (
                is_running
                and least > _ROUND_OF_TURNS * len(event.copies)
                and self._turns.gets_turns(event.plan)
            )
            least = _SHORTEST_TURN if is_due else 0
        if event.plan.any_task and any(other.cgroup for other in self._run.scenario.events):
            # A CPU's time stands still while the kernel switches from one cgroup to another.
            switches = map(self._run.switch_to, self._history.of_cpu[event.plan.cpu or 0])
            least -= sum(end - begin for begin, end in switches if begin < at.end)
        if not self._run.palette.is_at_least("6.12"):
            # Until 5d95a2af973d, any time stood still while the kernel made room for an event.
            least -= sum(end - begin for begin, end in self._starts if begin < at.end)
        elif not event.plan.any_task:
            # A task's still does, for an event of its CPU.
            least -= sum(end - begin for begin, end in self._starts_for_cpus if begin < at.end)
        slack = GRAIN * len(event.copies)
        return Bounds(
            max(0, int(least * (1 - DRIFT)) - slack), most and int(most * (1 + DRIFT)) + slack
        )

    @cached_property
    def _starts(self) -> list[Span]:
        return [each.span for each in self._run.done(*_STARTS)]

    @cached_property
    def _starts_for_cpus(self) -> list[Span]:
        run = self._run
        names = {plan.name for plan in run.scenario.events if plan.any_task}
        starts = run.done(*_STARTS) if names else []
        return [each.span for each in starts if each.step.event in (*names, "")]

    def most_overflows(self, event: OpenEvent, within: Sequence[Span]) -> int:
        most = self._most_overflows(event, within)
        eras = [self._most_overflows(*era) for era in _by_period(event, within, surely=False)]
        return min(most, sum(eras)) if eras else most

    def _most_overflows(self, event: OpenEvent, within: Sequence[Span]) -> int:
        plan = event.plan
        if not (plan.period and within and (hits := self._hits.of(event, within, surely=False))):
            return 0
        period = min(self._periods(event))
        if period == 1:
            return hits
        # A new period makes the next hit overflow. So does a clock that has fallen behind.
        spare = len(event.copies) * len(event.periods) * (1 + plan.is_counter)
        if _keeps_its_beat(event) and within[0].begin == 0:
            spare = 0
        if plan.counts.kind == "clock":
            spare += len(self._run.taken) + sum(map(len, self._history.of_cpu.values()))
        return hits // period + spare

    def least_overflows(
        self,
        event: OpenEvent,
        within: Sequence[Span],
        events: Mapping[str, OpenEvent],
        copies: Sequence[Copy] = (),
        *,
        is_flushed: bool = False,
    ) -> int:
        """Unless it IS_FLUSHED, the CPU may still have a precise event's records."""
        plan = event.plan
        if not plan.period or "freq" in plan.flags or (plan.precise and not is_flushed):
            return 0
        if self._turns.may_interrupt_late(plan):
            return 0
        if event.has_program is not False:
            within = without(within, self._run.program_may_drop)
        eras = _by_period(event, within, surely=True)
        return max(
            self._least_overflows(event, within, events, copies),
            sum(self._least_overflows(*era, events, copies) for era in eras),
        )

    def _least_overflows(
        self,
        event: OpenEvent,
        within: Sequence[Span],
        events: Mapping[str, OpenEvent],
        copies: Sequence[Copy],
    ) -> int:
        plan, flags = event.plan, event.plan.flags
        period, copies = max(self._periods(event)), copies or event.copies
        is_throttled = self.may_be_throttled(event, events)
        if is_throttled and (plan.counts.kind != "clock" or self._run.scenario.group_of(plan)[1:]):
            return 0
        if plan.counts.kind == "clock":
            if self._turns.may_wait(plan) or {"exclude_user", "exclude_kernel", "exclude_idle"} & {
                *flags
            }:
                return 0
            pieces = (
                p for copy in copies for p in self._presence.pieces(copy, within, surely=True)
            )
            if is_throttled:
                # Each tick lets it go on, and an idle CPU has none.
                cores = (common([p.span], [p.stay.core]) for p in pieces if p.stay)
                busy = (without(core, self._run.stalls) for core in cores)
                return sum((b - a) // (period + _THREE_TICKS) for own in busy for a, b in own)
            ran = [self._history.growth(p.cpu, p.span, "user_instructions") for p in pieces]
            # Its timer goes on from where it was stopped.
            starts = len(event.copies) * (len(within) + len(event.periods))
            return max(sum(ran) // period - starts, sum(max(0, n // period - 1) for n in ran))
        hits = self._hits.of(event, within, surely=True, copies=copies)
        if period == 1 and not plan.is_counter:
            return hits
        # A child's copy starts a period of its own, and tasks that are alike trade theirs.
        spare = len(event.copies) * (len(within) + len(event.periods))
        spare *= not (_keeps_its_beat(event) and len(within) == 1)
        return max(0, int(hits * (0.9 if plan.is_counter else 1)) // period - spare)

    def _periods(self, event: OpenEvent) -> list[int]:
        plan = event.plan
        if "freq" in plan.flags:
            # A clock's frequency becomes a period, and the ioctl then sets that.
            first, *later = event.periods
            return [10**9 // first, *later] if plan.counts.kind == "clock" else [1]
        # Such a sample stands for its one hit.
        is_each_hit = "PERIOD" in plan.fields and plan.counts.kind not in ("counter", "clock")
        return [1] if is_each_hit else event.periods

    def may_be_throttled(self, event: OpenEvent, events: Mapping[str, OpenEvent]) -> bool:
        """The kernel then stops its whole group until the next tick."""
        scenario = self._run.scenario
        is_lowered = self._run.has_slowed_down or self._run.has_another("max_sample_rate")
        group = (events.get(plan.name) for plan in scenario.group_of(event.plan))
        return any(
            self.most_overflows(member, _ALWAYS) > (0 if is_lowered else _UNTHROTTLED)
            for member in group
            if member and _can_be_throttled(member.plan)
        )


def _by_period(
    event: OpenEvent, within: Sequence[Span], *, surely: bool
) -> Iterator[tuple[OpenEvent, list[Span]]]:
    """It as it was with each of its periods, and when. Its children would keep an earlier one."""
    changes = event.period_changes
    if not changes or event.has_children or "freq" in event.plan.flags:
        return
    edges = pairwise([START, *changes, Span(NEVER, NEVER)])
    for period, (since, until) in zip(event.periods, edges, strict=True):
        era = Span(since.end, until.begin) if surely else Span(since.begin, until.end)
        # Twice, since the change breaks its beat.
        yield replace(event, periods=[period, period]), common(within, [era])


def _keeps_its_beat(event: OpenEvent) -> bool:
    """Exactly each Nth hit of a software source overflows."""
    is_by_hits = event.plan.counts.kind not in ("counter", "clock")
    return is_by_hits and len(event.copies) == len(event.periods) == 1


def _can_be_throttled(plan: EventPlan) -> bool:
    """The kernel spares a software event unless one hit makes it overflow several times."""
    source = plan.counts
    return source.kind in ("counter", "clock") or source.is_weighted or "freq" in plan.flags
