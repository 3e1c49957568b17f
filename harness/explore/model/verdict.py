# SPDX-License-Identifier: GPL-2.0-only
"""All that the model has to say of one run."""

from collections.abc import Iterator, Sequence
from itertools import chain

from msgspec import structs

from harness.explore.abi.actions import PROGRAMS
from harness.explore.model.answers import wrong_answers, wrong_stack
from harness.explore.model.calls import wrong_result
from harness.explore.model.drains import wrong_wakeups
from harness.explore.model.happenings import Happening, after_it_is_played, before_it_is_played
from harness.explore.model.places import Describe, wrong_places
from harness.explore.model.polls import wrong_polls
from harness.explore.model.readings import malformed_reads, wrong_reading
from harness.explore.model.records import wrong_fields, wrong_records
from harness.explore.model.rings import Drained
from harness.explore.model.run import Run, Wrong
from harness.explore.model.sample_reads import wrong_sample_reads
from harness.explore.model.samples import wrong_head, wrong_samples, wrong_values
from harness.explore.model.signals import stray_signals, wrong_signals
from harness.explore.model.spans import Span, common
from harness.explore.model.state import OpenEvent
from harness.explore.model.stretches import wrong_stretches
from harness.explore.model.throttles import wrong_throttles
from harness.explore.model.times import wrong_times
from harness.explore.model.traces import wrong_traces
from harness.explore.model.units import wrong_units
from harness.explore.model.world import World
from harness.explore.scenario import EventPlan


def judge_by_the_model(
    world: World, rings: Sequence[Drained], describe: Describe
) -> Iterator[Wrong]:
    """It plays the run's steps in WORLD."""
    run, happenings = world.run, list[Happening]()
    yield from _whatever_raced(run, rings, describe)
    for taken in world.steps():
        if wrong := list(wrong_result(world, taken)):
            yield from wrong
            world.known_until = taken.span.begin
        if taken.span.begin >= world.known_until:
            break
        yield from wrong_reading(world, taken)
        happenings += before_it_is_played(world, taken)
        world.play(taken)
        happenings += after_it_is_played(world, taken)
    yield from wrong_signals(world, rings)
    for ring in rings:
        if ring.last.span.end > world.known_until:
            continue
        if ring.was_overwritten and (event := world.events.get(ring.owner.name)):
            for text in wrong_head(world, event, ring):
                yield Wrong(text, ring.owner, goes_by="nothing")
        if not ring.is_whole:
            continue
        yield from wrong_wakeups(run, ring)
        for plan in run.scenario.ring_mates_of(ring.owner):
            if event := world.events.get(plan.name):
                spans, others = delivered(event, ring), ring.written[plan.name].others
                yield from (
                    Wrong(text, plan) for text in _of_its_samples(world, event, ring, spans)
                )
                for text in wrong_records(world, event, others, happenings, spans):
                    yield Wrong(text, plan, goes_by="nothing")


def _of_its_samples(
    world: World, event: OpenEvent, ring: Drained, spans: Sequence[Span]
) -> Iterator[str]:
    run, plan = world.run, event.plan
    yield from (wrong := list(wrong_samples(world, event, ring, spans)))
    # A wrong total is wrong in some stretch too.
    yield from () if wrong else wrong_stretches(world, event, ring)
    yield from wrong_throttles(world, event, ring, spans)
    programs = run.done(*PROGRAMS, event=plan.name)
    if programs and Span(programs[0].span.begin, ring.last.span.begin).is_within(spans):
        samples = [*filter(None, written := ring.written[plan.name].samples)]
        # A malformed one has been reported, and may be the one with that stack.
        if len(samples) == len(written):
            yield from wrong_stack(run, plan, samples, ring.last.span.begin)


def delivered(event: OpenEvent, ring: Drained) -> list[Span]:
    """When what it wrote has surely come out of that ring."""
    if ring.was_full or not ring.is_whole:
        return []
    return common(event.writing_to(ring.owner, surely=True), [Span(0, ring.last.span.begin)])


def _as_it_samples(plan: EventPlan) -> EventPlan:
    """IBS is precise unasked, and has no room for the lowest bits of a period."""
    is_ibs = plan.counts.cpu == "ibs"
    return structs.replace(plan, precise=2, period=plan.period & ~15) if is_ibs else plan


def _whatever_raced(run: Run, rings: Sequence[Drained], describe: Describe) -> Iterator[Wrong]:
    yield from wrong_answers(run)
    yield from malformed_reads(run)
    yield from wrong_polls(run)
    yield from stray_signals(run)
    yield from wrong_units(run, rings)
    yield from wrong_traces(run, rings)
    for ring in rings:
        yield from ring.complaints
        for name, written in ring.written.items():
            plan, samples = run.scenario.event(name), list(filter(None, written.samples))
            of_samples = chain(
                wrong_values(run, _as_it_samples(plan), samples),
                wrong_places(run, plan, samples, describe),
                wrong_sample_reads(run, plan, samples),
            )
            yield from (Wrong(text, plan) for text in dict.fromkeys(of_samples))
            of_records = chain(
                wrong_fields(run, plan, written.others), wrong_times(run, plan, ring)
            )
            for text in dict.fromkeys(of_records):
                yield Wrong(text, plan, goes_by="nothing")
