# SPDX-License-Identifier: GPL-2.0-only
"""Guests for a run of checks: booted when first wanted, shared, and replaced after a fault."""

import contextlib
import re
from dataclasses import dataclass, field
from pathlib import Path

from harness.build.artifacts import Artifacts
from harness.core.errors import PerfproofError
from harness.core.ledger import claim
from harness.guest.guest import Evidence, Guest
from harness.inputs.request import RunRequest
from harness.results.schema import DID_NOT_BOOT
from harness.suite.hardware import Hardware
from harness.vm.boot import boot_spec, with_fixed_sample_rate
from harness.vm.kernel_log import DidNotBoot, KernelFault
from harness.vm.machine import VirtualMachine
from harness.vm.qemu import BootSpec
from harness.vm.remote import RemoteMachine


@dataclass
class GuestPool:
    artifacts: Artifacts
    console_prefix: Path
    hardware: Hardware | None = None
    restore: bool = False
    request: RunRequest = field(kw_only=True)

    def __post_init__(self) -> None:
        self._shared: dict[str, tuple[Guest, VirtualMachine | RemoteMachine]] = {}
        self._unbootable: dict[str, PerfproofError] = {}
        self._private = contextlib.ExitStack()

    def shared(self, cpu: str, evidence: Evidence, spec: BootSpec | None = None) -> Guest:
        """With SPEC, CPU is only the name that this guest is shared under."""
        if cpu in self._unbootable:
            # Waiting for the same dead kernel again in every check would take hours.
            raise self._unbootable[cpu].with_traceback(None)
        if cpu in self._shared and not self._shared[cpu][1].healthy:
            self._shared.pop(cpu)[1].close()
        if cpu not in self._shared:
            suffix = "" if cpu == "default" else "-" + re.sub(r"[^\w.-]+", "_", cpu)[:100]
            log = claim(Path(f"{self.console_prefix}{suffix}.log"))
            try:
                spec = spec or boot_spec(self.artifacts, cpu, request=self.request)
                machine = self._machine(spec, log).__enter__()
            except PerfproofError as error:
                if isinstance(error, KernelFault) and not self.hardware:
                    error = DidNotBoot(f"{DID_NOT_BOOT}: {error.summary}", error.report)
                self._unbootable[cpu] = error
                raise error from None
            self._shared[cpu] = Guest(machine, self.artifacts, evidence), machine
        guest = self._shared[cpu][0]
        guest.evidence = evidence
        return guest

    def _machine(self, spec: BootSpec, log: Path) -> VirtualMachine | RemoteMachine:
        if self.hardware:
            return self.hardware.machine(self.artifacts, log, self.request)
        spec = with_fixed_sample_rate(spec)
        if self.restore:
            from harness.vm.snapshot import with_snapshot

            spec = with_snapshot(spec)
        return VirtualMachine(spec, log)

    def private(self, spec: BootSpec, evidence: Evidence) -> Guest:
        """A guest of its own for the running check."""
        machine = self._private.enter_context(
            VirtualMachine(with_fixed_sample_rate(spec), evidence.new_file("console.log"))
        )
        return Guest(machine, self.artifacts, evidence)

    def end_check(self) -> None:
        self._private.close()

    def close(self) -> None:
        self.end_check()
        for _, machine in self._shared.values():
            machine.close()
        self._shared.clear()
