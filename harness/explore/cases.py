# SPDX-License-Identifier: GPL-2.0-only
"""What exploring has found, as cases of a results.json with their files."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from harness.core.files import replace_file
from harness.core.ledger import claim
from harness.core.process import command_line
from harness.explore.finding import Finding, WithFixes
from harness.explore.harvest import Harvest
from harness.explore.lab import Build
from harness.explore.reproducer import as_c
from harness.explore.scenario_file import write_scenario
from harness.explore.story import tell
from harness.inputs.options import MACHINE_FIELDS
from harness.inputs.request import RunRequest
from harness.report.terminal import rows_as_text
from harness.results.schema import CHANGED, EXPLORE, UNEXPLAINED, CheckResult

_DESCRIPTION = "Random steps on random events give what the ABI promises, and what the CPU had."
_NOT_AGAIN = "No second run has shown it."
_DOUBTS = {
    WithFixes.ONLY: "It shows only with perfproof's fixes: a known bug hides it, or one is wrong.",
    WithFixes.UNCLEAR: "It is too rare to tell whether perfproof's fixes end it.",
    WithFixes.SEEMS_GONE: "The run ended before it was known whether perfproof's fixes end it.",
}


@dataclass(frozen=True)
class Cases:
    request: RunRequest
    builds: Mapping[str, Build]
    # As for --baseline, from any folder.
    baseline: str | None
    harvest: Harvest
    out: Path

    def write_files(self, name: str) -> None:
        finding, (scenario, source, *console) = self.harvest.findings[name], self._files(name)
        write_scenario(finding.scenario, claim(scenario))
        setting = self.builds[finding.build].own
        wrong = [row for row in finding.failure.rows if row.wrong]
        message = f"{finding.failure.message}\n{rows_as_text(wrong)}".strip()
        cpu = setting.artifacts.target.cpu(setting.cpu).model
        where = f"Linux {setting.artifacts.release} and the CPU {cpu}"
        replace_file(claim(source), as_c(finding.scenario, setting.palette, message, where))
        if console:
            replace_file(claim(console[0]), finding.failure.console or b"")

    def of_finding(self, name: str) -> CheckResult:
        finding, files = self.harvest.findings[name], self._files(name)
        failure = finding.failure
        lines = [failure.headline, *failure.message.splitlines()[1:]]
        heading = f"The scenario{', with shadow stacks' * finding.scenario.shadow_stack}:"
        lines += [heading, *tell(finding.scenario)] * finding.is_confirmed
        lines += [f"Scenarios that showed it: {self.harvest.sightings[name]}"]
        case = CheckResult(
            name,
            "fail",
            message="\n".join(lines),
            rows=list(failure.rows),
            files=[os.path.relpath(file, self.out) for file in files],
            repeat=self._replay_of(finding, files[0]),
            description=_DESCRIPTION,
            stage="check",
            cpu=self.builds[finding.build].own.cpu,
        )
        if excuse := failure.excuse:
            case.status, case.message = "xfail", f"{excuse.reason}: {case.message}"
            case.bugs, case.known = ([text] if text else [] for text in (excuse.bug, excuse.link))
            case.reason, case.sometimes, case.by_chance = excuse.reason, case.bugs, True
        elif failure.kind == "error":
            case.status = "error"
        elif failure.kind == "change":
            case.status, case.message = "skip", f"{CHANGED}: {case.message}"
        else:
            doubt = _DOUBTS.get(finding.with_fixes, "" if finding.is_confirmed else _NOT_AGAIN)
            case.message += f"\n{doubt}".rstrip()
            if not finding.blames_the_kernel:
                case.status, case.message = "skip", f"{UNEXPLAINED}: {case.message}"
        return case

    def of_the_whole(self, seconds: float) -> CheckResult:
        harvest = self.harvest
        case = CheckResult(EXPLORE, "pass", harvest.judged, description=_DESCRIPTION, stage="check")
        case.seconds, case.set_aside = round(seconds, 3), dict(harvest.unjudged)
        total = harvest.scenarios.total()
        if not (harvest.judged or harvest.steps_judged or harvest.failing):
            case.status = "error"
            case.message = "no sample was judged and no step, so nothing is proved"
        elif 2 * harvest.unfinished > total:
            case.status = "error"
            case.message = f"{harvest.unfinished} of {total} scenarios did not end"
        return case

    def _replay_of(self, finding: Finding, file: Path) -> str:
        build, kernel = self.builds[finding.build], self.request.kernel
        if finding.with_fixes == WithFixes.ONLY:
            kernel = replace(kernel, fixed=True, fixes=())
        request = replace(self.request, kernel=kernel, cpu=build.own.cpu)
        options = [*request.arguments([*MACHINE_FIELDS, "known"]), f"--build={build.kind}"]
        options += [f"--baseline={self.baseline}"] * (finding.failure.kind == "change")
        replay = "--replay", os.path.abspath(file)
        return command_line(["perfproof", "explore", self.request.target, *options, *replay])

    def folder_of(self, name: str) -> Path:
        return self.out / "checks" / name.replace("[", "_").rstrip("]")

    def _files(self, name: str) -> list[Path]:
        folder = self.folder_of(name)
        console = ["console.log"] * self.harvest.findings[name].failure.is_fault
        return [folder / file for file in ("scenario.json", "reproducer.c", *console)]
