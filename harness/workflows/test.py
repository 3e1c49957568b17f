# SPDX-License-Identifier: GPL-2.0-only
"""perfproof test: a target's suite."""

import configparser
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import pytest

from harness.build.artifacts import Artifacts, build_target
from harness.core.errors import InputError, PerfproofError
from harness.core.paths import PROJECT_DATA
from harness.core.process import command_line, cores
from harness.core.results import RunResult
from harness.guest.collector import new_results_folder
from harness.guest.hardware import Hardware
from harness.guest.jobs import Jobs
from harness.guest.session import PREBUILT, REFUSAL, SUITE_SETTINGS
from harness.inputs.choice import KernelChoice
from harness.inputs.targets import load_target
from harness.report.results_file import read_results, write_results
from harness.report.terminal import summary

# Each boots its own guests and repeats shared recordings, so more would gain little.
_MOST_JOBS = 6


class _Driver:
    """Hands the finished build to the plugin."""

    def __init__(self, artifacts: Artifacts) -> None:
        self._artifacts = artifacts
        self.stash = pytest.Stash()

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        config.stash[PREBUILT] = self._artifacts
        self.stash = config.stash


def build_and_test(
    name: str,
    choice: KernelChoice,
    out: Path | None = None,
    checks: Sequence[str] = (),
    pytest_args: Sequence[str] = (),
    hardware: Hardware | None = None,
    jobs: int | None = None,
) -> RunResult:
    target = load_target(name)
    if out:
        prepare_out(out, name)
    try:
        artifacts = build_target(target, choice)
        out = out or new_results_folder(name)
        return run_suite(artifacts, out, checks, pytest_args, hardware, jobs)
    except PerfproofError as error:
        if out:
            write_results(RunResult({"target": name}, [], error.exit_code, str(error)), out)
        raise


def prepare_out(out: Path | None, name: str) -> Path:
    """An earlier run's files are removed, so that none can pass for this run's."""
    if out is None:
        return new_results_folder(name)
    try:
        out.mkdir(parents=True, exist_ok=True)
        if (out / "results.json").exists():
            shutil.rmtree(out / "checks", ignore_errors=True)
            for stale in (out / "results.json", *out.glob("console*.log")):
                stale.unlink()
    except OSError as error:
        raise InputError(f"cannot use {out} for the results: {error.strerror}") from error
    return out


def run_suite(
    artifacts: Artifacts,
    out: Path,
    checks: Sequence[str] = (),
    pytest_args: Sequence[str] = (),
    hardware: Hardware | None = None,
    jobs: int | None = None,
) -> RunResult:
    """PYTEST_ARGS may name test files or folders, which then run in place of the suite.

    JOBS checks run at a time. By default that is one, unless they are the project's whole suite.
    """
    if jobs is None:
        # Other people's checks may depend on their order.
        are_ours = all(folder.is_relative_to(PROJECT_DATA) for folder in artifacts.target.suite)
        is_whole = not (checks or pytest_args or hardware)
        jobs = min(cores(), _MOST_JOBS) if are_ours and is_whole else 1
    workers = [Jobs(jobs, artifacts, out)] if jobs > 1 else []
    names_tests = any(_is_test_path(argument) for argument in pytest_args)
    arguments = [
        *(f"--config-file={SUITE_SETTINGS}", "-p", "no:cacheprovider"),
        *(f"--perfproof-target={artifacts.target.name}", f"--perfproof-out={out.resolve()}"),
        *_plugin_options(artifacts.choice.arguments()),
        *(f"--perfproof{option[1:]}" for option in (hardware.arguments() if hardware else [])),
        *(f"--perfproof-check={check}" for check in checks),
        *([] if names_tests else [_suite_option(artifacts.target.suite)]),
        *(argument for plugin in workers for argument in plugin.arguments),
        *pytest_args,
    ]
    driver = _Driver(artifacts)
    status = pytest.main(arguments, plugins=[driver, *workers])
    if REFUSAL in driver.stash:
        raise driver.stash[REFUSAL]
    if not (out / "results.json").exists():
        if status:
            raise InputError("pytest did not run the checks; its reason is above")
        return RunResult(artifacts.identity())
    result = read_results(out)
    sys.stdout.write(f"{summary(result)}\nResults: {out / 'results.json'}\n")
    return result


def _suite_option(folders: Sequence[Path]) -> str:
    """As plain arguments, xdist would refuse to pass the folders to another machine."""
    if not folders:
        raise InputError("this target's YAML file has no `suite`; name test files after --")
    settings = configparser.ConfigParser(interpolation=None)
    settings.read(SUITE_SETTINGS)
    return f"--override-ini=addopts={settings['pytest']['addopts']} {command_line(folders)}"


def _plugin_options(options: list[str]) -> list[str]:
    """Joined with "=", or pytest would take a value that is a path for a test to run."""
    words, joined = iter(options), []
    for flag in words:
        value = "" if flag == "--no-fixes" else f"={next(words)}"
        joined.append(f"--perfproof-{flag.removeprefix('--')}{value}")
    return joined


def _is_test_path(argument: str) -> bool:
    path = Path(argument.partition("::")[0])
    if not argument or not os.path.exists(path):
        return False
    return path.suffix == ".py" or (path.is_dir() and any(path.rglob("test_*.py")))
