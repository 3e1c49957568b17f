# SPDX-License-Identifier: GPL-2.0-only
"""JUnit XML, with a suite for each target and CPU."""

from collections import Counter
from collections.abc import Sequence
from xml.etree import ElementTree

from harness.core.text import plain
from harness.report.terminal import details, headline
from harness.results.runs import Run

_ELEMENTS = {"fail": "failure", "error": "error", "skip": "skipped", "xfail": "skipped"}


def as_junit(runs: Sequence[Run]) -> str:
    root = ElementTree.Element("testsuites", name="perfproof")
    for run in runs:
        counts = Counter(_ELEMENTS.get(case.status) for case in run.cases)
        attributes = {
            "name": plain(run.name),
            "tests": str(len(run.cases)),
            "failures": str(counts["failure"]),
            "errors": str(counts["error"]),
            "skipped": str(counts["skipped"]),
            "time": str(run.result.seconds),
        }
        suite = ElementTree.SubElement(root, "testsuite", attributes)
        for case in run.cases:
            names = {"classname": plain(f"perfproof.{run.name}"), "name": plain(case.name)}
            element = ElementTree.SubElement(suite, "testcase", names, time=str(case.seconds))
            if case.description:
                described = {"name": "description", "value": plain(case.description)}
                properties = ElementTree.SubElement(element, "properties")
                ElementTree.SubElement(properties, "property", described)
            if tag := _ELEMENTS.get(case.status):
                outcome = {"type": case.status, "message": headline(case)}
                ElementTree.SubElement(element, tag, outcome).text = details(case)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
