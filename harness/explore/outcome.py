# SPDX-License-Identifier: GPL-2.0-only
"""What became of one run of a scenario, and which of its failures the matcher accepts."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from harness.bugs.matcher import Matcher
from harness.bugs.symptom import Symptom
from harness.core.store import digest
from harness.core.symptoms import ALSO_WRONG, symptom_lines, without_numbers
from harness.explore.scenario import Scenario
from harness.results.schema import EXPLORE, Row
from harness.vm.forces import Fate

# What a kernel's report says of the task that happened to run.
_INCIDENTAL = re.compile(rf"{re.escape(ALSO_WRONG)}.*|, CPU#\d+: .*| by task \S+")


class Excuse(NamedTuple):
    """Of the matcher's `Symptom`, what can pass between processes."""

    reason: str
    bug: str
    link: str


@dataclass(frozen=True)
class Failure:
    # Its first line names the kind of event, and says what is wrong.
    message: str
    rows: tuple[Row, ...] = ()
    # The log of a guest that faulted or hung. None for a wrong value.
    console: bytes | None = None
    # Why --known accepts it.
    excuse: Excuse | None = None
    # A leak shows only in a run that ends with an audit. A change is against another kernel.
    # An error is perfproof's own.
    kind: Literal["wrong", "leak", "change", "error"] = "wrong"

    @property
    def is_fault(self) -> bool:
        return self.console is not None

    @property
    def headline(self) -> str:
        return _INCIDENTAL.sub("", symptom_lines(self.message)[0])

    @property
    def symptom(self) -> str:
        return without_numbers(self.headline)

    @property
    def case(self) -> str:
        """Failures with the same one are merged. It is the same from night to night."""
        key = self.excuse.reason if self.excuse and self.excuse.bug else self.symptom
        return f"{EXPLORE}[{digest(key)[:8]}]"


@dataclass
class Outcome:
    failures: list[Failure] = field(default_factory=list)
    # Samples that were compared with the CPU's own state, and steps that the model followed.
    judged: int = 0
    steps_judged: int = 0
    unjudged: Counter[str] = field(default_factory=Counter)
    was_throttled: bool = False
    instructions: int = 0
    # The watched addresses of the kernel that ran.
    reached: frozenset[int] = frozenset()
    # The numbers of the steps that succeeded.
    succeeded: frozenset[int] = frozenset()
    # What another kernel should give too, by what it is and its place in the scenario.
    seen: dict[tuple[str, str], str | int] = field(default_factory=dict)

    # With forces: the scenario as it was run, and by their steps, their fates and addresses.
    aimed: Scenario | None = None
    fates: dict[int, Fate] = field(default_factory=dict)
    places: dict[int, int] = field(default_factory=dict)
    # What else was wrong after a fault. It may only follow from that.
    behind: list[Failure] = field(default_factory=list)

    @property
    def was_forced(self) -> bool:
        """Each force's task came to its place."""
        return bool(self.fates) and Fate.UNREACHED not in self.fates.values()

    @property
    def all_failures(self) -> list[Failure]:
        return self.failures + self.behind

    def showing(self, symptom: str) -> Failure | None:
        return next((each for each in self.all_failures if each.symptom == symptom), None)


@dataclass(frozen=True)
class Excuses:
    """A record's `needs` sees `scenario` and `ids`; for a wrong value `event`, its plan, too.

    For one sample's value it also sees that `sample` and the CPU's `moment`, and otherwise the
    `step` that got the value, if one did. The scenario is then cut down to what had succeeded.
    """

    matcher: Matcher
    scenario: Scenario
    # The kernel's, by the event's name.
    ids: Mapping[str, int] = field(default_factory=dict)

    def find(self, failure: Failure, **circumstances: object) -> Symptom | None:
        names = {"scenario": self.scenario, "ids": self.ids, "step": None, "moment": None}
        return self.matcher.find(failure.case, failure.headline, **names | circumstances)

    def applied_to(self, failure: Failure, **circumstances: object) -> Failure:
        return excused(failure, self.find(failure, **circumstances))


def excused(failure: Failure, symptom: Symptom | None) -> Failure:
    excuse = Excuse(symptom.reason, symptom.bug, symptom.link) if symptom else None
    return replace(failure, excuse=excuse)
