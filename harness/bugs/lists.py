# SPDX-License-Identifier: GPL-2.0-only
"""A user's own list for --known, and the first draft of one."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import yaml

from harness.bugs.symptom import Scope, Symptom, read_flag, require_version
from harness.core.errors import InputError, refusing
from harness.core.symptoms import is_symptom, symptoms
from harness.core.yamlfile import Node, load_yaml
from harness.results.renames import names_today, wordings_today
from harness.results.schema import RunResult

_DRAFT_HEADING = """\
# A first draft for --known. Give each entry its reason and a link to the bug's report.
# In a symptom, # stands for any number or address. Put back those that must not vary.
"""


def read_list(path: Path) -> list[Symptom]:
    document = load_yaml(path)
    document.only("format", "failures").require_format(1)
    return [_entry(node) for node in document["failures"].elements()]


def require_new_draft(path: Path | None) -> None:
    """Before the run, so that no list that somebody has edited is lost, and no run is wasted."""
    if path and path.exists():
        raise InputError(f"--write-known: {path} exists, and is not overwritten")
    if path and not path.parent.is_dir():
        raise InputError(f"--write-known: there is no folder {path.parent}")


def write_draft(results: Iterable[RunResult], path: Path | None) -> None:
    """An entry for each symptom, for the series of the kernel that showed it."""
    if not path:
        return
    entries = []
    for result in results:
        failed = [case for case in result.tests if case.status == "fail" and not case.did_not_boot]
        cases: dict[str, list[str]] = {}
        for case in failed:
            for symptom in symptoms(case.message):
                cases.setdefault(symptom, []).append(case.name)
        for symptom, names in cases.items():
            series = ".".join(map(str, require_version(release_of(result))[:2]))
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
    with refusing(f"--write-known: cannot write {path}"), path.open("x") as draft:
        draft.write(_DRAFT_HEADING + text)


def release_of(result: RunResult) -> str:
    """Older files have only the pinned source's name."""
    kernel = result.inputs.get("kernel", {})
    source = kernel.get("source", "")
    pinned = source.removeprefix("linux ") * source.startswith("linux ")
    return str(kernel.get("version") or result.release or pinned)


def _entry(node: Node) -> Symptom:
    node.only("checks", "symptom", "kernels", "link", "reason", "targets", "sometimes")
    scope = replace(Scope.read(node), by_family=False)
    if not (scope.first or scope.last):
        raise node["kernels"].error("give `from`, `to` or both, as in {from: 6.12, to: 6.19}")
    for key in ("symptom", "link"):
        if not node[key].text().strip():
            raise node[key].error("it is empty; put quotes around a text that has a #")
    if not (checks := node["checks"].texts()):
        raise node["checks"].error("name at least one check")
    symptom = node["symptom"].text().replace("\N{NO-BREAK SPACE}", " ").strip()
    wordings = {symptom, *(text for check in checks for text in wordings_today(check, symptom))}
    link, reason = node["link"].text().strip(), " ".join(node.optional("reason").text().split())
    return Symptom(
        checks=(*checks, *(name for check in checks for name in names_today(check))),
        fits=lambda line, _: any(is_symptom(wording, line) for wording in wordings),
        reason=f"{reason} ({link})" if reason else link,
        link=link,
        scopes=(scope,),
        sometimes=read_flag(node.optional("sometimes")),
    )
