# SPDX-License-Identifier: GPL-2.0-only
"""A guest from a snapshot, with both plugins, that carries out one scenario after another."""

import contextlib
import functools
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from pathlib import Path

from harness.bugs.matcher import read_known
from harness.bugs.symptom import Subject
from harness.build.artifacts import Artifacts
from harness.core.elf import load_elf
from harness.core.errors import HostError
from harness.core.ledger import claim_anew
from harness.coverage.reach import Watcher
from harness.explore.hangs import HangFinder, cpu_seconds_of
from harness.explore.judge import Judge
from harness.explore.outcome import Excuses, Failure, Finding, Outcome
from harness.explore.reproducer import SOURCES
from harness.explore.scenario import Scenario
from harness.explore.scenario_log import ScenarioLog
from harness.explore.wire import decode, encode
from harness.samples.model import Sample, is_kernel_address
from harness.vm.kernel_log import KernelFault
from harness.vm.machine import VirtualMachine
from harness.vm.qemu import BootSpec
from harness.vm.ssh import ConnectionLost, Dialogue
from harness.witness.log_reader import LogReader
from harness.witness.reference import Reference

# Seconds. A scenario's answer has no limit, since only a look at its tasks can tell a hang.
_BETWEEN_LOOKS, _FOR_A_COMMAND, _NO_LIMIT = 4, 60, 10**6
_TASKS = "/tmp/tasks.sh"
# The CPU's log only grows, and one scenario may leave the kernel otherwise than it found it.
_SCENARIOS_FOR_A_GUEST = 300


@dataclass(frozen=True)
class Setting:
    """All that a runner needs, made once for all of them."""

    artifacts: Artifacts
    cpu: str
    spec: BootSpec
    # By ABI.
    programs: dict[str, Path]
    # As for a request's `watch`.
    watch: Path
    # As for --known.
    known: tuple[Path, ...]
    subject: Subject


class Runner:
    def __init__(self, setting: Setting, console_log: Path) -> None:
        self._setting, self._console_log = setting, console_log
        self._reference = Reference(setting.artifacts, setting.cpu)
        self._watcher = Watcher(setting.watch)
        self._matcher = read_known(setting.known).on(setting.subject)
        self._guest = contextlib.ExitStack()
        self._scenarios_left = 0
        # The last one, while its guest is there.
        self._scenario: Scenario | None = None
        # Faults that no result carries, for the caller to take.
        self.other_faults: list[Finding] = []

    def discard_guest(self) -> None:
        """The next scenario gets a new one. This one may have faulted since its last."""
        if scenario := self._scenario:
            try:
                self._machine.read_kernel_log()
            except KernelFault as fault:
                self.other_faults.append(Finding(scenario, self._end_with(fault, scenario)))
        self.close()

    def close(self) -> None:
        self._scenarios_left, self._scenario = 0, None
        self._guest.close()

    def run(self, scenario: Scenario) -> Outcome:
        if not self._scenarios_left:
            self._start_guest()
        self._scenarios_left, self._scenario = self._scenarios_left - 1, scenario
        self._watcher.take()
        try:
            answer, was_overdue = self._carry_out(scenario)
        except KernelFault as fault:
            reached = frozenset(self._watcher.take())
            return Outcome([self._end_with(fault, scenario)], reached=reached)
        if was_overdue:
            # The look at its tasks has lowered the guest's sample rate.
            self._scenarios_left = 0
        reached = frozenset(self._watcher.take())
        elf = load_elf(self._setting.programs[scenario.abi])

        def describe(sample: Sample, address: int) -> str:
            is_the_kernels = is_kernel_address(address)
            return (self._reference.symbols if is_the_kernels else elf).describe(address)

        log = ScenarioLog(self._log, len(scenario.events))
        judge = Judge(self._reference, describe, scenario, decode(answer), log, self._matcher)
        return replace(judge.outcome(), reached=reached, was_overdue=was_overdue)

    def _end_with(self, fault: KernelFault, scenario: Scenario) -> Failure:
        self.close()
        failure = Failure(str(fault), console=self._console_log.read_bytes())
        return Excuses(self._matcher, scenario).applied_to(failure)

    def _start_guest(self) -> None:
        self.discard_guest()
        keep, spec = self._guest.enter_context, self._setting.spec
        self._log_path = Path(keep(tempfile.TemporaryDirectory(prefix="perfproof-")), "cpu.log")
        cpu_log = self._reference.plugin_argument(
            self._log_path, keep_calls=True, follow_branches=True
        )
        plugins = "-plugin", cpu_log, "-plugin", self._watcher.plugin
        claim_anew(self._console_log)
        spec = replace(spec, arguments=(*spec.arguments, *plugins))
        # Its thread ends when the guest does.
        self._listener = keep(ThreadPoolExecutor(1))
        self._machine = keep(VirtualMachine(spec, self._console_log))
        self._log = LogReader(keep(self._log_path.open("rb")), saw_the_boot=not spec.snapshot)
        if self._reference.hooks.clock_may_be_unstable:
            said = self._console_log.read_bytes()
            self._log.clock_is_stable = (
                b"Marking stable" in said and b"Marking unstable" not in said
            )
        files = {f"/tmp/scenario-{abi}": path for abi, path in self._setting.programs.items()}
        with self._machine.connection() as ssh:
            ssh.put(files | {_TASKS: SOURCES / "tasks.sh"}, _FOR_A_COMMAND * spec.patience)
        self._scenarios_left = _SCENARIOS_FOR_A_GUEST

    def _carry_out(self, scenario: Scenario) -> tuple[bytes, bool]:
        """Its journal, and whether that was overdue."""
        machine, patience = self._machine, self._machine.patience
        self._reference.ask_for(
            self._log_path,
            max((event.stack_bytes for event in scenario.events), default=0),
            scenario.branch_types if any(e.has_branches for e in scenario.events) else (),
            call_stack="stack" in scenario.branch_filter,
        )
        program, question = f"/tmp/scenario-{scenario.abi}", encode(scenario, self._reference.table)
        cpu_seconds = functools.partial(cpu_seconds_of, machine.process.pid)
        finder, was_overdue = HangFinder(scenario, patience, self._tasks, cpu_seconds), False
        with (
            machine.connection(),
            machine.direct_port.converse(program, _FOR_A_COMMAND * patience) as dialogue,
        ):
            answer = self._listener.submit(_ask, dialogue, question)
            while wait([answer], _BETWEEN_LOOKS * patience).not_done:
                was_overdue = True
                finder.look()
            head, journal = answer.result()
            if not machine.healthy:
                raise ConnectionLost("the connection was lost in the scenario")
        machine.read_kernel_log()
        if not head:
            raise KernelFault("the scenario's program died without a word")
        if len(journal) != int.from_bytes(head, "little"):
            raise HostError(f"the scenario failed: {(head + journal).decode(errors='replace')}")
        return journal, was_overdue

    def _tasks(self) -> str:
        with self._machine.connection() as ssh:
            return ssh.run(["sh", _TASKS], timeout=_FOR_A_COMMAND * self._machine.patience).text


def _ask(dialogue: Dialogue, question: bytes) -> tuple[bytes, bytes]:
    """The journal's size, and the journal."""
    head = dialogue.ask(question, 8, _NO_LIMIT, "the scenario")
    # A complaint's letters make a far larger number. The answer ends with the program.
    size = int.from_bytes(head, "little") + 1
    return head, dialogue.ask(b"", size, _NO_LIMIT, "the scenario's end")
