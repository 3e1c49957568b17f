# SPDX-License-Identifier: GPL-2.0-only
"""The static data of a program for an NVIDIA GPU, whose driver places each variable."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

from harness.build.nvptx import STATICS
from harness.core.elf import reading_elf
from harness.ubsan.image import Image
from harness.ubsan.wire import IMAGE_ID_BYTES


class CubinImage(Image):
    """Addresses here are the GPU's. ADDRESSES is the table STATICS of the loaded program."""

    def __init__(self, path: Path, addresses: Sequence[int]) -> None:
        self._addresses = addresses
        super().__init__(path, None)

    def _load(self) -> None:
        self.id = hashlib.sha256(self.elf.path.read_bytes()).digest()[:IMAGE_ID_BYTES]
        with reading_elf(self.elf.path) as elf:
            symbols = _symbols(elf)
            (table,) = symbols.get_symbol_by_name(STATICS) or []
            pointers = _pointers(elf, table["st_shndx"])
            rows = range(table["st_value"], table["st_value"] + table["st_size"], self.word)
            listed = (pointers[row][0] for row in rows if row in pointers)
            places = dict(zip(listed, self._addresses, strict=False))
            initial = elf.get_section(table["st_shndx"]).data()
            for number, address in places.items():
                symbol = symbols.get_symbol(number)
                start, size = symbol["st_value"], symbol["st_size"]
                # A variable of only zeros is in another section.
                has_content = symbol["st_shndx"] == table["st_shndx"]
                content = initial[start : start + size] if has_content else b""
                self._segments[range(address, address + size)] = content
                for offset in range(0, len(content), self.word):
                    target, addend = pointers.get(start + offset, (0, 0))
                    if target in places:
                        self._addends[address + offset] = places[target] + addend


def _symbols(elf: ELFFile) -> SymbolTableSection:
    section = elf.get_section_by_name(".symtab")
    assert isinstance(section, SymbolTableSection)
    return section


def _pointers(elf: ELFFile, section_number: int) -> dict[int, tuple[int, int]]:
    """By its offset in the section, each pointer's symbol and addend."""
    return {
        relocation["r_offset"]: (relocation["r_info_sym"], relocation.entry.get("r_addend", 0))
        for section in elf.iter_sections()
        if isinstance(section, RelocationSection) and section["sh_info"] == section_number
        for relocation in section.iter_relocations()
    }
