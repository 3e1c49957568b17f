# SPDX-License-Identifier: GPL-2.0-only
"""Random scenarios, and small changes to those that did well."""

from collections.abc import Collection
from random import Random

from msgspec.structs import replace

from harness.explore.abi.actions import ACTIONS
from harness.explore.abi.attributes import FIELDS, FLAGS, READ_FORMATS
from harness.explore.abi.sources import SOURCES
from harness.explore.palette import Palette
from harness.explore.scenario import MAIN, EventPlan, Scenario, Step, flaws
from harness.explore.search.crowds import (
    crowd_the_counters,
    crowd_the_registers,
    let_all_have_a_turn,
)
from harness.explore.search.dice import Dice
from harness.explore.search.draft import Draft
from harness.explore.search.episodes import go_on
from harness.explore.search.events import branch_filter, period_of, sampling, toggled, with_source
from harness.explore.search.medleys import medley
from harness.explore.search.opening import open_an_event
from harness.explore.search.steps import add_a, provoke, turning
from harness.explore.search.sweeps import edges, sweep
from harness.explore.search.themes import themed
from harness.explore.search.tours import tour
from harness.explore.search.units import choose_a_unit, use_a_unit

_LONGEST = 64
_THEMED, _SWEEPS, _TOURS = 0.85, 0.08, 0.4
# For the checked build, and for the other. One takes as long as several other scenarios.
_MEDLEYS = {True: 0.025, False: 0.004}
# These matter most if they are turned before any event is open.
_EARLY_KNOBS = ("paranoid", "mlock_kb", "max_stack", "max_contexts", "user_access", "rdpmc")


class Generator:
    def __init__(self, palette: Palette, seed: int) -> None:
        self.palette, self.random = palette, Random(seed)
        self._edges = edges(palette, self.random)

    def new(self, wanted: Collection[str] = (), *, has_checks: bool = False) -> Scenario:
        """One that is likely to have the WANTED features. HAS_CHECKS is for the checked build."""
        tries = iter(lambda: self._new(self._dice(wanted, has_checks), has_checks), None)
        return next(s for s in tries if s.events and not any(flaws(s)))

    def changed(self, scenario: Scenario) -> Scenario:
        own = {f"action:{step.action}" for step in scenario.steps if step.action != "join"}
        own |= {f"source:{event.source}" for event in scenario.events}
        # That takes as long as ten scenarios, and is the same each time.
        steps = tuple(step for step in scenario.steps if step.action != "fill_a_group")
        while True:
            other = replace(scenario, steps=steps)
            for _ in range(self.random.choice((1, 2, 3, 4))):
                dice = Dice(self.random, self.palette, (), self.random.choice((own, set())))
                changed = self._change(other, dice)
                other = other if any(flaws(changed)) else changed
            if other != scenario:
                return replace(other, seed=self.random.getrandbits(16))

    def _dice(self, wanted: Collection[str], has_checks: bool) -> Dice:
        if self.random.random() > _THEMED:
            return Dice(self.random, self.palette, wanted)
        needed, favoured = themed(self.random, self.palette, has_checks=has_checks)
        return Dice(self.random, self.palette, {*wanted, *needed}, favoured)

    def _new(self, dice: Dice, has_checks: bool) -> Scenario:
        native, *others = self.palette.abis
        is_a_sweep = dice.chance(_SWEEPS)
        abi = others[0] if others and dice.has("trait:32-bit", 3 if is_a_sweep else 1) else native
        has_shadow_stack = abi == native and dice.has("trait:shadow stack")
        empty = Scenario(
            abi, (), (), branch_filter(dice), has_shadow_stack, self.random.getrandbits(16)
        )
        if is_a_sweep or dice.chance(_MEDLEYS[has_checks]):
            plain = Draft(Dice(self.random, self.palette), empty, 0, races=False)
            if is_a_sweep:
                sweep(plain, self._edges)
            else:
                medley(plain)
            return plain.scenario()
        draft = Draft(dice, empty, 0, races=dice.has("trait:racing"))
        if unit := choose_a_unit(dice):
            use_a_unit(draft, unit)
            return draft.scenario()
        is_crowded = dice.has("trait:multiplexed")
        _set_the_stage(draft)
        # A refused call costs next to nothing.
        count = 9 if "trait:wayward" in dice.wanted else dice.pick((1, 2, 2, 2, 3, 3, 4))
        for _ in range(dice.pick((0, 0, 1, 2)) if is_crowded else count):
            open_an_event(draft)
            if dice.chance(0.25):
                go_on(draft)
        if is_crowded:
            crowd_the_counters(draft)
        elif (
            dice.likes("action:debug_task")
            and dice.offers("source:watchpoint")
            and dice.chance(0.6)
        ):
            crowd_the_registers(draft)
        has_a_tour = dice.chance(_TOURS / (4 if draft.races else 1))
        fewest, most = (0, 2) if has_a_tour else (0, 6) if is_crowded else (3, 11)
        for _ in range(self.random.randint(fewest, most)):
            go_on(draft)
        if has_a_tour:
            tour(draft)
        _let_time_pass(draft, is_crowded)
        events = draft.open_events
        for event in self.random.sample(events, min(2, len(events))):
            provoke(draft, event)
        return draft.scenario()

    def _change(self, scenario: Scenario, dice: Dice) -> Scenario:
        steps, way = list(scenario.steps), self.random.random()
        at = self.random.randrange(len(steps) + 1)
        if way < 0.4 and len(steps) < _LONGEST:
            races = any(s.early and ACTIONS[s.action].kind != "work" for s in steps)
            draft = Draft(dice, scenario, at, races=races)
            (tour if way < 0.05 else go_on)(draft)
            return draft.scenario()
        if way < 0.7 and scenario.events:
            old = dice.pick(scenario.events)
            new = _changed_event(old, dice)
            return replace(scenario, events=tuple(new if e is old else e for e in scenario.events))
        if way > 0.97:
            return replace(
                scenario, abi=dice.pick([*self.palette.abis]), branch_filter=branch_filter(dice)
            )
        if not steps:
            return scenario
        step = steps.pop(at - 1)
        changes: tuple[list[Step], ...] = (
            [],
            [step, step],
            [replace(step, early=not step.early)],
            [replace(step, by=dice.pick([MAIN, *scenario.tasks]))],
            [
                replace(
                    step,
                    amount=dice.about(step.amount) if ACTIONS[step.action].usual else step.amount,
                )
            ],
        )
        place = max(0, at - 1 + dice.pick((0, 0, 0, -2, -1, 1, 2)))
        return replace(scenario, steps=(*steps[:place], *dice.pick(changes), *steps[place:]))


def _set_the_stage(draft: Draft) -> None:
    dice = draft.dice
    if dice.has("trait:throttled"):
        dice.favoured |= {"source:cycles", "source:cpu-clock", "action:await_tick"}
        draft.add(Step("set_knob", dice.pick((1, 250, 500)), how="max_sample_rate"))
    for name in _EARLY_KNOBS:
        is_needed = name == "user_access" and dice.likes("action:read_page")
        if (
            dice.offers(f"knob:{name}")
            and (is_needed or dice.likes(f"knob:{name}"))
            and dice.chance(0.6)
        ):
            draft.add(turning(draft, name, MAIN))
    for _ in range(dice.pick((0, 0, 1, 1, 2)) or dice.likes("trait:on another task")):
        add_a(draft, dice.pick(("fork", "thread")))
    if dice.has("trait:unprivileged"):
        add_a(draft, "drop_privilege")


def _let_time_pass(draft: Draft, is_crowded: bool) -> None:
    """Only ticks end a throttle, adjust a frequency, and give each group its turn."""
    dice, events = draft.dice, draft.open_events
    is_throttled = any(step.how == "max_sample_rate" for step in draft.steps)
    if is_throttled or any("freq" in event.flags for event in events):
        add_a(draft, dice.pick(("await_tick", "linger")))
    # A clock would be sampled all the while, and so would an idle CPU.
    is_quiet = not any(e.period and (e.any_task or "hold" in e.counts.actions) for e in events)
    if dice.chance(0.15 if is_throttled else 0.75 * (is_quiet and is_crowded)):
        let_all_have_a_turn(draft)
    elif is_quiet and dice.chance(0.03) and (task := draft.someone()):
        # The kernel turns its hooks off a second after the last event.
        draft.add(Step("sleep_for", 1_200_000, by=task.name))


def _changed_event(event: EventPlan, dice: Dice) -> EventPlan:
    way = dice.random.randrange(7)
    if way < 3:
        # A period that was read as a frequency would swamp the guest.
        flag = dice.pick([name for name in FLAGS if name != "freq" and dice.offers(f"flag:{name}")])
        changed = replace(event, flags=toggled(event.flags, flag))
        return (
            replace(changed, period=period_of(dice, changed))
            if event.period and flag == "exclude_kernel"
            else changed
        )
    if way == 3:
        name = dice.pick([name for name in FIELDS if dice.offers(f"field:{name}")])
        return replace(event, fields=toggled(event.fields, name))
    if way == 4:
        return replace(event, read_format=toggled(event.read_format, dice.pick([*READ_FORMATS])))
    event = with_source(dice, event, dice.one("source", SOURCES)) if way == 5 else event
    if not event.period:
        return event
    again = sampling(dice, event)
    # Its records may have to be told from others.
    return replace(
        again, fields=tuple(dict.fromkeys([*again.fields, *{"IDENTIFIER"} & {*event.fields}]))
    )
