# SPDX-License-Identifier: GPL-2.0-only
"""An event's side-band records, against its attributes and against what the scenario did."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from harness.explore.abi.attributes import FLAGS
from harness.explore.abi.header import UNASKED_RECORDS
from harness.explore.model.happenings import SUPERVISOR, Happening
from harness.explore.model.record_fields import (
    COMM_EXEC,
    DEAD,
    MMAP_DATA,
    SWITCH_OUT,
    SWITCH_OUT_PREEMPT,
)
from harness.explore.model.run import Run
from harness.explore.model.spans import NEVER, Bounds, Span
from harness.explore.model.state import OpenEvent
from harness.explore.model.world import World
from harness.explore.scenario import EventPlan
from harness.samples.model import is_kernel_address
from harness.samples.side_band import MMAP_BUILD_ID, Record

# Each of these for one of the scenario's tasks comes from one of its steps.
_ALL_FORESEEN = ("FORK", "EXIT", "COMM", "NAMESPACES")
_NAMESPACES = 7
_PROGRAM = "/scenario"
# The second stands for a name for which there was no memory.
_HAVE_BUILD_IDS = _PROGRAM, "//enomem"


def wrong_fields(run: Run, plan: EventPlan, records: Sequence[Record]) -> Iterator[str]:
    """What holds whatever raced."""
    asked, own_id = _kinds_asked_for(plan), run.ids[plan.name]
    for record in records:
        kind = record.kind
        if kind not in asked:
            yield f"the event did not ask for {kind} records"
        expected = {"sample_id": own_id, "sample_identifier": own_id}
        if kind in ("THROTTLE", "UNTHROTTLE", "LOST"):
            expected["id"] = own_id
        if plan.cpu is not None and kind not in ("READ", "CALLCHAIN_DEFERRED", *UNASKED_RECORDS):
            expected["sample_cpu"] = plan.cpu
        for name, value in expected.items():
            if (got := getattr(record, name, value)) != value:
                yield f"the {kind} record's {name}: expected {value}, got {got}"
        if kind == "READ" and record.counts.ids and own_id not in record.counts.ids:
            yield f"the READ record lacks its own event's id {own_id}"
        if kind == "NAMESPACES" and record.nr_namespaces < _NAMESPACES:
            yield f"the NAMESPACES record has only {record.nr_namespaces} of them"
        # A BPF program for whose compilation there was no memory has no text of its own.
        if kind == "KSYMBOL" and not (
            (record.len or run.has_lacked_memory) and is_kernel_address(record.addr)
        ):
            yield "the KSYMBOL record is for none of the kernel's text"
        if (
            kind == "SWITCH_CPU_WIDE"
            and record.next_prev_tid == getattr(record, "sample_tid", -1) == 0
        ):
            yield "the SWITCH_CPU_WIDE record has the idle task's id on both sides"
        if kind.startswith("MMAP"):
            if record.misc & MMAP_BUILD_ID and not record.filename.startswith(_HAVE_BUILD_IDS):
                yield f"the {kind} record has a build id, and its memory is of no program"
            wanted = ("mmap_data",) if record.misc & MMAP_DATA else ("mmap", "mmap2")
            if not {*wanted} & {*plan.flags}:
                yield f"the event did not ask for such {kind} records"
            if record.misc & MMAP_BUILD_ID and not (kind == "MMAP2" and "build_id" in plan.flags):
                yield f"the {kind} record has a build id that was not asked for"
            is_due = kind == "MMAP2" and "build_id" in plan.flags and not run.forced
            if is_due and record.filename.startswith(_PROGRAM) and not record.misc & MMAP_BUILD_ID:
                yield "the MMAP2 record lacks its program's build id"


def _kinds_asked_for(plan: EventPlan) -> set[str]:
    kinds = {*UNASKED_RECORDS, *(kind for name in plan.flags for kind in FLAGS[name].records)}
    kinds |= {"AUX", "ITRACE_START"} if plan.source == "trace" else set()
    kinds.discard("SWITCH" if plan.any_task else "SWITCH_CPU_WIDE")
    return kinds - {"MMAP"} | {"MMAP2"} if "mmap2" in plan.flags else kinds


def wrong_records(
    world: World,
    event: OpenEvent,
    records: Sequence[Record],
    happenings: Sequence[Happening],
    delivered: Sequence[Span],
) -> Iterator[str]:
    """DELIVERED is when its records surely reached those that were drained."""
    name = event.plan.name
    tids = {tid for task in world.tasks.values() for tid in (task.tid, task.pid)}
    tids |= {each.value for each in world.run.done("thread")}
    alike: dict[tuple[object, ...], list[Happening]] = {}
    for happening in happenings:
        alike.setdefault((happening.kind, *happening.key.items()), []).append(happening)
    claimed: set[int] = set()
    for own in alike.values():
        kind, key = own[0].kind, own[0].key
        found = [r for r in records if r.kind.removesuffix("2") == kind and _has(r, key)]
        claimed.update(map(id, found))
        least = sum(bool(h.audience.get(name)) and h.during.span.is_within(delivered) for h in own)
        most = sum(name in each.audience for each in own) if kind in _ALL_FORESEEN else NEVER
        if complaint := Bounds(least, most).complaint(f"the number of {kind} records", len(found)):
            yield f"{complaint}\n{world.run.tell(own[0].during)}"
        for record in found if len(own) == 1 else ():
            yield from _differences(record, own[0].fields)
    for record in records:
        if record.kind in _ALL_FORESEEN and id(record) not in claimed:
            if record.tid in tids:
                yield f"no step has brought about this {record.kind} record\n{record}"
            elif not event.plan.any_task:
                yield f"the {record.kind} record is of a task that the event does not watch"
    yield from _wrong_last_counts(world, event, records)
    if "context_switch" in event.plan.flags:
        yield from _wrong_switches(world, event, records, delivered)


def _wrong_last_counts(world: World, event: OpenEvent, records: Sequence[Record]) -> Iterator[str]:
    """With inherit_stat, a task's count goes with it when it trades its copy."""
    run, reads = world.run, [record for record in records if record.kind == "READ"]
    if not reads or "GROUP" in event.plan.read_format or run.done("exec", "reset"):
        return
    copies = {copy.task.tid: copy for copy in event.copies if copy.task}
    for record in (each for each in reads if each.tid in copies):
        copy = copies[record.tid]
        if copy.is_gone and world.known_until == NEVER:
            bounds, got = world.meter.count_of(copy, world.events), record.counts.values[0]
            yield from filter(None, [bounds.complaint("a READ record's count", got)])


def _has(record: Record, key: Mapping[str, object]) -> bool:
    return all(getattr(record, name, value) == value for name, value in key.items())


def _differences(record: Record, fields: Mapping[str, object]) -> Iterator[str]:
    for name, value in fields.items():
        if name == "misc":
            if record.misc & COMM_EXEC != value:
                yield f"the COMM record {'lacks' if value else 'has'} PERF_RECORD_MISC_COMM_EXEC"
        # A parent is known only for as long as its child has not been reaped.
        elif (got := getattr(record, name, value)) != value and (value, got) != (SUPERVISOR, 0):
            yield f"the {record.kind} record's {name}: expected {value}, got {got}"


def _wrong_switches(
    world: World, event: OpenEvent, records: Sequence[Record], delivered: Sequence[Span]
) -> Iterator[str]:
    switches = [record for record in records if record.kind.startswith("SWITCH")]
    outs = sum(bool(record.misc & SWITCH_OUT) for record in switches)
    least = sum(world.presence.switches(copy, delivered, surely=True) for copy in event.copies)
    stays = world.run.history.of_cpu.values()
    for name, got in (("out", outs), ("in", len(switches) - outs)):
        # Each copy may be switched out first, or in last.
        bounds = Bounds(
            max(0, least - len(event.copies) * len(delivered) * 2), sum(map(len, stays))
        )
        if not event.plan.cgroup and (
            complaint := bounds.complaint(f"the records of a switch {name}", got)
        ):
            yield complaint
    asleep = sum(
        record.misc & (SWITCH_OUT | SWITCH_OUT_PREEMPT) == SWITCH_OUT for record in switches
    )
    sleeps = Bounds(sum(world.presence.sleeps(copy, delivered) for copy in event.copies), NEVER)
    yield from filter(None, [sleeps.complaint("the records of a switch out to sleep", asleep)])
    is_unbroken = len(delivered) == 1 and len(event.first.listens.spans(surely=False)) == 1
    if not (event.plan.any_task and is_unbroken) or event.plan.cgroup:
        return
    for old, new in pairwise(switches):
        said, came = old.next_prev_tid, getattr(new, "sample_tid", DEAD)
        if (
            old.misc & SWITCH_OUT
            and not new.misc & SWITCH_OUT
            and said != came
            and DEAD not in (said, came)
        ):
            yield f"the next task of a switch: expected {came}, got {said}"
