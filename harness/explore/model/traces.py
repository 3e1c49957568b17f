# SPDX-License-Identifier: GPL-2.0-only
"""What a scenario's traces and their AUX records must hold."""

import struct
from collections.abc import Iterator, Sequence

from harness.explore.model.rings import Drained
from harness.explore.model.run import Run, Taken, Wrong
from harness.explore.scenario import EventPlan
from harness.samples.model import Sample, is_kernel_address
from harness.samples.records import BadRecord
from harness.samples.side_band import AUX_OVERWRITE, AUX_TRUNCATED, Record
from harness.samples.trace import WITH_AN_IP, Packet, from_first_psb, packets_in

# As in images/explore/units.h.
_HEAD_AND_TAIL, _RANGE = struct.Struct("<2Q"), struct.Struct("<2Q")
_PAGE = 4096
_LOOKS = ("read_counts", "poll", "drain", "drain_trace", "read_page", "get_id")
_SET_UP = ["open", "map", "map_trace", "enable", "disable"]
_PLAIN_FLAGS = {"disabled", "exclude_kernel", "exclude_hv", "sample_id_all", "comm", "mmap"}


def wrong_traces(run: Run, rings: Sequence[Drained]) -> Iterator[Wrong]:
    """What holds whatever raced, and more where nothing did."""
    for ring in rings:
        for name, written in ring.written.items():
            plan = run.scenario.event(name)
            texts = (text for each in written.samples if each for text in _of_a_sample(plan, each))
            yield from (Wrong(text, plan) for text in dict.fromkeys(texts))
    for plan in (each for each in run.scenario.events if each.source == "trace"):
        mappings = run.done("map", "map_read_only", "map_trace", "map_aux", event=plan.name)
        is_shared = run.scenario.ring_mates_of(plan) != [plan]
        if [each.step.action for each in mappings] == ["map", "map_trace"] and not is_shared:
            own = next((ring for ring in rings if ring.owner == plan), None)
            yield from (Wrong(text, plan) for text in _of_a_trace(run, plan, mappings[1], own))


def _of_a_sample(plan: EventPlan, sample: Sample) -> Iterator[str]:
    asked = plan.source_attr.get("aux_sample_size", 0) // 8 * 8
    size = len(sample.aux)
    # It is cut to the AUX ring, and to what a record can hold.
    if size > asked or (size not in (0, asked) and size % _PAGE and not plan.stack_bytes):
        yield f"a sample's AUX data: expected {asked} bytes, got {size}"
    try:
        packets_in(from_first_psb(sample.aux), may_be_cut=True)
    except BadRecord as error:
        yield f"a sample's AUX data is malformed: {error}"


def _of_a_trace(run: Run, plan: EventPlan, mapping: Taken, ring: Drained | None) -> Iterator[str]:
    size, is_overwritten = mapping.step.amount * _PAGE, bool(mapping.step.how)
    has_all = ring and ring.is_whole and not (ring.was_full or run.done("pause_output"))
    others = ring.written[plan.name].others if ring else []
    records = [record for record in others if record.kind == "AUX"]
    if any(bool(record.flags & AUX_OVERWRITE) != is_overwritten for record in records):
        yield "an AUX record is wrong about whether its ring is overwritten"
    if is_overwritten:
        return
    yield from _gaps(records) if has_all else ()
    trace = b""
    for drain in run.done("drain_trace", event=plan.name):
        head, tail = _HEAD_AND_TAIL.unpack_from(drain.kept)
        if not 0 <= head - tail <= size:
            yield f"aux_head is {head - tail} bytes ahead of the tail, beyond the ring"
            return
        trace = trace[:tail] + drain.kept[_HEAD_AND_TAIL.size :]
    cuts = [each.aux_offset + each.aux_size for each in records if each.flags & AUX_TRUNCATED]
    # The ring may have filled up since the last record that came.
    told = max((each.aux_offset + each.aux_size for each in records), default=0)
    try:
        packets = packets_in(trace[: min([*cuts, told]) if has_all else _PAGE], may_be_cut=True)
    except BadRecord as error:
        yield f"the AUX data is malformed: {error}"
        return
    yield from _wrong_places(run, plan, mapping, packets)
    laps = _laps_due(run, plan, ring) if has_all and not cuts else 0
    if (taken := packets.count(Packet("TNT", 1))) < laps:
        yield f"the branches taken in the trace: expected at least {laps}, got {taken}"


def _gaps(records: Sequence[Record]) -> Iterator[str]:
    end = 0
    for record in records:
        if record.aux_offset != end:
            yield f"an AUX record's offset: expected {end}, got {record.aux_offset}"
            return
        end += record.aux_size


def _wrong_places(
    run: Run, plan: EventPlan, mapping: Taken, packets: Sequence[Packet]
) -> Iterator[str]:
    places = [each for each in packets if each.kind in WITH_AN_IP.values() and each.value]
    modes = {"kernel" if is_kernel_address(each.value or 0) else "user" for each in places}
    for mode in (mode for mode in modes if f"exclude_{mode}" in plan.flags):
        yield f"the trace has an address of {mode} mode, which its event excludes"
    filters = run.done("filter_trace", event=plan.name)
    is_early = [each.step.how for each in filters] == ["hold"] and filters[
        0
    ].number < mapping.number
    if is_early and run.is_unhurried:
        code = range(*_RANGE.unpack(filters[0].kept))
        if any(each.kind == "PGE" and each.value not in code for each in places):
            yield "the trace has code from outside its filter"


def _laps_due(run: Run, plan: EventPlan, ring: Drained | None) -> int:
    """Of a plain trace, which is enabled once, and drained after it is disabled."""
    own = [each for each in run.taken if each.step.event == plan.name]
    changes = [each for each in own if each.step.action not in _LOOKS]
    changes = [
        each for each in changes if (each.step.action, each.step.how) != ("filter_trace", "hold")
    ]
    is_plain = (
        run.is_unhurried
        and [each.step.action for each in changes if each.succeeded] == _SET_UP
        and "disabled" in plan.flags
        and {*plan.flags} <= _PLAIN_FLAGS
        and not (plan.any_task or plan.cpu is not None or run.scenario.group_of(plan)[1:])
        and not (plan.source_attr.get("aux_action") or plan.source_attr.get("config") == 1)
        and not run.scenario.does(["exec", "disable_all", "enable_all"])
    )
    drains = run.done("drain_trace", event=plan.name)
    if not (is_plain and ring and drains):
        return 0
    *_, start, stop = (each.number for each in changes if each.succeeded)
    task, is_seen = run.scenario.task_of(plan), min(drains[-1].number, ring.last.number) > stop
    holds = [
        each for each in run.done("hold") if each.step.by == task and start < each.number < stop
    ]
    return sum(max(0, each.step.amount - 1) for each in holds) * is_seen
