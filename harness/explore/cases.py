# SPDX-License-Identifier: GPL-2.0-only
"""What exploring has found, as cases of a results.json with their files."""

import os
from dataclasses import dataclass
from pathlib import Path

from harness.build.artifacts import Artifacts
from harness.core.files import replace_file
from harness.core.ledger import claim
from harness.core.process import command_line
from harness.core.results import EXPLORE, CheckResult
from harness.core.store import digest
from harness.explore.campaign import Harvest
from harness.explore.outcome import Failure
from harness.explore.reproducer import as_c
from harness.explore.scenario import write_scenario
from harness.inputs.options import MACHINE_FIELDS
from harness.inputs.request import RunRequest
from harness.report.known import KnownFailures
from harness.report.terminal import rows_as_text
from harness.samples.registers import load_register_table

_DESCRIPTION = "Random events on a random program give what the CPU itself had and did."
_UNCONFIRMED = "a failure did not come again, in a new guest"


@dataclass(frozen=True)
class Cases:
    request: RunRequest
    artifacts: Artifacts
    known: KnownFailures
    harvest: Harvest
    out: Path

    def is_known(self, failure: Failure) -> bool:
        case = CheckResult(_name(failure.symptom), "fail", message=failure.headline)
        return bool(failure.known_bug) or self._listed(case).status == "xfail"

    def write_files(self, key: str) -> None:
        finding, (scenario, source) = self.harvest.findings[key], self._files(key)
        write_scenario(finding.scenario, claim(scenario))
        table = load_register_table(self.artifacts.target.abi.registers)
        wrong = [row for row in finding.failure.rows if row.wrong]
        message = f"{finding.failure.message}\n{rows_as_text(wrong)}".strip()
        cpu = self.artifacts.target.cpu(self.request.cpu).model
        where = f"Linux {self.artifacts.release} and the CPU {cpu}"
        replace_file(claim(source), as_c(finding.scenario, table, message, where))

    def of_finding(self, key: str) -> CheckResult:
        finding, files = self.harvest.findings[key], self._files(key)
        failure, options = finding.failure, self.request.arguments(MACHINE_FIELDS)
        replay = "--replay", os.path.abspath(files[0])
        seen = f"Scenarios that showed it: {self.harvest.sightings[key]}"
        case = CheckResult(
            _name(key),
            "fail",
            message="\n".join([failure.headline, *failure.message.splitlines()[1:], seen]),
            rows=list(failure.rows),
            files=[os.path.relpath(file, self.out) for file in files],
            repeat=command_line(["perfproof", "explore", self.request.target, *options, *replay]),
            description=_DESCRIPTION,
            stage="check",
        )
        if failure.known_bug:
            case.status, case.message = "xfail", f"{key}: {case.message}"
        elif (case := self._listed(case)).status == "fail" and not finding.is_confirmed:
            case.status, case.message = "skip", f"{_UNCONFIRMED}: {case.message}"
        return case

    def of_the_whole(self, seconds: float) -> CheckResult:
        harvest = self.harvest
        case = CheckResult(EXPLORE, "pass", harvest.judged, description=_DESCRIPTION, stage="check")
        case.seconds, case.set_aside = round(seconds, 3), dict(harvest.unjudged)
        if not (harvest.judged or harvest.confirmed):
            case.status, case.message = "error", "no sample was judged, so nothing is proved"
        elif 2 * harvest.unfinished > harvest.scenarios:
            case.status = "error"
            case.message = f"{harvest.unfinished} of {harvest.scenarios} scenarios did not end"
        return case

    def _listed(self, case: CheckResult) -> CheckResult:
        return self.known.applied_to_case(self.artifacts.target.name, self.artifacts.release, case)

    def _files(self, key: str) -> tuple[Path, Path]:
        folder = self.out / "checks" / _name(key).replace("[", "_").rstrip("]")
        return folder / "scenario.json", folder / "reproducer.c"


def _name(key: str) -> str:
    """The same from night to night."""
    return f"{EXPLORE}[{digest(key)[:8]}]"
