# SPDX-License-Identifier: GPL-2.0-only
"""How a recording compares with the CPU's own log."""

from collections import Counter, defaultdict
from collections.abc import Iterable, MutableSequence
from dataclasses import dataclass, field

from harness.bugs.matcher import Sighting
from harness.checks.mismatch import Mismatch
from harness.core.symptoms import further_symptoms, without_numbers
from harness.samples.selection import TooFewSamples


@dataclass
class Tally:
    """For one field: how often it was right, and how often it could not be judged, by reason."""

    judged: int = 0
    unjudged: Counter[str] = field(default_factory=Counter)


@dataclass
class Verification:
    """How a recording compares with the CPU's own log."""

    # How many samples the recording has.
    total: int = 0
    # The offsets of the samples that were compared in full, and matched but for known bugs.
    judged: MutableSequence[int] = field(default_factory=list)
    # How many samples could not be judged, by the reason.
    unjudged: Counter[str] = field(default_factory=Counter)
    # How many callchains were compared.
    chains_judged: int = 0
    # How many could not be, by the reason.
    chains_unjudged: Counter[str] = field(default_factory=Counter)
    # How many samples differ from the CPU's log.
    wrong: int = 0
    # The first of those.
    first_wrong: Mismatch | None = None
    # Overflows or PEBS records that have no sample, and how many the kernel said that it lost.
    missing: int = 0
    # How many samples the kernel said that it lost.
    lost: int = 0
    # Further samples of one overflow.
    doubled: int = 0
    # Why each sample that matched in part was not judged, by its offset; None keeps no reasons.
    reasons: dict[int, str] | None = field(default_factory=dict)
    # The other fields, by names such as "periods".
    fields: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    # The names of the events that should sample, and have no sample.
    silent: list[str] = field(default_factory=list)
    # How often the kernel stopped an event for sampling too fast.
    throttles: int = 0
    # How many of the missing ones may be PEBS records of an event that was throttled by then.
    throttled_records: int = 0
    # How many of those `judged` were right but for a known bug.
    judged_with_known_bugs: int = 0
    # The first wrong value of each kind that a known bug explains, by the bug and the symptom.
    known: dict[tuple[str, str], Sighting] = field(default_factory=dict)
    # What these numbers count. For a trace, each of its "branches" stands for a sample.
    unit: str = "samples"
    # The first of each kind, by its symptom.
    _problems: dict[str, str] = field(default_factory=dict)

    def add_wrong(self, problem: str) -> None:
        """Count one more wrong sample."""
        self.wrong += 1
        self._problems.setdefault(without_numbers(problem), problem)

    @property
    def mismatch(self) -> Mismatch | None:
        """What the kernel got wrong, if anything."""
        if self.first_wrong:
            return Mismatch(
                f"{self.first_wrong}\n{self.wrong} of {self.total} {self.unit} are wrong"
                + further_symptoms(self._problems.values()),
                self.first_wrong.rows,
            )
        if self.doubled:
            return Mismatch(
                f"samples are doubled: {self.doubled} of {self.total} repeat an overflow"
                " that already has its sample"
            )
        if self.missing > self.lost + self.throttled_records:
            return Mismatch(
                f"samples are missing: the event overflowed {self.total + self.missing} times,"
                f" but there are {self.total} samples, and the kernel reported {self.lost} as lost"
            )
        return None

    def require(
        self, *, share: float = 0, chains: bool = False, fields: Iterable[str] = ()
    ) -> None:
        """Fail unless no sample is wrong, missing or doubled, and this SHARE could be judged.

        The share holds for the registers, for the callchains with CHAINS, and for each of FIELDS.
        """
        __tracebackhide__ = True
        if mismatch := self.mismatch:
            raise mismatch
        if not self.total:
            raise TooFewSamples("no sample was taken, so there is nothing to judge")
        if self.silent:
            raise TooFewSamples(f"no sample was taken of {' or '.join(self.silent)}")
        _require(share, "samples", Tally(len(self.judged), self.unjudged))
        if chains:
            _require(share, "callchains", Tally(self.chains_judged, self.chains_unjudged))
        for name in fields:
            _require(share, name, self.fields.get(name, Tally()))


def _require(share: float, what: str, tally: Tally) -> None:
    __tracebackhide__ = True
    total = tally.judged + tally.unjudged.total()
    if tally.judged < max(1, share * total):
        why = "".join(f"; in {count}, {reason}" for reason, count in tally.unjudged.most_common())
        raise TooFewSamples(f"only {tally.judged} of {total} {what} could be judged{why}")
