# SPDX-License-Identifier: GPL-2.0-only
"""What one kernel on one CPU has to offer."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from harness.bugs.symptom import version_of
from harness.explore.abi.actions import KNOBS
from harness.explore.abi.feature import Feature
from harness.explore.abi.header import FEATURES
from harness.explore.scenario import Scenario
from harness.inputs.kconfig import Config
from harness.samples.registers import RegisterTable


@dataclass(frozen=True)
class Palette:
    # The bits of each ABI, with the kernel's own first.
    abis: Mapping[str, int]
    arch: str
    release: str
    capabilities: frozenset[str]
    # By their names in the description.
    features: frozenset[str]
    table: RegisterTable
    registers: tuple[str, ...]
    precise_registers: tuple[str, ...]
    cpus: int
    # Those that the kernel's command line sets.
    knobs: Mapping[str, int] = field(default_factory=dict)

    def is_at_least(self, release: str) -> bool:
        return version_of(self.release) >= version_of(release)

    def can_run(self, scenario: Scenario) -> bool:
        """For one that was made elsewhere."""
        registers = {r for e in scenario.events for r in e.user_registers + e.intr_registers}
        programs = {step.amount for step in scenario.steps if step.action == "exec"}
        return (
            scenario.abi in self.abis
            and registers <= {*self.registers}
            and programs <= {*self.abis.values()}
            and all(event.counts.arch in ("", self.arch) for event in scenario.events)
        )


def knobs_in(cmdline: Iterable[str]) -> dict[str, int]:
    given = dict(re.findall(r"sysctl[./]kernel[./](\w+)=(-?\d+)", " ".join(cmdline)))
    files = {name: knob.path.rpartition("/")[2] for name, knob in KNOBS.items()}
    return {name: int(given[file]) for name, file in files.items() if file in given}


def features_of(
    arch: str, release: str, capabilities: frozenset[str], config: Config
) -> frozenset[str]:
    def is_offered(feature: Feature) -> bool:
        return (
            feature.cpu in ("", *capabilities)
            and feature.arch in ("", arch)
            and (not feature.config or config.get(f"CONFIG_{feature.config}") == "y")
            and version_of(release) >= version_of(feature.since)
            and (arch != "arm64" or version_of(release) >= version_of(feature.on_arm64_since))
        )

    return frozenset(name for name, feature in FEATURES.items() if is_offered(feature))
