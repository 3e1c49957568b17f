# SPDX-License-Identifier: GPL-2.0-only
"""Events of the PMUs that the model does not follow, set up as their users would."""

from collections.abc import Callable

from msgspec.structs import replace

from harness.explore.abi.actions import ACTIONS
from harness.explore.abi.attributes import FLAGS, READ_FORMATS
from harness.explore.abi.units import UNITS
from harness.explore.scenario import MAIN, EventPlan, Step
from harness.explore.search.dice import Dice
from harness.explore.search.draft import Draft
from harness.explore.search.episodes import go_on
from harness.explore.search.events import identified, lawful, like, placed, sampling, with_source
from harness.explore.search.steps import add_a, provoke

_SHARE = 0.1
_LEADERS = ("trace", "energy", "ibs-op", "ibs-fetch", "big-core", "small-core", "slots")
_OF_A_TRACE = ("map_trace", "drain_trace", "unmap_trace", "filter_trace")
# By what may be wanted, the source that leads to it.
_LEADS_TO = {
    **{f"source:{name}": name for name in _LEADERS},
    **{f"source:{name}": "trace" for name in UNITS if name.endswith("-beside-a-trace")},
    **{f"action:{name}": "trace" for name in _OF_A_TRACE},
    **dict.fromkeys(("action:remove_module", "action:load_module"), "energy"),
    "source:metric": "slots",
}

Episode = Callable[[], object]


def choose_a_unit(dice: Dice) -> str:
    """The source that a new scenario is to be about. Mostly there is none."""
    wanted = sorted(_LEADS_TO[name] for name in dice.wanted & _LEADS_TO.keys() if dice.offers(name))
    offered = [name for name in _LEADERS if dice.offers(f"source:{name}")]
    if not wanted and not (offered and dice.chance(_SHARE)):
        return ""
    return dice.pick(wanted or offered)


def use_a_unit(draft: Draft, source: str) -> None:
    """At the start of a scenario."""
    dice = draft.dice
    for _ in range(dice.pick((0, 0, 1, 2))):
        add_a(draft, dice.pick(("fork", "thread")))
    setups = {"trace": _trace, "energy": _energy, "slots": _topdown}
    own = setups.get(source, _counters)(draft, source)
    is_calm = dice.chance(0.3)
    for _ in range(dice.random.randint(3, 12)):
        if dice.chance(0.35) and (events := draft.open_events):
            provoke(draft, dice.pick(events))
        elif is_calm or dice.chance(0.4):
            dice.pick(own[:2] if is_calm else own)()
        else:
            go_on(draft)
    for event in (each for each in draft.open_events if each.source == "trace"):
        for action in ("disable", "drain_trace"):
            _on(draft, action, event)


def _fresh(draft: Draft, source: str, *, needs_a_ring: bool) -> EventPlan:
    dice = draft.dice
    flags = dice.some("flag", (name for name in FLAGS if name != "freq"), dice.pick((0, 0.5, 1)))
    event = EventPlan("", source, flags=flags, read_format=dice.some("format", READ_FORMATS))
    others = [name for name in draft.cast.living if name != MAIN]
    event = placed(dice, with_source(dice, event, source), others, needs_a_ring=needs_a_ring)
    return _with(event, "exclude_kernel") if dice.chance(0.6) else event


def _with(event: EventPlan, *flags: str) -> EventPlan:
    return replace(event, flags=tuple(dict.fromkeys((*event.flags, *flags))))


def _enabled(event: EventPlan) -> EventPlan:
    return replace(event, flags=tuple(flag for flag in event.flags if flag != "disabled"))


def _sampled(dice: Dice, event: EventPlan) -> EventPlan:
    """Where a CPU offers no ordinary counter, `sampling` gives the period of a clock."""
    scale = 1 if "exclude_kernel" in event.flags and event.source[:3] != "ibs" else 6
    period = dice.about(event.counts.period * scale) if event.is_counter else 1
    precise = dice.pick((0, 0, 2)) * event.source.endswith("-core")
    event = replace(sampling(dice, event), period=period, precise=precise)
    known = dice.palette.precise_registers if precise else dice.palette.registers
    masks = {key: getattr(event, key) for key in ("user_registers", "intr_registers")}
    return replace(event, **{k: tuple(r for r in mask if r in known) for k, mask in masks.items()})


def _open(draft: Draft, plan: EventPlan, pages: int | None = None) -> EventPlan:
    event = draft.declare(lawful(draft.dice, plan, draft.cast.living[MAIN]))
    assert event
    draft.add(Step("open", event=event.name), early=False)
    if pages is not None:
        draft.add(Step("map", pages, event.name), early=False)
    return event


def _on(draft: Draft, action: str, event: EventPlan) -> None:
    dice, known = draft.dice, ACTIONS[action]
    if task := draft.someone(draft.cast.holders(event.name, mapped=known.takes_mapping)):
        amount = dice.pick(known.amounts) if action in _OF_A_TRACE else 0
        draft.add(Step(action, amount, event.name, task.name, how=dice.pick([*known.ways])))


def _trace(draft: Draft, source: str) -> list[Episode]:
    dice, plan = draft.dice, _with(_fresh(draft, source, needs_a_ring=True), "disabled")
    if "inherit" in plan.flags and plan.cpu is None:
        plan = replace(plan, cpu=0)
    trace, has_company = _open(draft, identified(plan), 4), dice.chance(0.4)
    if dice.chance(0.5):
        _on(draft, "filter_trace", trace)
    how = "read-only" * dice.chance(0.7 if has_company else 0.2)
    draft.add(Step("map_trace", dice.pick((1, 2, 4, 16, 64, 64)), trace.name, how=how), early=False)
    for _ in range(dice.pick((1, 2, 3)) * has_company):
        name = dice.pick([name for name in UNITS if name.endswith("-beside-a-trace")])
        plan = like(replace(_fresh(draft, name, needs_a_ring=True), leader=trace.name), trace)
        _open(draft, _sampled(dice, _enabled(plan)), 16)
    draft.add(Step("enable", event=trace.name), early=False)

    def step(action: str) -> Episode:
        return lambda: _on(draft, action, trace)

    def map_again() -> None:
        for action in ("unmap_trace", "map_trace", "enable"):
            _on(draft, action, trace)

    others = ("enable", "disable", "poll", *_OF_A_TRACE)
    return [lambda: provoke(draft, trace), step("drain_trace"), map_again, *map(step, others)]


def _energy(draft: Draft, source: str) -> list[Episode]:
    dice, events = draft.dice, list[EventPlan]()
    for _ in range(dice.pick((1, 2, 3))):
        plan = _fresh(draft, source, needs_a_ring=False)
        flags = tuple(flag for flag in plan.flags if not flag.startswith("exclude_"))
        plan = replace(plan, flags=flags, any_task=True, task="", cpu=dice.cpu())
        if events and dice.chance(0.5):
            plan = like(replace(plan, leader=events[0].name), events[0])
        events.append(_open(draft, plan, 1 if dice.chance(0.3) else None))

    def by_root(action: str) -> Episode:
        def take() -> None:
            if root := draft.someone(t for t in draft.cast.living.values() if t.is_privileged):
                draft.add(Step(action, dice.pick(ACTIONS[action].amounts), by=root.name))

        return take

    return [
        *_reading_and_moving(draft, events),
        *map(by_root, ("remove_module",) * 3 + ("load_module",)),
    ]


def _counters(draft: Draft, source: str) -> list[Episode]:
    """Both units of IBS, or both kinds of core."""
    dice, events = draft.dice, list[EventPlan]()
    alike = [name for name, each in UNITS.items() if each.cpu == UNITS[source].cpu]
    is_ibs = source.startswith("ibs")
    for name in (
        source,
        *dice.random.choices(alike, k=dice.pick((0, 0, 1) if is_ibs else (1, 3, 9))),
    ):
        plan = _fresh(draft, name, needs_a_ring=True)
        if events and dice.chance(0.6):
            leader = dice.pick(events)
            plan = like(
                replace(plan, leader=(leader.joins or leader.name) * dice.chance(0.4)), leader
            )
        samples = is_ibs or (len(events) < 3 and dice.chance(0.6))
        events.append(_open(draft, *((_sampled(dice, plan), 16) if samples else (plan,))))
    return _reading_and_moving(draft, events)


def _topdown(draft: Draft, source: str) -> list[Episode]:
    dice, plan = draft.dice, _fresh(draft, source, needs_a_ring=False)
    plan = replace(plan, read_format=tuple(dict.fromkeys((*plan.read_format, "GROUP", "ID"))))
    events = [_open(draft, *((_sampled(dice, plan), 8) if dice.chance(0.2) else (plan,)))]
    for _ in range(dice.pick((1, 2, 4))):
        metric = with_source(dice, replace(plan, leader=events[0].name), "metric")
        events.append(_open(draft, _enabled(metric)))
    return _reading_and_moving(draft, events)


def _reading_and_moving(draft: Draft, events: list[EventPlan]) -> list[Episode]:
    return [
        lambda: add_a(draft, "read_counts", event=draft.dice.pick(events)),
        lambda: add_a(draft, "move_to"),
    ]
