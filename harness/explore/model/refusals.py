# SPDX-License-Identifier: GPL-2.0-only
"""Why perf_event_open() must fail, or may, by perf_event_open(2) and the header."""

import errno
from collections.abc import Iterator
from errno import EACCES, EBADF, EINVAL, ENODEV, ENOENT, ENOSPC, EOPNOTSUPP, EOVERFLOW, EPERM, ESRCH
from typing import NamedTuple

from harness.explore.abi.actions import HOTPLUGGED
from harness.explore.abi.attributes import BRANCH_WORDS, FLAGS, MISTAKES, NMI_SAFE_CLOCKS
from harness.explore.abi.sources import Aim
from harness.explore.cast import Member
from harness.explore.model.run import Taken
from harness.explore.model.state import OpenEvent
from harness.explore.model.world import World
from harness.explore.scenario import EventPlan
from harness.samples.model import SampleType

# No kernel lowers its limit on the rate of samples below its tick.
_SAFE_RATE = 100
_SURE_COUNTERS, _SURE_BREAKPOINTS = 4, 4
_ANY_THREAD, _SOFTWARE_PMU = 1 << 21, 1 << 32
# The last is the kernel's own ENOTSUPP, which a uprobe lets out.
OF_A_DRIVER = (EINVAL, EOPNOTSUPP, ENOENT, ENOSPC, errno.ENXIO, 524)


class Refusal(NamedTuple):
    errors: tuple[int, ...]
    why: str
    is_sure: bool = True


def must(error: int, why: str) -> Refusal:
    return Refusal((error,), why)


def may(*errors: int) -> Refusal:
    return Refusal(errors, "", is_sure=False)


def refusals_of_an_open(world: World, taken: Taken) -> Iterator[Refusal]:
    plan = world.run.scenario.event(taken.step.event)
    yield from refusals_of_attributes(world, plan)
    yield from _of_the_target(world, taken, plan)
    yield from _of_the_source(world, taken, plan)
    if plan.counts.kind == "breakpoint":
        yield from _of_a_breakpoint(world, taken, plan)
    if not (opener := world.cast.living[taken.step.by]).is_privileged:
        yield from _without_root(world, opener, plan)
    if not opener.may_monitor:
        yield from _without_privilege(world, plan)
    if plan.leader and not (leader := world.event_of(taken, plan.leader)):
        yield must(EBADF, "the leader is not open")
    elif plan.leader and leader:
        yield from _of_the_leader(world, taken, plan, leader)


def refusals_of_attributes(world: World, plan: EventPlan) -> Iterator[Refusal]:
    flags, fields = set(plan.flags), set(plan.fields)
    if plan.mistake:
        is_a_frequency = plan.mistake == "negative period" and "freq" in flags
        yield Refusal((EINVAL,) if is_a_frequency else MISTAKES[plan.mistake].errors, plan.mistake)
    for name in plan.flags:
        if not flags.issuperset(FLAGS[name].requires) or flags.intersection(FLAGS[name].excludes):
            yield must(EINVAL, f"{name} does not go with the other flags")
        if f"flag:{name}" not in world.run.palette.features:
            yield may(EINVAL)
    if {"WEIGHT", "WEIGHT_STRUCT"} <= fields:
        yield must(EINVAL, "a sample has one kind of weight")
    if "inherit" in flags and "READ" in fields:
        is_allowed = "TID" in fields and world.run.palette.is_at_least("6.12")
        yield from (
            []
            if is_allowed
            else [Refusal((EINVAL,), "inherited reads need TID", "TID" not in fields)]
        )
    if "freq" in flags:
        yield from too_frequent(world, plan.period)
    if "CALLCHAIN" in fields and plan.max_stack > world.knobs["max_stack"]:
        yield must(EOVERFLOW, "the callchain's limit is above the kernel's")
    if plan.has_branches:
        words = world.run.scenario.branch_filter
        if {*words} <= {"u", "k", "hv"}:
            yield must(EINVAL, "the branch filter has no type")


def too_frequent(world: World, frequency: int) -> Iterator[Refusal]:
    limit = world.knobs.get("max_sample_rate", 100_000)
    if frequency > limit and not world.run.has_slowed_down:
        yield must(EINVAL, "the frequency is above the limit")
    elif world.run.has_slowed_down and frequency > min(limit, _SAFE_RATE):
        yield may(EINVAL)


def _of_the_target(world: World, taken: Taken, plan: EventPlan) -> Iterator[Refusal]:
    if plan.any_task and plan.cpu is None:
        yield must(EINVAL, "it is for no task and no CPU")
    if plan.cpu is not None and plan.cpu >= world.run.palette.cpus:
        yield must(EINVAL, "there is no such CPU")
    if plan.cpu == HOTPLUGGED and not world.knobs["online"]:
        yield must(ENODEV, "the CPU is off line") if plan.any_task else may(ENODEV)
        yield may(*OF_A_DRIVER)
    if plan.any_task and any(FLAGS[name].is_for_tasks for name in plan.flags):
        yield must(EINVAL, "it needs a task")
    if plan.task and plan.task not in world.cast.living:
        # An exec has given its id to another thread.
        is_taken = any(
            t.tid == world.tasks[plan.task].tid
            for t in map(world.tasks.get, world.cast.living)
            if t
        )
        if is_taken:
            world.known_until = taken.span.begin
        yield must(ESRCH, "its task has ended")
    if plan.cgroup in world.removed_cgroups:
        yield must(ENOENT, "its cgroup has been removed")
    if plan.cgroup and "trait:on a cgroup" not in world.run.palette.features:
        yield may(EBADF, EINVAL)


def _of_the_source(world: World, taken: Taken, plan: EventPlan) -> Iterator[Refusal]:
    source, palette, scenario = plan.counts, world.run.palette, world.run.scenario
    if source.may_be_refused or f"source:{plan.source}" not in palette.features:
        yield may(*OF_A_DRIVER)
    is_softwares = plan.source == "unknown-counter" and plan.source_attr["config"] == _SOFTWARE_PMU
    if is_softwares and not palette.is_at_least("6.5"):
        # Until 0d6d062ca27e no PMU had that number, so the CPU's took it for its cycles.
        world.known_until = taken.span.begin
        yield may(*OF_A_DRIVER)
    elif source.errors:
        yield Refusal(source.errors, source.flaw, bool(source.flaw))
    if plan.has_branches and not plan.is_counter:
        yield must(EOPNOTSUPP, "only a counter has branch stacks")
    if "use_clockid" in plan.flags and plan.clock not in NMI_SAFE_CLOCKS:
        is_in_an_nmi = plan.is_counter and palette.arch == "x86"
        yield must(EINVAL, "an NMI cannot read that clock") if is_in_an_nmi else may(EINVAL)
    optional = {*plan.user_registers, *plan.intr_registers} - {*palette.precise_registers}
    if not plan.is_counter and {"ssp", "vg"} & {*plan.user_registers, *plan.intr_registers}:
        yield may(EOPNOTSUPP, EINVAL)
    if plan.is_counter:
        yield from _of_a_counter(world, plan, has_optional_registers=bool(optional))
    if source.kind == "uprobe":
        others = {e.source for e in scenario.events if e.counts.aim == source.aim}
        if source.aim == Aim.UPROBE_AT_NOP and len(others) > 1:
            yield may(EINVAL)
        if palette.arch == "arm64" and 32 in _bits_in(world):
            yield may(EINVAL, EOPNOTSUPP)


def _of_a_breakpoint(world: World, taken: Taken, plan: EventPlan) -> Iterator[Refusal]:
    task = None if plan.any_task else world.tasks.get(plan.task or taken.step.by)
    rivals = [
        event
        for event in world.events.values()
        if event.plan.counts.kind == "breakpoint"
        # A signal that is on its way keeps its event.
        if not event.is_released or "sigtrap" in event.plan.flags
        if None in (plan.cpu, event.plan.cpu) or plan.cpu == event.plan.cpu
        if not task or any(copy.task in (None, task) for copy in event.copies)
    ]
    if len(rivals) + len(world.run.done("debug_task")) >= _SURE_BREAKPOINTS:
        yield may(ENOSPC)
    if plan.counts.is_for_cpus and "exclude_kernel" in plan.flags:
        yield must(EINVAL, "it excludes the kernel, whose memory it watches")
    # AArch32 has fewer lengths and places for a watchpoint, and its code may be Thumb.
    is_native = plan.source == "odd-watchpoint" or plan.counts.aim == Aim.INSTRUCTION
    if world.run.palette.arch == "arm64" and 32 in _bits_in(world) and is_native:
        yield may(EINVAL)


def _bits_in(world: World) -> set[int]:
    return {member.process.bits for member in world.cast.living.values()}


def _of_a_counter(
    world: World, plan: EventPlan, *, has_optional_registers: bool
) -> Iterator[Refusal]:
    palette, words = world.run.palette, world.run.scenario.branch_filter
    group = [e for e in world.run.scenario.group_of(plan) if e.is_counter]
    is_unusual = (
        any(FLAGS[name].troubles_counters for name in plan.flags)
        or (plan.precise and (plan.precise > 2 or not plan.period or has_optional_registers))
        or (plan.precise and ("precise" not in palette.capabilities or plan.counts.is_choosy))
        or (plan.has_branches and any(BRANCH_WORDS[word].may_be_refused for word in words))
        or (
            plan.has_branches
            and not (plan.period and any(BRANCH_WORDS[w].is_a_type for w in words))
        )
        or (plan.has_branches and "branch-stack" not in palette.capabilities)
        or (plan.has_branches and {"exclude_user", "exclude_kernel"} <= {*plan.flags})
        or len(group) > (1 if any(map(world.turns.is_choosy, group)) else _SURE_COUNTERS)
        or (0 < plan.period < 128 and "freq" not in plan.flags)
    )
    yield from [may(*OF_A_DRIVER)] * bool(is_unusual)
    if "exclude_idle" in plan.flags and palette.arch == "arm64":
        yield must(EOPNOTSUPP, "an Arm counter cannot tell the idle task")
    if plan.asks_to_be_read and plan.any_task:
        yield must(EINVAL, "only a task can read its own counter")


def _without_root(world: World, opener: Member, plan: EventPlan) -> Iterator[Refusal]:
    """What CAP_PERFMON does not allow."""
    if plan.counts.is_for_cpus:
        yield must(EPERM, "only root may watch the kernel's memory")
    if plan.counts.kind == "uprobe" and plan.counts.aim != Aim.TRACEPOINT:
        yield Refusal((EACCES,), "a uprobe takes root", world.run.palette.is_at_least("6.16"))
    target = world.cast.living.get(plan.task)
    if not target or target.process is opener.process:
        return
    if target.may_monitor and not opener.may_monitor:
        yield must(EACCES, "its task is another user's, or may do more")
    elif target.is_privileged and "sigtrap" in plan.flags:
        yield must(EACCES, "it would signal another user's task")


def _without_privilege(world: World, plan: EventPlan) -> Iterator[Refusal]:
    paranoid, flags = world.knobs["paranoid"], plan.flags
    added = MISTAKES[plan.mistake].adds.get("sample_type", 0) if plan.mistake else 0
    fields = {*plan.fields, *(field.name for field in SampleType if field & added)}
    words = world.run.scenario.branch_filter if plan.has_branches else ("u",)
    levels = {"u", "k", "hv"} & {*words} or {"hv"} - {"hv" * ("exclude_hv" in flags)}
    if paranoid > 1:
        if "exclude_kernel" not in flags or "PHYS_ADDR" in fields or levels - {"u"}:
            yield must(EACCES, "it would show the kernel")
        if "CALLCHAIN" in fields and "exclude_callchain_kernel" not in flags:
            is_sure = world.run.palette.is_at_least("7.3.8")
            yield Refusal((EACCES,), "it would show the kernel's callchain", is_sure)
    for name in flags:
        if (limit := FLAGS[name].paranoid) is not None and paranoid >= limit:
            is_sure = name == "namespaces" or world.run.palette.is_at_least("7.3.8")
            yield Refusal((EACCES,), f"{name} takes privilege", is_sure)
    if plan.any_task and paranoid > 0:
        yield must(EACCES, "a CPU's event takes privilege")
    # Where the CPU still has that bit, it would count the other thread of the core.
    if plan.source == "x86-raw" and plan.source_attr["config"] & _ANY_THREAD and paranoid > 0:
        yield may(EACCES)
    is_a_tracepoint = plan.counts.aim == Aim.TRACEPOINT
    if plan.counts.is_traced and not is_a_tracepoint:
        yield must(EACCES, "a probe takes privilege")
    if is_a_tracepoint and "RAW" in fields and paranoid > -1:
        # These show only the task's own data, and anybody may have that.
        is_its_own = plan.counts.kind == "uprobe" or plan.counts.target.startswith("raw_syscalls/")
        is_sure = plan.any_task or not is_its_own
        yield Refusal((EACCES, EPERM), "a tracepoint's raw data takes privilege", is_sure)


def _of_the_leader(
    world: World, taken: Taken, plan: EventPlan, leader: OpenEvent
) -> Iterator[Refusal]:
    task = None if plan.any_task else world.tasks.get(plan.task or taken.step.by)
    # The kernel lets related tasks trade their copies, so the first may be in any of them.
    if leader.first.is_gone or leader.has_children or leader.is_stranded:
        is_sure = all(copy.is_gone for copy in leader.copies) and bool(plan.joins)
        yield Refusal((ENODEV, EINVAL), "the leader's task has ended", is_sure)
    if "FD_OUTPUT" in plan.open_flags:
        yield from refusals_of_an_output(plan, task is leader.first.task, leader)
    if not plan.joins:
        return
    other = leader.plan
    differences = {
        "the leader is in another's group": leader.leader is not leader and not leader.is_stranded,
        "the leader is for another task": task is not leader.first.task
        and not (task and leader.has_children),
        "the leader is for another CPU": other.cpu != plan.cpu,
        "the leader is for another cgroup": bool(plan.cgroup) and other.cgroup != plan.cgroup,
        "the leader has another clock": _clock_of(other) != _clock_of(plan),
        "the leader is inherited otherwise": bool(task)
        and ("inherit" in other.flags) != ("inherit" in plan.flags),
        "that flag is for a leader": any(FLAGS[name].is_for_leaders for name in plan.flags),
    }
    yield from (must(EINVAL, why) for why, holds in differences.items() if holds)
    if other.cgroup != plan.cgroup:
        # The ABI does not say whose cgroup then counts.
        world.known_until = taken.span.begin
    if leader.is_stranded:
        yield Refusal((ENODEV, EINVAL), "hotplug has ended the leader")


def refusals_of_an_output(
    plan: EventPlan, has_its_task: bool, owner: OpenEvent
) -> Iterator[Refusal]:
    other = owner.plan
    reasons = {
        "the other event has no ring": not owner.ring,
        "the ring is another CPU's": other.cpu != plan.cpu,
        "the ring is another task's": other.cpu is None and not has_its_task,
        "the ring has another clock": _clock_of(other) != _clock_of(plan),
        "the ring runs the other way": ("write_backward" in other.flags)
        != ("write_backward" in plan.flags),
    }
    yield from (must(EINVAL, why) for why, holds in reasons.items() if holds)
    # Its copies would write to it from several CPUs at once.
    yield from [may(EINVAL)] * ("inherit" in plan.flags and plan.cpu is None)


def _clock_of(plan: EventPlan) -> str:
    return plan.clock if "use_clockid" in plan.flags else ""
