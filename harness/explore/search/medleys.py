# SPDX-License-Identifier: GPL-2.0-only
"""Every kind of source and every call, in one scenario.

lockdep sees that two locks are taken in both orders only if one run takes them so, and it forgets
all when the guest is rewound.
"""

from msgspec.structs import replace

from harness.explore.abi.actions import HOTPLUGGED, KNOBS, MODELLED, PROGRAMS
from harness.explore.cast import Member
from harness.explore.scenario import MAIN, EventPlan, Step
from harness.explore.search.draft import Draft
from harness.explore.search.events import period_of
from harness.explore.search.steps import draw, turning

# One of each row. Few of these overflow by themselves, so that the run stays short.
_KINDS = (
    ("branches", "instructions", "cycles"),
    ("task-clock", "cpu-clock"),
    ("cpu-migrations", "context-switches", "dummy"),
    ("task_rename", "sched_process_fork"),
    ("kprobe", "kretprobe", "tracefs-kprobe"),
    ("uprobe", "uretprobe", "tracefs-uprobe", "uprobe-with-semaphore"),
    ("watchpoint", "breakpoint"),
)
_SIDE_BAND = ("mmap", "comm", "namespaces", "cgroup", "ksymbol", "bpf_event", "text_poke")
_SPARSE = 20
# These come where they leave the others something to do, or take too long.
_APART = (
    *("open", "close_event", "unmap", "set_knob", "fill_a_group", "drop_privilege"),
    *("fork", "thread", "exec", "exit", "kill", *PROGRAMS),
)
_CALLS = tuple(n for n, each in MODELLED.items() if each.kind != "work" and n not in _APART)


def medley(draft: Draft) -> None:
    """At the start of a scenario."""
    dice, main = draft.dice, draft.cast.living[MAIN]
    rows = [row for row in _KINDS if any(dice.offers(f"source:{name}") for name in row)]
    inherited = EventPlan("", "", flags=("inherit",), cpu=0)
    own = [_open(draft, inherited, dice.one("source", row)) for row in rows]
    for row in dice.random.choices(rows, k=3):
        cgroup = "a" * (dice.offers("trait:on a cgroup") and dice.chance(0.5))
        wide = EventPlan("", "", cpu=dice.cpu(), any_task=True, cgroup=cgroup)
        _open(draft, wide, dice.one("source", row))
    # A counter makes its leader's whole group move to its PMU.
    _open(draft, replace(inherited, leader=dice.pick(own).name), dice.one("source", rows[0]))
    heirs = [_spawn(draft, action) for action in ("fork", "fork", "thread")]
    programs = [name for name in PROGRAMS if dice.offers(f"action:{name}")]
    names = [*_CALLS, *["set_knob"] * 3, *dice.random.sample(programs, min(2, len(programs)))]
    for name in dice.random.sample(names, len(names)):
        _take(draft, name, main)
    for event in own:
        _take(draft, dice.pick(event.counts.actions), main, event)
    if dice.offers("knob:online") and dice.palette.cpus > HOTPLUGGED:
        for amount in (0, 1):
            draft.add(Step("set_knob", amount, how="online"), early=False)
    for action, heir in zip(("exec", "exit", "exit"), heirs, strict=True):
        _take(draft, action, heir)
    _let_go(draft)


def _open(draft: Draft, place: EventPlan, source: str) -> EventPlan:
    dice = draft.dice
    flags = place.flags + tuple(name for name in _SIDE_BAND if dice.has(f"flag:{name}", 4))
    plan = replace(place, source=source, flags=flags, fields=("IP", "TID", "CALLCHAIN"))
    period = period_of(dice, plan) * (_SPARSE if plan.counts.kind in ("counter", "clock") else 1)
    formats = ("ENABLED", "RUNNING", *dice.some("format", ["GROUP"]))
    event = draft.declare(replace(plan, period=period, read_format=formats))
    assert event
    draft.add(Step("open", event=event.name), early=False)
    if dice.chance(0.5):
        draft.add(Step("map", 2, event.name), early=False)
    return event


def _spawn(draft: Draft, action: str) -> Member:
    draft.add(Step(action, other=(name := draft.new_task())), early=False)
    return draft.cast.living[name]


def _take(draft: Draft, action: str, task: Member, event: EventPlan | None = None) -> None:
    if action == "set_knob":
        knob = draft.dice.one("knob", (name for name in KNOBS if name != "online"))
        draft.add(turning(draft, knob, task.name), early=False)
    elif step := draw(draft, action, task, event):
        draft.add(step, early=False)


def _let_go(draft: Draft) -> None:
    """Of most events, while tasks live that have inherited them."""
    for event in (each for each in draft.open_events if draft.dice.chance(0.7)):
        for action, is_mapped in (("unmap", True), ("close_event", False)):
            while holders := draft.cast.holders(event.name, mapped=is_mapped):
                look = "drain" if is_mapped else "read_counts"
                for each in (look, action):
                    draft.add(Step(each, event=event.name, by=holders[0].name), early=False)
