# SPDX-License-Identifier: GPL-2.0-only
"""What holds of energy, topdown and the kinds of core, without a model of their events."""

from collections.abc import Iterator, Sequence

from harness.explore.abi.units import CORE_KINDS, WATTS
from harness.explore.model.readings import counts_in
from harness.explore.model.rings import Drained
from harness.explore.model.run import Run, Taken, Wrong
from harness.explore.scenario import EventPlan
from harness.samples.model import Counts
from harness.samples.records import BadRecord

_JOULE, _ENERGY_STEP = 2**32, 2**18
# In nanoseconds, between reading the time and the counter. Another CPU's turn can come between.
_APART = 1_000_000
_STARTS = ("enable", "enable_all", "refresh", "set_filter")
_IOCTLS = ("enable", "disable", "reset", "refresh", "get_id", "set_period", "pause_output")


def wrong_units(run: Run, rings: Sequence[Drained]) -> Iterator[Wrong]:
    """What holds whatever raced, and more where nothing did."""
    for taken in (each for each in run.taken if each.step.event in run.ids):
        plan = run.scenario.event(taken.step.event)
        if not plan.counts.is_modelled:
            yield from (Wrong(text, plan, taken) for text in _of_a_step(run, plan, taken))
    for name, written in (each for ring in rings for each in ring.written.items()):
        plan = run.scenario.event(name)
        kinds = {each.cpu % 2 for each in written.samples if each and "CPU" in plan.fields}
        if (own := _kind_of_core(plan)) is not None and kinds - {own}:
            yield Wrong("a sample is from the other kind of core", plan)


def _kind_of_core(plan: EventPlan) -> int | None:
    return CORE_KINDS.index(plan.counts.target) if plan.counts.target in CORE_KINDS else None


def _of_a_step(run: Run, plan: EventPlan, taken: Taken) -> Iterator[str]:
    action = taken.step.action
    if action == "open" and taken.succeeded:
        yield from _wrongly_opened(run, plan)
    elif action in _IOCTLS and taken.succeeded and _is_revoked(run, plan, taken):
        yield f"{action}: expected ENODEV, as its PMU has been removed; got success"
    elif action == "read_counts" and taken.kept:
        try:
            counts = counts_in(run, taken)
        except BadRecord:
            return
        yield from _wrong_counts(run, plan, counts)


def _wrongly_opened(run: Run, plan: EventPlan) -> Iterator[str]:
    kind, leader = _kind_of_core(plan), run.scenario.leader_of(plan)
    if kind is not None and plan.cpu is not None and plan.cpu % 2 != kind:
        yield "open: expected a refusal, as its CPU is of the other kind"
    if kind is not None and leader.name in run.ids and _kind_of_core(leader) == 1 - kind:
        yield "open: expected a refusal, as its leader is of the other kind of core"
    if plan.source == "energy" and (plan.period or not plan.any_task):
        yield "open: expected a refusal, as energy has no task and no samples"
    if plan.source == "metric" and "topdown" in run.palette.capabilities and plan.period:
        yield "open: expected a refusal, as a metric cannot be sampled"


def _is_revoked(run: Run, plan: EventPlan, taken: Taken) -> bool:
    opened = run.done("open", event=plan.name)[-1].span
    return plan.source == "energy" and any(
        opened.end < each.span.begin and each.span.end < taken.span.begin
        for each in run.done("remove_module")
    )


def _wrong_counts(run: Run, plan: EventPlan, counts: Counts) -> Iterator[str]:
    scenario, is_a_group = run.scenario, "GROUP" in plan.read_format
    stays_off = "disabled" in plan.flags and not scenario.does([*_STARTS, "exec"])
    if stays_off and not is_a_group and counts.values[0]:
        yield f"an event that was never enabled has the count {counts.values[0]}"
    if not run.is_unhurried or scenario.does(["reset"]):
        return
    if plan.source == "energy" and counts.running and not (is_a_group or plan.cgroup):
        rate = WATTS[plan.source_attr["config"]] * _JOULE / 1e9
        # It may have been stopped and started at each step.
        slack = (rate * _APART + _ENERGY_STEP * len(run.steps)) + 0.02 * rate * counts.running
        if abs(counts.values[0] - rate * counts.running) > slack:
            expected = round(rate * counts.running)
            yield f"the energy in its running time: expected {expected}, got {counts.values[0]}"
    if plan.source == "slots" and is_a_group and not plan.leader and not plan.period:
        metrics = {run.ids.get(e.name) for e in scenario.group_of(plan) if e.source == "metric"}
        values = [n for own, n in zip(counts.ids, counts.values, strict=False) if own in metrics]
        if "topdown" in run.palette.capabilities and max(values, default=0) > counts.values[0]:
            yield f"a metric has {max(values)} slots, of only {counts.values[0]}"
