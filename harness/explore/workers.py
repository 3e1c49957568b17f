# SPDX-License-Identifier: GPL-2.0-only
"""A process for each core, each with guests of its own."""

import contextlib
import functools
import pickle
import re
import selectors
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from harness.core.errors import HostError, PerfproofError
from harness.core.garbage import collect_seldom
from harness.core.process import spawn, whole_environment
from harness.explore.finding import Finding
from harness.explore.investigate import investigate
from harness.explore.lab import Build, Lab, Trial
from harness.explore.scenario import Scenario
from harness.explore.seeking import Attempts, Seeker


class Experiment(NamedTuple):
    build: str
    scenario: Scenario
    audits: bool = False
    # Another build has run it.
    is_handed_on: bool = False


class Inquiry(NamedTuple):
    build: str
    finding: Finding
    shrinks: bool
    # By `time.monotonic`, when to stop shrinking.
    until: float


class Search(NamedTuple):
    """For places at which to force something."""

    build: str
    scenarios: list[Scenario]
    seed: int


Job = Experiment | Inquiry | Search
Answer = Trial | Finding | Attempts


_seeker_of = functools.cache(Seeker)


def carry_out(job: Job, lab: Lab) -> Answer:
    if isinstance(job, Search):
        return _seeker_of(lab).seek(job.scenarios, job.seed)
    if isinstance(job, Inquiry):
        return investigate(lab, job.finding, shrinks=job.shrinks, until=job.until)
    return lab.trial(job.scenario, audits=job.audits)


class Method(NamedTuple):
    """How a worker sets up for each build, and does a job there."""

    lab: type[Lab] = Lab
    carry_out: Callable[[Job, Any], Answer] = carry_out


_EXPLORING = Method()


class Workers(contextlib.ExitStack):
    def __init__(
        self, builds: Sequence[Build], count: int, out: Path, method: Method = _EXPLORING
    ) -> None:
        super().__init__()
        self._busy = self.enter_context(selectors.DefaultSelector())
        self._processes: list[subprocess.Popen[bytes]] = []
        self.idle = list(range(count))
        # A guest takes long to boot, so each worker keeps to one build if there are enough.
        names = [build.name for build in builds]
        self.builds_of = [
            names if count < len(names) else [names[n % len(names)]] for n in self.idle
        ]
        for number in self.idle:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            argv = [sys.executable, "-c", f"import {__name__} as workers; workers.serve()"]
            self._processes.append(
                self.enter_context(spawn(argv, env=whole_environment(), **pipes))
            )
            own = [build for build in builds if build.name in self.builds_of[number]]
            logs = [(build, out / _console_name(build, number)) for build in own]
            self._send(number, (method, logs))

    @property
    def is_busy(self) -> bool:
        return bool(self._busy.get_map())

    def start(self, number: int, job: Job) -> None:
        self.idle.remove(number)
        self._send(number, job)
        answers = self._processes[number].stdout
        assert answers
        self._busy.register(answers, selectors.EVENT_READ, (number, job))

    def next_result(self) -> tuple[Job, Answer]:
        key = self._busy.select()[0][0]
        number, job = key.data
        self._busy.unregister(key.fileobj)
        self.idle.append(number)
        try:
            result = pickle.load(key.fileobj)  # type: ignore[arg-type]
        except EOFError:
            raise HostError("a process that runs scenarios has died; see above") from None
        if isinstance(result, PerfproofError):
            result.add_note(job.build)
            raise result
        return job, result

    def _send(self, number: int, message: object) -> None:
        pipe = self._processes[number].stdin
        assert pipe
        pickle.dump(message, pipe)
        pipe.flush()


def _console_name(build: Build, number: int) -> str:
    name = re.sub(r"[^\w.-]+", "-", build.name.removesuffix("@default"))
    return f"console-explore-{number}-{name[:100]}"


def serve() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt, EOFError), contextlib.ExitStack() as cleanup:
        method, builds = pickle.load(sys.stdin.buffer)
        labs = {build.name: cleanup.enter_context(method.lab(build, log)) for build, log in builds}
        collect_seldom()
        while True:
            job: Job = pickle.load(sys.stdin.buffer)
            result: object
            try:
                result = method.carry_out(job, labs[job.build])
            except PerfproofError as error:
                result = error
            pickle.dump(result, sys.stdout.buffer)
            sys.stdout.buffer.flush()
