# SPDX-License-Identifier: GPL-2.0-only
"""What exploring has found, as cases of a results.json with their files."""

import os
from dataclasses import dataclass
from pathlib import Path

from harness.build.artifacts import Artifacts
from harness.core.files import replace_file
from harness.core.ledger import claim
from harness.core.process import command_line
from harness.explore.campaign import Harvest
from harness.explore.reproducer import as_c
from harness.explore.scenario import write_scenario
from harness.inputs.options import MACHINE_FIELDS
from harness.inputs.request import RunRequest
from harness.report.terminal import rows_as_text
from harness.results.schema import EXPLORE, UNEXPLAINED, CheckResult
from harness.samples.registers import load_register_table

_DESCRIPTION = "Random events on a random program give what the CPU itself had and did."
_NOT_AGAIN = "No new guest has shown it again, so earlier scenarios may have a part in it."


@dataclass(frozen=True)
class Cases:
    request: RunRequest
    artifacts: Artifacts
    harvest: Harvest
    out: Path

    def write_files(self, name: str) -> None:
        finding, (scenario, source, *console) = self.harvest.findings[name], self._files(name)
        write_scenario(finding.scenario, claim(scenario))
        table = load_register_table(self.artifacts.target.abi.registers)
        wrong = [row for row in finding.failure.rows if row.wrong]
        message = f"{finding.failure.message}\n{rows_as_text(wrong)}".strip()
        cpu = self.artifacts.target.cpu(self.request.cpu).model
        where = f"Linux {self.artifacts.release} and the CPU {cpu}"
        replace_file(claim(source), as_c(finding.scenario, table, message, where))
        if console:
            replace_file(claim(console[0]), finding.failure.console or b"")

    def of_finding(self, name: str) -> CheckResult:
        finding, files = self.harvest.findings[name], self._files(name)
        failure, options = finding.failure, self.request.arguments([*MACHINE_FIELDS, "known"])
        replay = "--replay", os.path.abspath(files[0])
        lines = [failure.headline, *failure.message.splitlines()[1:]]
        lines += [f"Scenarios that showed it: {self.harvest.sightings[name]}"]
        case = CheckResult(
            name,
            "fail",
            message="\n".join(lines),
            rows=list(failure.rows),
            files=[os.path.relpath(file, self.out) for file in files],
            repeat=command_line(["perfproof", "explore", self.request.target, *options, *replay]),
            description=_DESCRIPTION,
            stage="check",
        )
        if excuse := failure.excuse:
            case.status, case.message = "xfail", f"{excuse.reason}: {case.message}"
            case.bugs, case.known = ([text] if text else [] for text in (excuse.bug, excuse.link))
            case.by_chance = True
        elif not finding.blames_the_kernel:
            case.status, case.message = "skip", f"{UNEXPLAINED}: {case.message}"
        elif not finding.is_confirmed:
            case.message += f"\n{_NOT_AGAIN}"
        return case

    def of_the_whole(self, seconds: float) -> CheckResult:
        harvest = self.harvest
        case = CheckResult(EXPLORE, "pass", harvest.judged, description=_DESCRIPTION, stage="check")
        case.seconds, case.set_aside = round(seconds, 3), dict(harvest.unjudged)
        if not (harvest.judged or harvest.failing):
            case.status, case.message = "error", "no sample was judged, so nothing is proved"
        return case

    def _files(self, name: str) -> list[Path]:
        folder = self.out / "checks" / name.replace("[", "_").rstrip("]")
        console = ["console.log"] * self.harvest.findings[name].failure.is_fault
        return [folder / file for file in ("scenario.json", "reproducer.c", *console)]
