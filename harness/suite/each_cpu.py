# SPDX-License-Identifier: GPL-2.0-only
"""--cpu all: one request for each of a target's CPUs, and runs that one failure does not stop."""

import glob
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from harness.core.errors import InputError, PerfproofError
from harness.inputs.request import RunRequest
from harness.inputs.targets import load_target, target_names
from harness.inputs.targets.cpus import EVERY_CPU
from harness.results.folder import OF_A_STEP, Layout, clear_step, step_folder
from harness.results.results_file import read_results, write_results
from harness.results.schema import RunResult, run_name
from harness.suite.step import NothingForThisCpu, run_as_step


def wants_every_cpu(request: RunRequest) -> bool:
    return request.cpu == EVERY_CPU and EVERY_CPU not in load_target(request.target).cpus


def for_each_cpu(request: RunRequest) -> list[RunRequest]:
    if not wants_every_cpu(request):
        return [request]
    cpus = load_target(request.target).cpus
    return [replace(request, cpu=name, spares_checks=True) for name in cpus]


def steps_for(targets: Iterable[str], cpu: str, below: str = "") -> dict[str, Layout]:
    """The folders that their runs may get, as patterns. An unknown target has none."""
    cpus = ("default", "*") if cpu == EVERY_CPU else (glob.escape(cpu),)
    names = [glob.escape(name) for name in targets if name in target_names()]
    return {below + run_name(name, cpu): OF_A_STEP for name in names for cpu in cpus}


def outcome_of(request: RunRequest, folder: Path) -> RunResult | None:
    """What cannot be built or run is a result too. None means that no check is for this CPU."""
    with step_folder(folder):
        try:
            return run_as_step(request, folder)
        except NothingForThisCpu:
            clear_step(folder)
            return None
        except PerfproofError as error:
            return record_failure(request, error, folder)


def record_failure(request: RunRequest, error: PerfproofError, folder: Path) -> RunResult:
    failed = RunResult.without_checks(request.target, request.cpu, error.exit_code, str(error))
    with step_folder(folder):
        if not (folder / "results.json").exists():
            write_results(failed, folder)
    return read_results(folder)


def no_cpu_fits() -> InputError:
    return InputError("none of the CPUs has what these checks need")
