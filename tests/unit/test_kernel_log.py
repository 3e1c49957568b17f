# SPDX-License-Identifier: GPL-2.0-only
"""Whose text a line of the console is, and which line of a report is its headline."""

import pytest

from harness.vm.kernel_log import MARK, FaultFinder, is_a_watchdogs

CUT = "<4>[    2.5] ------------[ cut here ]------------"
WARN = "WARNING: kernel/events/core.c:12 at event_function+0x1/0x2, CPU#0: perf/9"
LOCKUP = "<0>watchdog: BUG: soft lockup - CPU#0 stuck for 123s! [spin:31]"


def fault_in(*lines):
    finder = FaultFinder()
    for line in (f"<10>[    1.0] {MARK} 1.", *lines):
        finder.feed(line)
    return finder.fault()


@pytest.mark.parametrize(
    "line",
    [
        "<12>mydaemon: WARNING: disk almost full",
        "<8>[    2.0] Kernel panic, says the story",
        "<30>mydaemon: Oops",
        "mydaemon: WARNING: written to /dev/console",
    ],
)
def test_a_programs_text_is_no_fault(line):
    assert fault_in(line) is None


@pytest.mark.parametrize(
    "before", ["", "no newline", "<12>cut sho", "<12>", "<6>demo[55]: segfault at 8 ip "]
)
def test_the_kernels_report_is_found_behind_any_text(before):
    assert fault_in(f"{before}<4>[    2.5] {WARN}").summary == f"kernel fault: {WARN}"


def test_text_is_the_kernels_until_its_lines_are_known_to_have_tags():
    finder = FaultFinder()
    for line in ("<12>a program's", f"{MARK} 1.", "PANIC: early exception 0x0e"):
        finder.feed(line)
    assert finder.fault().summary == "kernel fault: PANIC: early exception 0x0e"


def test_a_program_cannot_end_a_report():
    code = "Code: 48 89 <48> 8b <07> c3"
    fault = fault_in(f"<4>{WARN}", "<12>---[ end trace ]---", f"<4>{code}")
    assert fault.report.splitlines() == [WARN, code]


@pytest.mark.parametrize("message", [[], ["refcount_t: underflow; use-after-free."]])
@pytest.mark.parametrize(
    "aside",
    [
        "<6>INFO: NMI handler (perf_event_nmi_handler) took too long to run: 1.234 msecs",
        "<6>perf: interrupt took too long (2505 > 2500), lowering the rate",
        "<4>hrtimer: interrupt took 9 ns",
        "<5>random: crng init done",
        "<12>mydaemon: WARNING: disk almost full",
    ],
)
def test_the_warning_is_the_headline(aside, message):
    own = [*message, WARN]
    fault = fault_in(CUT, aside, *(f"<4>[    2.5] {line}" for line in own))
    assert fault.summary == f"kernel fault: {own[0]}"


def test_only_a_report_of_time_alone_is_a_watchdogs():
    assert is_a_watchdogs(fault_in(LOCKUP, "<4>Call trace:"))
    assert not is_a_watchdogs(fault_in(LOCKUP, f"<4>{WARN}"))
