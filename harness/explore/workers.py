# SPDX-License-Identifier: GPL-2.0-only
"""A process for each core, each with a runner of its own."""

import contextlib
import pickle
import selectors
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from harness.core.errors import HostError, PerfproofError
from harness.core.process import spawn, whole_environment
from harness.explore.investigate import investigate
from harness.explore.outcome import Finding, Outcome
from harness.explore.runner import Runner, Setting
from harness.explore.scenario import Scenario


class Inquiry(NamedTuple):
    """The arguments of `investigate`."""

    finding: Finding
    abi: str | None


# None ends the worker's guest.
Job = Scenario | Inquiry | None


class Result(NamedTuple):
    answer: Outcome | Finding | None
    other_faults: list[Finding]


class Workers(contextlib.ExitStack):
    def __init__(self, setting: Setting, count: int, out: Path) -> None:
        super().__init__()
        self._idle: list[subprocess.Popen[bytes]] = []
        self._busy = self.enter_context(selectors.DefaultSelector())
        for number in range(count):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            argv = [sys.executable, "-c", f"import {__name__} as workers; workers.serve()"]
            self._idle.append(self.enter_context(spawn(argv, env=whole_environment(), **pipes)))
            _send(self._idle[-1], (setting, out / f"console-explore-{number}.log"))

    @property
    def has_room(self) -> bool:
        return bool(self._idle)

    @property
    def is_busy(self) -> bool:
        return bool(self._busy.get_map())

    def start(self, job: Job) -> None:
        worker = self._idle.pop()
        assert worker.stdout
        _send(worker, job)
        self._busy.register(worker.stdout, selectors.EVENT_READ, (worker, job))

    def next_result(self) -> tuple[Job, Result]:
        key = self._busy.select()[0][0]
        worker, job = key.data
        self._busy.unregister(key.fileobj)
        self._idle.append(worker)
        try:
            result = pickle.load(worker.stdout)
        except EOFError:
            raise HostError("a process that runs scenarios has died; see above") from None
        if isinstance(result, PerfproofError):
            raise result
        return job, result


def _send(worker: "subprocess.Popen[bytes]", message: object) -> None:
    assert worker.stdin
    pickle.dump(message, worker.stdin)
    worker.stdin.flush()


def serve() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt, EOFError), contextlib.ExitStack() as cleanup:
        runner = Runner(*pickle.load(sys.stdin.buffer))
        cleanup.callback(runner.close)
        while True:
            result: object
            try:
                result = carry_out(pickle.load(sys.stdin.buffer), runner)
            except PerfproofError as error:
                result = error
            pickle.dump(result, sys.stdout.buffer)
            sys.stdout.buffer.flush()


def carry_out(job: Job, runner: Runner) -> Result:
    answer: Outcome | Finding | None = None
    if job is None:
        runner.discard_guest()
    else:
        answer = investigate(runner, *job) if isinstance(job, Inquiry) else runner.run(job)
    faults, runner.other_faults = runner.other_faults, []
    return Result(answer, faults)
