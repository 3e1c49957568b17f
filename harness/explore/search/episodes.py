# SPDX-License-Identifier: GPL-2.0-only
"""What a scenario goes on with: one step, or a few that chance would seldom put together."""

from msgspec.structs import replace

from harness.explore.abi.actions import HOTPLUGGED, MODELLED
from harness.explore.scenario import Step
from harness.explore.search.draft import Draft
from harness.explore.search.duels import duel
from harness.explore.search.opening import open_an_event
from harness.explore.search.steps import add_a, bring_under, draw, provoke, work_for

# In milliseconds. A wakeup ends it long before.
_LONG_POLL = 40


def go_on(draft: Draft) -> None:
    dice, events = draft.dice, draft.open_events
    if draft.races and dice.chance(0.25):
        duel(draft)
    elif events and dice.chance(0.22):
        provoke(draft, dice.pick(events))
    elif (name := dice.one("action", MODELLED, 0.25)) == "open":
        open_an_event(draft)
    elif name in _EPISODES and events and dice.chance(0.5):
        _EPISODES[name](draft)
    elif (step := add_a(draft, name)) and (step.how, step.amount) == ("online", 0):
        _come_back(draft, step)


def _trade_a_cpu(draft: Draft) -> None:
    """Two tasks switch straight to each other, where the kernel takes short cuts."""
    dice, event = draft.dice, draft.dice.pick(draft.open_events)
    if not (first := draft.someone(draft.watched_by(event))):
        return
    others = [task for task in draft.cast.living.values() if task is not first]
    if (not others or dice.chance(0.4)) and (
        step := add_a(draft, dice.pick(("fork", "thread")), first)
    ):
        others = [task for task in draft.cast.living.values() if task.name == step.other]
    cpu = dice.cpu() if event.cpu is None else event.cpu
    pair = [task for task in (first, *others[-1:]) if task.name in draft.cast.living]
    for task in pair:
        draft.add(Step("move_to", cpu, by=task.name), early=False)
    for task in pair:
        if step := draw(draft, dice.pick(("take_turns", "take_turns", "nap", "dive")), task):
            draft.add(step, early=task is first)
    provoke(draft, event)


def _sleep_in_a_poll(draft: Draft) -> None:
    """Until another task makes the event overflow, or ends."""
    dice = draft.dice
    event = dice.pick(draft.open_events)
    watched = draft.watched_by(event)
    readers = [task for task in draft.cast.holders(event.name) if task not in watched]
    needs_one = watched and not (readers or event.any_task or "inherit" in event.flags)
    if needs_one and (step := draw(draft, "fork", watched[0])):
        draft.add(step, early=False)
        readers = draft.cast.holders(event.name)[-1:]
    if not (readers and watched):
        return
    reader = dice.pick(readers)
    bring_under(draft, event, watched[-1], 0.9)
    draft.add(Step("poll", _LONG_POLL, event.name, reader.name), early=True)
    draft.add(Step("sleep_for", 500, by=watched[-1].name), early=False)
    for task in reversed(watched) if dice.chance(0.4) else ():
        if task.name in draft.cast.living and (step := draw(draft, "exit", task)):
            draft.add(step, early=False)
    if step := draw(draft, work_for(draft, event), watched[-1]):
        draft.add(step, early=False)
    if reader.name in draft.cast.living:
        draft.add(Step("join", by=reader.name), early=False)


def _let_go(draft: Draft) -> None:
    """Of one event, by all that have it. Only then does the kernel release it."""
    event = draft.dice.pick(draft.open_events)
    for name, is_mapped in draft.dice.random.sample((("close_event", False), ("unmap", True)), 2):
        for task in draft.cast.holders(event.name, mapped=is_mapped):
            if task in draft.cast.holders(event.name, mapped=is_mapped):
                add_a(draft, name, task, event)
    if draft.open_events:
        provoke(draft, draft.dice.pick(draft.open_events))


def _come_back(draft: Draft, off: Step) -> None:
    """The CPU's old events meet new ones."""
    dice = draft.dice
    if dice.chance(0.4):
        add_a(draft, dice.one("action", ("close_event", "enable", "read_counts", "set_period")))
    if not (dice.chance(0.8) and (task := draft.cast.living.get(off.by))):
        return
    draft.add(Step("set_knob", 1, by=off.by, how="online"), early=False)
    draft.add(Step("move_to", HOTPLUGGED, by=off.by), early=False)
    for old in [each for each in draft.held_by(task) if each.cpu == HOTPLUGGED][:2]:
        leader = (old.joins or old.name) * dice.chance(0.5)
        flags = tuple(flag for flag in old.flags if flag not in ("pinned", "exclusive", "disabled"))
        if new := draft.declare(replace(old, leader=leader, flags=flags, open_flags=())):
            draft.add(Step("open", event=new.name, by=off.by), early=False)
            provoke(draft, new)


# By the action whose place each may take.
_EPISODES = {"take_turns": _trade_a_cpu, "poll": _sleep_in_a_poll, "close_event": _let_go}
