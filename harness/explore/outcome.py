# SPDX-License-Identifier: GPL-2.0-only
"""What became of one run of a scenario, and which of its failures the matcher accepts."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from harness.bugs.matcher import Matcher
from harness.bugs.symptom import Symptom
from harness.core.store import digest
from harness.core.symptoms import ALSO_WRONG, symptom_lines, without_numbers
from harness.explore.scenario import Scenario
from harness.results.schema import EXPLORE, Row

# What a kernel's report says of the task that happened to run.
_INCIDENTAL = re.compile(rf"{re.escape(ALSO_WRONG)}.*|, CPU#\d+: .*")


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


@dataclass(frozen=True)
class Finding:
    scenario: Scenario
    failure: Failure
    # A new guest has shown it again.
    is_confirmed: bool = False

    @property
    def blames_the_kernel(self) -> bool:
        """A wrong value could be the judge's mistake. A fault needs no second sighting."""
        return not self.failure.excuse and (self.is_confirmed or self.failure.is_fault)


@dataclass
class Outcome:
    failures: list[Failure] = field(default_factory=list)
    # Samples that were compared with the CPU's own state.
    judged: int = 0
    unjudged: Counter[str] = field(default_factory=Counter)
    was_throttled: bool = False
    was_overdue: bool = False
    # The watched addresses of the kernel that ran.
    reached: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Excuses:
    """A record's `needs` sees `scenario` and `ids`; for a wrong value `event`, its plan, too.

    For one sample's value it also sees that `sample`, and the CPU's `moment`.
    """

    matcher: Matcher
    scenario: Scenario
    # The kernel's, by the event's name.
    ids: Mapping[str, int] = field(default_factory=dict)

    def find(self, failure: Failure, **circumstances: object) -> Symptom | None:
        return self.matcher.find(
            failure.case, failure.headline, scenario=self.scenario, ids=self.ids, **circumstances
        )

    def applied_to(self, failure: Failure, **circumstances: object) -> Failure:
        return excused(failure, self.find(failure, **circumstances))


def excused(failure: Failure, symptom: Symptom | None) -> Failure:
    excuse = Excuse(symptom.reason, symptom.bug, symptom.link) if symptom else None
    return replace(failure, excuse=excuse)
