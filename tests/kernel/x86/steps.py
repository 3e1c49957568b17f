# SPDX-License-Identifier: GPL-2.0-only
"""Deferred callchains against a workload that stepped through its own instructions."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from harness import Elf, Mismatch, Sample, Samples, assert_chains, assert_each

# The arguments of record() that give one sample for each step, and room for all of them.
EACH_STEP: Mapping[str, Any] = {
    "event": "signal:signal_generate",
    "period": 1,
    "call_graph": "fp,defer",
    "options": ("--filter", "sig == 5", "--user-callchains", "--mmap-pages", "512"),
}


@dataclass(frozen=True)
class Steps:
    """One scenario's samples, in the order of its instructions."""

    scenario: str
    pid: int
    tid: int
    load_bias: int
    samples: Samples
    _chains: Mapping[int, tuple[int, ...]]

    def true_chain(self, sample: Sample) -> tuple[int, ...]:
        return self._chains[sample.offset]

    def address(self, sample: Sample) -> int:
        """Of the instruction that was next, as the ELF file has it."""
        return self.true_chain(sample)[0] - self.load_bias

    def where(self, keep: Callable[[int], bool], label: str = "") -> Samples:
        return self.samples.where(lambda s: keep(self.address(s)), at_least=1, label=label)

    def assert_exact(self) -> None:
        __tracebackhide__ = True
        assert_chains(self.samples, self.true_chain)


def assert_deferred(samples: Samples) -> None:
    """Where the kernel refuses to defer, perf goes on with frame pointers and says nothing."""
    __tracebackhide__ = True
    assert_each(
        samples,
        lambda s: "the sample has no deferred callchain" if s.deferred_chain is None else None,
    )


def pair_steps(samples: Samples, report: Sequence[Mapping[str, Any]], elf: Elf) -> list[Steps]:
    """Give each step in the workload's report its sample. None may be missing or left over."""
    __tracebackhide__ = True
    queues: dict[int, list[Sample]] = defaultdict(list)
    for sample in sorted(samples, key=lambda sample: sample.time):
        queues[sample.tid].append(sample)
    for tid in {*queues, *(line["tid"] for line in report)}:
        steps = sum(len(line["chains"]) for line in report if line["tid"] == tid)
        if steps != len(queues[tid]):
            raise Mismatch(f"thread {tid} took {steps} steps and has {len(queues[tid])} samples")

    paired = []
    for line in report:
        queue, count = queues[line["tid"]], len(line["chains"])
        own, queue[:] = queue[:count], queue[count:]
        bias = line["outermost"] - elf.address("outermost")
        context = replace(samples.context, locate=None, describe=_describer(elf, bias))
        chains = {s.offset: tuple(chain) for s, chain in zip(own, line["chains"], strict=True)}
        chosen = Samples(own, context, line["scenario"])
        if any(sample.deferred_chain is None for sample in own):
            assert_deferred(chosen)
        paired.append(Steps(line["scenario"], line["pid"], line["tid"], bias, chosen, chains))
    return paired


def _describer(elf: Elf, load_bias: int) -> Callable[[int], str]:
    return lambda address: elf.describe(address - load_bias)
