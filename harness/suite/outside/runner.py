# SPDX-License-Identifier: GPL-2.0-only
"""One job's guests, and the cases that a check gives in them."""

import io
import os
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.build.artifacts import Artifacts
from harness.core.errors import KernelError, PerfproofError
from harness.core.process import command_line
from harness.core.store import digest
from harness.guest.guest import CommandFailed, Evidence, Guest
from harness.inputs.kconfig import read_config
from harness.inputs.options import MACHINE_FIELDS
from harness.inputs.request import RunRequest
from harness.results.schema import CheckResult
from harness.suite.outside.explained import Explanation, explain
from harness.suite.outside.suite import Check, Outcome, Suite
from harness.suite.pool import GuestPool
from harness.vm.kernel_log import DidNotBoot, KernelFault

_TIMEOUT = 900


class Runner:
    """Its guests die with the thread that started them."""

    def __init__(
        self,
        suite: Suite,
        explanations: Sequence[Explanation],
        request: RunRequest,
        artifacts: Artifacts,
        console: Path,
    ) -> None:
        self._suite, self._explanations = suite, explanations
        self._request, self._artifacts, self._out = request, artifacts, console.parent
        restore = request.guests == "restored"
        self._pool = GuestPool(artifacts, console, None, restore, request=suite.with_room(request))
        self._options = {name for name, on in read_config(artifacts.config).items() if on == "y"}
        self._furnished: dict[str, Guest] = {}

    def guest(self, cpu: str, evidence: Evidence | None = None) -> Guest:
        guest = self._pool.shared(cpu, evidence or Evidence(self._out))
        if self._furnished.get(cpu) is not guest:
            self._suite.furnish(guest)
            self._furnished[cpu] = guest
        return guest

    def run(self, check: Check, cpu: str) -> list[CheckResult]:
        folder = re.sub(r"[^\w.-]+", "_", check.name)[:100].strip("_")
        evidence = Evidence(self._out / "checks" / f"{folder}-{digest(check.name)[:4]}")
        options = self._request.arguments([*MACHINE_FIELDS, "suite"])
        repeat = ["perfproof", "test", self._request.target, *options, "--check", check.name]
        whole = CheckResult(
            check.name,
            "fail",
            files=[os.path.relpath(log := evidence.new_file("output.txt"), self._out)],
            repeat=command_line(repeat),
            description=check.description,
            stage="check",
        )
        output, started = io.BytesIO(), time.monotonic()
        try:
            guest = self.guest(cpu, evidence)
            started = time.monotonic()
            status = _run(guest, check.argv, output)
        except (PerfproofError, CommandFailed) as error:
            cases = [self._broken_off(whole, error, cpu)]
        else:
            text = output.getvalue().decode(errors="replace")
            cases = [
                self._case(whole, each, cpu) for each in self._suite.outcomes(check, status, text)
            ]
        log.write_bytes(output.getvalue())
        if self._request.guests != "shared":
            self.close()
        seconds = round((time.monotonic() - started) / len(cases), 3)
        return [replace(case, seconds=seconds) for case in cases]

    def close(self) -> None:
        self._pool.close()

    def _case(self, whole: CheckResult, outcome: Outcome, cpu: str) -> CheckResult:
        name = f"{whole.name}[{outcome.case}]" if outcome.case else whole.name
        if outcome.status == "pass":
            return replace(whole, name=name, status="pass")
        said = f"the test {'fails' if outcome.status == 'fail' else 'skips'}: {outcome.reason}"
        case = replace(whole, name=name, status=outcome.status, message=said)
        may_skip = self._suite.skips_are_usual or not self._artifacts.choice.has_every_feature
        if explained := self._explained(case, outcome.output, cpu):
            return explained
        if case.status == "skip" and not may_skip:
            case.status, case.message = "fail", f"no check may skip on the pinned kernel: {said}"
        return case

    def _broken_off(self, whole: CheckResult, error: Exception, cpu: str) -> CheckResult:
        case = replace(whole, message=str(error))
        case.status = "fail" if isinstance(error, KernelError) else "error"
        if isinstance(error, DidNotBoot):
            case.stage = "boot"
        elif isinstance(error, KernelFault):
            return self._explained(case, error.summary, cpu) or case
        return case

    def _explained(self, case: CheckResult, output: str, cpu: str) -> CheckResult | None:
        features = self._options | self._artifacts.target.cpu(cpu).has
        if not (fitting := explain(self._explanations, case.name, output, features)):
            return None
        message = f"{'; '.join(each.reason for each in fitting)}\n{case.message}"
        if any(each.status == "xfail" for each in fitting):
            return replace(case, status="xfail", message=message)
        return replace(case, status="skip", message=f"not judged: {message}")


def _run(guest: Guest, argv: Sequence[str], output: io.BytesIO) -> int:
    """Both streams go to OUTPUT in their order, and stay there if the kernel dies."""
    merged = ["sh", "-c", 'exec "$@" 2>&1', "sh", *argv]
    with guest.machine.connection() as ssh:
        timeout = _TIMEOUT * guest.machine.patience
        done = ssh.run(merged, cwd=guest.folder, stdout=output.write, timeout=timeout)
    guest.machine.read_kernel_log()
    return done.status
