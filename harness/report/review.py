# SPDX-License-Identifier: GPL-2.0-only
"""What a patch did to the checks, as plain text for a reply on a mailing list."""

import os
import textwrap

from harness.core.text import plain
from harness.results.compare import Pair, pair_up
from harness.results.coverage_file import ChangedCode
from harness.results.runs import FAILING
from harness.results.schema import CheckResult, RunResult

_WIDTH = 72
_MOST_NAMED = 10


def lines_that_ran(code: ChangedCode) -> list[str]:
    missed = [line for line in code.lines if not line.executed]
    ran = len(code.lines) - len(missed)
    heading = f"Changed lines with code in this kernel: {ran} ran, {len(missed)} did not"
    return [heading, *(f"  {line.file}:{line.line}: {line.text}" for line in missed)]


def as_review(before: RunResult, after: RunResult, code: ChangedCode | None) -> str:
    """It has no path of this machine, and offers no Tested-by: that is for a person to give."""
    pairs = pair_up(before, after)
    series = after.inputs["patches"][len(before.inputs["patches"]) :]
    names = [patch.get("subject") or os.path.basename(patch["name"]) for patch in series]
    counts = ", ".join(f"{count} {status}" for status, count in after.counts().items() if count)
    still = [pair for pair in pairs if all(status in FAILING for status in pair.statuses)]
    broken = _cases("It breaks", [pair for pair in pairs if pair.broken])
    paragraphs = [
        _listing("I tested this series with perfproof:", names),
        textwrap.fill(_base(before), _WIDTH),
        _what_ran(after),
        f"With the series: {counts}.",
        broken or "No case that passed without it fails with it.",
        _cases("It fixes", [pair for pair in pairs if pair.fixed]),
        _cases("These fail without it too", still),
        "\n".join(lines_that_ran(code)) if code else "Which of its lines ran is not known.",
    ]
    return plain("\n\n".join(filter(None, paragraphs))) + "\n"


def _base(run: RunResult) -> str:
    kernel, inputs = run.inputs["kernel"], run.inputs
    words = f"The base was Linux {run.release}"
    if "commit" in kernel:
        words += f" at commit {kernel['commit'][:12]}"
        words += ", with changes that are not committed" * bool(kernel.get("edited"))
    words += ", from a distribution's source" * ("linux" in inputs.get("stand_ins", ()))
    if count := len(inputs["patches"]):
        words += f", plus {_some(count, 'patch')} of perfproof's for {', '.join(inputs['topics'])}"
    append = inputs.get("append", ())
    booted = f", and it was booted with {' '.join(append)}" * bool(append)
    return f"{words}. Its config was {kernel['config']}{booted}."


def _what_ran(run: RunResult) -> str:
    by_cpu: dict[str, list[CheckResult]] = {}
    for test in run.tests:
        if test.status != "skip":
            by_cpu.setdefault(test.cpu or run.cpu, []).append(test)
    lines = []
    for cpu, tests in by_cpu.items():
        model = run.inputs["qemu"]["cpus"].get(cpu, cpu).partition(",")[0]
        name = model if cpu in ("default", model) else f"{cpu} ({model})"
        checks = sorted({test.check for test in tests})
        lines.append(f"{_some(len(tests), 'case')} of {_some(len(checks), 'check')} on {name}")
        lines += [f"  {check}" for check in checks if len(checks) <= _MOST_NAMED]
    heading = (
        f"These {run.inputs['target']} checks ran, without and with the series. The CPUs were"
        " emulated by QEMU, and not real hardware."
    )
    return _listing(textwrap.fill(heading, _WIDTH), lines or ["none"])


def _listing(heading: str, lines: list[str]) -> str:
    return "\n  ".join([heading, *lines])


def _some(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("es" if noun.endswith("ch") else "s") * (count != 1)


def _cases(heading: str, pairs: list[Pair]) -> str:
    by_check: dict[str, list[Pair]] = {}
    for pair in pairs:
        by_check.setdefault(pair.name.partition("[")[0], []).append(pair)
    lines = [f"{heading}:"] * bool(pairs)
    for check, (first, *more) in by_check.items():
        lines.append(f"  {check}" + f" ({len(more) + 1} cases)" * bool(more))
        for text in (first.description, first.first_wrong_value):
            lines += textwrap.wrap(text, _WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 4)
    return "\n".join(lines)
