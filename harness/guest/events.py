# SPDX-License-Identifier: GPL-2.0-only
"""An event that an actor has opened, and its ring buffer."""

import ctypes
import functools
import struct
from collections.abc import Callable
from mmap import MAP_SHARED, PROT_READ, PROT_WRITE

from harness.core.errors import KernelError
from harness.guest.actor import Actor, succeeded
from harness.guest.aux_ring import AuxRing
from harness.guest.verbs import Argument
from harness.samples.model import Counts, Sample
from harness.samples.records import BadRecord, Cursor, SampleParser, read_counts
from harness.samples.registers import RegisterTable
from harness.samples.selection import Samples
from harness.samples.side_band import Record, parse_side_band
from harness.samples.uapi import Attr, Ioctl, UserPage

_HEADER = struct.Struct("<IHH")
_SAMPLE = 9
_LONGEST_READ = 1024


class PerfEvent:
    """An open event: the descriptor `fd` in the actor `owner`, made from `attr`."""

    def __init__(self, owner: Actor, fd: int, attr: Attr, new_ring: Callable[..., "Ring"]) -> None:
        self.owner, self.fd, self.attr = owner, fd, attr
        self._new_ring = new_ring

    def attempt(self, request: Ioctl, argument: Argument = 0, wanted: int = 0) -> int:
        """An ioctl, with its result or negative error. WANTED bytes come back in `owner.data`."""
        number = request.number(self.owner.pointer_size)
        return self.owner.attempt("ioctl", self.fd, number, argument, wanted=wanted)

    def ioctl(self, request: Ioctl, argument: Argument = 0, wanted: int = 0) -> None:
        """The same, where an error fails the check."""
        __tracebackhide__ = True
        succeeded(f"PERF_EVENT_IOC_{request.name}", self.attempt(request, argument, wanted))

    def enable(self, group: bool = False) -> None:
        """With GROUP, every member of its group."""
        self.ioctl(Ioctl.ENABLE, group)

    def disable(self, group: bool = False) -> None:
        """With GROUP, every member of its group."""
        self.ioctl(Ioctl.DISABLE, group)

    def close(self) -> None:
        """Close its descriptor."""
        self.owner.do("close", self.fd)

    @functools.cached_property
    def id(self) -> int:
        """What PERF_EVENT_IOC_ID gives."""
        self.ioctl(Ioctl.ID, bytes(8), wanted=8)
        return int.from_bytes(self.owner.data, "little")

    def read(self) -> Counts:
        """What read() gives, in the event's `read_format`."""
        __tracebackhide__ = True
        owner = self.owner
        size = owner.do("read", self.fd, owner.data_address, _LONGEST_READ, wanted=_LONGEST_READ)
        if not size:
            raise KernelError("read() of the event gave no bytes, as for one in the error state")
        cursor = Cursor(owner.data[:size])
        try:
            counts = read_counts(cursor, self.attr.read_format)
            cursor.require_end()
        except BadRecord as error:
            raise KernelError(f"read() of the event is malformed: {error}") from None
        return counts

    def count(self) -> int:
        """The first value of `read`."""
        __tracebackhide__ = True
        return self.read().values[0]

    def poll(self, milliseconds: int = 0) -> int:
        """Wait so long for POLLIN. Gives the events that came, or 0."""
        return self.owner.do("poll", self.fd, milliseconds)

    def map(self, pages: int = 8, *, overwrite: bool = False) -> "Ring":
        """PAGES are for data. With OVERWRITE the mapping is read-only, so nothing is ever lost."""
        return self._new_ring(self, pages, overwrite)


class Ring:
    """`take` moves what the kernel has written to `records`, in which samples are `Sample`s."""

    def __init__(
        self,
        event: PerfEvent,
        pages: int,
        overwrite: bool,
        page_size: int,
        table: RegisterTable,
        keep: Callable[[list[Sample]], Samples],
    ) -> None:
        self._owner, self._fd, self._overwrite, self._keep = event.owner, event.fd, overwrite, keep
        self._parser = SampleParser(event.attr.as_event(), table)
        self._is_backward = bool(event.attr.write_backward)
        self.size, self.mapped_size = pages * page_size, (pages + 1) * page_size
        access = PROT_READ if overwrite else PROT_READ | PROT_WRITE
        self.address = self._owner.do("mmap", 0, self.mapped_size, access, MAP_SHARED, event.fd, 0)
        self._page_size, self._tail = page_size, 0
        self.records: list[Sample | Record] = []

    def page(self) -> UserPage:
        """A copy of the user page, as it is now."""
        return UserPage.from_buffer_copy(self._owner.peek(self.address, ctypes.sizeof(UserPage)))

    def aux(self, pages: int = 16, *, overwrite: bool = False) -> AuxRing:
        """Map an AUX ring behind it."""
        __tracebackhide__ = True
        size = pages * self._page_size
        return AuxRing(self._owner, self._fd, self.address, self.mapped_size, size, overwrite)

    def unmap(self) -> None:
        """Unmap the user page and the data."""
        self._owner.do("munmap", self.address, self.mapped_size)

    def bytes_at(self, position: int, size: int) -> bytes:
        """POSITION counts as `data_head` does, and the bytes may wrap around."""
        start = position % self.size
        first = min(size, self.size - start)
        peek, data = self._owner.peek, self.address + self._page_size
        return peek(data + start, first) + peek(data, size - first)

    def take(self) -> list[Sample | Record]:
        """The new records. A backward ring gives all that it holds, the newest first."""
        __tracebackhide__ = True
        head = self.page().data_head
        if self._is_backward:
            self.records = self.parse(head, min(-head % 2**64, self.size), may_be_cut=True)
            return self.records
        if not 0 <= head - self._tail <= self.size:
            raise KernelError(f"data_head is {head}, with the tail at {self._tail} of {self.size}")
        new = self.parse(self._tail, head - self._tail)
        if new and not self._overwrite:
            self._owner.do("poke", self.address + UserPage.data_tail.offset, head)
        self._tail = head
        self.records += new
        return new

    def samples(self) -> Samples:
        """All so far."""
        __tracebackhide__ = True
        self.take()
        return self._keep([record for record in self.records if isinstance(record, Sample)])

    def side_band(self) -> list[Record]:
        """The other records since the last call."""
        __tracebackhide__ = True
        return [record for record in self.take() if isinstance(record, Record)]

    def parse(self, position: int, size: int, may_be_cut: bool = False) -> list[Sample | Record]:
        """The records in those bytes. With MAY_BE_CUT, a last one in part is left out."""
        __tracebackhide__ = True
        cursor, event = Cursor(self.bytes_at(position, size)), self._parser.event
        found: list[Sample | Record] = []
        while (start := cursor.position) < size:
            kind, misc, length = _HEADER.unpack(cursor.take(_HEADER.size, "header"))
            if may_be_cut and start + length > size:
                break
            try:
                if length < _HEADER.size or length % 8:
                    raise BadRecord("that is not a size which a record can have")
                body = cursor.take(length - _HEADER.size, "body")
                found.append(
                    self._parser.parse(position + start, misc, body)
                    if kind == _SAMPLE
                    else parse_side_band(kind, misc, body, event)
                )
            except BadRecord as error:
                raise KernelError(
                    f"malformed record of type {kind} and {length} bytes: {error}"
                ) from None
        return found
