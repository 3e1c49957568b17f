# SPDX-License-Identifier: GPL-2.0-only
"""One run of `perf record`: what was asked for, and what came back."""

import contextlib
import functools
import json
import struct
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from harness.core.elf import Elf, load_elf
from harness.core.errors import KernelError
from harness.guest.event_names import all_members
from harness.samples.header import MalformedData
from harness.samples.holds import Hold
from harness.samples.model import Sample
from harness.samples.perfdata import PerfData
from harness.samples.registers import RegisterTable
from harness.samples.selection import ELSEWHERE, Context, Samples

# Nothing here reads build ids or BPF side-band events, and they take most of a short run.
_ALWAYS = ("--no-buildid", "--no-buildid-cache", "--no-bpf-event", "--synth=no", "--sample-cpu")
_PIECE, _OFFSET_OF_OUTPUT, _BLOCK = struct.Struct("<2Q"), 2**64 - 1, 1 << 20


class FellBack(AssertionError):
    """perf recorded another event than the one that it was asked for."""


@contextlib.contextmanager
def kernel_answers_for_records() -> Iterator[None]:
    try:
        yield
    except MalformedData as error:
        raise KernelError(f"malformed record: {error}") from None


def unpack_pieces(stream: IO[bytes], path: Path) -> bytes:
    """What images/system/recorder.c sent: the data goes to PATH, and the output is returned."""
    output = b""
    with path.open("wb") as data:
        while len(head := stream.read(_PIECE.size)) == _PIECE.size:
            offset, size = _PIECE.unpack(head)
            if offset == _OFFSET_OF_OUTPUT:
                output = stream.read(size)
                continue
            data.seek(offset)
            for done in range(0, size, _BLOCK):
                data.write(stream.read(min(_BLOCK, size - done)))
    return output


@dataclass(frozen=True)
class Request:
    command: tuple[str, ...]
    perf: str
    events: tuple[str, ...]
    period: int
    user_mask: int
    intr_mask: int
    options: tuple[str, ...]
    # If given, this is opened as it is, and perf takes no part.
    attr: bytes = b""
    # Each tracepoint's id, for a perf that cannot look it up.
    tracepoints: tuple[tuple[str, int], ...] = ()

    def argv(self, output: str, consumer: RegisterTable) -> list[str]:
        """CONSUMER has this perf's own names for the bits of a mask."""
        if self.attr:
            return ["record-attr", output, self.attr.hex(), *self.command]
        masks = {"--user-regs": self.user_mask, "--intr-regs": self.intr_mask}
        by_id = {name: f"tracepoint/config={n},name='{name}'/" for name, n in self.tracepoints}
        return [
            *(self.perf, "record", *_ALWAYS, "-o", output, "-c", str(self.period)),
            *(word for event in self.events for word in ("-e", by_id.get(event, event))),
            *["--raw-samples"] * bool(by_id),
            *(f"{flag}={','.join(consumer.names(mask))}" for flag, mask in masks.items() if mask),
            *self.options,
            *("--", *self.command),
        ]

    def require_honoured(self, data: PerfData) -> None:
        """When the kernel refuses an event, perf falls back to a lesser one without failing."""
        if self.attr:
            return
        events = [event for event in data.events if not event.name.startswith("dummy")]
        members = all_members(self.events)
        if len(events) != len(members):
            names = ", ".join(event.name for event in events)
            raise FellBack(f"perf was asked for {', '.join(self.events)}, and recorded {names}")
        for asked, event in zip(members, events, strict=True):
            # P asks for whatever precision there is.
            precision = event.precise_ip if "P" in asked.modifiers else asked.modifiers.count("p")
            compared = {
                "event": (asked.name, event.name),
                "precise_ip": (precision, event.precise_ip),
                "user register mask": (self.user_mask or event.user_mask, event.user_mask),
                "interrupt register mask": (self.intr_mask, event.intr_mask),
            }
            for what, (wanted, got) in compared.items():
                if wanted != got:
                    raise FellBack(f"perf fell back: its {what} is {got}, not {wanted}")


class Recording:
    """One run of `perf record`: its `samples`, its other `data` and the program's `output`."""

    def __init__(
        self,
        data: PerfData,
        samples: list[Sample],
        output: str,
        program: Path | None,
        in_system_call: Callable[[int], bool] = lambda address: False,
    ) -> None:
        self.data = data
        self.output = output
        self._program = program
        self._judged_in_bulk = 0
        context = Context(in_system_call=in_system_call)
        if program:
            context.locate = lambda name: self.elf.extent(name)
            context.describe = lambda address: self.elf.describe(address)
        self.samples = Samples(samples, context)

    @property
    def judged(self) -> int:
        """How many of its samples have been compared with an expected value."""
        return len(self.samples.context.judged) + self._judged_in_bulk

    @property
    def set_aside(self) -> Counter[str]:
        """How many have not, by the reason."""
        reasons = self.samples.context.set_aside(self.samples)
        if self._judged_in_bulk:
            total = sum(len(chunk.samples) for chunk in self.data.chunks())
            reasons += Counter({ELSEWHERE: max(0, total - self.judged - reasons.total())})
        return reasons

    def assert_held_in_bulk(self, *windows: str, at_least: int) -> None:
        """For `record(bulk=True)`: every recorded register, in a spin workload's user windows."""
        __tracebackhide__ = True
        from harness.checks.bulk import assert_held_in_bulk

        holds = self.holds(*windows)
        with kernel_answers_for_records():
            self._judged_in_bulk += assert_held_in_bulk(self.data, holds, at_least=at_least)

    @property
    def elf(self) -> Elf:
        """The program's ELF file, with `address(name)` and `extent(name)`."""
        if not self._program:
            raise ValueError("this program's ELF file is not on the host; use guest.install()")
        return load_elf(self._program)

    @functools.cached_property
    def report(self) -> list[dict[str, Any]]:
        """The JSON objects that the workload printed, one to a line."""
        return [json.loads(line) for line in self.output.splitlines() if line.startswith("{")]

    def holds(self, *windows: str) -> list[Hold]:
        """A spin workload's windows whose names start with one of these; never none."""
        found = [
            Hold.from_report(line)
            for line in self.report
            if "window" in line and line["window"].startswith(windows or "")
        ]
        if not found:
            raise AssertionError(f"the workload reported no window {windows}:\n{self.output}")
        return found
