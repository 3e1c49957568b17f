# SPDX-License-Identifier: GPL-2.0-only
"""What the CPU's log holds of one scenario."""

from collections import defaultdict

from harness.core.errors import HostError
from harness.samples.moments import Kind, Source, Task
from harness.witness.log_reader import LogReader, Moments


class ScenarioLog:
    """From all that is new in the log. The scenario makes one more call than it has events."""

    def __init__(self, log: LogReader, event_count: int) -> None:
        self._log = log
        # By the event's number.
        self.written: dict[int, Moments] = defaultdict(lambda: Moments(log))
        # Overflows since the setup for which the kernel wrote nothing.
        self.unanswered: dict[Source, int] = defaultdict(int)
        self.task = Task()
        # Each one's offset and CPU, and whether the setup was done.
        self._precise: list[tuple[int, int, bool]] = []
        self._index(event_count)
        self.clock_is_stable = log.clock_is_stable

    def precise_records(self, cpu: int | None) -> tuple[Moments, int]:
        """Those of this CPU, or of any, and how many of them came after the setup."""
        moments, due = Moments(self._log), 0
        for offset, own_cpu, is_due in self._precise:
            if cpu in (None, own_cpu):
                moments.offsets.append(offset)
                due += is_due
        return moments, due

    def _index(self, event_count: int) -> None:
        calls, opener = 0, None
        numbers: dict[int, int] = {}
        waiting: set[tuple[int, Source]] = set()
        for entry in self._log.new_entries():
            key, is_set_up = (entry.cpu, entry.source), calls > event_count
            if entry.kind == Kind.OPEN:
                calls, opener = calls + 1, entry.task
                self.task = self._log.tasks[opener]
                self.task.is_recorded = True
            elif not calls:
                # What the last scenario's program left as it ended.
                continue
            elif entry.kind == Kind.FILE and entry.task == opener and not is_set_up:
                numbers[entry.word] = calls - 1
            elif entry.kind == Kind.SAMPLE and entry.source == Source.PRECISE:
                self._precise.append((entry.offset, entry.cpu, is_set_up))
            elif entry.kind == Kind.SAMPLE:
                self.written[numbers.get(entry.word, -1)].offsets.append(entry.offset)
                waiting.discard(key)
            elif entry.kind == Kind.OVERFLOW and is_set_up:
                self.unanswered[entry.source] += key in waiting
                waiting.add(key)
        for _, source in waiting:
            self.unanswered[source] += 1
        if calls != event_count + 1 or -1 in self.written:
            raise HostError(
                "the CPU's log has events that are not the scenario's; does anything else in the"
                " guest use perf?"
            )
