# SPDX-License-Identifier: GPL-2.0-only
"""Pairing each sample with its moment in the CPU's log, and comparing the two."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from harness.bugs.matcher import Sighting
from harness.bugs.symptom import Symptom
from harness.checks.chains import compare_chains
from harness.checks.mismatch import Mismatch, Problem
from harness.checks.registers import compare_registers
from harness.checks.truth import Rules, Truth
from harness.core.symptoms import ALSO_WRONG, without_numbers
from harness.samples.model import Sample, SampleType
from harness.samples.moments import Moment, Source, is_tagged
from harness.witness.fields import Field, Pair
from harness.witness.log_reader import Moments
from harness.witness.verification import Verification

Describe = Callable[[Sample, int], str]
# The known bug, if any, that gives this very line. It gets `sample` and `moment` as keywords.
FindKnown = Callable[..., Symptom | None]
# A CPU, and the source of the samples if there are several.
Key = tuple[int, Source | None]
# Far ahead, a match is more likely to be chance than the end of a loss.
_LOOK_AHEAD_ONCE_WRONG = 8
# As plain numbers, which are many times quicker to test.
_IP, _INTR, _USER = map(int, (SampleType.IP, SampleType.REGS_INTR, SampleType.REGS_USER))


@dataclass
class _Match:
    """A sample and a moment between which nothing differs, but for known bugs."""

    pair: Pair
    # For each field that is not wrong, why it was not judged.
    reasons: dict[Field, str | None] = field(default_factory=dict)
    known: list[tuple[Symptom, Problem]] = field(default_factory=list)


@dataclass
class _Stream:
    """Moments whose samples come in the same order."""

    moments: Moments | Sequence[Moment]
    samples: int
    position: int = 0
    paired: int = 0
    # By the id() of their event.
    last_matches: dict[int, _Match] = field(default_factory=dict)

    @property
    def spare(self) -> int:
        """How many of the moments that are left have no sample."""
        return (len(self.moments) - self.position) - (self.samples - self.paired)

    def pass_over(self, count: int) -> int:
        """Returns how many of them were due a sample."""
        start, self.position = self.position, self.position + count
        self.last_matches.clear()
        return sum(not self.moments[index].is_late for index in range(start, self.position))


@dataclass
class Verifier:
    rules: Rules
    describe: Describe
    # The kernel's limit on a callchain's length. With it, callchains are judged too.
    max_stack: int | None = None
    fields: Sequence[Field] = ()
    find_known: FindKnown = lambda line, **_: None
    _fields_of_events: dict[int, list[Field]] = field(default_factory=dict)

    def verify_streams(
        self,
        samples: Iterable[tuple[Key, Sample | None]],
        sizes: Mapping[Key, int],
        moments: Mapping[Key, Moments | Sequence[Moment]],
        result: Verification,
    ) -> None:
        """One sample at a time. Each comes with its CPU and source, of which SIZES has counts.

        None stands for one that is malformed, which the caller has answered for.
        """
        streams = {
            key: _Stream(moments.get(key, ()), sizes.get(key, 0)) for key in (*sizes, *moments)
        }
        result.total = sum(sizes.values())
        for key, stream in list(streams.items()):
            if stream.spare < 0:
                result.wrong += streams.pop(key).samples
                result.first_wrong = result.first_wrong or Mismatch(
                    f"CPU {key[0]} has {stream.samples} samples,"
                    f" but was sampled only {len(stream.moments)} times"
                )
        for key, sample in samples:
            if not (stream_of_it := streams.get(key)):
                continue
            if sample:
                self._verify_next(stream_of_it, sample, result)
            else:
                stream_of_it.last_matches.clear()
                result.unjudged["it is malformed"] += 1
            stream_of_it.position += 1
            stream_of_it.paired += 1
        result.missing += sum(stream.pass_over(stream.spare) for stream in streams.values())

    def _verify_next(self, stream: _Stream, sample: Sample, result: Verification) -> None:
        """The nth sample belongs to the nth moment, but for those that are missing."""
        nearest: tuple[tuple[bool, int], Problem, Truth] | None = None
        reach = min(stream.spare, _LOOK_AHEAD_ONCE_WRONG) if result.first_wrong else stream.spare
        for skipped in range(reach + 1):
            moment = stream.moments[stream.position + skipped]
            pair = Pair(sample, moment, self.rules.truth(moment, sample))
            last = None if skipped else stream.last_matches.get(id(sample.event))
            if isinstance(found := self._compare(pair, last), _Match):
                result.missing += stream.pass_over(skipped) if skipped else 0
                stream.last_matches[id(sample.event)] = found
                self._count(found, result)
                return
            # A moment with the sample's own state is the nearest, however wrong another field is.
            distance = any(self._wrong_state(*pair)), sum(row.wrong for row in found.rows)
            if not nearest or distance < nearest[0]:
                nearest = distance, found, pair.truth
        assert nearest
        stream.last_matches.clear()
        result.add_wrong(nearest[1].text)
        result.first_wrong = result.first_wrong or self._explain(sample, *nearest[1:])

    def _compare(self, pair: Pair, last: _Match | None) -> Problem | _Match:
        """The first problem that is no known bug, if there is one."""
        match = _Match(pair)
        for problem in self._problems(match, last):
            line = problem.text.partition(ALSO_WRONG)[0]
            if not (symptom := self.find_known(line, sample=pair.sample, moment=pair.moment)):
                return problem
            match.known.append((symptom, problem))
        return match

    def _problems(self, match: _Match, last: _Match | None) -> Iterator[Problem]:
        pair, event = match.pair, match.pair.sample.event
        yield from self._wrong_state(*pair)
        if pair.moment.is_repeat:
            return
        if id(event) not in self._fields_of_events:
            self._fields_of_events[id(event)] = [f for f in self.fields if f.applies(event)]
        for judge in self._fields_of_events[id(event)]:
            finding = judge.judge(pair, last.pair if last and judge in last.reasons else None)
            if isinstance(finding, Problem):
                yield finding
            elif isinstance(finding, list):
                yield from finding
            else:
                match.reasons[judge] = finding

    def _wrong_state(self, sample: Sample, moment: Moment, truth: Truth) -> Iterator[Problem]:
        wanted = sample.event.sample_type
        sets = (
            ("intr", _INTR, sample.intr, truth.intr),
            ("user", _USER, sample.user, truth.user),
        )
        for kind, flag, actual, expected in sets:
            if expected is None or not (actual or wanted & flag):
                continue
            if not actual:
                yield Problem(f"the sample has no {kind} registers")
                continue
            # Nearly always so, and many times quicker to find out.
            if truth.abi in (None, actual.abi) and expected == actual.values:
                continue
            if problem := compare_registers(kind, actual, {}, truth.abi):
                yield problem
            mask = sample.event.user_mask if kind == "user" else sample.event.intr_mask
            asked = {
                name: v for name, v in expected.items() if mask >> self.rules.table.bits[name] & 1
            }
            while problem := compare_registers(kind, actual, asked, None):
                yield problem
                del asked[next(row.name for row in problem.rows if row.wrong)]
        if (sample.ip or wanted & _IP) and sample.ip != truth.ip:
            yield Problem(f"the sample's IP: expected {truth.ip:#x}, got {sample.ip:#x}")
        if truth.intr and sample.in_user != truth.in_user:
            yield Problem(f"the sample's mode: expected {'user' if truth.in_user else 'kernel'}")
        if self.max_stack:
            yield from filter(None, self._compare_chains(sample, moment, truth))

    def _compare_chains(
        self, sample: Sample, moment: Moment, truth: Truth
    ) -> Iterator[Problem | None]:
        describe = partial(self.describe, sample)
        event, pc_name, top = sample.event, self.rules.table.pc, []
        # exclude_kernel hides the IP of a sample that skids into the kernel, and not its callchain.
        in_user = moment.state.in_user if is_tagged(event, moment.state) else truth.in_user
        if not (in_user or event.no_kernel_chain):
            top = [moment.state.by_name(self.rules.table)[pc_name]]
        yield compare_chains("kernel callchain", top, sample.kernel_chain[:1], describe)
        pc = truth.user and truth.user[pc_name]
        if event.no_user_chain:
            yield compare_chains("user callchain", [], sample.user_chain, describe)
        elif isinstance(pc, int) and moment.returns is not None and self.max_stack:
            expected = [pc, *moment.returns][: self.max_stack - len(sample.kernel_chain)]
            if _could_not_be_read(sample, moment):
                expected = expected[: len(sample.user_chain)]
            actual = sample.user_chain if moment.chain_ends else sample.user_chain[: len(expected)]
            yield compare_chains("user callchain", expected, actual, describe)

    def _count(self, match: _Match, result: Verification) -> None:
        sample, moment, truth = pair = match.pair
        result.doubled += moment.is_repeat
        for symptom, problem in match.known:
            kind = symptom.reason, without_numbers(problem.text.partition(ALSO_WRONG)[0])
            if kind not in result.known:
                wrong = self._explain(sample, problem, truth)
                result.known[kind] = Sighting(symptom, str(wrong), tuple(wrong.rows))
        if not truth.reasons:
            result.judged.append(sample.offset)
            result.judged_with_known_bugs += bool(match.known)
        else:
            result.unjudged[truth.reasons[0]] += 1
            if result.reasons is not None:
                result.reasons[sample.offset] = truth.reasons[0]
        for judge, reason in match.reasons.items():
            judge.accept(pair)
            if reason:
                result.fields[judge.name].unjudged[reason] += 1
            else:
                result.fields[judge.name].judged += 1
        if not self.max_stack:
            return
        if reason := _why_chain_is_unknown(*pair):
            result.chains_unjudged[reason] += 1
        else:
            result.chains_judged += 1

    def _explain(self, sample: Sample, problem: Problem, truth: Truth) -> Mismatch:
        place = self.describe(sample, truth.ip) or "an unknown place"
        cpu = f" on CPU {sample.cpu}" if sample.cpu >= 0 else ""
        where = f"{sample.describe()}{cpu}; the CPU was at {truth.ip:#x}, {place}"
        return Mismatch(f"{problem.text}\n{where}", problem.rows)


def _why_chain_is_unknown(sample: Sample, moment: Moment, truth: Truth) -> str | None:
    if truth.reasons:
        return truth.reasons[0]
    if moment.in_kernel_thread:
        return "a kernel thread has no user half"
    if moment.returns is None:
        return "no call stack is kept for this instruction set"
    if _could_not_be_read(sample, moment):
        return "the kernel could not read the stack"
    if not (moment.returns or moment.chain_ends):
        return "the frame pointer led to no frame record"
    return None


def _could_not_be_read(sample: Sample, moment: Moment) -> bool:
    """An interrupt handler cannot bring in a page, such as one not yet touched since fork.

    An NMI reads no user memory at all while the page tables are being switched.
    """
    if not sample.user_chain:
        return moment.state.is_masked
    is_short = len(sample.user_chain) <= len(moment.returns or ())
    return is_short and (moment.faulted or (moment.state.is_masked and not sample.user_chain[1:]))
