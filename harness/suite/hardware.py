# SPDX-License-Identifier: GPL-2.0-only
"""Checks on a machine that is already up, in place of QEMU."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from harness.build.artifacts import Artifacts
from harness.build.programs import build_program
from harness.core.paths import PROJECT_DATA
from harness.core.store import Store
from harness.inputs.request import RunRequest
from harness.inputs.targets.packages import ensure_packages
from harness.inputs.targets.programs import load_programs
from harness.vm.openssh import Destination
from harness.vm.remote import RemoteMachine

NEEDS_QEMU = "it boots a guest of its own, which --ssh cannot do"


@dataclass(frozen=True)
class Hardware:
    destination: Destination
    may_crash: bool = False

    @classmethod
    def asked_for(cls, request: RunRequest) -> Self | None:
        if request.ssh is None:
            return None
        return cls(Destination(request.ssh, request.ssh_config), request.may_crash)

    def machine(self, artifacts: Artifacts, log: Path, request: RunRequest) -> RemoteMachine:
        ensure_packages(["openssh-client"])
        (program,) = load_programs(
            PROJECT_DATA / "images/remote/programs.yaml", artifacts.target.abi
        )
        visit = build_program(Store(), program)
        return RemoteMachine(self.destination, artifacts.image, visit, log, request.patience)

    def reason_to_skip(self, item: Any, cpu: str) -> str | None:
        """ITEM is pytest's. CPU is the one that was chosen for it."""
        if cpu != "default":
            return f"it needs QEMU's CPU '{cpu}', which --ssh cannot choose"
        if {"boot", "witness"} & set(getattr(item, "fixturenames", ())):
            return NEEDS_QEMU
        if item.get_closest_marker("may_crash") and not self.may_crash:
            return "it can crash a faulty kernel; pass --may-crash to run it over --ssh"
        return None
