# SPDX-License-Identifier: GPL-2.0-only
"""A program's ELF file, from which the host reads what a packet only points to."""

import functools
import itertools
import os
import re
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.relocation import RelocationSection

from harness.core.elf import Elf, reading_elf, segment_data
from harness.core.errors import InputError
from harness.core.symbols import source_places
from harness.inputs.targets import Abi
from harness.ubsan.values import BIT_INT, FLOAT, INTEGER, UNKNOWN, Type
from harness.ubsan.wire import IMAGE_ID_BYTES, Undecodable

# R_X86_64_RELATIVE and R_AARCH64_RELATIVE. The 32-bit ABIs keep the addend in place.
_RELATIVE = {"EM_X86_64": 8, "EM_AARCH64": 1027}


@dataclass(frozen=True)
class Location:
    file: str
    line: int
    column: int

    def __bool__(self) -> bool:
        return bool(self.file)

    def __str__(self) -> str:
        numbers = [self.line, self.column] if self.line else []
        name = self.file.removeprefix("./") or "<unknown>"
        return ":".join([name, *(str(number) for number in numbers if number)])


Field = Location | Type | int


class Image:
    """Addresses here are those of the file, before a loader has moved anything."""

    def __init__(self, path: Path, abi: Abi | None) -> None:
        self.elf = Elf(path)
        self.abi = abi
        self.word = self.elf.bits // 8
        self._segments: dict[range, bytes] = {}
        self._addends: dict[int, int] = {}
        self.id, self.header = b"", 0
        self._load()

    def _load(self) -> None:
        path = self.elf.path
        with reading_elf(path) as elf:
            for segment in elf.iter_segments("PT_LOAD"):
                start = segment["p_vaddr"]
                self._segments[range(start, start + segment["p_memsz"])] = segment_data(
                    elf, segment
                )
            for section in elf.iter_sections():
                if isinstance(section, RelocationSection) and section.is_RELA():
                    self._addends |= {
                        relocation["r_offset"]: relocation["r_addend"]
                        for relocation in section.iter_relocations()
                        if relocation["r_info_type"] == _RELATIVE.get(self.elf.machine)
                    }
        self.id, header = self.elf.build_id[:IMAGE_ID_BYTES], self.elf.address_of_offset(0)
        if len(self.id) < IMAGE_ID_BYTES or header is None:
            raise InputError(f"{path} must load its ELF header, and be linked with --build-id")
        self.header = header

    @functools.cached_property
    def clang_version(self) -> int:
        """The oldest that compiled a part of it, or 0."""
        found = re.findall(rb"clang version (\d+)\.", self.elf.path.read_bytes())
        return min(map(int, found), default=0)

    def fields(self, address: int, layout: str) -> list[Field]:
        """A C structure, described in the letters of kinds.h."""
        fields: list[Field] = []
        for letter in layout:
            size = {"B": 1, "I": 4}.get(letter, self.word)
            address += -address % size
            if letter == "L":
                fields.append(self.location(address))
                size += 8
            elif letter == "T":
                fields.append(self._type(self._pointer(address)))
            else:
                fields.append(self._number(address, size))
            address += size
        return fields

    def location(self, address: int) -> Location:
        name = self._pointer(address)
        line, column = (self._number(address + self.word + at, 4) for at in (0, 4))
        return Location(os.fsdecode(self._string(name)) if name else "", line, column)

    def frames(self, return_address: int) -> list[tuple[str, str]]:
        """Function and file:line of a call, then of those that it is inlined into."""
        call = self._call_before(return_address)
        if not (self.abi and self.elf.describe(call)):
            return []
        places = source_places(self.elf.path, self.abi.prefix, [call])[call]
        return [(place.function, str(place)) for place in places]

    def location_of_call(self, return_address: int) -> Location:
        """For a check with no static data."""
        frames = self.frames(return_address)
        file, _, line = frames[0][1].rpartition(":") if frames else ("", "", "")
        if not line.isdecimal():
            return Location("", 0, 0)
        return Location(file, int(line), self._column(self._call_before(return_address)))

    def _call_before(self, return_address: int) -> int:
        """One byte back is inside the call, once the Thumb bit is off."""
        return (return_address & ~1 if self.elf.machine == "EM_ARM" else return_address) - 1

    def _column(self, address: int) -> int:
        """addr2line does not print it."""
        with reading_elf(self.elf.path) as elf:
            dwarf = elf.get_dwarf_info()
            for table in filter(None, map(dwarf.line_program_for_CU, dwarf.iter_CUs())):
                rows = (entry.state for entry in table.get_entries() if entry.state)
                for row, following in itertools.pairwise(rows):
                    if not row.end_sequence and row.address <= address < following.address:
                        return int(row.column)
        return 0

    def _type(self, address: int) -> Type:
        kind, info = self._number(address, 2), self._number(address + 2, 2)
        text = self._string(address + 4)
        name = text.decode(errors="replace")
        if kind in (INTEGER, BIT_INT) and info < 64:
            bits, signed = 1 << (info >> 1), bool(info & 1)
            if kind == BIT_INT and signed:
                bits = self._number(address + 4 + len(text) + 1, 4)
            if bits:
                return Type(kind, bits, signed, name)
        if kind == FLOAT:
            on_x86 = self.elf.machine in ("EM_X86_64", "EM_386")
            is_x87 = on_x86 and info > 64 and "float128" not in name.lower()
            return Type(kind, 80 if is_x87 else info, True, name)
        if kind == UNKNOWN:
            return Type(kind, 0, False, name)
        raise Undecodable(f"there is no type at {address:#x}")

    def _pointer(self, address: int) -> int:
        return self._addends.get(address) or self._number(address, self.word)

    def _number(self, address: int, size: int) -> int:
        # Static data that is all zeros lies in .bss, past what the file holds of its segment.
        content, start = self._find(address, size)
        return int.from_bytes(content[start : start + size], "little")

    def _string(self, address: int) -> bytes:
        content, start = self._find(address, 1)
        if (end := content.find(0, start)) < 0:
            raise Undecodable(f"there is no string at {address:#x}")
        return content[start:end]

    def _find(self, address: int, size: int) -> tuple[bytes, int]:
        for extent, content in self._segments.items():
            if address in extent and address + size <= extent.stop:
                return content, address - extent.start
        raise Undecodable(f"{self.elf.path.name} has nothing at {address:#x}")
