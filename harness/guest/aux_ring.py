# SPDX-License-Identifier: GPL-2.0-only
"""The AUX ring of an event, which a trace unit fills."""

from mmap import MAP_SHARED, PROT_READ, PROT_WRITE

from harness.core.errors import KernelError
from harness.guest.actor import Actor
from harness.samples.records import BadRecord
from harness.samples.trace import Packet, from_first_psb, packets_in
from harness.samples.uapi import UserPage


class AuxRing:
    """What `Ring.aux` gives."""

    def __init__(
        self, owner: Actor, fd: int, page: int, offset: int, size: int, overwrite: bool
    ) -> None:
        self._owner, self._page, self.size = owner, page, size
        owner.do("poke", page + UserPage.aux_offset.offset, offset)
        owner.do("poke", page + UserPage.aux_size.offset, size)
        access = PROT_READ if overwrite else PROT_READ | PROT_WRITE
        self.address = owner.do("mmap", 0, size, access, MAP_SHARED, fd, offset)
        self.tail = 0

    @property
    def head(self) -> int:
        """The user page's `aux_head`, as it is now."""
        return int.from_bytes(self._owner.peek(self._page + UserPage.aux_head.offset, 8), "little")

    def bytes_at(self, position: int, size: int) -> bytes:
        """POSITION counts as `aux_head` does, and the bytes may wrap around."""
        start = position % self.size
        first, peek = min(size, self.size - start), self._owner.peek
        return peek(self.address + start, first) + peek(self.address, size - first)

    def take(self, *, may_be_cut: bool = False) -> list[Packet]:
        """The new packets, whose room the kernel gets back."""
        __tracebackhide__ = True
        if not 0 <= (head := self.head) - self.tail <= self.size:
            raise KernelError(f"aux_head is {head}, with the tail at {self.tail} of {self.size}")
        trace = self.bytes_at(self.tail, head - self.tail)
        self.move_tail(head)
        return _parsed(trace, may_be_cut)

    def move_tail(self, position: int) -> None:
        """The kernel gets back the room up to there."""
        self.tail = position
        self._owner.do("poke", self._page + UserPage.aux_tail.offset, position)

    def snapshot(self) -> list[Packet]:
        """Of one that is overwritten and at rest: from the oldest PSB up to the head."""
        __tracebackhide__ = True
        return trace_of(self.bytes_at(self.head, self.size))

    def unmap(self) -> None:
        """The data ring stays."""
        self._owner.do("munmap", self.address, self.size)


def trace_of(end: bytes) -> list[Packet]:
    """The packets in the END of a trace, such as a sample's `aux`, from its first PSB on."""
    __tracebackhide__ = True
    return _parsed(from_first_psb(end), False)


def _parsed(trace: bytes, may_be_cut: bool) -> list[Packet]:
    __tracebackhide__ = True
    try:
        return packets_in(trace, may_be_cut=may_be_cut)
    except BadRecord as error:
        raise KernelError(f"the AUX data is malformed: {error}") from None
