# SPDX-License-Identifier: GPL-2.0-only
"""Keeping the workers busy, and sorting what comes back."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from harness.explore.corpus import Corpus
from harness.explore.outcome import Finding, Outcome
from harness.explore.scenario import Scenario
from harness.explore.workers import Inquiry, Job, Workers

# One bug can have many symptoms, and each takes a while to shrink.
MOST_FINDINGS = 10
_MOST_INQUIRIES_FOR_A_SYMPTOM = 3


@dataclass
class Harvest:
    scenarios: int = 0
    throttled: int = 0
    overdue: int = 0
    judged: int = 0
    unjudged: Counter[str] = field(default_factory=Counter)
    # By the name of their case.
    findings: dict[str, Finding] = field(default_factory=dict)
    sightings: Counter[str] = field(default_factory=Counter)

    @property
    def failing(self) -> set[str]:
        return {case for case, finding in self.findings.items() if finding.blames_the_kernel}


@dataclass
class Campaign:
    workers: Workers
    harvest: Harvest
    # Called whenever there is something to keep.
    on_finding: Callable[[str], None]
    # Findings are shrunk toward this one. With none they are only confirmed.
    abi: str | None
    _waiting: list[Inquiry] = field(default_factory=list)
    _open: set[str] = field(default_factory=set)
    _inquiries: Counter[str] = field(default_factory=Counter)

    def explore(
        self, corpus: Corpus, seconds: float, most_findings: int, advance: Callable[[float], None]
    ) -> None:
        """A failure that is seen in time is still shrunk and confirmed, which may take longer."""
        deadline = (last := time.monotonic()) + seconds
        while len(self.harvest.failing - self._open) < most_findings:
            while self.workers.has_room and (self._waiting or time.monotonic() < deadline):
                self.workers.start(
                    self._waiting.pop(0) if self._waiting else corpus.next_scenario()
                )
            if not self.workers.is_busy:
                self._hear_the_guests_out()
                return
            job, answer = self._take_result()
            if isinstance(answer, Finding) and answer.blames_the_kernel:
                corpus.store(answer.scenario)
            elif isinstance(job, Scenario) and isinstance(answer, Outcome):
                corpus.note(job, answer.reached, has_failed=bool(answer.failures))
            advance(-last + (last := time.monotonic()))

    def replay(self, scenario: Scenario, times: int) -> None:
        while self._waiting or (self.harvest.scenarios < times and not self.harvest.failing):
            self.workers.start(self._waiting.pop(0) if self._waiting else scenario)
            self._take_result()
        self._hear_the_guests_out()

    def _hear_the_guests_out(self) -> None:
        while self.workers.has_room:
            self.workers.start(None)
        while self.workers.is_busy:
            self._take_result()

    def _take_result(self) -> tuple[Job, Outcome | Finding | None]:
        job, (answer, other_faults) = self.workers.next_result()
        if isinstance(answer, Finding):
            self._conclude(answer)
        elif answer and isinstance(job, Scenario):
            self._count(answer)
            for failure in {(f.case, f.excuse): f for f in reversed(answer.failures)}.values():
                self._sight(Finding(job, failure))
        for finding in other_faults:
            self._sight(finding)
        return job, answer

    def _count(self, outcome: Outcome) -> None:
        harvest = self.harvest
        harvest.scenarios += 1
        harvest.throttled += outcome.was_throttled
        harvest.overdue += outcome.was_overdue
        harvest.judged += outcome.judged
        harvest.unjudged += outcome.unjudged

    def _sight(self, finding: Finding) -> None:
        harvest, case = self.harvest, finding.failure.case
        harvest.sightings[case] += 1
        first = harvest.findings.get(case)
        # A user's list may accept a symptom with some figures only.
        if not first or (first.failure.excuse and not finding.failure.excuse):
            harvest.findings[case] = finding
            self.on_finding(case)
        is_settled = finding.failure.excuse or harvest.findings[case].is_confirmed
        is_hopeless = self._inquiries[case] >= _MOST_INQUIRIES_FOR_A_SYMPTOM
        if not (is_settled or is_hopeless or case in self._open):
            self._open.add(case)
            self._inquiries[case] += 1
            self._waiting.append(Inquiry(finding, self.abi))

    def _conclude(self, finding: Finding) -> None:
        self._open.discard(case := finding.failure.case)
        if finding.is_confirmed:
            self.harvest.findings[case] = finding
            self.on_finding(case)
