# SPDX-License-Identifier: GPL-2.0-only
"""Whether a case of an outside suite failed for a known bug, for a limit of the guest, or anew."""

from collections.abc import Iterable, Set
from dataclasses import dataclass, replace

from harness.bugs.matcher import Matcher, Sighting
from harness.bugs.record import read_wrong_value
from harness.bugs.symptom import Symptom
from harness.core.paths import data_path
from harness.core.symptoms import FURTHER, symptom_lines
from harness.core.yamlfile import Node, load_yaml
from harness.results.schema import CheckResult
from harness.suite.outside.suite import failed_parts, lines_of


@dataclass(frozen=True)
class Limit:
    symptom: Symptom
    # It holds only for a guest that lacks one of these, if any are given.
    without: frozenset[str]


@dataclass(frozen=True)
class Judge:
    bugs: Matcher
    limits: tuple[Limit, ...]
    # The kernel's options that are on, and the CPU's capabilities.
    features: Set[str]

    def of_output(self, case: CheckResult, output: str) -> CheckResult:
        """Each part that is marked as failed needs its own excuse. With no mark, one line does."""
        if case.status == "pass":
            return self.bugs.applied_to(case)
        limits = [x.symptom for x in self.limits if not x.without or x.without - self.features]
        has_failed, lines = case.status == "fail", lines_of(output)
        parts = failed_parts(output) if has_failed else []
        records = [symptom for symptom in self.bugs.symptoms if symptom.bug and has_failed]
        excused = self._excused([*limits, *records], case, parts or lines, lines)
        met = [Sighting(each, _failing(line)) for line, each in excused.items() if each.bug]
        if news := [line for line in parts if line not in excused]:
            message = f"\n{FURTHER}".join(map(_failing, news))
            return self.bugs.applied_to(replace(case, message=message), met)
        if met:
            return self.bugs.applied_to(replace(case, status="pass"), met)
        if reasons := "; ".join(dict.fromkeys(each.reason for each in excused.values())):
            return replace(case, status="skip", message=f"not judged: {reasons}\n{case.message}")
        return self.bugs.applied_to(case)

    def of_fault(self, case: CheckResult) -> CheckResult:
        """No limit excuses the kernel."""
        faults = symptom_lines(case.message)
        excused = self._excused(self.bugs.symptoms, case, faults, [])
        if excused.keys() != {*faults}:
            return case
        met = [Sighting(symptom, case.message) for symptom in excused.values()]
        return self.bugs.applied_to(replace(case, status="pass"), met)

    def _excused(
        self, symptoms: Iterable[Symptom], case: CheckResult, lines: list[str], output: list[str]
    ) -> dict[str, Symptom]:
        matcher = Matcher(tuple(symptoms)).for_case(case.name)
        found = (matcher.find(case.name, x, output=output, features=self.features) for x in lines)
        return {line: symptom for line, symptom in zip(lines, found, strict=True) if symptom}


def read_limits(suite: str) -> tuple[Limit, ...]:
    document = load_yaml(data_path(f"known/suites/{suite}.yaml"))
    document.only("format", "limits").require_format(1)
    return tuple(map(_limit, document["limits"].elements()))


def _limit(node: Node) -> Limit:
    node.only("checks", "message", "where", "needs", "example", "without", "reason")
    without = node.optional("without").texts()
    if not (without or "reason" in node):
        raise node.error("give `reason`, `without` or both")
    reason = node.optional("reason").text() or f"it needs {' and '.join(without)}"
    symptom = Symptom(node["checks"].texts(), read_wrong_value(node), reason)
    return Limit(symptom, frozenset(without))


def _failing(line: str) -> str:
    return f"the test fails: {line[:300]}"
