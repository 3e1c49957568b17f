# SPDX-License-Identifier: GPL-2.0-only
"""Checks on several cores or machines, through pytest-xdist.

Every worker gets the request. One on this machine also gets the finished build, and writes into
the results folder. Any other builds for itself, and its files travel with its reports.
"""

import json
import os
import pickle
import tempfile
import threading
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import Any

import pytest

from harness.build.artifacts import Artifacts
from harness.core.errors import HostError, Signalled
from harness.core.files import replace_file
from harness.core.garbage import collect_seldom
from harness.core.ledger import claim
from harness.inputs.request import RunRequest
from harness.vm.prepare import build_request

_KEY = "perfproof"


class Controller:
    def __init__(self, artifacts: Artifacts, out: Path) -> None:
        self._artifacts = artifacts
        self._out = out.resolve()
        self._lifelines: list[Any] = []

    def pytest_configure_node(self, node: Any) -> None:
        request = node.config.pluginmanager.get_plugin("perfproof-session").request
        spec = node.gateway.spec
        is_local = spec.popen and not (spec.python or spec.env or spec.chdir or spec.via)
        node.workerinput[_KEY] = {
            "request": json.dumps(request.as_json()),
            "tree": self._artifacts.kernel_id,
            "console": self._console_name(node.workerinput["workerid"]),
            "local": self._for_a_local_worker(node.config) if is_local else None,
        }

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._save(vars(report).pop("perfproof_files", {}))

    def pytest_testnodedown(self, node: Any) -> None:
        self._save(getattr(node, "workeroutput", {}).get("perfproof_files", {}))

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # Not for -x, which xdist ends with a class of its own once its workers have stopped.
        if excinfo.type in (KeyboardInterrupt, Signalled):
            for lifeline in self._lifelines:
                lifeline.close()

    def _console_name(self, worker: str) -> str:
        return f"console-{worker}"

    def _for_a_local_worker(self, config: pytest.Config) -> dict[str, object]:
        scratch = tempfile.TemporaryDirectory(prefix="perfproof-", ignore_cleanup_errors=True)
        config.add_cleanup(scratch.cleanup)
        reading, writing = os.pipe()
        self._lifelines.append(lifeline := open(writing, "wb"))  # noqa: SIM115
        config.add_cleanup(lifeline.close)
        config.add_cleanup(lambda: os.close(reading))
        return {
            # Handed over whole, since the user may have edited their tree since the build began.
            "artifacts": pickle.dumps(self._artifacts),
            "out": str(self._out),
            "scratch": scratch.name,
            "lifeline": f"/proc/{os.getpid()}/fd/{reading}",
        }

    def _save(self, files: dict[str, bytes]) -> None:
        for name, content in files.items():
            path = (self._out / name).resolve()
            if not path.is_relative_to(self._out):
                raise HostError(f"a worker sent {name}, which is outside the results")
            replace_file(claim(path), content)


def job_arguments(count: int) -> list[str]:
    return [f"--numprocesses={count}", "--dist=worksteal", "--max-worker-restart=0"]


class Jobs(Controller):
    """For --jobs, whose output and results read as if there had been one worker."""

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        # Or each check would get a line of its own when it starts, too.
        if scheduler := session.config.pluginmanager.get_plugin("dsession"):
            scheduler.worker_logstart = lambda **_: None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        super().pytest_runtest_logreport(report)
        # With it, pytest would put the worker's name before the check's.
        vars(report).pop("node", None)

    def _console_name(self, worker: str) -> str:
        return "console" if worker == "gw0" else super()._console_name(worker)


def handed_request(config: pytest.Config) -> RunRequest | None:
    """In a worker: what the controller was asked."""
    given = _given(config)
    return RunRequest.from_json(json.loads(given["request"])) if given else None


class Worker:
    def __init__(self, config: pytest.Config, request: RunRequest) -> None:
        given = _given(config)
        self.name = vars(config)["workerinput"]["workerid"]
        self.console: str = given["console"]
        self._config = config
        self._sends_files = not (local := given["local"])
        if local:
            tempfile.tempdir = local["scratch"]
            threading.Thread(target=_end_with, args=(local["lifeline"],), daemon=True).start()
            self.artifacts, self.out = pickle.loads(local["artifacts"]), Path(local["out"])
        else:
            folder = tempfile.TemporaryDirectory(prefix="perfproof-")
            config.add_cleanup(folder.cleanup)
            self.artifacts, self.out = build_request(request), Path(folder.name).resolve()
        self._trees = self.artifacts.kernel_id, given["tree"]
        collect_seldom()

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_setup(self) -> None:
        """results.json names one kernel for every verdict."""
        ours, wanted = self._trees
        if ours != wanted:
            raise HostError(f"worker {self.name} built the source tree {ours}, and not {wanted}")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        names = getattr(report, "perfproof", {}).get("files", [])
        vars(report)["perfproof_files"] = self._read(self.out / name for name in names)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        output = vars(self._config)["workeroutput"]
        output["perfproof_files"] = self._read(self.out.glob("*.log"))
        if collection := self._config.pluginmanager.get_plugin("perfproof-collection"):
            output["perfproof_cases"] = collection.left_out, collection.refusal
        yield

    def _read(self, paths: Iterable[Path]) -> dict[str, bytes]:
        sent = [path for path in paths if self._sends_files and path.is_file()]
        return {str(path.relative_to(self.out)): path.read_bytes() for path in sent}


def _given(config: pytest.Config) -> dict[str, Any]:
    return dict(getattr(config, "workerinput", {}).get(_KEY, {}))


def _end_with(lifeline: str) -> None:
    """It closes when the controller is interrupted or killed. Our guests die with us."""
    try:
        Path(lifeline).read_bytes()
    finally:
        os._exit(1)
