# SPDX-License-Identifier: GPL-2.0-only
"""What the CPU's log holds of one run of `perf record`."""

from collections import Counter, defaultdict
from typing import BinaryIO

from harness.samples.moments import Kind, Source
from harness.witness.log_reader import Entry, LogReader, Moments


class CpuLog(LogReader):
    """The run's records are those after the offset START."""

    def __init__(self, file: BinaryIO, start: int) -> None:
        super().__init__(file)
        self.streams: dict[tuple[int, Source], Moments] = defaultdict(lambda: Moments(self))
        # Overflows before the program's end for which the kernel wrote nothing.
        self.unanswered: Counter[Source] = Counter()
        self.program_opens_events = False
        # By the task's number, the records of its branches since the program's exec.
        self.branches: dict[int, list[int]] = defaultdict(list)
        self._program: int | None = None
        self._openers: set[int] = set()
        self._first_children: dict[int, int] = {}
        self._index(start)

    def _index(self, start: int) -> None:
        waiting: set[tuple[int, Source]] = set()
        for entry in self.new_entries():
            key = entry.cpu, entry.source
            if entry.kind not in (Kind.SAMPLE, Kind.OVERFLOW):
                self._follow_the_program(entry, is_new=entry.end > start)
            elif entry.end > start:
                if entry.kind == Kind.SAMPLE:
                    self.streams[key].offsets.append(entry.offset)
                elif key in waiting:
                    self.unanswered[entry.source] += 1
                waiting.discard(key)
                if entry.kind == Kind.OVERFLOW and entry.offset < self._late_from:
                    waiting.add(key)
        self.unanswered.update(source for _, source in waiting)

    def _follow_the_program(self, entry: Entry, *, is_new: bool) -> None:
        """perf is the first to open an event and have a child, which is the program."""
        number = entry.task
        if entry.kind == Kind.FORK:
            self._first_children.setdefault(number, entry.word)
        elif entry.kind == Kind.OPEN and is_new:
            self._openers.add(number)
            self.program_opens_events |= self.tasks[number].is_recorded
        elif entry.kind == Kind.BRANCHES and is_new and self.tasks[number].is_recorded:
            if number != self._program or self.tasks[number].has_called_exec:
                self.branches[number].append(entry.offset)
        elif entry.kind == Kind.EXIT and number == self._program:
            self._late_from = entry.end
        if not self._program and number in self._openers and number in self._first_children:
            self._program = self._first_children[number]
            self.tasks[self._program].is_recorded = True
