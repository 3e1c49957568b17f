# SPDX-License-Identifier: GPL-2.0-only
"""The records in a ring that one or more of a scenario's events write to."""

import struct
from collections.abc import Mapping
from typing import NamedTuple

from harness.samples.model import Event, Sample
from harness.samples.records import BadRecord, Cursor, SampleParser
from harness.samples.registers import RegisterTable
from harness.samples.side_band import Record, parse_side_band

_HEADER, _SAMPLE = struct.Struct("<IHH"), 9


class Written(NamedTuple):
    # None stands for a malformed one.
    samples: list[Sample | None]
    others: list[Record]
    # What is wrong with each of those.
    complaints: list[str]


def records_in(
    data: bytes, events: Mapping[int, Event], table: RegisterTable
) -> dict[int, Written]:
    """EVENTS, and what each wrote, go by their ids. Raises BadRecord where it cannot go on."""
    parsers = {number: SampleParser(event, table) for number, event in events.items()}
    cursor, written = Cursor(data), {number: Written([], [], []) for number in events}
    while (offset := cursor.position) < len(data):
        kind, misc, size = _HEADER.unpack(cursor.take(_HEADER.size, "header"))
        own = None
        try:
            if size < _HEADER.size or size % 8:
                raise BadRecord("that is not a size which a record can have")
            body = cursor.take(size - _HEADER.size, "body")
            identifier = int.from_bytes(body[:8] if kind == _SAMPLE else body[-8:], "little")
            parser = parsers.get(identifier) if len(parsers) > 1 else next(iter(parsers.values()))
            if not parser:
                raise BadRecord(f"its identifier {identifier} is none of this ring's events")
            own = written[parser.event.ids[0]]
            if kind == _SAMPLE:
                own.samples.append(parser.parse(offset, misc, body))
            else:
                own.others.append(parse_side_band(kind, misc, body, parser.event))
        except BadRecord as error:
            complaint = f"malformed record of type {kind} and {size} bytes: {error}"
            if not (own and kind == _SAMPLE):
                raise BadRecord(complaint) from None
            own.samples.append(None)
            own.complaints.append(complaint)
    return written
