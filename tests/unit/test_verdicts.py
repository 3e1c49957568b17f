# SPDX-License-Identifier: GPL-2.0-only
import json

import pytest

from harness.bugs.matcher import Matcher
from harness.core.errors import HostError
from harness.results.results_file import read_results, write_results
from harness.results.schema import CheckResult, Row, RunResult
from harness.suite.verdict import Marked, judge
from harness.vm.kernel_log import FaultFinder, KernelFault

BUG = Marked("doubled", "a known bug")
SKIP = pytest.skip.Exception("no such feature")


@pytest.mark.parametrize(
    ("error", "marked", "users_kernel", "status"),
    [
        (None, None, False, "pass"),
        (AssertionError("wrong"), None, False, "fail"),
        (KernelFault("oops"), None, True, "fail"),
        (HostError("disk"), None, False, "error"),
        (KeyError("doubled"), BUG, False, "error"),
        (SKIP, None, False, "fail"),
        (SKIP, None, True, "skip"),
        (AssertionError("entry doubled"), BUG, False, "xfail"),
        (AssertionError("perf failed:\nbecause\nit is doubled"), BUG, False, "xfail"),
        (AssertionError("entry doubled\nIn other samples: no entry"), BUG, False, "fail"),
        (AssertionError("something else"), BUG, False, "fail"),
        (KernelFault("oops", "doubled"), BUG, False, "fail"),
        (None, BUG, True, "xpass"),
    ],
)
def test_status(error, marked, users_kernel, status):
    judged, message = judge(error, may_skip=users_kernel)
    matcher = Matcher((marked.of("test_a", error),) if marked else ())
    assert matcher.applied_to(CheckResult("test_a", judged, message=message)).status == status


@pytest.mark.parametrize(
    "line",
    [
        "Kernel panic - not syncing: Attempted to kill init!",
        "Unable to handle kernel NULL pointer dereference at virtual address 0000000000000000",
        "some output[    1.5] BUG: unable to handle page fault for address: ffffc90000004000",
        "WARNING: kernel/events/core.c:12 at perf_swevent_add+0x1/0x2, CPU#0: perf/9",
        "watchdog: BUG: soft lockup - CPU#0 stuck for 22s! [spin:31]",
        "INFO: task perf:30 blocked for more than 120 seconds.",
        "INFO: task perf:30 blocked in I/O wait for more than 120 seconds.",
        "INFO: trying to register non-static key.",
        "WARNING: possible circular locking dependency detected",
        "WARNING: kernel stack frame pointer at 00000000a1 in perf:30 has bad value 0",
        "WARNING: CPU: 0 PID: 0 at arch/x86/kernel/cpu/bugs.c:9 srso_select_mitigation+0x1/0x2",
        "general protection fault, probably for non-canonical address 0xdead0100: 0000 [#1]",
        "note: perf[30] exited with preempt_count 1",
        "rcu: INFO: rcu_preempt self-detected stall on CPU",
        "UBSAN: shift-out-of-bounds in kernel/events/core.c:1:2",
    ],
)
def test_a_fault_is_kept_from_its_first_line_to_its_end(line):
    finder = FaultFinder()
    for text in (
        "hrtimer: interrupt took 9 ns",
        "DEBUG: fine",
        line,
        "Call trace:",
        "---[ end trace 0 ]---",
        "later",
    ):
        finder.feed(text)
    assert finder.fault().report.splitlines() == [line, "Call trace:", "---[ end trace 0 ]---"]


@pytest.mark.parametrize(
    "line",
    [
        "traps: wild[55] general protection fault ip:401616 sp:7ffd0 error:0 in wild[401000+1]",
        "[    2.1] traps: Oops[55] trap invalid opcode ip:401616 sp:7ffd0 error:0",
        "BUG: demo[55]: segfault at 8 ip 0000000000401616 sp 00007ffd0 error 4 in demo[401000+1]",
        "Oops[55] control protection ip:401616 sp:7ffd0 ssp:7f00 error:1(near ret)",
        "Spectre V2 : WARNING: Unprivileged eBPF is enabled with eIBRS on, data leaks possible via"
        " Spectre v2 BHB attacks!",
        "Speculative Return Stack Overflow: WARNING: See https://kernel.org/doc/html/latest/"
        "admin-guide/hw-vuln/srso.html for mitigation options.",
        "RETBleed: WARNING: CPU does not support IBPB.",
        "WARNING: Unprivileged eBPF is enabled, data leaks possible via Spectre v2 BHB attacks!",
        "INFO: NMI handler (perf_event_nmi_handler) took too long to run: 1.234 msecs",
    ],
)
def test_advice_and_a_programs_own_death_are_no_faults(line):
    finder = FaultFinder()
    finder.feed(line)
    assert finder.fault() is None


def test_results_come_back_whole(tmp_path):
    test = CheckResult("test_a[x]", "fail", 3, "wrong", rows=[Row("x0", "0x1", "0x2", True)])
    result = RunResult({"target": "arm64"}, [test], exit_code=1)
    document = json.loads(write_results(result, tmp_path).read_text())
    assert document["format"] == 1
    assert document["tests"][0].keys() >= {"name", "status", "samples", "message"}
    assert read_results(tmp_path) == result
