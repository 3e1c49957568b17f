# SPDX-License-Identifier: GPL-2.0-only
"""What the emulated CPU held, and had done, when a sample was taken."""

import struct
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from harness.samples.model import ABI_32, ABI_64, Branch, Event
from harness.samples.registers import RegisterTable

_USER, _32_BIT, _MASKED = 1, 2, 4


class Kind(IntEnum):
    """Of a state, or of a record in the log. As in images/plugin/plugin.h."""

    INTERRUPT = 1
    EXCEPTION = 2
    SYSCALL = 3
    PEBS = 4
    SAMPLE = 5
    REWRITE = 6
    NAMES = 7
    OVERFLOW = 8
    FORK = 9
    TID = 10
    EXEC = 11
    EXIT = 12
    OPEN = 13
    UNSTABLE = 14
    FILE = 15
    POINT = 16
    BRANCHES = 17


class Source(IntEnum):
    """What makes an event overflow. On one CPU, the samples of one source are in order."""

    COUNTER = 1
    TIMER = 2
    FAULT = 3
    PRECISE = 4


def source_of(event: Event, *, has_precise_records: bool) -> Source | None:
    """None for an event that the kernel's own code raises, where the CPU shows nothing."""
    if event.is_hardware:
        return Source.PRECISE if event.precise_ip and has_precise_records else Source.COUNTER
    if event.is_sampled_by_interrupt:
        return Source.TIMER
    return Source.FAULT if event.is_page_fault else None


def is_tagged(event: Event, state: "State") -> bool:
    """Its sample is of the instruction that IBS took, and not of the interrupt that followed."""
    asks = event.precise_ip or event.name.startswith("ibs")
    return bool(asks and state.eventing_ip and state.kind == Kind.INTERRUPT)


@dataclass(frozen=True, slots=True)
class State:
    kind: int
    flags: int
    words: bytes
    # Of the instruction that PEBS counted, or the last one that IBS took.
    eventing_ip: int = 0
    # Of the words, as the log names them.
    names: tuple[str, ...] = ()

    @property
    def in_user(self) -> bool:
        return bool(self.flags & _USER)

    @property
    def is_masked(self) -> bool:
        """Interrupts were off."""
        return bool(self.flags & _MASKED)

    @property
    def bits(self) -> int:
        return 32 if self.flags & _32_BIT else 64

    @property
    def abi(self) -> int:
        return ABI_32 if self.bits == 32 else ABI_64

    @property
    def values(self) -> tuple[int, ...]:
        return struct.unpack(f"={len(self.words) // 8}Q", self.words)

    def by_name(self, table: RegisterTable) -> dict[str, int]:
        """The registers that a sample can have."""
        pairs = zip(self.names, self.values, strict=True)
        return {name: value for name, value in pairs if name in table.bits}


@dataclass(slots=True, eq=False)
class Task:
    # What fork() or clone() returned to its parent, if that was seen. An idle task's is 0.
    tid: int | None = None
    # The first thread of its process, if it is another.
    leader: "Task | None" = None
    # A thread that calls exec takes its leader's id.
    has_called_exec: bool = False
    # It is the recorded program, or descends from it.
    is_recorded: bool = False


class Times(NamedTuple):
    """In nanoseconds of a clock that runs as the CPU's does, from another start."""

    entered: int
    # When the kernel began to write the sample, and when it had.
    begun: int
    finished: int


class Progress(NamedTuple):
    """What one CPU has run since it was switched on."""

    # Stays the same for as long as no task is switched, no event stopped and no sample lost.
    stretch: int
    kernel_entries: int
    # Without REP instructions, which count among the repeats each time that they start.
    user_instructions: int
    repeats: int
    # At most; at the overflow, and when its sample was complete.
    kernel_instructions: int
    kernel_instructions_after: int


_NO_TIMES, _NO_PROGRESS = Times(0, 0, 0), Progress(0, 0, 0, 0, 0, 0)


@dataclass(frozen=True, slots=True)
class Moment:
    """What a sample must describe."""

    cpu: int
    # At the interrupt, the page fault or the PEBS record.
    state: State
    # When the task last left user mode; None if the kernel has changed its registers since.
    entry: State | None
    # The return addresses that its frame records are known to hold, if a call stack is kept.
    returns: tuple[int, ...] | None = None
    chain_ends: bool = False
    # The kernel took a fault while it made the sample.
    faulted: bool = False
    switching: bool = False
    # Its overflow already has a sample.
    is_repeat: bool = False
    # The program had ended, so perf may have stopped reading.
    is_late: bool = False
    in_kernel_thread: bool = False
    is_exiting: bool = False
    task: Task | None = None
    times: Times = _NO_TIMES
    progress: Progress = _NO_PROGRESS
    fault_address: int = 0
    # Those that pass the filter, since user mode was last entered, newest first.
    branches: tuple[Branch, ...] = ()
    # From the user's stack pointer, as far as it was asked for and is mapped.
    stack: bytes = b""
    # Something else may have written to it while the kernel copied it.
    stack_is_shared: bool = False
