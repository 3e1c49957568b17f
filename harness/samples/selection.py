# SPDX-License-Identifier: GPL-2.0-only
"""A recording's samples, the windows of them that a check judges, and the count of the rest."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from harness.samples.model import Sample

Test = Callable[[Sample], object]

ELSEWHERE = "not in the code that the check looks at"
_NOT_COMPARED = "selected, but not given to an assert_* function"
_ONLY_COUNTED = "counted, but no field was compared"


class TooFewSamples(AssertionError):
    """The check has too little to go by. It is run once more, with longer workloads."""


def too_few(found: int, total: int, place: str, needed: int) -> TooFewSamples:
    if not found:
        return TooFewSamples(f"no sample was taken in {place}; the check needs {needed}")
    return TooFewSamples(
        f"only {found} of {total} samples were taken in {place}; the check needs at least {needed}"
    )


@dataclass
class Context:
    """What all selections from one recording share. Samples are known by their offsets."""

    locate: Callable[[str], range] | None = None
    describe: Callable[[int], str] = lambda address: ""
    # Compared with an expected value.
    judged: set[int] = field(default_factory=set)
    # Chosen by `where` or `within`, perhaps for a plain `assert` that we cannot see.
    selected: set[int] = field(default_factory=set)
    # Only their number was compared.
    counted: set[int] = field(default_factory=set)
    reasons: dict[int, str] = field(default_factory=dict)
    # Whether a kernel address is in code that only a system call runs.
    in_system_call: Callable[[int], bool] = lambda address: False

    def set_aside(self, samples: Iterable[Sample]) -> Counter[str]:
        """Why each of these was not compared."""
        left = (sample.offset for sample in samples if sample.offset not in self.judged)
        return Counter(map(self._reason, left))

    def _reason(self, offset: int) -> str:
        if offset in self.counted:
            return _ONLY_COUNTED
        return _NOT_COMPARED if offset in self.selected else self.reasons.get(offset, ELSEWHERE)


class Samples:
    """A list of samples. Narrow it by what the workload did, never by the value to be judged."""

    def __init__(
        self, samples: Iterable[Sample], context: Context | None = None, label: str = ""
    ) -> None:
        self._samples = list(samples)
        self.context = context or Context()
        self.label = label or "the recording"

    def __iter__(self) -> Iterator[Sample]:
        return iter(self._samples)

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: int) -> Sample:
        return self._samples[index]

    @property
    def ip(self) -> list[int]:
        """Each sample's IP, as `assert_registers` takes a value for each sample."""
        return [sample.ip for sample in self]

    def filter(self, keep: Test) -> "Samples":
        """Narrow down on the way to `where` or `within`, which say how many must be left."""
        return Samples(filter(keep, self), self.context, self.label)

    def without(self, drop: Test, reason: str) -> "Samples":
        """Set some aside. results.json counts them under the reason."""
        dropped = {sample.offset for sample in self if drop(sample)}
        self.context.reasons.update(dict.fromkeys(dropped, reason))
        return self.filter(lambda sample: sample.offset not in dropped)

    def where(self, keep: Test, *, at_least: int, label: str = "") -> "Samples":
        """The samples to judge. Fewer than AT_LEAST is a failure, which names LABEL."""
        __tracebackhide__ = True
        if at_least < 1:
            raise ValueError("a check needs at least one sample")
        chosen = Samples(filter(keep, self), self.context, label or self.label)
        if len(chosen) < at_least:
            raise too_few(len(chosen), len(self), chosen.label, at_least)
        self.context.selected.update(sample.offset for sample in chosen)
        return chosen

    def within(self, window: str | range, *, at_least: int, label: str = "") -> "Samples":
        """Those whose IP is in a range, in a function, or between the labels NAME and NAME_end."""
        __tracebackhide__ = True
        if isinstance(window, str):
            if not self.context.locate:
                raise ValueError(f"there is no ELF file to look for '{window}' in")
            label, window = label or window, self.context.locate(window)
        addresses = window
        label = label or f"{addresses.start:#x}..{addresses.stop:#x}"
        return self.where(lambda sample: sample.ip in addresses, at_least=at_least, label=label)
