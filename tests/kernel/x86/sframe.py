# SPDX-License-Identifier: GPL-2.0-only
"""Where each field of an x86-64 program's SFrame table lies in its file.

The layout is that of version 3 (libsframe/doc/sframe-spec.texi in Binutils). Checks use it to see
which rows they reached and to damage single fields, never to work out a callchain.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import InputError

PT_LOAD, PT_GNU_STACK, PT_GNU_SFRAME = 1, 0x6474E551, 0x6474E554
FLAG_SORTED, FLAG_PCREL = 1, 4
INFO_REPEATS, INFO_SIGNAL = 0x10, 0x80

# Each layout gives its fields' sizes in bytes, in order.
_ELF_HEADER = {"before": 32, "phoff": 8, "between": 14, "phentsize": 2, "phnum": 2}
_SEGMENT = {"type": 4, "flags": 4, "offset": 8, "vaddr": 8, "paddr": 8, "filesz": 8, "memsz": 8}
_HEADER = {
    "magic": 2,
    "version": 1,
    "flags": 1,
    "abi": 1,
    "fp_offset": 1,
    "ra_offset": 1,
    "aux_size": 1,
    "functions": 4,
    "rows": 4,
    "rows_size": 4,
    "index_offset": 4,
    "rows_offset": 4,
}
_INDEX_ENTRY = {"start": 8, "size": 4, "rows_offset": 4}
_ATTRIBUTES = {"rows": 2, "info": 1, "type": 1, "repeat": 1}

# New bytes, by their offsets in the file.
Changes = dict[int, int]


@dataclass(frozen=True)
class Field:
    offset: int
    size: int
    value: int

    @property
    def end(self) -> int:
        return self.offset + self.size

    def set(self, value: int) -> Changes:
        """VALUE wraps around, so it may be negative."""
        return {self.offset + index: value >> 8 * index & 0xFF for index in range(self.size)}

    def add(self, amount: int) -> Changes:
        return self.set(self.value + amount)


@dataclass(frozen=True)
class Row:
    start: Field
    info: Field
    words: tuple[Field, ...]

    @property
    def end(self) -> int:
        return (self.words[-1] if self.words else self.info).end


@dataclass(frozen=True)
class Function:
    address: int
    index: dict[str, Field]
    attributes: dict[str, Field]
    rows: tuple[Row, ...]


class SframeTable:
    def __init__(self, path: Path) -> None:
        self._data = path.read_bytes()
        elf = self._fields(0, _ELF_HEADER)
        first, step = elf["phoff"].value, elf["phentsize"].value
        self.segments = [
            self._fields(first + n * step, _SEGMENT) for n in range(elf["phnum"].value)
        ]
        if not any(segment["type"].value == PT_GNU_SFRAME for segment in self.segments):
            raise InputError(f"{path} has no PT_GNU_SFRAME")
        self.segment = self.find_segment(PT_GNU_SFRAME)
        self.header = self._fields(self.segment["offset"].value, _HEADER)
        kind = tuple(self.header[name].value for name in ("magic", "version", "flags"))
        if kind != (0xDEE2, 3, FLAG_SORTED | FLAG_PCREL):
            raise InputError(f"{path} has no SFrame table of version 3, as the linker writes it")
        body = self.header["rows_offset"].end + self.header["aux_size"].value
        self.rows_start = body + self.header["rows_offset"].value
        index, step = body + self.header["index_offset"].value, sum(_INDEX_ENTRY.values())
        self.functions = [
            self._function(index + n * step) for n in range(self.header["functions"].value)
        ]

    def find_segment(self, kind: int, flags: int = 0) -> dict[str, Field]:
        """The first program header of that type that has all those flags."""
        of_kind = (segment for segment in self.segments if segment["type"].value == kind)
        return next(segment for segment in of_kind if segment["flags"].value & flags == flags)

    def function_at(self, address: int) -> Function:
        return next(f for f in self.functions if 0 <= address - f.address < f.index["size"].value)

    def _function(self, offset: int) -> Function:
        index = self._fields(offset, _INDEX_ENTRY)
        place = offset - self.segment["offset"].value + self.segment["vaddr"].value
        attributes = self._fields(self.rows_start + index["rows_offset"].value, _ATTRIBUTES)
        address = (place + index["start"].value) % 2**64
        return Function(address, index, attributes, tuple(self._rows(attributes)))

    def _rows(self, attributes: dict[str, Field]) -> Iterator[Row]:
        offset = attributes["repeat"].end
        for _ in range(attributes["rows"].value):
            start = self._field(offset, 1 << (attributes["info"].value & 0xF))
            info = self._field(start.end, 1)
            count, size = info.value >> 1 & 0xF, 1 << (info.value >> 5 & 3)
            row = Row(
                start, info, tuple(self._field(info.end + n * size, size) for n in range(count))
            )
            offset = row.end
            yield row

    def _fields(self, offset: int, layout: dict[str, int]) -> dict[str, Field]:
        fields = {}
        for name, size in layout.items():
            fields[name] = self._field(offset, size)
            offset += size
        return fields

    def _field(self, offset: int, size: int) -> Field:
        return Field(offset, size, int.from_bytes(self._data[offset : offset + size], "little"))
