# SPDX-License-Identifier: GPL-2.0-only
"""The page that device and host share. images/ubsan/wire.h is the other side."""

import struct
import threading
from dataclasses import dataclass
from typing import Self

PAGE = 4096
PORTS = 31
IMAGE_ID_BYTES = 16

_PACKET = struct.Struct("<QQ16s16s8sBB6s")
_LETTER = struct.Struct(f"<{_PACKET.size}sQ{IMAGE_ID_BYTES}sI")
_PORT = 128
_DEVICE_FLAG, _HOST_FLAG = _LETTER.size, _LETTER.size + 4
_TICKETS, _PATIENCE, _WITHDRAWN, _STAMP = (PORTS * _PORT + 4 * word for word in range(4))


class Undecodable(Exception):
    """A packet, or what it points to, is not as a compiler leaves it."""


@dataclass(frozen=True)
class Packet:
    pc: int
    data: int
    values: tuple[int, ...]
    kind: int
    fatal: bool

    @classmethod
    def parse(cls, raw: bytes) -> Self:
        pc, data, *values, kind, fatal, zero = _PACKET.unpack(raw)
        if fatal > 1 or any(zero):
            raise Undecodable("its last bytes are damaged")
        numbers = tuple(int.from_bytes(value, "little") for value in values)
        return cls(pc, data, numbers, kind, bool(fatal))


@dataclass(frozen=True)
class Letter:
    """A packet, the program that sent it, and its place in the order of reports."""

    packet: bytes
    base: int
    image_id: bytes
    ticket: int


def empty_page(patience_ms: int) -> bytes:
    page = bytearray(PAGE)
    Mailbox(memoryview(page)).patience_ms = patience_ms
    return bytes(page)


class Mailbox:
    def __init__(self, page: memoryview) -> None:
        self._page = page
        self._taken = 0
        self._written_off = 0

    @property
    def tickets(self) -> int:
        """How many reports the device has begun."""
        return int.from_bytes(self._page[_TICKETS : _TICKETS + 4], "little")

    @property
    def patience_ms(self) -> int:
        """About how long the device waits for a port, and for a fatal report to be taken."""
        return int.from_bytes(self._page[_PATIENCE : _PATIENCE + 4], "little")

    @patience_ms.setter
    def patience_ms(self, milliseconds: int) -> None:
        struct.pack_into("<I", self._page, _PATIENCE, milliseconds)

    def stamp(self, mark: bytes) -> slice:
        """Write where the device never looks, and say where that is."""
        place = slice(_STAMP, _STAMP + len(mark))
        self._page[place] = mark
        return place

    def take(self) -> list[Letter]:
        """Empty the ports that the host owns, oldest report first."""
        first = self._peek()
        if not first:
            return []
        # An older report can have arrived in a port that the first look had passed.
        newest = max(letter.ticket for letter in first.values())
        due = {port: letter for port, letter in self._peek().items() if letter.ticket <= newest}
        _fence()
        for port in due:
            self._page[port + _HOST_FLAG] = self._page[port + _DEVICE_FLAG]
        self._taken += len(due)
        return sorted(due.values(), key=lambda letter: letter.ticket)

    def newly_lost(self) -> int:
        """Those neither taken nor withdrawn since the last call. Ask once the ports are empty."""
        settled = self._taken + int.from_bytes(self._page[_WITHDRAWN : _WITHDRAWN + 4], "little")
        before, self._written_off = self._written_off, (self.tickets - settled) % (1 << 32)
        return max(0, self._written_off - before)

    def _peek(self) -> dict[int, Letter]:
        page = self._page
        ports = range(0, PORTS * _PORT, _PORT)
        ours = [port for port in ports if page[port + _DEVICE_FLAG] != page[port + _HOST_FLAG]]
        _fence()
        return {port: Letter(*_LETTER.unpack_from(page, port)) for port in ours}


def _fence() -> None:
    """Python has none, but nothing moves across a lock's release followed by its acquisition."""
    lock = threading.Lock()
    with lock:
        pass
    with lock:
        pass
