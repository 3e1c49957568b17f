# SPDX-License-Identifier: GPL-2.0-only
"""What each call that has succeeded does to tasks, events and rings."""

from collections.abc import Callable, Iterator

from harness.explore.abi.actions import ACTIONS, GROUP, HOTPLUGGED, MAPPINGS
from harness.explore.abi.sources import Aim
from harness.explore.cast import Cast
from harness.explore.model.hits import Hits
from harness.explore.model.locked_pages import LockedPages
from harness.explore.model.meter import Meter
from harness.explore.model.presence import Presence
from harness.explore.model.run import Run, Taken
from harness.explore.model.spans import NEVER, START, Span, Switch, both
from harness.explore.model.state import Copy, OpenEvent, Ring, Task
from harness.explore.model.turns import Turns
from harness.explore.scenario import MAIN

# As the guest boots.
_KNOBS = {"online": 1, "paranoid": 2, "max_stack": 127, "mlock_kb": 516, "user_access": 0}


class World:
    def __init__(self, run: Run) -> None:
        self.run, self.knobs = run, {**_KNOBS, **run.palette.knobs}
        self.cast = Cast(run.palette.abis[run.scenario.abi])
        pid = run.journal.tids[MAIN]
        self.tasks = {MAIN: Task(MAIN, run.numbers.get(MAIN, -1), pid, pid)}
        self.events: dict[str, OpenEvent] = {}
        self.locked_pages = LockedPages(self.events, self.knobs, run.palette.cpus)
        self.removed_cgroups: set[str] = set()
        # From then on, nothing is known.
        self.known_until = run.ordered_until
        self._bits: dict[int, int] = {}
        self.presence, self.turns = Presence(run, self.tasks), Turns(run)
        hits = Hits(run, self.tasks, self._bits, self.turns)
        self.meter = Meter(run, self.presence, self.turns, hits)

    def steps(self) -> Iterator[Taken]:
        """Those that the model can follow. Each is to be played before the next is asked for."""
        for taken in self.run.taken:
            if taken.span.begin >= self.known_until or taken.step.by not in self.cast.living:
                self.known_until = min(self.known_until, taken.span.begin)
                return
            self._bits[taken.number] = self.cast.living[taken.step.by].process.bits
            yield taken

    def event_of(self, taken: Taken, name: str) -> OpenEvent | None:
        """If the step's task has a descriptor for it."""
        process = self.cast.living[taken.step.by].process
        return self.events[name] if name in process.descriptors else None

    def group_of(self, event: OpenEvent) -> list[OpenEvent]:
        leader = event.leader
        living = (each for each in self.events.values() if not each.is_released)
        return [leader, *(each for each in living if each.leader is leader and each is not leader)]

    def play(self, taken: Taken) -> None:
        if ACTIONS[taken.step.action].kind not in ("work", "look"):
            self._take_effect(taken)
        self._spend_allowances(taken)

    def _take_effect(self, taken: Taken) -> None:
        step, span = taken.step, taken.span
        event = self.event_of(taken, step.event)
        if step.action == "modify" and event and event.plan.counts.kind == "breakpoint":
            # Even one that fails has stopped it. It starts again if its attributes say so.
            tried = [t.step.other for t in self.run.done("modify", event=step.event)]
            plans = [event.plan, *map(self.run.scenario.event, tried)]
            goes_on = event.first.is_enabled and not event.has_children and event.allowance == 0
            self._switch([event], None)
            self._settle(span)
            if goes_on and not any("disabled" in plan.flags for plan in plans):
                self._switch([event], True)
        if ACTIONS[step.action].kind == "program" and (other := self.event_of(taken, step.other)):
            other.is_held = True
        if taken.succeeded:
            ended = [self.tasks[member.name] for member in self.cast.ended_by(step)]
            self.cast.play(step, self.run.scenario.event(step.event) if step.event else None)
            for task in ended:
                self._lose_all(task)
            if effect := self._effects().get(step.action):
                effect(taken)
            elif event:
                self._control(taken, event)
            self._let_go(span)
        self._settle(span)

    def _effects(self) -> dict[str, Callable[[Taken], None]]:
        return {
            "open": self._open,
            "fork": self._spawn,
            "thread": self._spawn,
            "exec": self._exec,
            "enable_all": self._switch_own,
            "disable_all": self._switch_own,
            "enter_cgroup": self._enter_cgroup,
            "remove_cgroup": lambda taken: self.removed_cgroups.add(taken.step.other),
            "set_knob": self._set_knob,
        }

    def _open(self, taken: Taken) -> None:
        plan, opener = self.run.scenario.event(taken.step.event), self.tasks[taken.step.by]
        task = None if plan.any_task else self.tasks.get(plan.task, opener)
        bits = 64 if plan.counts.aim == Aim.TRACEPOINT else self._bits[taken.number]
        event = OpenEvent(plan, taken.value, opener, bits, [(START, plan.counts)], [plan.period])
        if leader := self.events.get(plan.joins):
            leader.has_regrouped |= leader.has_children
            # It has joined the first copy, which a relative had got in a trade.
            if task is not leader.first.task:
                self.known_until = taken.span.begin
            # A counter makes a group of software events move to its PMU, which stops it briefly.
            for member in self.group_of(leader) if plan.is_counter else ():
                member.first.counts.set(taken.span, both(member.first.counts.value, None))
            event.is_stranded = leader.is_stranded
        self.events[plan.name] = event
        self._add_copy(event, task, leader.first if leader else None, "disabled" not in plan.flags)
        if "FD_OUTPUT" in plan.open_flags and plan.leader:
            event.ring = self.events[plan.leader].ring

    def _add_copy(
        self, event: OpenEvent, task: Task | None, leader: Copy | None, is_enabled: bool | None
    ) -> Copy:
        event.copies.append(copy := Copy(event, task, leader, is_enabled))
        if task:
            task.copies.append(copy)
        return copy

    def _spawn(self, taken: Taken) -> None:
        step, parent = taken.step, self.tasks[taken.step.by]
        is_thread, number = step.action == "thread", self.run.numbers.get(step.other, -1)
        child = Task(step.other, number, parent.pid if is_thread else taken.value, taken.value)
        child.enter(parent.cgroup, taken.span)
        self.tasks[child.name] = child
        leaders: dict[Copy, Copy] = {}
        for copy in (each for each in parent.copies if not each.is_gone):
            flags = (copy.leader or copy).event.plan.flags
            if "inherit" in flags and (is_thread or "inherit_thread" not in flags):
                leader = leaders[copy.leader] if copy.leader else None
                leaders[copy] = self._add_copy(copy.event, child, leader, copy.is_enabled)

    def _exec(self, taken: Taken) -> None:
        task = self.tasks[taken.step.by]
        task.tid = task.pid
        is_secure = taken.step.how == "secure" and self.cast.living[task.name].is_privileged
        # The exec may enable one, or its leader, before it takes it away or closes it.
        for copy in (each for each in task.copies if not each.is_gone):
            flags = copy.event.plan.flags
            may_start = copy.is_enabled is not False or "enable_on_exec" in flags
            is_closed = not self.cast.holders(copy.event.plan.name)
            if may_start and (is_secure or "remove_on_exec" in flags or is_closed):
                copy.counts.set(taken.span, None)
                copy.listens.set(taken.span, None)
        if is_secure:
            self._lose_all(task)
        for copy in task.copies:
            flags = copy.event.plan.flags
            if "remove_on_exec" in flags:
                self._remove(copy)
            elif "enable_on_exec" in flags:
                # The flag may have been spent: by an earlier exec, or by one in a related task.
                is_first = len(self.run.done("exec")) == 1
                copy.is_enabled = True if is_first or copy.is_enabled else None

    def _lose_all(self, task: Task) -> None:
        for copy in task.copies:
            copy.is_gone = True
        for event in self.events.values():
            event.owner = None if event.owner is task else event.owner

    def _remove(self, copy: Copy) -> None:
        """Its siblings go on, each by itself."""
        leader = (copy.leader or copy).event
        leader.has_regrouped |= leader.has_children
        # Its task may have traded it for a child's, and then it is still in its group.
        copy.event.has_regrouped |= copy.event.has_children
        copy.is_gone, copy.leader = True, None
        for other in (each for event in self.events.values() for each in event.copies):
            if other.leader is copy:
                other.leader = None
                other.event.has_regrouped |= other.event.has_children

    def _switch(self, events: list[OpenEvent], value: bool | None) -> None:
        for event in events:
            for copy in event.copies:
                copy.is_enabled = value

    def _switch_own(self, taken: Taken) -> None:
        own = [e for e in self.events.values() if e.owner is self.tasks[taken.step.by]]
        for event in own:
            # An exec that removes an event takes it from its owner, and a child's may have.
            is_sure = "remove_on_exec" not in event.plan.flags or not event.first.is_gone
            self._switch([event], (taken.step.action == "enable_all") if is_sure else None)

    def _enter_cgroup(self, taken: Taken) -> None:
        process = self.cast.living[taken.step.by].process
        for member in self.cast.living.values():
            if member.process is process:
                self.tasks[member.name].enter(taken.step.other, taken.span)

    def _set_knob(self, taken: Taken) -> None:
        self.knobs[taken.step.how] = taken.step.amount
        for event in self.events.values():
            if not self.knobs["online"] and event.plan.any_task and event.plan.cpu == HOTPLUGGED:
                event.is_stranded = True

    def _control(self, taken: Taken, event: OpenEvent) -> None:
        step, span, action = taken.step, taken.span, taken.step.action
        reached = self.group_of(event) if step.amount == GROUP else [event]
        if action in ("enable", "disable"):
            self._switch(reached, action == "enable")
            if step.amount == GROUP and event.leader.has_regrouped:
                self._switch([each for each in reached if each.has_children], None)
        elif action == "reset":
            for each in reached:
                each.last_reset, each.had_children_at_reset = span, each.has_children
        elif action == "refresh":
            if event.allowance == 0:
                event.allowed_since = span
            event.allowance = None if event.allowance is None else event.allowance + step.amount
            event.first.is_enabled = True
        elif action == "set_period":
            event.periods.append(step.amount)
            event.period_changes.append(span)
        elif action == "set_output":
            event.ring = self.events[step.other].ring if step.other else None
        elif action == "set_filter":
            event.filter = span, step.how
        elif action == "pause_output" and event.ring:
            event.ring.is_paused = bool(step.amount)
        elif action == "modify":
            plan = self.run.scenario.event(step.other)
            event.sources.append((span, plan.counts))
            self._switch([event], "disabled" not in plan.flags)
        elif action == "ask_for_signals":
            event.listener = event.listener or (span, self.tasks[step.by])
        elif action in MAPPINGS:
            # Two at once may both be charged to what is left of the allowance.
            is_racing = taken.number in self.run.race
            self.locked_pages.are_known &= not (event.ring or is_racing)
            charge = self.locked_pages.charge_for(self.cast.living[step.by], step.amount)
            event.ring = event.ring or Ring(event, step.amount, charge)
        elif ACTIONS[action].kind == "program":
            event.has_program = None if step.how else True
            event.is_held |= bool(step.how)
            is_its_alone = not (step.how or event.has_children or event.plan.counts.is_traced)
            # A precise event's records can come in a batch, and then pass the program by.
            if action == "bpf_drop_all" and is_its_alone and not event.plan.precise:
                event.sampled_until = span.end

    def _spend_allowances(self, taken: Taken) -> None:
        """An event turns itself off when it has overflowed as often as its refreshes allow.

        That can happen at any time up to the end of the next step.
        """
        refreshed = [event for event in self.events.values() if event.allowance != 0]
        following = [each for each in self.run.taken if each.number > taken.number and refreshed]
        if not following:
            return
        coming = following[0]
        is_plain_work = ACTIONS[coming.step.action].kind == "work" and not coming.step.early
        ends = following[1].span.begin if following[1:] else NEVER
        until = ends if coming.step.early else max(ends, coming.span.end)
        for event in refreshed:
            since, allowance = event.allowed_since, event.allowance or 0
            if self.meter.most_overflows(event, [Span(since.begin, until)]) < allowance:
                continue
            sure = [Span(since.end, coming.span.end)]
            if is_plain_work and 0 < allowance <= self.meter.least_overflows(
                event, sure, self.events
            ):
                event.spent, event.allowance = event.spent + allowance, 0
                event.first.is_enabled, event.spent_by = False, coming.span.end
            else:
                event.allowance = None
        self._settle(Span(taken.span.begin, coming.span.end if is_plain_work else taken.span.end))

    def _let_go(self, span: Span) -> None:
        """A ring lasts as long as it is mapped, and an event as long as anything refers to it."""
        for name, event in self.events.items():
            if event.ring and not self.cast.holders(event.ring.owner.plan.name, mapped=True):
                event.ring = None
            if event.is_released or self.cast.holders(name) or self.cast.holders(name, mapped=True):
                continue
            if event.is_held:
                self.known_until = min(self.known_until, span.begin)
            event.is_released, event.ring, event.owner = True, None, None
            for copy in event.copies:
                self._remove(copy)

    def _settle(self, span: Span) -> None:
        def state(copy: Copy) -> bool | None:
            event = copy.event
            is_unknown = event.allowance is None or event.is_stranded
            may_have_failed = self.turns.may_fail(event.plan)
            return both(
                not copy.is_gone, copy.is_enabled, None if is_unknown or may_have_failed else True
            )

        for event in self.events.values():
            for copy in event.copies:
                copy.listens.set(span, state(copy))
                leads = state(copy.leader) if copy.leader else True
                copy.counts.set(span, None if event.is_stranded else both(state(copy), leads))
            event.is_paused.set(span, bool(event.ring and event.ring.is_paused))
            if event.ring:
                event.writes_to.setdefault(event.ring, Switch())
            for ring, switch in event.writes_to.items():
                switch.set(span, ring is event.ring and not ring.is_paused)
