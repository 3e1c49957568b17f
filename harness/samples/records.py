# SPDX-License-Identifier: GPL-2.0-only
"""The body of a PERF_RECORD_SAMPLE, whose fields depend on its event."""

import struct

from harness.samples.model import (
    ABI_64,
    ABI_SIMD,
    Branch,
    Counts,
    Event,
    ReadFormat,
    Registers,
    Sample,
    SampleType,
    Vectors,
)
from harness.samples.registers import RegisterTable
from harness.samples.simd import COUNTS, expected_counts, widths_by_name

_BRANCH_HW_INDEX, BRANCH_COUNTERS = 1 << 17, 1 << 19

# The fields that come first, in order: their struct codes, and the Sample attributes they fill.
_LEADING = (
    (SampleType.IDENTIFIER, "Q", ("identifier",)),
    (SampleType.IP, "Q", ("ip",)),
    (SampleType.TID, "ii", ("pid", "tid")),
    (SampleType.TIME, "Q", ("time",)),
    (SampleType.ADDR, "Q", ("addr",)),
    (SampleType.ID, "Q", ("id",)),
    (SampleType.STREAM_ID, "Q", ("stream_id",)),
    (SampleType.CPU, "I4x", ("cpu",)),
    (SampleType.PERIOD, "Q", ("period",)),
)
# Fields of one word each, by the Sample attribute that they fill.
_AFTER_STACK = {
    "weight": SampleType.WEIGHT | SampleType.WEIGHT_STRUCT,
    "data_src": SampleType.DATA_SRC,
    "transaction": SampleType.TRANSACTION,
}
_AFTER_INTR = {
    "phys_addr": SampleType.PHYS_ADDR,
    "cgroup": SampleType.CGROUP,
    "data_page_size": SampleType.DATA_PAGE_SIZE,
    "code_page_size": SampleType.CODE_PAGE_SIZE,
}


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
        self.counts_are_grouped = bool(counts & ReadFormat.GROUP)
        self.times = (counts & (ReadFormat.ENABLED | ReadFormat.RUNNING)).bit_count()
        self.words_per_count = 1 + (counts & (ReadFormat.ID | ReadFormat.LOST)).bit_count()
        self.has_hardware_index = bool(event.branch_sample_type & _BRANCH_HW_INDEX)
        self.has_branch_counters = bool(event.branch_sample_type & BRANCH_COUNTERS)
        self.user_names = table.names(event.user_mask, simd=event.user_vectors is not None)
        self.names_after_stack = [name for name, flag in _AFTER_STACK.items() if wanted & flag]
        self.intr_names = table.names(event.intr_mask, simd=event.intr_vectors is not None)
        self.names_after_intr = [name for name, flag in _AFTER_INTR.items() if wanted & flag]


class SampleParser:
    def __init__(self, event: Event, table: RegisterTable) -> None:
        self.event = event
        self._layout = Layout(event, table)
        leading = [field for field in _LEADING if field[0] in self._layout.leading]
        self._leading = struct.Struct("<" + "".join(codes for _, codes, _ in leading))
        self._leading_names = [name for _, _, names in leading for name in names]
        self._wanted = {flag.name for flag in SampleType(event.sample_type)}

    def cpu_of(self, body: bytes) -> int:
        """Without parsing the rest."""
        at = 8 * self._layout.leading.index(SampleType.CPU)
        return int.from_bytes(body[at : at + 4], "little")

    def parse(self, offset: int, misc: int, body: bytes) -> Sample:
        cursor, wanted, layout = Cursor(body), self._wanted, self._layout
        leading = self._leading.unpack(cursor.take(self._leading.size, "leading fields"))
        sample = Sample(
            offset, self.event, misc, **dict(zip(self._leading_names, leading, strict=True))
        )
        if "READ" in wanted:
            sample.counts = read_counts(cursor, self.event.read_format)
            sample.count = next(iter(sample.counts.values), None)
        if "CALLCHAIN" in wanted:
            sample.callchain = cursor.words(cursor.word("callchain"), "callchain")
        if "RAW" in wanted:
            sample.raw = cursor.take(cursor.half_word("raw data"), "raw data")
            cursor.require_aligned("raw data")
        if "BRANCH_STACK" in wanted:
            self._read_branches(cursor, sample)
        if "REGS_USER" in wanted:
            sample.user = _registers(
                cursor, layout.user_names, self.event.user_vectors, "user registers"
            )
        if "STACK_USER" in wanted:
            sample.stack = _stack(cursor)
        for name in layout.names_after_stack:
            setattr(sample, name, cursor.word("weight and data source"))
        if "REGS_INTR" in wanted:
            sample.intr = _registers(
                cursor, layout.intr_names, self.event.intr_vectors, "interrupt registers"
            )
        for name in layout.names_after_intr:
            setattr(sample, name, cursor.word("page fields"))
        if "AUX" in wanted:
            sample.aux = cursor.take(cursor.word("AUX data"), "AUX data")
            cursor.require_aligned("AUX data")
        cursor.require_end()
        return sample

    def _read_branches(self, cursor: Cursor, sample: Sample) -> None:
        count = cursor.word("branch stack")
        if self._layout.has_hardware_index:
            sample.branch_index = cursor.word("branch stack's hardware index")
        entries = cursor.take(24 * count, f"branch stack of {count} entries")
        if self._layout.has_branch_counters:
            cursor.take(8 * count, "branch counters")
        sample.branches = tuple(map(Branch._make, struct.iter_unpack("<3Q", entries)))


def read_counts(cursor: Cursor, read_format: int) -> Counts:
    wanted, first = ReadFormat(read_format & 0x1F), cursor.word("counts")
    enabled = cursor.word("counts") if wanted & ReadFormat.ENABLED else None
    running = cursor.word("counts") if wanted & ReadFormat.RUNNING else None
    width = 1 + (wanted & (ReadFormat.ID | ReadFormat.LOST)).bit_count()
    if wanted & ReadFormat.GROUP:
        words = list(cursor.words(first * width, "counts"))
    else:
        words = [first, *cursor.words(width - 1, "counts")]
    ids = words[1::width] if wanted & ReadFormat.ID else []
    lost = words[width - 1 :: width] if wanted & ReadFormat.LOST else []
    return Counts(words[::width], enabled, running, ids, lost)


def _registers(
    cursor: Cursor, names: tuple[str, ...], vectors: Vectors | None, what: str
) -> Registers:
    word = cursor.word(what)
    if not word:
        return Registers(word, {})
    abi = word ^ ABI_SIMD if vectors else word
    if not 0 < abi <= ABI_64:
        raise BadRecord(f"its {what} have the unknown ABI word {word:#x}")
    values = dict(zip(names, cursor.words(len(names), what), strict=True))
    return Registers(abi, values | _vectors(cursor, vectors, what) if vectors else values)


def _vectors(cursor: Cursor, vectors: Vectors, what: str) -> dict[str, int]:
    counts = cursor.words(COUNTS, what)
    pairs = zip(expected_counts(vectors), counts, strict=True)
    if any(expected not in (None, count) for expected, count in pairs):
        raise BadRecord(f"its {what} have other vectors than were asked for: {counts}")
    return {
        name: int.from_bytes(cursor.take(8 * width, what), "little")
        for name, width in widths_by_name(vectors).items()
    }


def _stack(cursor: Cursor) -> bytes:
    dump = cursor.take(cursor.word("stack dump"), "stack dump")
    cursor.require_aligned("stack dump")
    used = cursor.word("stack dump") if dump else 0
    if used > len(dump):
        raise BadRecord(f"its stack dump claims {used} of {len(dump)} bytes")
    return dump[:used]
