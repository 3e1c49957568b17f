# SPDX-License-Identifier: GPL-2.0-only
"""A scenario as the bytes that images/explore/ reads, and the journal that it leaves in them."""

import struct
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from harness.explore.abi.actions import ACTIONS, CGROUPS
from harness.explore.abi.attributes import BRANCH_WORDS, CLOCKS, IMPLIED_FIELDS, MISTAKES
from harness.explore.scenario import MOST_EVENTS, MOST_TASKS, EventPlan, Scenario, Step
from harness.samples.model import ReadFormat, SampleType
from harness.samples.registers import RegisterTable
from harness.samples.uapi import Attr, OpenFlag

# As in images/explore/shared.h.
NOT_TRIED, FIRST_EVENT_FD = -4096, 100
SUPERVISOR_MARK, SIGNAL_MARK, MOST_SIGNALS = 0x10000, 0x20000, 64
_NONE, _ITSELF, _ROOM_FOR_STEPS = -1, -2, 512
_HEAD, _PLAN = struct.Struct("<5I4x"), struct.Struct("<128s48s6i")
_STEP, _STATE = struct.Struct("<24s64s8iq"), struct.Struct("<4i")
_RESULT, _TASK, _SIGNAL = struct.Struct("<q2I"), struct.Struct("<6i"), struct.Struct("<4i2Q")
_JOURNAL = _HEAD.size + MOST_EVENTS * _PLAN.size + _ROOM_FOR_STEPS * _STEP.size
_TASKS = _JOURNAL + _STATE.size + _RESULT.size
_SIGNALS = _TASKS + MOST_TASKS * _TASK.size
_RESULTS = _SIGNALS + MOST_SIGNALS * _SIGNAL.size
HELD_STEP_OFFSET = _RESULTS + _ROOM_FOR_STEPS * _RESULT.size
_SIG_DATA = 0x5100


def sig_data_of(event: EventPlan, scenario: Scenario) -> int:
    return _SIG_DATA + scenario.events.index(event)


def attr_of(event: EventPlan, scenario: Scenario, table: RegisterTable) -> Attr:
    implied = (name for name, (key, _) in IMPLIED_FIELDS.items() if getattr(event, key))
    branches = sum(1 << BRANCH_WORDS[word].bit for word in set(scenario.branch_filter))
    attr = Attr(
        **dict.fromkeys(event.flags, 1),
        size=128,
        sample_period=event.period,
        sample_type=sum(SampleType[name].value for name in {*event.fields, *implied}),
        read_format=sum(ReadFormat[name].value for name in set(event.read_format)),
        precise_ip=event.precise,
        wakeup_events=event.wakeup_events,
        branch_sample_type=branches * event.has_branches,
        sample_regs_user=table.mask(event.user_registers),
        sample_regs_intr=table.mask(event.intr_registers),
        sample_stack_user=event.stack_bytes,
        sample_max_stack=event.max_stack,
        clockid=CLOCKS[event.clock] * ("use_clockid" in event.flags),
        sig_data=sig_data_of(event, scenario) * ("sigtrap" in event.flags),
    )
    for name, value in event.source_attr.items():
        setattr(attr, name, value)
    if attr.aux_sample_size:
        attr.sample_type |= SampleType.AUX
    if mistake := MISTAKES.get(event.mistake):
        added = {name: getattr(attr, name) | bits for name, bits in mistake.adds.items()}
        for name, value in {**mistake.sets, **added}.items():
            setattr(attr, name, value)
    return attr


class Numbers:
    """The guest knows events, tasks and cgroups by their places."""

    def __init__(self, scenario: Scenario) -> None:
        names = {"event": [e.name for e in scenario.events], "task": scenario.tasks}
        names |= {"new task": names["task"], "cgroup": [*CGROUPS], "": []}
        self._of = {kind: {name: n for n, name in enumerate(all)} for kind, all in names.items()}

    def of_plan(self, event: EventPlan) -> dict[str, int]:
        flags = sum(OpenFlag[name].value for name in set(event.open_flags))
        numbers = {
            "aim": event.counts.aim.value,
            "task": _NONE if event.any_task else self._of["task"].get(event.task, _ITSELF),
            "cgroup": self._of["cgroup"].get(event.cgroup, _NONE),
            "cpu": _NONE if event.cpu is None else event.cpu,
            "leader": self._of["event"].get(event.leader, _NONE),
            "flags": flags | OpenFlag.PID_CGROUP.value * bool(event.cgroup),
        }
        return numbers | ({**MISTAKES[event.mistake].arguments} if event.mistake else {})

    def of_step(self, step: Step) -> dict[str, int]:
        return {
            "by": self._of["task"][step.by],
            "event": self._of["event"].get(step.event, _NONE),
            "other": self._of[ACTIONS[step.action].other].get(step.other, _NONE),
            "is_early": step.early,
            "is_probed": step.probed,
            "repeats": step.repeats,
            "meanwhile": step.force.waits_for if step.force else 0,
            "preempts": bool(step.force and step.force.what == "preempt"),
            "amount": step.amount,
        }


def text_of(step: Step) -> str:
    return ACTIONS[step.action].ways[step.how]


def encode(scenario: Scenario, steps: tuple[Step, ...], bits: int, table: RegisterTable) -> bytes:
    """STEPS are the scenario's, with its ending."""
    numbers = Numbers(scenario)
    plans = b"".join(
        _PLAN.pack(
            bytes(attr_of(event, scenario, table)),
            event.counts.target.encode(),
            *numbers.of_plan(event).values(),
        )
        for event in scenario.events
    )
    packed = (
        _STEP.pack(step.action.encode(), text_of(step).encode(), *numbers.of_step(step).values())
        for step in steps
    )
    head = _HEAD.pack(0, len(steps), len(scenario.events), bits, scenario.shadow_stack)
    return head + plans.ljust(MOST_EVENTS * _PLAN.size, b"\0") + b"".join(packed)


class Ending(IntEnum):
    UNFINISHED, FINISHED, STUCK, BROKEN = range(4)


class Result(NamedTuple):
    # Or a negative error.
    value: int
    kept: bytes


class Signal(NamedTuple):
    task: str
    number: int
    code: int
    # The descriptor of an I/O signal, or the event's type for a SIGTRAP.
    origin: int
    data: int
    address: int


@dataclass(frozen=True)
class Journal:
    ending: Ending
    # What was left behind, or for a scenario that is stuck, where its tasks are.
    report: str
    # The wait status of a process that has died unasked.
    death: int | None
    results: list[Result]
    signals: list[Signal]
    # From then on, a task may block them.
    has_too_many_signals: bool
    # The id that each task had last.
    tids: dict[str, int]
    # Of each event, as the guest has filled them in.
    types_and_configs: list[tuple[int, int]]


def decode(data: bytes, scenario: Scenario, step_count: int) -> Journal:
    data, tasks = data.ljust(_RESULTS + step_count * _RESULT.size, b"\0"), scenario.tasks

    def rows(layout: struct.Struct, start: int, count: int) -> list[tuple[int, ...]]:
        return list(layout.iter_unpack(data[start : start + count * layout.size]))

    def results(start: int, count: int) -> list[Result]:
        return [Result(v, data[at : at + size]) for v, at, size in rows(_RESULT, start, count)]

    *_, signal_count = _STATE.unpack_from(data, _JOURNAL)
    (report,), states = results(_JOURNAL + _STATE.size, 1), rows(_TASK, _TASKS, len(tasks))
    signals = rows(_SIGNAL, _SIGNALS, min(signal_count, MOST_SIGNALS))
    return Journal(
        Ending(report.value),
        report.kept.decode(errors="replace"),
        next((state[-1] & 0xFFFF for state in states if state[-1]), None),
        results(_RESULTS, step_count),
        [Signal(tasks[task], *rest) for task, *rest in signals if rest[0]],
        signal_count > MOST_SIGNALS,
        {name: state[0] for name, state in zip(tasks, states, strict=True)},
        [
            struct.unpack_from("<I4xQ", data, _HEAD.size + number * _PLAN.size)
            for number in range(len(scenario.events))
        ],
    )
