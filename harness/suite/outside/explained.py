# SPDX-License-Identifier: GPL-2.0-only
"""known/suites/: why a case of an outside suite fails where the kernel is not newly wrong."""

import re
from collections.abc import Iterable, Set
from dataclasses import dataclass

from harness.core.paths import data_path
from harness.core.yamlfile import Node, load_yaml
from harness.results.schema import Status
from harness.suite.outside.suite import FAILED_PART

_STATUS: dict[str, Status] = {"limit": "skip", "bug": "xfail"}


@dataclass(frozen=True)
class Explanation:
    # Names of checks, or of their cases.
    cases: tuple[str, ...]
    # A pattern for the case's output.
    symptom: str
    # It holds only for a guest that lacks one of these, if any are given.
    without: tuple[str, ...]
    # And only for a guest that has this, such as CONFIG_ARM64.
    only_with: str
    status: Status
    reason: str

    def is_for(self, name: str, features: Set[str]) -> bool:
        return (
            bool({name, name.partition("[")[0]} & {*self.cases})
            and not (self.without and {*self.without} <= features)
            and (not self.only_with or self.only_with in features)
        )


def explain(
    explanations: Iterable[Explanation], name: str, output: str, features: Set[str]
) -> list[Explanation]:
    """Those that fit. None do if a part of the test has failed that none of them speaks of.

    FEATURES are the kernel's options that are on, and the CPU's capabilities.
    """
    theirs = (each for each in explanations if each.is_for(name, features))
    fitting = [each for each in theirs if re.search(each.symptom, output, re.M)]
    failed = (line for line in output.splitlines() if re.search(FAILED_PART, line))
    is_whole = all(any(re.search(each.symptom, line) for each in fitting) for line in failed)
    return fitting if is_whole else []


def read_explanations(suite: str) -> list[Explanation]:
    document = load_yaml(data_path(f"known/suites/{suite}.yaml"))
    document.only("format", "explained").require_format(1)
    return [_explanation(node) for node in document["explained"].elements()]


def _explanation(node: Node) -> Explanation:
    node.only("cases", "symptom", "without", "only_with", *_STATUS)
    without = node.optional("without").texts()
    kinds = [kind for kind in _STATUS if kind in node]
    if len(kinds) > 1 or not (kinds or without):
        raise node.error("give one of `limit`, `bug` and `without`")
    lacking = f"it needs {' and '.join(without)}"
    reason = " ".join(node[kinds[0]].text().split()) if kinds else lacking
    status = _STATUS[kinds[0]] if kinds else "skip"
    cases, only_with = node["cases"].texts(), node.optional("only_with").text()
    return Explanation(cases, node["symptom"].pattern(), without, only_with, status, reason)
