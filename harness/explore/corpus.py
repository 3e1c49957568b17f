# SPDX-License-Identifier: GPL-2.0-only
"""The scenarios that reached new kernel code, from which further ones are made."""

import contextlib
from collections.abc import Set
from pathlib import Path

import msgspec

from harness.core.errors import InputError
from harness.core.progress import say
from harness.core.store import digest
from harness.core.text import printable
from harness.explore.generate import Generator
from harness.explore.scenario import Scenario, read_scenario, write_scenario

_MOST_STEERED = 200


class Corpus:
    def __init__(self, generator: Generator, goals: Set[int], folder: Path | None) -> None:
        """GOALS are the addresses to steer toward. FOLDER keeps the scenarios for the next run."""
        self._generator, self._goals, self._folder = generator, goals, folder
        self.reached: set[int] = set()
        self.goals_reached: set[int] = set()
        self._kept: list[Scenario] = []
        # Each with the number of goals that it reached.
        self._steered: list[tuple[Scenario, int]] = []
        self._stored: list[Scenario] = []
        # A file that is named after its content is one that we stored.
        self._unproven: set[Scenario] = set()
        for file in sorted(folder.glob("*.json")) if folder else ():
            try:
                self._stored.append(scenario := read_scenario(file))
                self._unproven |= {scenario} if file == self._file(scenario) else set()
            except InputError as error:
                say(printable(f"left out of the corpus: {error}"))
        self._stored = list(filter(generator.can_run, self._stored))

    def next_scenario(self) -> Scenario:
        """Those of earlier runs come first."""
        generator, random = self._generator, self._generator.random
        if self._stored:
            return self._stored.pop()
        if self._steered and random.random() < 0.7:
            scenarios, weights = zip(*self._steered, strict=True)
            return generator.changed(random.choices(scenarios, weights)[0])
        if self._kept and random.random() < 0.4:
            return generator.changed(random.choice(self._kept))
        return generator.new()

    def note(self, scenario: Scenario, reached: Set[int], *, has_failed: bool = False) -> None:
        self.goals_reached |= reached & self._goals
        if has_failed:
            # It is worth keeping as it is, and its kin would only fail too.
            reached = frozenset()
        if goals := len(reached & self._goals):
            self._steered = [*self._steered[-_MOST_STEERED:], (scenario, goals)]
        if not reached <= self.reached:
            self.reached |= reached
            self._kept.append(scenario)
            self.store(scenario)
        elif scenario in self._unproven and reached:
            # Others do as much, and a corpus that only grew would fill the night.
            self._file(scenario).unlink(missing_ok=True)
        self._unproven.discard(scenario)

    def store(self, scenario: Scenario) -> None:
        if self._folder and not self._file(scenario).exists():
            with contextlib.suppress(FileExistsError):
                self._folder.mkdir(parents=True)
            write_scenario(scenario, self._file(scenario))

    def _file(self, scenario: Scenario) -> Path:
        assert self._folder
        return self._folder / f"{digest(msgspec.json.encode(scenario).decode())[:16]}.json"
