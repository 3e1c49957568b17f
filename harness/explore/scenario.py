# SPDX-License-Identifier: GPL-2.0-only
"""A scenario: some events, and the steps that a program takes while they watch it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from harness.core.document import read_document, write_document
from harness.core.errors import InputError
from harness.samples.model import ReadFormat, SampleType
from harness.witness.plan import BRANCH_FILTERS

COUNTERS = {"cycles": 0, "instructions": 1, "branches": 4}
CLOCKS = {"cpu-clock": 0, "task-clock": 1}
FAULTS = {"page-faults": 2, "minor-faults": 5}
SWITCHES = {"context-switches": 3, "cpu-migrations": 4}
SOFTWARE = CLOCKS | FAULTS | SWITCHES | {"dummy": 9}
WATCHPOINT = "watchpoint"

# Bits of perf_event_attr.
SIDE_BAND = ("mmap", "mmap2", "mmap_data", "comm", "comm_exec", "task_records", "context_switch")
FLAGS = (
    *("disabled", "inherit", "inherit_stat", "inherit_thread", "pinned", "exclusive", "freq"),
    *("exclude_user", "exclude_kernel", "exclude_hv", "exclude_idle", "exclude_guest"),
    *("exclude_callchain_kernel", "exclude_callchain_user", "enable_on_exec", "remove_on_exec"),
    *("use_clockid", "sample_id_all", *SIDE_BAND),
)
# perf's words for a branch filter, with their names and bits in the header.
BRANCH_BITS = {
    "u": ("USER", 0),
    "k": ("KERNEL", 1),
    "any": ("ANY", 3),
    "any_call": ("ANY_CALL", 4),
    "any_ret": ("ANY_RETURN", 5),
    "ind_call": ("IND_CALL", 6),
    "cond": ("COND", 10),
    "stack": ("CALL_STACK", 11),
    "ind_jmp": ("IND_JUMP", 12),
    "call": ("CALL", 13),
    "save_type": ("TYPE_SAVE", 16),
    "hw_index": ("HW_INDEX", 17),
}

# The functions of images/explore/actions.h. With each kind of work, a usual amount.
WORK = {
    "hold": 300_000,
    "walk": 400,
    "call_the_kernel": 150,
    "touch_new_pages": 40,
    "store_to_watched": 40,
    "raise_signals": 15,
    "take_turns": 20,
    "nap": 8,
    "exec_and_walk": 200,
}
OF_THE_TASK = ("move_to", "signal_after", "rename_task", "join_all")
CONTROLS = ("enable", "disable", "reset", "refresh", "pause_output", "set_period", "close_event")
PROGRAMS = (
    *("bpf_drop_half", "bpf_get_stack", "bpf_read_value"),
    *("bpf_read_branches", "bpf_branch_snapshot"),
)
OF_AN_EVENT = ("drain", "read_counts", *CONTROLS, *PROGRAMS)
PLACES = ("here", "thread", "child")
MOST_EVENTS, MOST_STEPS, MOST_STACK_BYTES = 16, 64, 1024

_Cpu = Annotated[int, Meta(ge=0, lt=8)]
_Amount = Annotated[int, Meta(ge=0, lt=2**31)]


class EventPlan(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str
    source: str
    # 0 for an event that only counts.
    period: _Amount = 0
    precise: Annotated[int, Meta(ge=0, le=3)] = 0
    flags: tuple[str, ...] = ()
    # Names of PERF_SAMPLE_* and PERF_FORMAT_*. The four lists and sizes below add their own.
    fields: tuple[str, ...] = ()
    read_format: tuple[str, ...] = ()
    user_registers: tuple[str, ...] = ()
    intr_registers: tuple[str, ...] = ()
    stack_bytes: Annotated[int, Meta(ge=0, le=MOST_STACK_BYTES, multiple_of=8)] = 0
    has_branches: bool = False
    max_stack: Annotated[int, Meta(ge=0, lt=2**16)] = 0
    wakeup_events: _Amount = 0
    cpu: _Cpu | None = None
    any_task: bool = False
    # Names of earlier events.
    leader: str = ""
    output: str = ""
    pages: Annotated[int, Meta(ge=0, le=256)] = 0

    @property
    def is_counter(self) -> bool:
        return self.source in COUNTERS


class Step(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    action: str
    amount: _Amount = 0
    event: str = ""
    place: str = "here"
    # For a new thread or child.
    cpu: _Cpu = 0


class Scenario(Struct, frozen=True, omit_defaults=True):
    abi: str
    events: Annotated[tuple[EventPlan, ...], Meta(max_length=MOST_EVENTS)]
    steps: Annotated[tuple[Step, ...], Meta(max_length=MOST_STEPS)]
    # One for all events, since a CPU has one record of branches.
    branch_filter: tuple[str, ...] = ()
    shadow_stack: bool = False

    def number_of(self, name: str) -> int:
        """-1 for no name."""
        return next((n for n, event in enumerate(self.events) if event.name == name), -1)

    def group_of(self, event: EventPlan) -> list[EventPlan]:
        leader = event.leader or event.name
        return [other for other in self.events if leader in (other.name, other.leader)]

    def group_counts_along_with(self, event: EventPlan) -> bool:
        """Whenever this event counts, the others in its group do too, and none is reset."""
        group = self.group_of(event)
        # While the leader is off, so is this event.
        others = [other for other in group[1:] if other != event]
        return not (
            self.does(["reset", "close_event"], group)
            or self.does(["disable", "refresh"], others)
            or any("disabled" in other.flags for other in others)
        )

    def ring_mates_of(self, event: EventPlan) -> list[EventPlan]:
        owner = event.output or event.name
        return [other for other in self.events if owner in (other.name, other.output)]

    def rivals_of(self, event: EventPlan) -> list[EventPlan]:
        """The others that sample the very same hits of a software source."""
        if event.source not in SOFTWARE or event.source in CLOCKS or not event.period:
            return []
        return [e for e in self.events if e.source == event.source and e.period and e != event]

    def does(self, actions: Iterable[str], to: Iterable[EventPlan] | None = None) -> bool:
        names, wanted = None if to is None else {event.name for event in to}, set(actions)
        return any(s.action in wanted and (names is None or s.event in names) for s in self.steps)

    @property
    def branch_types(self) -> list[str]:
        """Those that the CPU's log has to follow. It knows nothing of the kernel's branches."""
        if "k" in self.branch_filter or "u" not in self.branch_filter:
            return []
        return [
            name for word in self.branch_filter for name in BRANCH_FILTERS.get(word, "").split()
        ]


def flaws(scenario: Scenario) -> Iterator[str]:
    """Why it could not be carried out or judged. That the kernel will refuse it is no flaw."""
    yield from _unknown("branch filter", scenario.branch_filter, BRANCH_BITS)
    earlier: list[str] = []
    for event in scenario.events:
        yield from _unknown("source", [event.source], [*COUNTERS, *SOFTWARE, WATCHPOINT])
        yield from _unknown("flag", event.flags, FLAGS)
        yield from _unknown("field", event.fields, PLAIN_FIELDS)
        yield from _unknown("read format", event.read_format, ReadFormat.__members__)
        yield from _unknown("earlier event", filter(None, (event.leader, event.output)), earlier)
        if not event.name or event.name in earlier:
            yield "each event needs a name of its own"
        earlier.append(event.name)
        mates = scenario.ring_mates_of(event)
        if event.output and (event.pages or mates[0].output):
            yield "an event writes to its own ring, or to that of an event which does"
        if mates[1:] and not ("IDENTIFIER" in event.fields and "sample_id_all" in event.flags):
            yield "events that share a ring need IDENTIFIER and sample_id_all"
        is_inherited = "inherit" in event.flags + scenario.group_of(event)[0].flags
        if is_inherited and event.cpu is None and (event.pages or event.output):
            yield "an inherited event with a ring needs a CPU: a ring takes one writer at a time"
    precise = [event.cpu for event in scenario.events if event.precise]
    if len(set(precise)) < len(precise) or (precise[1:] and None in precise):
        yield "one event on a CPU can be precise: the log does not say whose a record is"
    for step in scenario.steps:
        actions = OF_AN_EVENT if step.event else (*WORK, *OF_THE_TASK)
        yield from _unknown(
            "action on an event" if step.event else "action", [step.action], actions
        )
        yield from _unknown("event", filter(None, [step.event]), earlier)
        yield from _unknown("place", [step.place], PLACES if step.action in WORK else ["here"])
        if step.action in WORK and not step.amount:
            yield f"{step.action} needs an amount"
        if step.action == "exec_and_walk" and step.place != "child":
            yield "exec_and_walk is for a child"


PLAIN_FIELDS = tuple(
    name
    for name in SampleType.__members__
    if name not in ("BRANCH_STACK", "REGS_USER", "REGS_INTR", "STACK_USER", "AUX")
)


def _unknown(what: str, names: Iterable[str], known: Iterable[str]) -> Iterator[str]:
    for name in names:
        if name not in known:
            yield f"there is no {what} '{name}'; choose from: {', '.join(known) or 'none'}"


def write_scenario(scenario: Scenario, path: Path) -> Path:
    return write_document(path, msgspec.to_builtins(scenario))


def read_scenario(path: Path) -> Scenario:
    scenario = msgspec.convert(read_document(path, "scenario", Scenario), Scenario)
    if flaw := next(flaws(scenario), None):
        raise InputError(f"{path}: {flaw}")
    return scenario
