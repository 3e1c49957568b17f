# SPDX-License-Identifier: GPL-2.0-only
"""Symbols and addresses of an ELF file."""

import contextlib
import functools
import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import NoteSection, SymbolTableSection
from elftools.elf.segments import Segment as ElfSegment

from harness.core.errors import InputError
from harness.core.symbols import Symbol, SymbolTable

_STT_FUNC = 2


@dataclass(frozen=True)
class Segment:
    address: int
    offset: int
    size: int


@contextlib.contextmanager
def reading_elf(path: Path, content: bytes | None = None) -> Iterator[ELFFile]:
    """pyelftools parses late, and meets damage with errors of almost any type."""
    try:
        with path.open("rb") if content is None else io.BytesIO(content) as file:
            yield ELFFile(file)
    except Exception as error:
        raise InputError(f"{path} is not a readable ELF file: {error}") from error


def segment_data(elf: ELFFile, segment: ElfSegment) -> bytes:
    if segment["p_offset"] + segment["p_filesz"] > elf.stream_len:
        raise ValueError("a segment runs past its end")
    return segment.data()


def _symbol_rows(elf: ELFFile, table: SymbolTableSection) -> Iterator[tuple[str, int, int, int]]:
    """Name, value, size and type. pyelftools' own iterator takes over a second for a vmlinux."""
    for section in (table, table.stringtable):
        if section["sh_offset"] + section["sh_size"] > elf.stream_len or section.compressed:
            raise ValueError("its symbol table is not whole")
    names, order = table.stringtable.data(), "<" if elf.little_endian else ">"
    is_wide = elf.elfclass == 64
    layout = order + ("IB3xQQ" if is_wide else "IIIB3x")
    for name, *fields in struct.iter_unpack(layout, table.data()):
        info, value, size = fields if is_wide else (fields[2], *fields[:2])
        yield names[name : names.index(0, name)].decode(errors="replace"), value, size, info & 0xF


class Elf:
    """A program's symbols and segments, as `load_elf` gives them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with reading_elf(path) as elf:
            self.machine: str = elf["e_machine"]
            self.bits: int = elf.elfclass
            self.interpreter: str | None = None
            self.needed: list[str] = []
            self.segments: list[Segment] = []
            for segment in elf.iter_segments():
                if segment["p_type"] == "PT_LOAD":
                    place = segment["p_vaddr"], segment["p_offset"], segment["p_filesz"]
                    self.segments.append(Segment(*place))
                elif segment["p_type"] == "PT_INTERP":
                    self.interpreter = segment_data(elf, segment).rstrip(b"\0").decode()
                elif isinstance(segment, DynamicSegment):
                    self.needed = [vars(tag)["needed"] for tag in segment.iter_tags("DT_NEEDED")]

    @functools.cached_property
    def symbols(self) -> dict[str, Symbol]:
        """By name. Each has an `address` and a `size`."""
        return {symbol.name: symbol for symbol in self._listed}

    @functools.cached_property
    def build_id(self) -> bytes:
        """Empty if the file has none."""
        with reading_elf(self.path) as elf:
            sections = (s for s in elf.iter_sections() if isinstance(s, NoteSection))
            notes = (note for section in sections for note in section.iter_notes())
            return b"".join(n["n_descdata"] for n in notes if n["n_type"] == "NT_GNU_BUILD_ID")

    @functools.cached_property
    def table(self) -> SymbolTable:
        """The symbols, for look-up by address."""
        return SymbolTable(self._listed)

    @functools.cached_property
    def _listed(self) -> list[Symbol]:
        found = []
        with reading_elf(self.path) as elf:
            for section in elf.iter_sections():
                if not isinstance(section, SymbolTableSection):
                    continue
                for name, address, size, kind in _symbol_rows(elf, section):
                    if not (address and name) or name.startswith("$"):
                        continue
                    if kind == _STT_FUNC and self.machine == "EM_ARM":
                        address &= ~1  # the Thumb bit
                    found.append(Symbol(address, size, name))
        return found

    def address(self, name: str) -> int:
        """Of a symbol, without the Thumb bit."""
        if name not in self.symbols:
            raise InputError(f"{self.path} has no symbol '{name}'")
        return self.symbols[name].address

    def extent(self, name: str) -> range:
        """The addresses of a function, or from the label NAME up to the label NAME_end."""
        start = self.address(name)
        return range(start, start + self.symbols[name].size) or range(
            start, self.address(f"{name}_end")
        )

    def file_offset(self, address: int) -> int:
        """Where in the file an address lies, as a uprobe needs it."""
        for segment in self.segments:
            if 0 <= address - segment.address < segment.size:
                return address - segment.address + segment.offset
        raise InputError(f"{self.path} loads nothing at {address:#x}")

    def address_of_offset(self, offset: int) -> int | None:
        """The reverse of `file_offset`."""
        for segment in self.segments:
            if 0 <= offset - segment.offset < segment.size:
                return offset - segment.offset + segment.address
        return None

    def describe(self, address: int) -> str:
        """NAME+0xOFFSET, or an empty string for an address outside the file."""
        is_loaded = any(0 <= address - s.address < s.size for s in self.segments)
        return self.table.describe(address) if is_loaded else ""


@functools.cache
def load_elf(path: Path) -> Elf:
    """For files that do not change, such as store entries."""
    return Elf(path)
