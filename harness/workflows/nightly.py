# SPDX-License-Identifier: GPL-2.0-only
"""perfproof nightly: one kernel on every target, with long runs, against a baseline."""

import os
import tarfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.core.errors import InputError, KernelError, PerfproofError
from harness.core.results import RunResult
from harness.guest.collector import new_results_folder
from harness.inputs.choice import KernelChoice
from harness.inputs.targets import load_target
from harness.report.results_file import read_results, write_results
from harness.report.runs import Run
from harness.workflows.apply import require_tree
from harness.workflows.report import REPORTS, read_baseline, report
from harness.workflows.suite import run_quietly
from harness.workflows.test import prepare_out

_LONG_RUN_SAMPLES = "100000"


def nightly(
    targets: Sequence[str],
    choice: KernelChoice,
    baseline: Path | None,
    out: Path | None,
    origin: str,
) -> int:
    for target in targets:
        load_target(target)
    # Read first, so that last night's folder can be both the baseline and the output.
    earlier = read_baseline(baseline, targets) if baseline and not _is_source(baseline) else {}
    require_tree(choice)
    out = out or new_results_folder("nightly")
    for target in targets:
        prepare_out(out / target, target)
    for name in REPORTS:
        (out / name).unlink(missing_ok=True)
    os.environ.setdefault("PERFPROOF_VERIFY_SAMPLES", _LONG_RUN_SAMPLES)

    runs = []
    for target in targets:
        before = earlier[target].result if earlier else None
        if baseline and not earlier:
            other = replace(choice, kernel=baseline, rev=None, patches=())
            before = _run_baseline(target, other, out / "baseline" / target)
        runs.append(Run(_judge(target, choice, out / target), out / target, before))
    return report(runs, out, origin)


def _is_source(path: Path) -> bool:
    return (path / "Kconfig").is_file() or (path.is_file() and tarfile.is_tarfile(path))


def _run_baseline(target: str, choice: KernelChoice, folder: Path) -> RunResult:
    try:
        return run_quietly(target, choice, folder, (), f"check the baseline on {target}")
    except KernelError as error:
        raise InputError(f"--baseline: {choice.kernel} does not build.\n{error}") from None


def _judge(target: str, choice: KernelChoice, folder: Path) -> RunResult:
    """A target that cannot be built or run is a result too, and the others still run."""
    try:
        return run_quietly(target, choice, folder)
    except PerfproofError as error:
        if not (folder / "results.json").exists():
            write_results(RunResult({"target": target}, [], error.exit_code, str(error)), folder)
        return read_results(folder)
