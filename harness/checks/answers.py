# SPDX-License-Identifier: GPL-2.0-only
"""What perf_event_open() said to register masks."""

from collections.abc import Mapping

from harness.checks.mismatch import fail


def assert_answers(answers: Mapping[int, str], *expected: str) -> None:
    """Each answer from `guest.open_events` is one of EXPECTED: "OK", or an error's name."""
    __tracebackhide__ = True
    if not answers:
        raise ValueError("no mask was tried, so nothing would be checked")
    if wrong := [f"{mask:#x} gave {got}" for mask, got in answers.items() if got not in expected]:
        more = f", and {len(wrong) - 8} more" if wrong[8:] else ""
        fail(
            f"perf_event_open() should answer {' or '.join(expected)},"
            f" but the register mask {', '.join(wrong[:8])}{more}"
        )
