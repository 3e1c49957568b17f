# SPDX-License-Identifier: GPL-2.0-only
"""The log that images/plugin/ writes. It is indexed once, and moments are read when asked for."""

import struct
from array import array
from collections import defaultdict
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from harness.samples.model import BRANCH_TYPE_SHIFT, Branch
from harness.samples.moments import Kind, Moment, Progress, Source, State, Task, Times

HEAD = struct.Struct("=4H2Q")
_MOMENT = struct.Struct("=11Q6HI")
_EVENT = slice(80, 88)
_CHAIN_KEPT, _CHAIN_ENDS, _SWITCHING, _FAULTED, _REPEATED = 1, 2, 4, 8, 16
_KERNEL_THREAD, _EXITING, _STACK_SHARED = 32, 64, 128
_THREAD = 1


class Entry(NamedTuple):
    offset: int
    end: int
    kind: int
    cpu: int
    source: Source
    task: int
    # A new task's number, or the kernel's address of a new file's or a sample's event.
    word: int


class Moments:
    """Some of a log's moments, by their number."""

    def __init__(self, log: "LogReader") -> None:
        self._log = log
        self.offsets = array("Q")

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, index: int, /) -> Moment:
        return self._log.moment_at(self.offsets[index])


class LogReader:
    def __init__(self, file: BinaryIO, *, saw_the_boot: bool = True) -> None:
        self._file, self._unread = file, 0
        self._names: tuple[str, ...] = ()
        self._late_from = 2**64
        # Of all that a boot starts, only the idle tasks are not forked.
        self.tasks: dict[int, Task] = defaultdict(lambda: Task(tid=0 if saw_the_boot else None))
        self.clock_is_stable = True

    def new_entries(self) -> Iterator[Entry]:
        """Those since the last call, but no points. The plugin's buffer is flushed at any byte."""
        file, point = self._file, int(Kind.POINT)
        file.seek(self._unread)
        while len(head := file.read(HEAD.size)) == HEAD.size:
            kind, flags, cpu, source, task, size = HEAD.unpack(head)
            if len(body := file.read(size)) < size:
                break
            offset, self._unread = self._unread, self._unread + HEAD.size + size
            if kind == point:
                continue
            word = int.from_bytes(body[_EVENT] if kind == Kind.SAMPLE else body[:8], "little")
            if kind == Kind.NAMES:
                names = struct.iter_unpack("8s", body)
                self._names = tuple(name.rstrip(b"\0").decode() for (name,) in names)
            elif kind not in (Kind.SAMPLE, Kind.OVERFLOW):
                self._note(kind, flags, self.tasks[task], word)
            yield Entry(offset, self._unread, kind, cpu, source, task, word)

    def _note(self, kind: int, flags: int, task: Task, word: int) -> None:
        if kind == Kind.FORK:
            leader = (task.leader or task) if flags & _THREAD else None
            self.tasks[word] = Task(leader=leader, is_recorded=task.is_recorded)
        elif kind == Kind.TID:
            task.tid = word
        elif kind == Kind.EXEC:
            task.has_called_exec = True
        elif kind == Kind.UNSTABLE:
            self.clock_is_stable = False

    def branches_at(self, offset: int) -> Iterator[tuple[int, int, int]]:
        """The source, target and type of each in a record of the kind BRANCHES."""
        self._file.seek(offset)
        *_, size = HEAD.unpack(self._file.read(HEAD.size))
        return struct.iter_unpack("=3Q", self._file.read(size))

    def moment_at(self, offset: int) -> Moment:
        read = self._file.read
        self._file.seek(offset)
        _, flags, cpu, _, task, _ = HEAD.unpack(read(HEAD.size))
        fields = _MOMENT.unpack(read(_MOMENT.size))
        address, _, kind, state_flags, entry_kind, entry_flags = fields[9:15]
        returns, branches, stack = fields[15:]
        names, is_precise = self._names, kind == Kind.PEBS
        eventing_ip = address * (kind != Kind.EXCEPTION)
        state = State(kind, state_flags, read(8 * len(names)), eventing_ip, names)
        entry = state if state.in_user and not is_precise else None
        if entry_kind:
            entry = State(entry_kind, entry_flags, read(8 * len(names)), 0, names)
        chain = struct.unpack(f"={returns}Q", read(8 * returns))
        return Moment(
            cpu,
            state,
            entry,
            returns=chain if flags & _CHAIN_KEPT else None,
            chain_ends=bool(flags & _CHAIN_ENDS),
            faulted=bool(flags & _FAULTED),
            switching=bool(flags & _SWITCHING),
            is_repeat=bool(flags & _REPEATED),
            is_late=offset >= self._late_from,
            in_kernel_thread=bool(flags & _KERNEL_THREAD),
            is_exiting=bool(flags & _EXITING),
            task=self.tasks[task],
            times=Times(*fields[:3]),
            progress=Progress(*fields[3:9]),
            fault_address=address * (kind == Kind.EXCEPTION),
            branches=tuple(
                Branch(source, target, sort << BRANCH_TYPE_SHIFT)
                for source, target, sort in struct.iter_unpack("=3Q", read(24 * branches))
            ),
            stack=read(stack),
            stack_is_shared=bool(flags & _STACK_SHARED),
        )
