# SPDX-License-Identifier: GPL-2.0-only
"""Names, address ranges and source lines, from an ELF file or from a kernel's kallsyms."""

import bisect
import functools
import itertools
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from harness.core.process import Argv, capture

# Kbuild compiles in a folder directly below the source.
_BUILD_FOLDER = re.compile(r".*/\.build/(\.\./|\./)?|^\.\./")


@dataclass(frozen=True, order=True)
class Symbol:
    address: int
    size: int
    name: str


class SymbolTable:
    def __init__(self, symbols: Iterable[Symbol]) -> None:
        self._symbols = sorted(symbols, key=lambda s: (s.address, s.size, s.name))
        self._addresses = [symbol.address for symbol in self._symbols]
        self._matches: dict[str, list[str]] = {}

    @classmethod
    def from_kallsyms(cls, text: str) -> Self:
        """kallsyms gives no sizes, so each symbol reaches to the next."""
        rows = [(int(row[0], 16), row[2]) for row in map(str.split, text.splitlines())]
        starts = sorted({address for address, _ in rows})
        ends = dict(itertools.pairwise(starts))
        return cls(
            Symbol(address, ends.get(address, address) - address, name) for address, name in rows
        )

    def moved(self, distance: int) -> "SymbolTable":
        if not distance:
            return self
        return SymbolTable(Symbol(s.address + distance, s.size, s.name) for s in self._symbols)

    def named(self, name: str) -> list[Symbol]:
        """Static functions can share a name."""
        return self._by_name.get(name, [])

    def matching(self, pattern: str) -> dict[str, range]:
        """The addresses of each symbol whose whole name matches."""
        if pattern not in self._matches:
            self._matches[pattern] = list(filter(re.compile(pattern).fullmatch, self._by_name))
        found = (self._by_name[name][-1] for name in self._matches[pattern])
        return {
            symbol.name: range(symbol.address, symbol.address + symbol.size) for symbol in found
        }

    def only(self, pattern: str) -> "SymbolTable":
        """Those whose whole name matches. It is quicker to search these for many patterns."""
        return SymbolTable(s for name in self.matching(pattern) for s in self._by_name[name])

    def at(self, address: int) -> Symbol | None:
        """The last symbol that starts at or before the address."""
        index = bisect.bisect_right(self._addresses, address)
        return self._symbols[index - 1] if index else None

    def describe(self, address: int) -> str:
        """NAME+0xOFFSET, or an empty string."""
        symbol = self.at(address)
        return f"{symbol.name}+{address - symbol.address:#x}" if symbol else ""

    def distance_to_next(self, symbol: Symbol) -> int:
        """The size that a kernel's own reports give it."""
        index = bisect.bisect_right(self._addresses, symbol.address)
        return self._addresses[index] - symbol.address if index < len(self._addresses) else 0

    @functools.cached_property
    def _by_name(self) -> dict[str, list[Symbol]]:
        found: dict[str, list[Symbol]] = {}
        for symbol in self._symbols:
            found.setdefault(symbol.name, []).append(symbol)
        return found


class Place(NamedTuple):
    """PATH is empty, and LINE is 0, where the debug information does not say."""

    function: str
    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}" if self.line else ""

    def in_kernel_tree(self) -> "Place":
        return self._replace(path=os.path.normpath(_BUILD_FOLDER.sub("", self.path)))


def source_places(elf: Path, tool_prefix: str, addresses: Iterable[int]) -> dict[int, list[Place]]:
    """For each address, its own place and then those of the calls that were inlined."""
    argv: Argv = [f"{tool_prefix}addr2line", "-a", "-f", "-i", "-C", "-e", elf]
    question = "".join(f"{address:#x}\n" for address in addresses)
    lines = iter(os.fsdecode(capture(argv, stdin=question.encode()).stdout).splitlines())
    places: dict[int, list[Place]] = {}
    current: list[Place] = []
    for line in lines:
        if re.fullmatch(r"0x[0-9a-f]+", line):
            current = places[int(line, 16)] = []
        elif known := re.fullmatch(
            r"(?!\?\?)(.+):([1-9]\d*)( \(discriminator \d+\))?", next(lines)
        ):
            current.append(Place(line, known[1], int(known[2])))
        else:
            current.append(Place(line, "", 0))
    return places
