# SPDX-License-Identifier: GPL-2.0-only
"""What a sample of a task whose state is known must hold. harness/arch/ has the departures."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import ClassVar

from harness.checks.mismatch import Problem, assert_each
from harness.checks.registers import Source, news_in_registers
from harness.samples.holds import Hold
from harness.samples.model import Sample
from harness.samples.selection import Samples

Expectations = dict[str, int | Set[int] | range]
ALL_ONES = 2**64 - 1
NMI_IN_ENTRY_CODE = "an NMI came while the entry code was moving the registers"


@dataclass(frozen=True)
class Promises:
    """The plain case: a sample holds the task's registers, and its PC is the sample's IP."""

    pc: str
    general: list[str]
    # Where an NMI finds the user registers half saved.
    entry_code: Sequence[range] = ()
    has_nmi: ClassVar[bool] = False

    def settled(self, recorded: Samples) -> Samples:
        """Without those whose saved user registers are partly of an earlier entry."""
        return recorded.without(
            lambda s: s.event.is_hardware and any(s.ip in code for code in self.entry_code),
            NMI_IN_ENTRY_CODE,
        )

    def in_the_kernel(self, recorded: Samples, hold: Hold) -> Samples:
        """The samples inside a system call whose user registers are promised."""
        return hold.kernel_samples(self.settled(recorded), self.pc)

    def in_user_mode(self, hold: Hold, sample: Sample) -> Expectations:
        return {**hold.registers, self.pc: sample.ip}

    def in_system_call(self, hold: Hold, sample: Sample) -> Expectations:
        return {**hold.registers, self.pc: hold.code.start}

    def assert_held(
        self, recorded: Samples, hold: Hold, source: Source, only: Set[str] | None = None
    ) -> Samples:
        """Judge, and return, the samples of one window: in the kernel, for a system call's."""
        __tracebackhide__ = True
        in_kernel = hold.window == "syscall"
        samples = self.in_the_kernel(recorded, hold) if in_kernel else hold.samples(recorded)

        def judge(sample: Sample) -> Problem | str | None:
            if sample.pid != hold.pid:
                return f"pid: expected {hold.pid}, got {sample.pid}"
            if not (sample.in_kernel if in_kernel else sample.in_user):
                mode = "kernel" if in_kernel else "user"
                return f"the sample is not marked as taken in {mode} mode (misc {sample.misc:#x})"
            if not (registers := getattr(sample, source)):
                return f"the sample has no {source} registers"
            expected = (self.in_system_call if in_kernel else self.in_user_mode)(hold, sample)
            if only is not None:
                expected = {name: expected[name] for name in expected if name in only}
            return news_in_registers(source, registers, expected, hold.abi)

        assert_each(samples, judge)
        return samples
