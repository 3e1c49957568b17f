# SPDX-License-Identifier: GPL-2.0-only
"""A suite as one step of a longer job: in a process of its own, with its output kept in a log."""

import pickle
import signal
import subprocess
import sys
from pathlib import Path

from harness.core.errors import HostError, InputError, KernelError, PerfproofError
from harness.core.ledger import claim
from harness.core.process import spawn, whole_environment
from harness.core.progress import step
from harness.inputs.request import RunRequest
from harness.results.folder import recording_failure, step_folder
from harness.results.results_file import read_results
from harness.results.schema import NONE_SELECTED, RunResult, run_name
from harness.vm.prepare import build_request

_USUAL_LINES = 200


class NothingForThisCpu(InputError):
    """The request spares checks that its CPU cannot run, and there were no others."""


def run_as_step(request: RunRequest, out: Path, title: str = "") -> RunResult:
    """Raises KernelError if the kernel does not compile, and HostError if nothing is known."""
    with step_folder(out):
        return _run(request, out, title)


def _run(request: RunRequest, out: Path, title: str) -> RunResult:
    # Built here, where its progress shows.
    artifacts = build_request(request)
    log_path, pipe = claim(out / "suite.log"), subprocess.PIPE
    argv = [sys.executable, "-m", __name__]
    with (
        step(
            title or f"check {run_name(request.target, request.cpu)}",
            4 * len(request.checks) or _USUAL_LINES,
        ) as advance,
        log_path.open("wb") as log,
        spawn(
            argv, env=whole_environment(), stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT
        ) as suite,
    ):
        assert suite.stdin
        assert suite.stdout
        with suite.stdin:
            pickle.dump((request, artifacts, out), suite.stdin)
        for line in suite.stdout:
            log.write(line)
            advance(1)
        suite.wait()
    result = read_results(out) if (out / "results.json").exists() else None
    if result and result.exit_code in (0, KernelError.exit_code):
        return result
    if request.spares_checks and result and result.left_out and result.message == NONE_SELECTED:
        raise NothingForThisCpu(f"none of these checks is for the CPU {request.cpu}")
    ending = "\n".join(log_path.read_text(errors="replace").splitlines()[-8:])
    blame = InputError if result and result.exit_code == InputError.exit_code else HostError
    raise blame(f"the suite could not judge the kernel (see {log_path}):\n{ending}")


def _serve() -> None:
    from harness.suite.run import run_checks

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    request, artifacts, out = pickle.load(sys.stdin.buffer)
    try:
        with recording_failure(request.target, out, request.cpu):
            run_checks(request, artifacts, out)
    except PerfproofError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _serve()
