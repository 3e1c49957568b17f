# SPDX-License-Identifier: GPL-2.0-only
"""Gathering the checks' verdicts into results.json, and showing each as it comes."""

import datetime
import itertools
import time
from collections.abc import Sequence
from pathlib import Path

import pytest

from harness.core.errors import HostError, InputError, KernelError
from harness.core.results import CheckResult, RunResult
from harness.report.results_file import write_results


def new_results_folder(name: str) -> Path:
    stamp = time.strftime("%Y%m%d-%H%M%S")
    for attempt in itertools.count(1):
        folder = Path("results", f"{name}-{stamp}" + (f"-{attempt}" if attempt > 1 else ""))
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(f"cannot make {folder} ({error.strerror}); pass --out DIR") from error
        break
    return folder


class Collector:
    def __init__(self, inputs: dict[str, object], out: Path) -> None:
        now = datetime.datetime.now(datetime.UTC)
        self.result = RunResult(inputs, started=now.isoformat(timespec="seconds"))
        self._out = out
        self._started = time.monotonic()
        self._kernel_failed = False
        self._verdicts: list[tuple[str, CheckResult]] = []
        self._places: dict[str, int] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if fields := getattr(report, "perfproof", None):
            self._kernel_failed |= fields["fails_run"] and fields["status"] != "error"
            self._verdicts.append((report.nodeid, CheckResult.from_json(fields)))

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._places = {name: place for place, name in enumerate(ids)}

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        fields = getattr(report, "perfproof", None)
        if fields and fields["status"] == "pass" and fields["samples"]:
            return "passed", ".", f"PASSED, {fields['samples']} samples"
        return None

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if session.config.option.collectonly:
            return
        # In the suite's own order, whichever worker finished first.
        self._verdicts.sort(key=lambda verdict: self._places.get(verdict[0], 0))
        self.result.tests = [result for _, result in self._verdicts]
        self.result.exit_code, self.result.message = self._conclusion(exitstatus)
        self.result.seconds = round(time.monotonic() - self._started, 1)
        write_results(self.result, self._out)
        if self.result.exit_code and not exitstatus:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _conclusion(self, exitstatus: int) -> tuple[int, str]:
        counts = self.result.counts()
        if exitstatus in (pytest.ExitCode.NO_TESTS_COLLECTED, pytest.ExitCode.USAGE_ERROR):
            return InputError.exit_code, "no check was selected"
        if exitstatus not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            return HostError.exit_code, "the run did not finish"
        if self._kernel_failed:
            return KernelError.exit_code, ""
        if counts["error"] or exitstatus:
            return HostError.exit_code, ""
        if not counts:
            return InputError.exit_code, "no check was selected"
        if not (counts["pass"] or counts["xpass"] or counts["xfail"]):
            return KernelError.exit_code, "every check was skipped, so nothing is proved"
        return 0, ""
