# SPDX-License-Identifier: GPL-2.0-only
"""A guest from a snapshot, with both plugins, that carries out one scenario after another."""

import contextlib
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from harness.build.artifacts import Artifacts
from harness.core.elf import load_elf
from harness.core.errors import HostError
from harness.core.ledger import claim_anew
from harness.explore.judge import Judge
from harness.explore.known_bugs import known_bug_behind
from harness.explore.outcome import Failure, Outcome
from harness.explore.scenario import Scenario
from harness.explore.scenario_log import ScenarioLog
from harness.explore.wire import decode, encode
from harness.guest.reach import Watcher
from harness.guest.reference import Reference
from harness.samples.log_reader import LogReader
from harness.samples.model import Sample, is_kernel_address
from harness.vm.kernel_log import CommandTimedOut, KernelFault
from harness.vm.machine import VirtualMachine
from harness.vm.qemu import BootSpec
from harness.vm.ssh import ConnectionLost

_TIMEOUT = 10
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
    # The checks that --known lists for this kernel.
    listed: frozenset[str]


class Runner:
    def __init__(self, setting: Setting, console_log: Path) -> None:
        self._setting, self._console_log = setting, console_log
        self._reference = Reference(setting.artifacts, setting.cpu)
        self._watcher = Watcher(setting.watch)
        self._guest = contextlib.ExitStack()
        self._scenarios_left = 0

    def discard_guest(self) -> None:
        """The next scenario gets a new one."""
        self._scenarios_left = 0
        self._guest.close()

    def run(self, scenario: Scenario) -> Outcome:
        outcome, has, listed = self._run(scenario), self._reference.cpu.has, self._setting.listed
        outcome.failures = [
            replace(failure, known_bug=known_bug_behind(failure, scenario, has, listed))
            for failure in outcome.failures
        ]
        return outcome

    def _run(self, scenario: Scenario) -> Outcome:
        if not self._scenarios_left:
            self._start_guest()
        self._scenarios_left -= 1
        self._watcher.take()
        try:
            journal = decode(self._carry_out(scenario))
        except CommandTimedOut:
            self.discard_guest()
            return Outcome(has_ended=False)
        except KernelFault as fault:
            self.discard_guest()
            return Outcome([Failure(str(fault))])
        reached = frozenset(self._watcher.take())
        elf = load_elf(self._setting.programs[scenario.abi])

        def describe(sample: Sample, address: int) -> str:
            is_the_kernels = is_kernel_address(address)
            return (self._reference.symbols if is_the_kernels else elf).describe(address)

        log = ScenarioLog(self._log, len(scenario.events))
        outcome = Judge(self._reference, describe, scenario, journal, log).outcome()
        return replace(outcome, reached=reached)

    def _start_guest(self) -> None:
        self._guest.close()
        keep, spec = self._guest.enter_context, self._setting.spec
        self._log_path = Path(keep(tempfile.TemporaryDirectory(prefix="perfproof-")), "cpu.log")
        cpu_log = self._reference.plugin_argument(
            self._log_path, keep_calls=True, follow_branches=True
        )
        plugins = "-plugin", cpu_log, "-plugin", self._watcher.plugin
        claim_anew(self._console_log)
        spec = replace(spec, arguments=(*spec.arguments, *plugins))
        self._machine = keep(VirtualMachine(spec, self._console_log))
        self._log = LogReader(keep(self._log_path.open("rb")), saw_the_boot=not spec.snapshot)
        if self._reference.hooks.clock_may_be_unstable:
            said = self._console_log.read_bytes()
            self._log.clock_is_stable = (
                b"Marking stable" in said and b"Marking unstable" not in said
            )
        files = {f"/tmp/scenario-{abi}": path for abi, path in self._setting.programs.items()}
        with self._machine.connection() as ssh:
            ssh.put(files, 60 * spec.patience)
        self._scenarios_left = _SCENARIOS_FOR_A_GUEST

    def _carry_out(self, scenario: Scenario) -> bytes:
        machine, limit = self._machine, _TIMEOUT * self._machine.patience
        self._reference.ask_for(
            self._log_path,
            max((event.stack_bytes for event in scenario.events), default=0),
            scenario.branch_types if any(e.has_branches for e in scenario.events) else (),
            call_stack="stack" in scenario.branch_filter,
        )
        program, question = f"/tmp/scenario-{scenario.abi}", encode(scenario, self._reference.table)
        with machine.connection(), machine.direct_port.converse(program, limit) as dialogue:
            head = dialogue.ask(question, 8, limit, "the scenario")
            size = int.from_bytes(head, "little")
            # A complaint's letters make a far larger number. The answer ends with the program.
            journal = dialogue.ask(b"", size + 1, limit, "the scenario's end")
            if not machine.healthy:
                raise ConnectionLost("the connection was lost in the scenario")
        machine.read_kernel_log()
        if not head:
            raise KernelFault("the scenario's program died without a word")
        if len(journal) != size:
            raise HostError(f"the scenario failed: {(head + journal).decode(errors='replace')}")
        return journal
