# SPDX-License-Identifier: GPL-2.0-only
"""The records that are not samples, field by field."""

import struct
from types import SimpleNamespace
from typing import Any

from harness.samples.model import Event, SampleType
from harness.samples.records import BadRecord, Cursor, read_counts

MMAP_BUILD_ID = 1 << 14
# The flags of an AUX record.
AUX_TRUNCATED, AUX_OVERWRITE = 1, 2
_MAPPING = "pid tid addr len pgoff"
# By type: the name, the fixed fields with their struct codes, and the name of a string after them.
_LAYOUTS = {
    1: ("MMAP", "iiQQQ", _MAPPING, "filename"),
    2: ("LOST", "QQ", "id lost", ""),
    3: ("COMM", "ii", "pid tid", "comm"),
    4: ("EXIT", "iiiiQ", "pid ppid tid ptid time", ""),
    5: ("THROTTLE", "QQQ", "time id stream_id", ""),
    6: ("UNTHROTTLE", "QQQ", "time id stream_id", ""),
    7: ("FORK", "iiiiQ", "pid ppid tid ptid time", ""),
    8: ("READ", "ii", "pid tid", ""),
    10: ("MMAP2", "iiQQQIIQQII", f"{_MAPPING} maj min ino ino_generation prot flags", "filename"),
    11: ("AUX", "QQQ", "aux_offset aux_size flags", ""),
    12: ("ITRACE_START", "ii", "pid tid", ""),
    13: ("LOST_SAMPLES", "Q", "lost", ""),
    14: ("SWITCH", "", "", ""),
    15: ("SWITCH_CPU_WIDE", "ii", "next_prev_pid next_prev_tid", ""),
    16: ("NAMESPACES", "iiQ", "pid tid nr_namespaces", ""),
    17: ("KSYMBOL", "QIHH", "addr len ksym_type flags", "name"),
    18: ("BPF_EVENT", "HHI8s", "type flags id tag", ""),
    19: ("CGROUP", "Q", "id", "path"),
    20: ("TEXT_POKE", "QHH", "addr old_len new_len", ""),
    22: ("CALLCHAIN_DEFERRED", "QQ", "cookie nr", ""),
}
_WITH_BUILD_ID = "iiQQQB3s20sII", f"{_MAPPING} build_id_size reserved build_id prot flags"
_SAMPLE_ID = (
    (SampleType.TID, "ii", "pid tid"),
    (SampleType.TIME, "Q", "time"),
    (SampleType.ID, "Q", "id"),
    (SampleType.STREAM_ID, "Q", "stream_id"),
    (SampleType.CPU, "I4x", "cpu"),
    (SampleType.IDENTIFIER, "Q", "identifier"),
)


class Record(SimpleNamespace):
    """`kind`, `misc`, and the header's fields. Those of sample_id are `sample_pid` and so on."""


def parse_side_band(number: int, misc: int, body: bytes, event: Event) -> Record:
    if number not in _LAYOUTS:
        raise BadRecord(f"its type is {number}, which the event did not ask for")
    kind, codes, names, string = _LAYOUTS[number]
    if kind == "MMAP2" and misc & MMAP_BUILD_ID:
        codes, names = _WITH_BUILD_ID
    cursor = Cursor(body)
    fields = _unpack(cursor, codes, names)
    if string:
        text = body[cursor.position :].partition(b"\0")[0]
        fields[string] = text.decode(errors="replace")
        if cursor.take(len(text) // 8 * 8 + 8, string)[len(text) :].strip(b"\0"):
            raise BadRecord(f"the padding after its {string} is not zero")
    fields |= _rest(kind, fields, cursor, event)
    for flag, codes, names in _SAMPLE_ID:
        if event.sample_id_all and event.sample_type & flag:
            fields |= {f"sample_{k}": v for k, v in _unpack(cursor, codes, names).items()}
    cursor.require_end()
    return Record(kind=kind, misc=misc, **fields)


def _unpack(cursor: Cursor, codes: str, names: str) -> dict[str, Any]:
    layout = struct.Struct(f"<{codes}")
    return dict(zip(names.split(), layout.unpack(cursor.take(layout.size, "fields")), strict=True))


def _rest(kind: str, fields: dict[str, Any], cursor: Cursor, event: Event) -> dict[str, Any]:
    if kind == "READ":
        return {"counts": read_counts(cursor, event.read_format)}
    if kind == "NAMESPACES":
        links = cursor.take(16 * fields["nr_namespaces"], "namespaces")
        return {"namespaces": list(struct.iter_unpack("<QQ", links))}
    if kind == "CALLCHAIN_DEFERRED":
        return {"ips": cursor.words(fields["nr"], "callchain")}
    if kind == "TEXT_POKE":
        texts = {name: cursor.take(fields[f"{name}_len"], "bytes") for name in ("old", "new")}
        cursor.take(-cursor.position % 8, "padding")
        return texts
    return {}
