# SPDX-License-Identifier: GPL-2.0-only
"""The body of a PERF_RECORD_SAMPLE, whose fields depend on its event."""

import struct

from harness.samples.model import ABI_64, Branch, Event, Registers, Sample, SampleType
from harness.samples.registers import RegisterTable

_BRANCH_HW_INDEX, _BRANCH_COUNTERS = 1 << 17, 1 << 19
_FORMAT_TIMES, _FORMAT_PER_VALUE, _FORMAT_GROUP = 0b00011, 0b10100, 0b01000

# The fields that come first, in order: their struct codes, and the Sample attributes they fill.
_LEADING = (
    (SampleType.IDENTIFIER, "8x", ()),
    (SampleType.IP, "Q", ("ip",)),
    (SampleType.TID, "ii", ("pid", "tid")),
    (SampleType.TIME, "Q", ("time",)),
    (SampleType.ADDR, "Q", ("addr",)),
    (SampleType.ID, "8x", ()),
    (SampleType.STREAM_ID, "8x", ()),
    (SampleType.CPU, "I4x", ("cpu",)),
    (SampleType.PERIOD, "Q", ("period",)),
)
_WEIGHTS = SampleType.WEIGHT | SampleType.WEIGHT_STRUCT
_AFTER_STACK = SampleType.DATA_SRC | SampleType.TRANSACTION
_AFTER_INTR = (
    SampleType.PHYS_ADDR | SampleType.CGROUP | SampleType.DATA_PAGE_SIZE | SampleType.CODE_PAGE_SIZE
)


class BadRecord(Exception):
    """A record's content disagrees with its size or with the ABI."""


class Cursor:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.position = 0

    def take(self, size: int, what: str) -> bytes:
        if size > len(self.data) - self.position:
            left = len(self.data) - self.position
            raise BadRecord(f"its {what} would need {size} bytes, and {left} are left")
        self.position += size
        return self.data[self.position - size : self.position]

    def words(self, count: int, what: str) -> tuple[int, ...]:
        data = self.take(8 * count, what)
        return struct.unpack(f"<{count}Q", data)

    def word(self, what: str) -> int:
        return int.from_bytes(self.take(8, what), "little")

    def half_word(self, what: str) -> int:
        return int.from_bytes(self.take(4, what), "little")

    def require_aligned(self, what: str) -> None:
        if self.position % 8:
            raise BadRecord(f"its {what} is not padded to 8 bytes")

    def require_end(self) -> None:
        if left := len(self.data) - self.position:
            raise BadRecord(f"{left} bytes are left over after its last field")


class Layout:
    """What an event's attributes say about its samples. Sizes are in words of 8 bytes."""

    def __init__(self, event: Event, table: RegisterTable) -> None:
        wanted, counts = SampleType(event.sample_type), event.read_format
        self.leading = [flag for flag, _, _ in _LEADING if flag in wanted]
        self.counts_are_grouped = bool(counts & _FORMAT_GROUP)
        self.times = (counts & _FORMAT_TIMES).bit_count()
        self.words_per_count = 1 + (counts & _FORMAT_PER_VALUE).bit_count()
        self.has_hardware_index = bool(event.branch_sample_type & _BRANCH_HW_INDEX)
        self.has_branch_counters = bool(event.branch_sample_type & _BRANCH_COUNTERS)
        self.user_names = table.names(event.user_mask)
        self.after_stack = bool(wanted & _WEIGHTS) + (wanted & _AFTER_STACK).bit_count()
        self.intr_names = table.names(event.intr_mask)
        self.after_intr = (wanted & _AFTER_INTR).bit_count()


class SampleParser:
    def __init__(self, event: Event, table: RegisterTable) -> None:
        self.event = event
        self._layout = Layout(event, table)
        leading = [field for field in _LEADING if field[0] in self._layout.leading]
        self._leading = struct.Struct("<" + "".join(codes for _, codes, _ in leading))
        self._leading_names = [name for _, _, names in leading for name in names]
        self._wanted = {flag.name for flag in SampleType(event.sample_type)}

    def parse(self, offset: int, misc: int, body: bytes) -> Sample:
        cursor, wanted, layout = Cursor(body), self._wanted, self._layout
        leading = self._leading.unpack(cursor.take(self._leading.size, "leading fields"))
        sample = Sample(
            offset, self.event, misc, **dict(zip(self._leading_names, leading, strict=True))
        )
        if "READ" in wanted:
            sample.count = self._first_count(cursor)
        if "CALLCHAIN" in wanted:
            sample.callchain = cursor.words(cursor.word("callchain"), "callchain")
        if "RAW" in wanted:
            sample.raw = cursor.take(cursor.half_word("raw data"), "raw data")
            cursor.require_aligned("raw data")
        if "BRANCH_STACK" in wanted:
            sample.branches = self._branches(cursor)
        if "REGS_USER" in wanted:
            sample.user = _registers(cursor, layout.user_names, "user registers")
        if "STACK_USER" in wanted:
            sample.stack = _stack(cursor)
        cursor.take(8 * layout.after_stack, "weight and data source")
        if "REGS_INTR" in wanted:
            sample.intr = _registers(cursor, layout.intr_names, "interrupt registers")
        cursor.take(8 * layout.after_intr, "page fields")
        if "AUX" in wanted:
            cursor.take(cursor.word("AUX data"), "AUX data")
            cursor.require_aligned("AUX data")
        cursor.require_end()
        return sample

    def _first_count(self, cursor: Cursor) -> int | None:
        layout = self._layout
        values = cursor.word("counts") if layout.counts_are_grouped else 1
        words = cursor.words(layout.times + values * layout.words_per_count, "counts")
        return words[layout.times if layout.counts_are_grouped else 0] if values else None

    def _branches(self, cursor: Cursor) -> tuple[Branch, ...]:
        count = cursor.word("branch stack")
        if self._layout.has_hardware_index:
            cursor.word("branch stack's hardware index")
        entries = cursor.take(24 * count, f"branch stack of {count} entries")
        if self._layout.has_branch_counters:
            cursor.take(8 * count, "branch counters")
        return tuple(map(Branch._make, struct.iter_unpack("<3Q", entries)))


def _registers(cursor: Cursor, names: tuple[str, ...], what: str) -> Registers:
    abi = cursor.word(what)
    if abi > ABI_64:
        raise BadRecord(f"its {what} have the unknown ABI word {abi:#x}")
    values = dict(zip(names, cursor.words(len(names), what), strict=True)) if abi else {}
    return Registers(abi, values)


def _stack(cursor: Cursor) -> bytes:
    dump = cursor.take(cursor.word("stack dump"), "stack dump")
    cursor.require_aligned("stack dump")
    used = cursor.word("stack dump") if dump else 0
    if used > len(dump):
        raise BadRecord(f"its stack dump claims {used} of {len(dump)} bytes")
    return dump[:used]
