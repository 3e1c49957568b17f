# SPDX-License-Identifier: GPL-2.0-only
"""KTAP version 1, with a subtest for each target and CPU."""

import re
from collections.abc import Iterator, Sequence

from harness.core.text import plain
from harness.report.terminal import details, headline
from harness.results.runs import FAILING, Run

_DIRECTIVES = {"skip": "SKIP", "xfail": "XFAIL"}
# kunit.py stops reading at these, wherever they stand in a line.
_STOP_WORDS = re.compile(r"(List of all partitions|syncing: VFS|reboot(?=: System halted)):")


def as_ktap(runs: Sequence[Run]) -> str:
    lines = ["KTAP version 1", f"1..{len(runs)}"]
    for number, run in enumerate(runs, 1):
        lines += [f"  {line}" for line in _subtest(run)]
        lines.append(f"{'not ok' if run.exit_code else 'ok'} {number} {_one_field(run.name)}")
    return _STOP_WORDS.sub(r"\1\\x3a", "\n".join(lines)) + "\n"


def _subtest(run: Run) -> Iterator[str]:
    yield from ("KTAP version 1", f"# Subtest: {_one_field(run.name)}", f"1..{len(run.cases)}")
    for number, case in enumerate(run.cases, 1):
        # The bar keeps a guest's line from being read as "# Subtest:".
        yield from (
            f"# | {line}" for line in (details(case) or plain(case.description)).splitlines()
        )
        verdict = "not ok" if case.status in FAILING else "ok"
        directive = _DIRECTIVES.get(case.status)
        reason = f" # {directive} {_one_field(headline(case))}" if directive else ""
        yield f"{verdict} {number} {_one_field(case.name)}{reason}".rstrip()


def _one_field(text: str) -> str:
    return re.sub(r"[#\n\u2028\u2029]", lambda c: f"\\x{ord(c[0]):02x}", plain(text))
