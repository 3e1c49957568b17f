# SPDX-License-Identifier: GPL-2.0-only
"""What perf's own decoder makes of a Processor Trace, against each branch in the CPU's log."""

import contextlib
import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import zip_longest

from harness.checks.mismatch import Mismatch
from harness.core.errors import InputError
from harness.guest.guest import Guest
from harness.samples.model import BRANCH_TYPES
from harness.witness.cpulog import CpuLog
from harness.witness.verification import Verification

# The AUX ring holds some fifty million branches, even if perf never gets to read it.
PERF_OPTIONS = ("--mmap-pages=1M,16M",)
_DECODE = ("perf", "script", "-i", "perf.data", "--itrace=be", "-F", "tid,ip,addr")
_VDSO_32 = "abi.vsyscall32"
_BRANCH = re.compile(r"^ *(\d+) +([0-9a-f]+) => +([0-9a-f]+) *$", re.M)
_ERROR = re.compile(r"instruction trace error .* code (\d+): (.*)")
# perf's codes for errors that say nothing of the kernel.
_NO_FAULT = {
    "5": "perf cannot read all of the program's code, such as what a JIT made",
    "8": "the program made its trace faster than perf could read it",
}
# As the log calls a far branch, and a conditional one that goes nowhere.
_UNKNOWN = len(BRANCH_TYPES) - 1

Edge = tuple[int, int]


@contextlib.contextmanager
def without_32_bit_vdso(guest: Guest) -> Iterator[None]:
    """A 64-bit perf cannot read its code, and libc makes system calls without it too."""
    if before := guest.run("sysctl", "-n", _VDSO_32, check=False).text.strip():
        guest.run("sysctl", "-w", f"{_VDSO_32}=0")
    yield
    if before:
        guest.run("sysctl", "-w", f"{_VDSO_32}={before}")


def verify(
    guest: Guest, log: CpuLog, describe: Callable[[int, int], str], timeout: float
) -> Verification:
    """Each branch counts as a sample. The guest has the recording as perf.data."""
    text = guest.run(*_DECODE, timeout=timeout).text
    errors, result = _ERROR.findall(text), Verification(reasons=None, unit="branches")
    if reason := next((_NO_FAULT[code] for code, _ in errors if code in _NO_FAULT), None):
        raise InputError(f"the trace cannot be judged: {reason}")
    logged, unclear = _logged(log)
    decoded: dict[int, list[Edge]] = defaultdict(list)
    for tid, *ends in _BRANCH.findall(text):
        source, target = (int(end, 16) for end in ends)
        # With a 0, the trace begins or ends there, as at a system call.
        if source in unclear:
            result.unjudged["it is a far branch, or one of no length"] += 1
        elif source and target:
            decoded[int(tid)].append((source, target))
    right = 0
    for tid in sorted({*logged, *decoded}):
        pairs = list(zip_longest(logged[tid], decoded[tid]))
        same = next((n for n, (want, got) in enumerate(pairs) if want != got), len(pairs))
        right, result.wrong = right + same, result.wrong + len(pairs) - same
        if same < len(pairs) and not result.first_wrong:
            want, got = (_show(edge, tid, describe) for edge in pairs[same])
            result.first_wrong = Mismatch(
                f"a branch of the trace: expected {want}, got {got}\n"
                f"It is branch {same} of task {tid}"
            )
    if errors and not result.first_wrong:
        result.first_wrong = Mismatch(f"perf cannot decode the trace: {errors[0][1]}")
    result.judged = array("Q", range(right))
    result.total = right + result.wrong + result.unjudged.total()
    return result


def _logged(log: CpuLog) -> tuple[dict[int, list[Edge]], set[int]]:
    """By the thread's id; and the addresses of the branches that the log cannot follow."""
    logged: dict[int, list[Edge]] = defaultdict(list)
    unclear = set()
    for number, offsets in log.branches.items():
        task = log.tasks[number]
        if task.tid is None or (task.leader and task.has_called_exec):
            raise InputError("the trace cannot be judged: the id of one of its tasks is not known")
        for source, target, kind in (b for offset in offsets for b in log.branches_at(offset)):
            if kind == _UNKNOWN:
                unclear.add(source)
            else:
                logged[task.tid].append((source, target))
    return logged, unclear


def _show(edge: Edge | None, tid: int, describe: Callable[[int, int], str]) -> str:
    if not edge:
        return "its end"
    return " -> ".join(f"{address:#x} {describe(tid, address)}".strip() for address in edge)
