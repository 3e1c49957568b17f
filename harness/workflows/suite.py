# SPDX-License-Identifier: GPL-2.0-only
"""A suite run as one step of a longer job, with its output kept in a log."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from harness.build.artifacts import build_target
from harness.core.errors import HostError, InputError
from harness.core.process import spawn, whole_environment
from harness.core.progress import step
from harness.core.results import RunResult
from harness.inputs.choice import KernelChoice
from harness.inputs.targets import load_target
from harness.report.results_file import read_results

_USUAL_CASES = 150


def run_quietly(
    target: str, choice: KernelChoice, out: Path, checks: Sequence[str] = (), title: str = ""
) -> RunResult:
    """Raises KernelError if the kernel does not compile, and HostError if nothing is known."""
    # Built here, where its progress shows; the suite's own process then finds it in the store.
    build_target(load_target(target), choice)
    out.mkdir(parents=True, exist_ok=True)
    argv = [sys.executable, "-m", "harness", "test", target, *choice.arguments(), "--out", str(out)]
    argv += [f"--check={check}" for check in checks]
    log_path = out / "suite.log"
    with (
        step(title or f"check {target}", 3 * len(checks) or _USUAL_CASES) as advance,
        log_path.open("wb") as log,
        spawn(
            argv, env=whole_environment(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as suite,
    ):
        assert suite.stdout
        for line in suite.stdout:
            log.write(line)
            advance(1)
        status = suite.wait()
    if status not in (0, 1) or not (out / "results.json").exists():
        ending = "\n".join(log_path.read_text(errors="replace").splitlines()[-8:])
        blame = InputError if status == InputError.exit_code else HostError
        raise blame(f"the suite could not judge the kernel (see {log_path}):\n{ending}")
    return read_results(out)
