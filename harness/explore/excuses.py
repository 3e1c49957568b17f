# SPDX-License-Identifier: GPL-2.0-only
"""Asking the matcher about one scenario's failures."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from harness.bugs.matcher import Matcher
from harness.bugs.symptom import Symptom
from harness.explore.outcome import Excuse, Failure
from harness.explore.scenario import Scenario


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
