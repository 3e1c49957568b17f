# SPDX-License-Identifier: GPL-2.0-only
"""What the spin workloads say they held in their registers."""

import functools
from dataclasses import dataclass
from typing import Any

from harness.samples.model import ABI_32, ABI_64, Sample, is_kernel_address
from harness.samples.selection import Samples

# A workload stays in each window long enough for about three times as many.
MINIMUM_PER_WINDOW = 15


@dataclass(frozen=True)
class Hold:
    """One task's state while it is in one window of code.

    Each window has a stack of its own. So a sample is known to be the window's by its place or
    by its stack pointer, and one wrong value cannot take it out of a check's sight.
    """

    # The window's name.
    window: str
    # Its addresses.
    code: range
    # 32 or 64: the width of the task's registers.
    bits: int
    # The task's process.
    pid: int
    # The task's thread.
    tid: int
    # What the task holds there, by the register's name.
    registers: dict[str, int]
    # The whole line that the workload printed.
    facts: dict[str, Any]

    @classmethod
    def from_report(cls, line: dict[str, Any]) -> "Hold":
        """From one line of a spin workload's report."""
        code = range(line["begin"], line["end"])
        return cls(
            line["window"], code, line["bits"], line["pid"], line["tid"], line["registers"], line
        )

    @property
    def abi(self) -> int:
        """The ABI word that its samples' registers must have."""
        return ABI_64 if self.bits == 64 else ABI_32

    def samples(self, recorded: Samples) -> Samples:
        """Those that interrupted the window itself."""
        __tracebackhide__ = True
        for sample in recorded:
            if self._is_on_its_stack(sample) and (wrong := self._misplacement(sample)):
                raise AssertionError(
                    f"a sample has the stack pointer of {self._label}, but {wrong}\n"
                    f"{sample.describe()}"
                )
        own = recorded.filter(lambda sample: sample.tid == self.tid)
        return own.within(self.code, at_least=MINIMUM_PER_WINDOW, label=self._label)

    def kernel_samples(self, recorded: Samples, pc: str) -> Samples:
        """Those taken in the kernel during the window's system call. PC names the user PC."""
        __tracebackhide__ = True

        def user_pc(sample: Sample) -> int | None:
            return sample.user.values.get(pc) if sample.user else None

        def is_in_a_call(sample: Sample) -> bool:
            # A precise sample's user registers are those of its interrupt, which comes later.
            return not sample.event.precise_ip and recorded.context.in_system_call(sample.ip)

        def is_claimed(sample: Sample) -> bool:
            return user_pc(sample) == self.code.start or self._is_on_its_stack(sample)

        def may_be_an_interrupt(sample: Sample) -> bool:
            place = user_pc(sample) or 0
            return place != self.code.start and place in self._function and not is_in_a_call(sample)

        def has_no_user_state(sample: Sample) -> bool:
            place = user_pc(sample)
            is_meanwhile = bool(times) and times[0] < sample.time < times[-1]
            return is_meanwhile and (not place or is_kernel_address(place)) and is_in_a_call(sample)

        own = recorded.filter(
            lambda s: s.tid == self.tid and (s.in_kernel or is_kernel_address(s.ip))
        ).without(
            lambda sample: is_claimed(sample) and may_be_an_interrupt(sample),
            "an interrupt or a fault, not a system call, had entered the kernel",
        )
        times = sorted(sample.time for sample in own if is_claimed(sample))
        return own.where(
            lambda sample: is_claimed(sample) or has_no_user_state(sample),
            at_least=MINIMUM_PER_WINDOW,
            label=f"the kernel, entered from {self._label}",
        )

    def _is_on_its_stack(self, sample: Sample) -> bool:
        registers = sample.user or sample.intr
        values = registers.values if registers else {}
        return any(name in values and values[name] == self.facts["sp"] for name in self._sp_names)

    def _misplacement(self, sample: Sample) -> str:
        if not (sample.in_user or 0 < sample.ip < 2**63):
            return ""
        if sample.tid != self.tid:
            return f"its thread is {sample.tid}, not {self.tid}"
        if sample.ip not in self._function:
            return f"its IP is not in {self._function.start:#x}..{self._function.stop:#x}"
        return ""

    @functools.cached_property
    def _sp_names(self) -> list[str]:
        if "function" not in self.facts:
            return []
        return [name for name, value in self.registers.items() if value == self.facts["sp"]]

    @functools.cached_property
    def _function(self) -> range:
        """The window, with the code around it that loads the values and puts the old ones back."""
        return range(*self.facts["function"]) if "function" in self.facts else self.code

    @property
    def _label(self) -> str:
        return f"window {self.window} of the {self.bits}-bit task"
