# SPDX-License-Identifier: GPL-2.0-only
"""The records that a scenario has drained from its rings."""

import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from harness.explore.abi.actions import MAPPINGS
from harness.explore.model.run import Run, Taken, Wrong
from harness.explore.scenario import EventPlan
from harness.samples.model import Sample
from harness.samples.records import BadRecord, SampleParser
from harness.samples.side_band import Record, parse_side_band

_HEADER, _SAMPLE = struct.Struct("<IHH"), 9
_HEADS, _PAGE, _WORD = struct.Struct("<3Q"), 4096, 2**64


@dataclass
class Written:
    """By one event."""

    # None stands for a malformed one.
    samples: list[Sample | None] = field(default_factory=list)
    others: list[Record] = field(default_factory=list)


@dataclass
class Drained:
    """All that came out of the mappings of one event."""

    owner: EventPlan
    last: Taken
    # By the event's name.
    written: dict[str, Written] = field(default_factory=lambda: defaultdict(Written))
    # There was one ring, and every record in it up to the last drain is here.
    is_whole: bool = True
    # It may have had no room for a record.
    was_full: bool = False
    was_overwritten: bool = False
    # The bytes that were written to it.
    head: int = 0
    complaints: list[Wrong] = field(default_factory=list)


def drained_rings(run: Run) -> Iterator[Drained]:
    drains: dict[str, list[Taken]] = defaultdict(list)
    for taken in run.done("drain"):
        drains[taken.step.event].append(taken)
    for name, own in drains.items():
        if name in run.events and all(taken.succeeded for taken in own):
            yield _Reader(run, run.scenario.event(name), own).drained


def largest_record(plan: EventPlan) -> int:
    registers = len(plan.user_registers) + len(plan.intr_registers)
    chain = 4200 if "CALLCHAIN" in plan.fields or "defer_output" in plan.flags else 0
    counts = 400 if "READ" in plan.fields or "inherit_stat" in plan.flags else 0
    dumps = plan.stack_bytes + plan.source_attr.get("aux_sample_size", 0)
    return 384 + 8 * registers + dumps + chain + counts + 1600 * plan.has_branches


class _Reader:
    def __init__(self, run: Run, owner: EventPlan, drains: list[Taken]) -> None:
        self.drained = drained = Drained(owner, drains[-1])
        self._run, mappings = run, run.done(*MAPPINGS, event=owner.name)
        mates = [plan for plan in run.scenario.ring_mates_of(owner) if plan.name in run.events]
        self._mates = {run.ids[plan.name]: plan for plan in mates}
        self._parsers = {
            plan.name: SampleParser(run.events[plan.name], run.palette.table) for plan in mates
        }
        self._largest = max(map(largest_record, mates))
        is_identified = all("IDENTIFIER" in e.fields and "sample_id_all" in e.flags for e in mates)
        drained.is_whole = len(mappings) == 1 and (is_identified or len(mates) == 1)
        drained.is_whole &= not any(_maps_anothers_ring(run, plan) for plan in mates)
        self._can_be_parsed = is_identified or len(mates) == 1
        if len(mappings) != 1 or _maps_anothers_ring(run, owner):
            return
        self._size = mappings[0].step.amount * _PAGE
        self._is_read_only = mappings[0].step.action == "map_read_only"
        drained.complaints += _retreats(owner, drains)
        # One that is not consumed has all that it still holds in the last look.
        for taken in drains if drains[-1].value else drains[-1:]:
            try:
                self._read(taken)
            except BadRecord as error:
                drained.is_whole = False
                drained.complaints.append(Wrong(str(error), owner, taken))
                return

    def _read(self, taken: Taken) -> None:
        drained, data = self.drained, taken.kept[_HEADS.size :]
        head, head_after, tail = _HEADS.unpack_from(taken.kept)
        is_backward = "write_backward" in drained.owner.flags
        used = (tail - head_after if is_backward else head_after - tail) % _WORD
        drained.head = -head % _WORD if is_backward else head
        drained.was_full |= used + self._largest > self._size
        if taken.value and (head - tail) % _WORD > self._size:
            ahead = (head - tail) % _WORD
            raise BadRecord(f"data_head is {ahead} bytes ahead of the tail, beyond the ring")
        is_overwritten = not taken.value and drained.was_full
        if is_overwritten:
            drained.is_whole = False
            drained.was_overwritten = self._is_read_only and bool(self._size)
            if not is_backward or head != head_after:
                return
        records = list(_framed(data, len(data) - self._largest * is_overwritten * 2))
        for offset, kind, misc, body in reversed(records) if is_backward else records:
            if self._can_be_parsed:
                self._parse(taken, tail + offset, kind, misc, body)

    def _parse(self, taken: Taken, offset: int, kind: int, misc: int, body: bytes) -> None:
        def malformed(why: object) -> str:
            return f"malformed record of type {kind} and {len(body) + _HEADER.size} bytes: {why}"

        identifier = int.from_bytes(body[:8] if kind == _SAMPLE else body[-8:], "little")
        plan = _writer(self._mates, identifier)
        if not plan:
            raise BadRecord(malformed(f"its identifier {identifier} is none of this ring's events"))
        own, parser = self.drained.written[plan.name], self._parsers[plan.name]
        try:
            if kind == _SAMPLE:
                own.samples.append(parser.parse(offset, misc, body))
            else:
                own.others.append(parse_side_band(kind, misc, body, parser.event))
        except BadRecord as error:
            if kind != _SAMPLE:
                raise BadRecord(malformed(error)) from None
            own.samples.append(None)
            self.drained.complaints.append(Wrong(malformed(error), plan, taken))


def _maps_anothers_ring(run: Run, plan: EventPlan) -> bool:
    """Older kernels allow that, and each of the two mappings then drains a part of the records."""
    is_redirected = "FD_OUTPUT" in plan.open_flags
    for taken in run.done("set_output", *MAPPINGS, event=plan.name):
        if taken.step.action == "set_output":
            is_redirected = bool(taken.step.other)
        elif is_redirected:
            return True
    return False


def _retreats(owner: EventPlan, drains: list[Taken]) -> Iterator[Wrong]:
    """Each drain looks at data_head twice. What has been published stays so."""
    sign, last, seen_by = -1 if "write_backward" in owner.flags else 1, 0, 0
    for taken in drains:
        heads = [sign * head % _WORD for head in _HEADS.unpack_from(taken.kept)[:2]]
        for before, after in pairwise([last * (seen_by <= taken.span.begin), *heads]):
            if after < before:
                yield Wrong(f"data_head went back by {before - after} bytes", owner, taken)
        last, seen_by = heads[1], taken.span.end


def _writer(mates: Mapping[int, EventPlan], identifier: int) -> EventPlan | None:
    return mates.get(identifier) if len(mates) > 1 else next(iter(mates.values()))


def _framed(data: bytes, end: int) -> Iterator[tuple[int, int, int, bytes]]:
    """The offset, type, flags and body of each record that starts before END."""
    offset = 0
    while offset < end:
        kind, misc, size = _HEADER.unpack(data[offset : offset + 8].ljust(8, b"\0"))
        if size < _HEADER.size or size % 8 or offset + size > len(data):
            why = "that is not a size which a record can have"
            raise BadRecord(f"malformed record of type {kind} and {size} bytes: {why}")
        yield offset, kind, misc, data[offset + _HEADER.size : offset + size]
        offset += size
