# SPDX-License-Identifier: GPL-2.0-only
"""A scenario: some events, and the steps that its tasks take with them and under them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated

from msgspec import Meta, Struct, structs

from harness.explore.abi.actions import ACTIONS, CGROUPS, MAPPINGS, REPEATABLE
from harness.explore.abi.attributes import (
    BRANCH_WORDS,
    CLOCKS,
    FIELDS,
    FLAGS,
    MISTAKES,
    OPEN_FLAGS,
    READ_FORMATS,
)
from harness.explore.abi.sources import READABLE, Source
from harness.explore.abi.units import EVERY_SOURCE
from harness.explore.force import FAILURES, PLACE, RACES, WHATS, Force
from harness.vm.forces import MOST_TRAPS
from harness.witness.plan import BRANCH_FILTERS

MAIN = "main"
MOST_EVENTS, MOST_TASKS, MOST_STEPS = 16, 72, 380
# The most that the ABI allows, and the most that the witness judges.
MOST_STACK_BYTES, MOST_WITNESSED_BYTES = 65528, 1024

Cpu = Annotated[int, Meta(ge=0, lt=8)]
Amount = Annotated[int, Meta(ge=0, lt=2**31)]


class Attributes(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """An event, as far as all formats of a scenario have it. The names are those of abi/."""

    # What steps and other events call it.
    name: str
    # What it counts: a name in `harness/explore/abi/sources.py` or `units.py`.
    source: str
    # 0 for an event that only counts.
    period: Amount = 0
    # `precise_ip`.
    precise: Annotated[int, Meta(ge=0, le=3)] = 0
    # The bits of `perf_event_attr` that are set, by their names.
    flags: tuple[str, ...] = ()
    # Names of PERF_SAMPLE_*. Registers, a stack and branches add their own.
    fields: tuple[str, ...] = ()
    # Of ENABLED, RUNNING, ID, GROUP and LOST.
    read_format: tuple[str, ...] = ()
    # For PERF_SAMPLE_REGS_USER, by their names.
    user_registers: tuple[str, ...] = ()
    # The same for PERF_SAMPLE_REGS_INTR.
    intr_registers: tuple[str, ...] = ()
    # For PERF_SAMPLE_STACK_USER.
    stack_bytes: Annotated[int, Meta(ge=0, le=MOST_STACK_BYTES, multiple_of=8)] = 0
    # It samples branches, with the scenario's filter.
    has_branches: bool = False
    # `sample_max_stack`.
    max_stack: Annotated[int, Meta(ge=0, lt=2**16)] = 0
    # In bytes, with the flag `watermark`.
    wakeup_events: Amount = 0
    # With none, any CPU.
    cpu: Cpu | None = None
    # It watches its whole CPU.
    any_task: bool = False
    # Another event's name.
    leader: str = ""


class EventPlan(Attributes, frozen=True):
    """An event of a scenario. A step opens it."""

    # Unless it is for any task, it watches this one; with no name, the one that opens it.
    task: str = ""
    # With `any_task`, only those in this cgroup.
    cgroup: str = ""
    # Names of PERF_FLAG_*.
    open_flags: tuple[str, ...] = ()
    # With the flag `use_clockid`.
    clock: str = "monotonic-raw"
    # One in `harness/explore/abi/attributes.py`, for which the open must be refused.
    mistake: str = ""
    # One of its source's.
    variant: str = ""

    @property
    def counts(self) -> Source:
        """The description of its source."""
        return EVERY_SOURCE[self.source]

    @property
    def is_counter(self) -> bool:
        """It is the PMU's."""
        return self.counts.kind == "counter"

    @property
    def source_attr(self) -> dict[str, int]:
        """The fields of perf_event_attr that its source sets."""
        return {**self.counts.attr, **self.counts.variants.get(self.variant, {})}

    @property
    def asks_to_be_read(self) -> bool:
        """By its task, on arm64."""
        return self.is_counter and bool(self.source_attr.get("config1", 0) & READABLE)

    @property
    def joins(self) -> str:
        """The event whose group it asks to be in."""
        return "" if "FD_NO_GROUP" in self.open_flags else self.leader


class Step(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What one task of a scenario does next."""

    # A name in `harness/explore/abi/actions.py`, which also says what `amount` and `how` mean.
    action: str
    # Only a sysctl can be given a negative one.
    amount: Annotated[int, Meta(ge=-1, lt=2**31)] = 0
    # The name of the event that it acts on.
    event: str = ""
    # The task that takes it.
    by: str = MAIN
    # A task, an event or a cgroup, as the action says.
    other: str = ""
    # One of the action's ways.
    how: str = ""
    # The next step begins at once, and runs beside this one.
    early: bool = False
    # It is taken within the function that uprobes and breakpoints are on.
    probed: bool = False
    # It is first taken, and taken back, so many times.
    repeats: Annotated[int, Meta(ge=0, le=1000)] = 0
    # What is forced during it, and where.
    force: Force | None = None


class Scenario(Struct, frozen=True, omit_defaults=True):
    abi: str
    events: Annotated[tuple[EventPlan, ...], Meta(max_length=MOST_EVENTS)]
    steps: Annotated[tuple[Step, ...], Meta(max_length=MOST_STEPS)]
    # One for all events, since a CPU has one record of branches.
    branch_filter: tuple[str, ...] = ()
    shadow_stack: bool = False
    # It decides how the CPUs take turns.
    seed: Amount = 0

    @property
    def tasks(self) -> list[str]:
        return [MAIN, *(s.other for s in self.steps if ACTIONS[s.action].other == "new task")]

    @property
    def forces(self) -> dict[int, Force]:
        """By the number of their step, from 0."""
        return {number: step.force for number, step in enumerate(self.steps) if step.force}

    def with_forces(self, forces: Mapping[int, Force | None]) -> "Scenario":
        steps = (
            structs.replace(s, force=forces[n]) if n in forces else s
            for n, s in enumerate(self.steps)
        )
        return structs.replace(self, steps=tuple(steps))

    def event(self, name: str) -> EventPlan:
        return next(event for event in self.events if event.name == name)

    def task_of(self, event: EventPlan) -> str:
        """The one that it is opened on, unless it is for any."""
        openers = (s.by for s in self.steps if (s.action, s.event) == ("open", event.name))
        return event.task or next(openers, "")

    def group_of(self, event: EventPlan) -> list[EventPlan]:
        """As it is asked for, with the leader first."""
        leader = self.leader_of(event)
        return [leader, *[other for other in self.events if other.joins == leader.name]]

    def leader_of(self, event: EventPlan) -> EventPlan:
        return self.event(event.joins or event.name)

    def ring_mates_of(self, event: EventPlan) -> list[EventPlan]:
        """It, and all that may at some time write to one ring with it."""
        links = [{s.event, s.other} for s in self.steps if s.action == "set_output" and s.other]
        links += [{e.name, e.leader} for e in self.events if "FD_OUTPUT" in e.open_flags]
        names = {event.name}
        for _ in links:
            names = names.union(*(link for link in links if link & names))
        return [other for other in self.events if other.name in names]

    def rivals_of(self, event: EventPlan) -> list[EventPlan]:
        """The others that sample the very same hits of a software source."""
        if event.counts.kind in ("counter", "clock") or not event.period:
            return []
        return [e for e in self.events if e.source == event.source and e.period and e != event]

    def does(self, actions: Iterable[str], to: Iterable[EventPlan] | None = None) -> bool:
        names, wanted = None if to is None else {event.name for event in to}, set(actions)
        return any(s.action in wanted and (names is None or s.event in names) for s in self.steps)

    def before(self, actions: Iterable[str], to: Iterable[EventPlan] | None = None) -> "Scenario":
        """With only the steps before the last such one, or with none."""
        names, wanted = None if to is None else {event.name for event in to}, set(actions)
        places = (
            number
            for number, step in enumerate(self.steps)
            if step.action in wanted and (names is None or step.event in names)
        )
        return structs.replace(self, steps=self.steps[: max(places, default=0)])

    def turns(self, *knobs: str) -> bool:
        return any(step.action == "set_knob" and step.how in knobs for step in self.steps)

    def has_ring(self, event: EventPlan) -> bool:
        return self.does(MAPPINGS, self.ring_mates_of(event))

    @property
    def witnessed_stack_bytes(self) -> int:
        """Those that the CPU's log has to keep."""
        sizes = (event.stack_bytes for event in self.events)
        return max((size for size in sizes if size <= MOST_WITNESSED_BYTES), default=0)

    @property
    def branch_types(self) -> list[str]:
        """Those that the CPU's log has to follow. It knows nothing of the kernel's branches."""
        if "k" in self.branch_filter or "u" not in self.branch_filter:
            return []
        return [
            name for word in self.branch_filter for name in BRANCH_FILTERS.get(word, "").split()
        ]


def flaws(scenario: Scenario) -> Iterator[str]:
    """Why it could not be carried out. That the kernel will refuse a step is no flaw."""
    yield from _unknown("branch filter", scenario.branch_filter, BRANCH_WORDS)
    yield from _unknown("action", (step.action for step in scenario.steps), ACTIONS)
    events, tasks = [event.name for event in scenario.events], scenario.tasks
    if "" in events + tasks or len({*events}) < len(events) or len({*tasks}) < len(tasks):
        yield "each event and each task needs a name of its own"
    if len(tasks) > MOST_TASKS or len(events) > MOST_EVENTS or len(scenario.steps) > MOST_STEPS:
        yield f"there is room for {MOST_TASKS} tasks, {MOST_EVENTS} events and {MOST_STEPS} steps"
    for number, event in enumerate(scenario.events):
        yield from _unknown("source", [event.source], EVERY_SOURCE)
        variants = event.counts.variants if event.source in EVERY_SOURCE else {}
        yield from _unknown(f"variant of {event.source}", filter(None, [event.variant]), variants)
        yield from _unknown("flag", event.flags, FLAGS)
        yield from _unknown("field", event.fields, FIELDS)
        yield from _unknown("read format", event.read_format, READ_FORMATS)
        yield from _unknown("flag of the call", event.open_flags, OPEN_FLAGS)
        yield from _unknown("clock", [event.clock], CLOCKS)
        yield from _unknown("earlier event", filter(None, [event.leader]), events[:number])
        yield from _unknown("task", filter(None, [event.task]), tasks)
        yield from _unknown("cgroup", filter(None, [event.cgroup]), CGROUPS)
        yield from _unknown("mistake", filter(None, [event.mistake]), MISTAKES)
        if event.task if event.any_task else event.cgroup:
            yield "an event has a task, or else any_task and perhaps a cgroup"
    opened = [step.event for step in scenario.steps if step.action == "open"]
    if len({*opened}) < len(opened):
        yield "an event is opened only once"
    born = [MAIN]
    for step in scenario.steps:
        action = ACTIONS[step.action]
        yield from _unknown("task by then", [step.by], born)
        yield from _unknown(
            f"event for {step.action}", [step.event], _or_none(events, action.takes_event)
        )
        yield from _unknown(f"way to {step.action}", [step.how], action.ways)
        born += [step.other] * (action.other == "new task")
        others = {"event": events, "task": born, "new task": born, "cgroup": [*CGROUPS], "": [""]}
        if step.other or step.action != "set_output":
            yield from _unknown(action.other or "use for", [step.other], others[action.other])
        if step.action == "exec" and step.amount not in action.amounts:
            yield "the amount of an exec is 32 or 64"
        if step.repeats and step.action not in REPEATABLE:
            yield f"{step.action} cannot have repeats; these can: {', '.join(REPEATABLE)}"
        if step.amount < {"hold": 1, "set_knob": -1}.get(step.action, 0):
            yield f"{step.action} needs an amount, and cannot have {step.amount}"
    yield from _flaws_of_forces(scenario)


def _flaws_of_forces(scenario: Scenario) -> Iterator[str]:
    steps, forces, free_from = scenario.steps, scenario.forces, 0
    if len(forces) > MOST_TRAPS:
        yield f"there is room for {MOST_TRAPS} forces"
    for number, force in forces.items():
        born = structs.replace(scenario, steps=steps[:number]).tasks
        yield from _unknown("force", [force.what], WHATS)
        yield from _unknown("task by then", filter(None, [force.task]), born)
        if not PLACE.fullmatch(force.place) or not (force.place or force.what in FAILURES):
            yield f"'{force.place}' is no FUNCTION, FUNCTION+0xOFFSET, FUNCTION+* or FILE:LINE"
        rivals = [step.by for step in steps[number + 1 : number + 1 + force.waits_for]]
        if len(rivals) < force.waits_for or steps[number].by in rivals or {*rivals[:1]} - {*born}:
            yield f"to {force.what} a step, the next must be by another task that is there by then"
        if force.what in RACES and (number < free_from) != (not force.waits_for):
            yield "`meanwhile` is 0 for a step that runs while another is held, and for no other"
        free_from = max(free_from, number + 1 + force.waits_for)


def _or_none(names: list[str], is_wanted: bool) -> list[str]:
    return names if is_wanted else [""]


def _unknown(what: str, names: Iterable[str], known: Iterable[str]) -> Iterator[str]:
    for name in names:
        if name not in known:
            choices = ", ".join(filter(None, known)) or "none"
            yield f"there is no {what} '{name}'; choose from: {choices}"
