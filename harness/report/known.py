# SPDX-License-Identifier: GPL-2.0-only
"""--known: failures that a maintainer has accepted, each by check, symptom and kernel version."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from harness.core.errors import InputError, KernelError
from harness.core.files import create_file
from harness.core.paths import data_by_name
from harness.core.symptoms import is_symptom, symptom_lines, symptoms
from harness.core.yamlfile import Node, load_yaml
from harness.results.schema import BUG_DID_NOT_SHOW, CheckResult, RunResult

Version = tuple[int, ...]

_KEYS = ("checks", "symptom", "kernels", "link", "reason", "targets", "sometimes")
_DRAFT_HEADING = """\
# A first draft for --known. Give each entry its reason and a link to the bug's report.
# In a symptom, # stands for any number or address. Put back those that must not vary.
"""


@dataclass(frozen=True)
class KnownFailure:
    checks: tuple[str, ...]
    symptom: str
    # Both inclusive. An empty one leaves that end open, and 6.12 covers every 6.12.y.
    first: Version
    last: Version
    link: str
    reason: str
    targets: tuple[str, ...]
    # It depends on chance, so a pass does not mean that the bug is fixed.
    sometimes: bool

    def is_for(self, target: str, version: Version) -> bool:
        return (
            (not self.targets or target in self.targets)
            and self.first <= version
            and version[: len(self.last)] <= self.last
        )

    def covers(self, target: str, version: Version, case: CheckResult) -> bool:
        return self.is_for(target, version) and bool({case.name, case.check} & set(self.checks))

    def __str__(self) -> str:
        return f"{self.reason} ({self.link})" if self.reason else self.link


@dataclass(frozen=True)
class KnownFailures:
    entries: tuple[KnownFailure, ...] = ()

    def checks_for(self, target: str, release: str) -> frozenset[str]:
        entries = (entry for entry in self.entries if entry.is_for(target, _version(release)))
        return frozenset(name.partition("[")[0] for entry in entries for name in entry.checks)

    def applied_to_case(self, target: str, release: str, case: CheckResult) -> CheckResult:
        """An xfail if every symptom is listed, and an xpass if a listed failure did not come."""
        if not self.entries or case.status not in ("pass", "fail") or case.did_not_boot:
            return case
        listed = [entry for entry in self.entries if entry.covers(target, _version(release), case)]
        if case.status == "pass":
            met = [entry for entry in listed if not entry.sometimes]
            message = f"listed as known, but no longer fails: {_reasons(met)}"
            return (
                replace(case, status="xpass", message=message, known=_links(met)) if met else case
            )
        met = []
        for line in symptom_lines(case.message):
            if not (fitting := [entry for entry in listed if is_symptom(entry.symptom, line)]):
                return case
            met += fitting
        message = f"{_reasons(met)}: {case.message}"
        return replace(case, status="xfail", message=message, known=_links(met))

    def applied_to(self, result: RunResult) -> RunResult:
        """For a run that was made without the list."""
        if not (self.entries and result.tests):
            return result
        target, release = str(result.inputs["target"]), _release(result)
        after = replace(
            result, tests=[self.applied_to_case(target, release, case) for case in result.tests]
        )
        before, now = result.counts(), after.counts()
        # A known bug that did not show fails the pinned kernel's run, and the list cannot help.
        is_left = now["fail"] or any(
            case.message.startswith(BUG_DID_NOT_SHOW) for case in result.tests
        )
        if result.exit_code == KernelError.exit_code and before["fail"] and not is_left:
            after.exit_code = KernelError.exit_code if result.message else 0
        return after


def read_known(names: Iterable[Path]) -> KnownFailures:
    """Each is a file, or the name of a list in `known/`."""
    entries: list[KnownFailure] = []
    for name in names:
        shipped = data_by_name("known", ".yaml")
        if not (name.is_file() or str(name) in shipped):
            raise InputError(f"--known: {name} is not a file, nor one of: {', '.join(shipped)}")
        document = load_yaml(name if name.is_file() else shipped[str(name)])
        document.only("format", "failures").require_format(1)
        entries += map(_entry, document["failures"].elements())
    return KnownFailures(tuple(entries))


def require_new_draft(path: Path | None) -> None:
    """Before the run, so that no list that somebody has edited is lost, and no run is wasted."""
    if path and (path.exists() or path.is_symlink()):
        raise InputError(f"--write-known: {path} exists, and is not overwritten")
    if path and not path.parent.is_dir():
        raise InputError(f"--write-known: there is no folder {path.parent}")


def write_draft(results: Iterable[RunResult], path: Path) -> None:
    """An entry for each symptom, for the series of the kernel that showed it."""
    entries = []
    for result in results:
        failed = [case for case in result.tests if case.status == "fail" and not case.did_not_boot]
        cases: dict[str, list[str]] = {}
        for case in failed:
            for symptom in symptoms(case.message):
                cases.setdefault(symptom, []).append(case.name)
        for symptom, names in cases.items():
            series = ".".join(map(str, _version(_release(result))[:2]))
            entries.append(
                {
                    "checks": names,
                    "symptom": symptom,
                    "targets": [result.inputs["target"]],
                    "kernels": {"from": series, "to": series},
                    "link": "not reported yet",
                }
            )
    text = yaml.safe_dump({"format": 1, "failures": entries}, sort_keys=False, width=1000)
    try:
        create_file(path, _DRAFT_HEADING + text)
    except OSError as error:
        raise InputError(f"--write-known: cannot write {path}: {error.strerror}") from error


def _entry(node: Node) -> KnownFailure:
    node.only(*_KEYS)
    kernels = node["kernels"].only("from", "to")
    first, last = (_bound(kernels.optional(key)) for key in ("from", "to"))
    if not (first or last):
        raise kernels.error("give `from`, `to` or both, as in {from: 6.12, to: 6.19}")
    if last and first[: len(last)] > last:
        raise kernels.error("`from` is after `to`")
    for key in ("symptom", "link"):
        if not node[key].text().strip():
            raise node[key].error("it is empty; put quotes around a text that has a #")
    if not node["checks"].elements():
        raise node["checks"].error("name at least one check")
    if (sometimes := node.optional("sometimes").text().lower()) not in ("", "true", "false"):
        raise node["sometimes"].error("expected true or false")
    return KnownFailure(
        checks=node["checks"].texts(),
        symptom=node["symptom"].text().replace("\N{NO-BREAK SPACE}", " ").strip(),
        first=first,
        last=last,
        link=node["link"].text().strip(),
        reason=" ".join(node.optional("reason").text().split()),
        targets=node.optional("targets").texts(),
        sometimes=sometimes == "true",
    )


def _bound(node: Node) -> Version:
    if node.text() and not re.fullmatch(r"[0-9]{1,6}(\.[0-9]{1,6}){0,2}", node.text()):
        raise node.error(f"expected a version such as 6.12 or 7.3.8, not '{node.text()}'")
    return tuple(map(int, node.text().split("."))) if node.text() else ()


def _release(result: RunResult) -> str:
    """Older files have only the pinned source's name."""
    source = result.inputs.get("kernel", {}).get("source", "")
    return result.release or str(source.removeprefix("linux ") * source.startswith("linux "))


def _version(release: str) -> Version:
    if not (found := re.match(r"([0-9]{1,6})\.([0-9]{1,6})(?:\.([0-9]{1,6}))?", release)):
        raise InputError("known failures go by the kernel's release, which these results lack")
    return tuple(int(part or 0) for part in found.groups())


def _reasons(entries: list[KnownFailure]) -> str:
    return "; ".join(dict.fromkeys(map(str, entries)))


def _links(entries: list[KnownFailure]) -> list[str]:
    return list(dict.fromkeys(entry.link for entry in entries))
