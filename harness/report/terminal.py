# SPDX-License-Identifier: GPL-2.0-only
"""A run's closing lines."""

import re
from collections import Counter
from collections.abc import Sequence

from harness.core.results import BUG_DID_NOT_SHOW, UNEXPLAINED, Row, RunResult


def printable(text: str) -> str:
    """A guest's text with its control characters spelt out, so that it cannot drive a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: f"\\x{ord(match[0]):02x}", text)


def summary(result: RunResult, verdict: str = "") -> str:
    checks = len({test.check for test in result.tests})
    counts = ", ".join(f"{count} {status}" for status, count in result.counts().most_common())
    samples = sum(test.samples for test in result.tests)
    verdict = verdict or ("FAILED" if result.exit_code else "PASSED")
    line = (
        f"{result.name}: {verdict}. {checks} checks, {len(result.tests)} cases"
        f" ({counts or 'none ran'}), {samples:,} samples judged, {result.seconds:.0f} s"
    )
    retried = sum(test.retry not in ("", BUG_DID_NOT_SHOW) for test in result.tests)
    unexplained = [test for test in result.tests if test.message.startswith(UNEXPLAINED)]
    line += f"; {len(unexplained)} unexplained" if unexplained else ""
    notes = [
        *(f"{test.name} is {test.message.splitlines()[0]}" for test in unexplained),
        *(f"{t.name} is {t.message}" for t in result.tests if t.known and t.status == "xpass"),
        *(f"{n} left out: {reason}" for reason, n in Counter(result.left_out.values()).items()),
        f"{retried} had too few samples at first, and ran again for longer" if retried else "",
    ]
    return printable("\n".join(filter(None, [*notes, result.message, line])))


def rows_as_text(rows: Sequence[Row], headings: tuple[str, str] = ("expected", "got")) -> str:
    """A wrong sample, expected beside actual, with the wrong lines marked."""
    table = [Row("", *headings, False), *rows] if rows else []
    width = max((len(row.expected) for row in table), default=0)
    lines = (
        f"  {r.name:9} {r.expected:{width}}  {r.actual}{'  <--' if r.wrong else ''}" for r in table
    )
    return "\n".join(lines)
