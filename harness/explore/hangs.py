# SPDX-License-Identifier: GPL-2.0-only
"""Telling a scenario that hangs from one on a slow host. The time that passes decides nothing."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from harness.explore.scenario import WORK, Scenario
from harness.vm.kernel_log import KernelFault

# A scenario's longest sleep is a nap of 0.1 ms, and each look makes the guest do far more.
_LOOKS_WITHOUT_PROGRESS = 3
# Of the host's cores. A usual amount of work takes some hundredths of a second.
_CPU_SECONDS, _CPU_SECONDS_FOR_USUAL_WORK = 30, 0.3

_TASK = re.compile(r"^Task \d+ .*: state (\w), switches \d*, in (.*)$", re.M)


@dataclass
class HangFinder:
    """For one run of a scenario, from when it is overdue."""

    scenario: Scenario
    patience: float
    # What images/explore/tasks.sh prints.
    show_tasks: Callable[[], str]
    # How long the host has run the emulator.
    cpu_seconds: Callable[[], float]
    _looks: list[str] = field(default_factory=list)
    _cpu_at_first: float = 0

    def look(self) -> None:
        """Raises a KernelFault once all its tasks sleep for good, or it has had time enough."""
        if not self._looks:
            self._cpu_at_first = self.cpu_seconds()
        spent = self.cpu_seconds() - self._cpu_at_first
        self._looks.append(shown := self.show_tasks())
        # By state, where its first task is.
        places = dict(reversed(_TASK.findall(shown)))
        is_stuck = "R" not in places and self._looks.count(shown) >= _LOOKS_WITHOUT_PROGRESS
        if is_stuck:
            place = places.get("D") or places.get("S")
            raise KernelFault(f"the scenario hangs{f' in {place}' if place else ''}", shown)
        work = sum(s.amount / WORK[s.action] for s in self.scenario.steps if s.action in WORK)
        if spent > (_CPU_SECONDS + _CPU_SECONDS_FOR_USUAL_WORK * work) * self.patience:
            raise KernelFault("the scenario hangs, and keeps running", shown)


def cpu_seconds_of(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
