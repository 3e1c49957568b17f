# SPDX-License-Identifier: GPL-2.0-only
"""Every sample against the CPU's own log."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from harness.checks.chains import compare_chains
from harness.checks.mismatch import Mismatch, Problem
from harness.checks.registers import compare_registers
from harness.checks.truth import Rules, Truth
from harness.samples.cpulog import Moment
from harness.samples.model import Sample
from harness.samples.selection import TooFewSamples

Describe = Callable[[Sample, int], str]


@dataclass
class Verification:
    total: int = 0
    # The offsets of the samples that were compared in full, and matched.
    judged: list[int] = field(default_factory=list)
    unjudged: Counter[str] = field(default_factory=Counter)
    chains_judged: int = 0
    chains_unjudged: Counter[str] = field(default_factory=Counter)
    wrong: int = 0
    first_wrong: Mismatch | None = None

    def require(self, *, share: float = 0, chains: bool = False) -> None:
        __tracebackhide__ = True
        if self.first_wrong:
            raise Mismatch(
                f"{self.first_wrong}\n{self.wrong} of {self.total} samples are wrong",
                self.first_wrong.rows,
            )
        if not self.judged or len(self.judged) < share * self.total:
            raise TooFewSamples(
                f"only {len(self.judged)} of {self.total} could be judged: {dict(self.unjudged)}"
            )
        if chains and self.chains_judged < max(1, share * self.total):
            raise TooFewSamples(
                f"only {self.chains_judged} chains could be judged: {dict(self.chains_unjudged)}"
            )


class Verifier:
    def __init__(self, rules: Rules, describe: Describe, max_stack: int | None = None) -> None:
        """With MAX_STACK, the kernel's limit on a callchain's length, callchains are judged too."""
        self._rules = rules
        self._describe = describe
        self._max_stack = max_stack

    def verify(self, samples: Sequence[Sample], moments: Iterable[Moment]) -> Verification:
        """SAMPLES are in the order in which each CPU wrote them."""
        result = Verification(total=len(samples))
        logged: dict[int, list[Moment]] = {}
        for moment in moments:
            logged.setdefault(moment.cpu, []).append(moment)
        for cpu, own in itertools.groupby(sorted(samples, key=lambda s: s.cpu), lambda s: s.cpu):
            self._verify_cpu(list(own), logged.get(cpu, []), result)
        return result

    def _verify_cpu(
        self, samples: list[Sample], moments: list[Moment], result: Verification
    ) -> None:
        """The nth sample belongs to the nth moment, but for as many as were lost on the way."""
        spare, position = len(moments) - len(samples), 0
        if spare < 0:
            result.wrong += len(samples)
            text = f"CPU {samples[0].cpu}: {len(samples)} samples, but {len(moments)} in its log"
            result.first_wrong = result.first_wrong or Mismatch(text)
            return
        for sample in samples:
            tried = []
            for skipped in range(spare + 1):
                moment = moments[position + skipped]
                truth = self._rules.truth(moment, sample)
                problem = self._compare(sample, moment, truth)
                # Far ahead, a match is more likely to be chance than the end of a loss.
                if not problem:
                    spare, position = spare - skipped, position + skipped
                    self._count(sample, moment, truth, result)
                    break
                tried.append((problem, truth))
                if result.first_wrong and skipped >= 8:
                    break
            if problem:
                result.wrong += 1
                result.first_wrong = result.first_wrong or self._explain(
                    sample, *min(tried, key=_distance)
                )
            position += 1

    def _compare(self, sample: Sample, moment: Moment, truth: Truth) -> Problem | None:
        sets = (("intr", sample.intr, truth.intr), ("user", sample.user, truth.user))
        for kind, actual, expected in sets:
            if expected is None:
                continue
            if not actual:
                return Problem(f"the sample has no {kind} registers")
            mask = sample.event.user_mask if kind == "user" else sample.event.intr_mask
            asked = {
                name: v for name, v in expected.items() if mask >> self._rules.table.bits[name] & 1
            }
            if problem := compare_registers(kind, actual, asked, truth.abi):
                return problem
        if sample.ip != truth.ip:
            return Problem(f"the sample's IP: expected {truth.ip:#x}, got {sample.ip:#x}")
        if truth.intr and sample.in_user != truth.in_user:
            return Problem(f"the sample's mode: expected {'user' if truth.in_user else 'kernel'}")
        return self._compare_chains(sample, moment, truth) if self._max_stack else None

    def _compare_chains(self, sample: Sample, moment: Moment, truth: Truth) -> Problem | None:
        def describe(address: int) -> str:
            return self._describe(sample, address)

        top = [] if truth.in_user or not truth.intr else [truth.ip]
        if problem := compare_chains("kernel callchain", top, sample.kernel_chain[:1], describe):
            return problem
        pc = truth.user and truth.user[self._rules.table.pc]
        if not isinstance(pc, int) or moment.returns is None or not self._max_stack:
            return None
        expected = [pc, *moment.returns][: self._max_stack - len(sample.kernel_chain)]
        if _cut_by_a_fault(sample, moment):
            expected = expected[: len(sample.user_chain)]
        actual = sample.user_chain if moment.chain_ends else sample.user_chain[: len(expected)]
        return compare_chains("user callchain", expected, actual, describe)

    def _count(self, sample: Sample, moment: Moment, truth: Truth, result: Verification) -> None:
        if truth.reasons:
            result.unjudged[truth.reasons[0]] += 1
        else:
            result.judged.append(sample.offset)
        if not self._max_stack:
            return
        if truth.reasons:
            result.chains_unjudged[truth.reasons[0]] += 1
        elif moment.returns is None:
            result.chains_unjudged["no call stack is kept for this instruction set"] += 1
        elif _cut_by_a_fault(sample, moment):
            result.chains_unjudged["the kernel faulted on reading the stack"] += 1
        elif not (moment.returns or moment.chain_ends):
            result.chains_unjudged["the frame pointer led to no frame record"] += 1
        else:
            result.chains_judged += 1

    def _explain(self, sample: Sample, problem: Problem, truth: Truth) -> Mismatch:
        place = self._describe(sample, truth.ip) or "an unknown place"
        where = f"{sample.describe()} on CPU {sample.cpu}; the CPU was at {truth.ip:#x}, {place}"
        return Mismatch(f"{problem.text}\n{where}", problem.rows)


def _cut_by_a_fault(sample: Sample, moment: Moment) -> bool:
    """An interrupt handler cannot bring in a page, such as one not yet touched since fork."""
    return moment.faulted and 0 < len(sample.user_chain) <= len(moment.returns or ())


def _distance(attempt: tuple[Problem, Truth]) -> int:
    return sum(row.wrong for row in attempt[0].rows)
