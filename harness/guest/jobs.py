# SPDX-License-Identifier: GPL-2.0-only
"""`--jobs`: xdist workers on this machine, with results that read as if there had been one."""

import gc
import os
import pickle
import tempfile
import threading
from pathlib import Path
from typing import Any

import pytest

from harness.build.artifacts import Artifacts

_KEY = "perfproof_job"


class Jobs:
    """The controller's half."""

    def __init__(self, count: int, artifacts: Artifacts, out: Path) -> None:
        self.arguments = [f"--numprocesses={count}", "--dist=worksteal", "--max-worker-restart=0"]
        self._artifacts = artifacts
        self._out = out.resolve()

    def pytest_configure(self, config: pytest.Config) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="perfproof-", ignore_cleanup_errors=True)
        config.add_cleanup(self._scratch.cleanup)
        reading, writing = os.pipe()
        self._lifeline = open(reading, "rb"), open(writing, "wb")  # noqa: SIM115
        for end in self._lifeline:
            config.add_cleanup(end.close)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        # Or each check would get a line of its own when it starts, too.
        if scheduler := session.config.pluginmanager.get_plugin("dsession"):
            scheduler.worker_logstart = lambda **_: None

    def pytest_configure_node(self, node: Any) -> None:
        name = node.workerinput["workerid"]
        node.workerinput[_KEY] = {
            # Handed over whole, since the user may have edited their tree since the build began.
            "artifacts": pickle.dumps(self._artifacts),
            "out": str(self._out),
            "console": "console" if name == "gw0" else f"console-{name}",
            "scratch": self._scratch.name,
            "lifeline": f"/proc/{os.getpid()}/fd/{self._lifeline[0].fileno()}",
        }

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # With it, pytest would put the worker's name before the check's.
        vars(report).pop("node", None)

    def pytest_keyboard_interrupt(self) -> None:
        self._lifeline[1].close()


def join_job(config: pytest.Config) -> tuple[Artifacts, Path, str] | None:
    """In a worker of `Jobs`: the build, the results folder and the name for its console logs."""
    if not (job := getattr(config, "workerinput", {}).get(_KEY)):
        return None
    tempfile.tempdir = job["scratch"]
    # Samples are many small objects. It is a waste to look for cycles after every 700.
    gc.freeze()
    gc.set_threshold(50_000)
    threading.Thread(target=_end_with, args=(job["lifeline"],), daemon=True).start()
    return pickle.loads(job["artifacts"]), Path(job["out"]), job["console"]


def _end_with(lifeline: str) -> None:
    """It closes when the controller is interrupted or killed. Our guests die with us."""
    try:
        Path(lifeline).read_bytes()
    finally:
        os._exit(1)
