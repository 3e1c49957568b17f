# SPDX-License-Identifier: GPL-2.0-only
"""Events and samples, as include/uapi/linux/perf_event.h defines them."""

import struct
from dataclasses import dataclass, field
from enum import IntFlag
from typing import NamedTuple, Self

# The values of a register set's ABI word.
ABI_NONE, ABI_32, ABI_64 = 0, 1, 2
# Since Linux 7.4, this flag in the ABI word says that vectors follow the general registers.
ABI_SIMD = 4

# The markers before the halves of a callchain.
CONTEXT_KERNEL, CONTEXT_USER = 2**64 - 128, 2**64 - 512
CONTEXT_USER_DEFERRED = 2**64 - 640
_CONTEXT_MAX = 2**64 - 4095

_ATTR = struct.Struct("<I4x5Q24x2QI4xQ4xH")
_MISC_MODE, _MISC_KERNEL, _MISC_USER, _MISC_EXACT_IP = 7, 1, 2, 1 << 14

BRANCH_TYPES = (
    *("unknown", "cond", "uncond", "ind", "call", "ind_call", "ret", "syscall", "sysret"),
    *("cond_call", "cond_ret", "eret", "irq", "serror", "no_tx", "extend_abi"),
)
BRANCH_TYPE_SHIFT = 20


def is_kernel_address(address: int) -> bool:
    """Whether its top bit is set."""
    return bool(address >> 63)


class SampleType(IntFlag):
    """The bits of `sample_type`, without PERF_SAMPLE_."""

    IP = 1 << 0
    TID = 1 << 1
    TIME = 1 << 2
    ADDR = 1 << 3
    READ = 1 << 4
    CALLCHAIN = 1 << 5
    ID = 1 << 6
    CPU = 1 << 7
    PERIOD = 1 << 8
    STREAM_ID = 1 << 9
    RAW = 1 << 10
    BRANCH_STACK = 1 << 11
    REGS_USER = 1 << 12
    STACK_USER = 1 << 13
    WEIGHT = 1 << 14
    DATA_SRC = 1 << 15
    IDENTIFIER = 1 << 16
    TRANSACTION = 1 << 17
    REGS_INTR = 1 << 18
    PHYS_ADDR = 1 << 19
    AUX = 1 << 20
    CGROUP = 1 << 21
    DATA_PAGE_SIZE = 1 << 22
    CODE_PAGE_SIZE = 1 << 23
    WEIGHT_STRUCT = 1 << 24


class ReadFormat(IntFlag):
    """The bits of `read_format`, without PERF_FORMAT_."""

    ENABLED = 1 << 0
    RUNNING = 1 << 1
    ID = 1 << 2
    GROUP = 1 << 3
    LOST = 1 << 4


class Vectors(NamedTuple):
    """What one register set asks for with Linux 7.4's ABI. Widths are in words of 8 bytes."""

    # A bit for each vector register.
    mask: int = 0
    # Of each vector register.
    width: int = 0
    # A bit for each predicate register.
    predicate_mask: int = 0
    # Of each predicate register.
    predicate_width: int = 0


@dataclass(frozen=True)
class _Flag:
    """One of an event's `flags`, as an attribute."""

    bit: int

    def __get__(self, event: "Event", kind: type) -> bool:
        return bool(event.flags >> self.bit & 1)


@dataclass
class Event:
    """A perf_event_attr, as the kernel accepted it."""

    type: int
    config: int
    period: int
    sample_type: int
    read_format: int
    flags: int
    branch_sample_type: int
    user_mask: int
    stack_size: int
    intr_mask: int
    max_stack: int
    ids: tuple[int, ...] = ()
    name: str = ""
    # With sample_simd_regs_enabled, which also gives the masks' upper bits new meanings.
    user_vectors: Vectors | None = None
    intr_vectors: Vectors | None = None

    exclude_user = _Flag(4)
    exclude_kernel = _Flag(5)
    # Its `period` is a number of samples for each second.
    has_frequency = _Flag(10)
    sample_id_all = _Flag(18)
    no_kernel_chain = _Flag(21)
    no_user_chain = _Flag(22)
    defer_callchain = _Flag(38)

    @classmethod
    def from_attr(cls, attr: bytes) -> Self:
        return cls(*_ATTR.unpack_from(attr.ljust(_ATTR.size, b"\0")))

    @property
    def is_hardware(self) -> bool:
        """Not a software event, a tracepoint or a breakpoint."""
        return self.type not in (1, 2, 5)

    @property
    def is_sampled_by_interrupt(self) -> bool:
        """A counter, cpu-clock or task-clock. Other events are raised by the kernel's own code."""
        return self.is_hardware or (self.type == 1 and self.config in (0, 1))

    @property
    def is_page_fault(self) -> bool:
        """Of any kind, or only the minor or the major ones."""
        return self.type == 1 and self.config in (2, 5, 6)

    @property
    def saves_branch_types(self) -> bool:
        return bool(self.branch_sample_type >> 16 & 1)

    @property
    def precise_ip(self) -> int:
        return self.flags >> 15 & 3


class Registers(NamedTuple):
    """A sample's user or interrupt registers: the ABI word, and the values by name.

    The word is without its SIMD flag. A vector is one value, under a name such as `ymm3`.
    """

    # `ABI_NONE`, `ABI_32` or `ABI_64`.
    abi: int
    # By the register's name.
    values: dict[str, int]


class Branch(NamedTuple):
    """One entry of a branch stack."""

    # The address of the branch instruction.
    source: int
    # Where it went.
    target: int
    # The entry's third word, which the members below take apart.
    flags: int

    @property
    def mispredicted(self) -> bool:
        """Whether the CPU had predicted it wrongly."""
        return bool(self.flags & 1)

    @property
    def predicted(self) -> bool:
        """Whether the CPU had predicted it rightly."""
        return bool(self.flags & 2)

    @property
    def cycles(self) -> int:
        """Since the branch before it, or 0 if the CPU does not say."""
        return self.flags >> 4 & 0xFFFF

    @property
    def type(self) -> str:
        """Its PERF_BR_* name in lower case, such as "call"."""
        return BRANCH_TYPES[self.flags >> BRANCH_TYPE_SHIFT & 0xF]


class Counts(NamedTuple):
    """A struct read_format. The lists have an item for each event, or none if not asked for."""

    values: list[int]
    enabled: int | None
    running: int | None
    ids: list[int]
    lost: list[int]


@dataclass(slots=True)
class Sample:
    """One PERF_RECORD_SAMPLE. A field that the event did not ask for keeps its default."""

    # Where its record begins, in the recording or the ring buffer.
    offset: int
    # The event that it is of.
    event: Event = field(repr=False)
    # The header's flags.
    misc: int
    # The instruction pointer.
    ip: int = 0
    # The process.
    pid: int = -1
    # The thread.
    tid: int = -1
    # In nanoseconds, on the event's clock.
    time: int = 0
    # The data address, such as that of a page fault.
    addr: int = 0
    # The CPU that it was taken on.
    cpu: int = -1
    # How many events it stands for.
    period: int = 0
    # As it was written, with its context markers.
    callchain: tuple[int, ...] = ()
    # The user half of the callchain, where a later record delivered it.
    deferred_chain: tuple[int, ...] | None = None
    # A tracepoint's fields, or a BPF program's output.
    raw: bytes = b""
    # The branch stack, the newest first.
    branches: tuple[Branch, ...] = ()
    # The registers of PERF_SAMPLE_REGS_USER.
    user: Registers | None = None
    # The registers of PERF_SAMPLE_REGS_INTR.
    intr: Registers | None = None
    # The part of the user stack's dump that the kernel filled.
    stack: bytes = b""
    # The event's own count, or its group leader's, when the sample was written.
    count: int | None = None
    # All of PERF_SAMPLE_READ.
    counts: Counts | None = None
    # The same as `id`, at a fixed place in the record.
    identifier: int = 0
    # The ID of the event that was opened.
    id: int = 0
    # The ID of the event that overflowed, which may be a child's copy.
    stream_id: int = 0
    # The cost that the hardware gives it.
    weight: int = 0
    # The word that says where in the memory hierarchy the data was.
    data_src: int = 0
    # The flags of an aborted transaction.
    transaction: int = 0
    # The physical address of `addr`.
    phys_addr: int = 0
    # The ID of the task's cgroup.
    cgroup: int = 0
    # The size of the page at `addr`.
    data_page_size: int = 0
    # The size of the page at `ip`.
    code_page_size: int = 0
    # The branch stack's hw_idx.
    branch_index: int = 0
    # The end of the trace that its group's leader has written.
    aux: bytes = b""

    @property
    def in_kernel(self) -> bool:
        """Whether its header says kernel mode."""
        return self.misc & _MISC_MODE == _MISC_KERNEL

    @property
    def in_user(self) -> bool:
        """Whether its header says user mode."""
        return self.misc & _MISC_MODE == _MISC_USER

    @property
    def exact_ip(self) -> bool:
        """Whether its header says that `ip` is the very instruction that was counted."""
        return bool(self.misc & _MISC_EXACT_IP)

    @property
    def kernel_chain(self) -> tuple[int, ...]:
        """The callchain's kernel half, with no marker."""
        return self._after(CONTEXT_KERNEL)

    @property
    def user_chain(self) -> tuple[int, ...]:
        """The callchain's user half, with no marker, also where it was deferred."""
        return self._after(CONTEXT_USER) if self.deferred_chain is None else self.deferred_chain

    @property
    def deferred_cookie(self) -> int | None:
        """What names the later record that has the user half, if that was deferred."""
        return self.callchain[-1] if self.callchain[-2:-1] == (CONTEXT_USER_DEFERRED,) else None

    def describe(self) -> str:
        """Its offset, thread and IP, for a message."""
        parts = [f"tid {self.tid}"] * (self.tid >= 0)
        parts += [f"ip {self.ip:#x}"] * bool(self.ip or self.event.sample_type & SampleType.IP)
        return f"sample at offset {self.offset:#x}" + (f" ({', '.join(parts)})" if parts else "")

    def _after(self, context: int) -> tuple[int, ...]:
        if context not in self.callchain:
            return ()
        rest = self.callchain[self.callchain.index(context) + 1 :]
        return rest[: next((i for i, ip in enumerate(rest) if ip >= _CONTEXT_MAX), len(rest))]


@dataclass(frozen=True)
class Mapping:
    pid: int
    start: int
    size: int
    file_offset: int
    path: str
