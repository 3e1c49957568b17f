# SPDX-License-Identifier: GPL-2.0-only
"""perfproof verify: any program's samples against the CPU's own state."""

import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.build.artifacts import Artifacts
from harness.checks.verification import Verification
from harness.core.errors import InputError, KernelError
from harness.core.results import CheckResult, RunResult
from harness.guest import WORKING_FOLDER
from harness.guest.guest import CommandFailed, Evidence, Guest
from harness.guest.witness import Witness
from harness.report.results_file import write_results
from harness.report.terminal import printable, rows_as_text
from harness.vm.machine import VirtualMachine


@dataclass(frozen=True)
class Sampling:
    event: str = "cpu-clock"
    period: int | None = None
    callchains: bool = False
    cpu: str = "default"
    timeout: float = 600


def verify(
    artifacts: Artifacts,
    command: Sequence[str],
    files: dict[str, Path],
    sampling: Sampling,
    out: Path,
) -> int:
    if sampling.callchains and "p" in sampling.event.partition(":")[2]:
        raise InputError("--callchains needs a plain event: a PEBS record holds no callchain")
    check = CheckResult("verify", "pass")
    try:
        result = _record_and_judge(artifacts, command, files, sampling, out)
        check.samples = len(result.judged)
        print(_account(result, sampling.callchains))
        result.require(chains=sampling.callchains)
    except CommandFailed as error:
        raise InputError(f"the program did not run to a good end. {error}") from None
    except (AssertionError, KernelError) as error:
        check.status, check.message, check.rows = "fail", str(error), getattr(error, "rows", [])
        print(printable(f"{error}\n{rows_as_text(check.rows, ('CPU', 'sample'))}".strip()))
    exit_code = KernelError.exit_code if check.status == "fail" else 0
    path = write_results(RunResult(artifacts.identity(), [check], exit_code), out)
    print(f"{'FAILED' if exit_code else 'PASSED'}. Results: {path}")
    return exit_code


def _record_and_judge(
    artifacts: Artifacts,
    command: Sequence[str],
    files: dict[str, Path],
    sampling: Sampling,
    out: Path,
) -> Verification:
    with tempfile.TemporaryDirectory(prefix="perfproof-") as folder:
        witness = Witness(artifacts, Path(folder, "cpu.log"), keep_calls=sampling.callchains)
        with VirtualMachine(witness.boot_spec(sampling.cpu), out / "console.log") as machine:
            guest = Guest(machine, artifacts, Evidence(out))
            guest.folder = WORKING_FOLDER
            guest.install_all(files)
            result, run = witness.verify(
                guest,
                command,
                event=sampling.event,
                period=sampling.period,
                callchains=sampling.callchains,
                timeout=sampling.timeout,
            )
            machine.read_kernel_log()
    (out / "output.txt").write_text(run.output)
    sys.stderr.write(f"The program's output is in {out / 'output.txt'}\n" if run.output else "")
    return result


def _account(result: Verification, callchains: bool) -> str:
    share = len(result.judged) / (result.total or 1)
    lines = [
        f"{result.total} samples: {len(result.judged)} judged and right ({share:.1%}),"
        f" {result.wrong} wrong"
    ]
    lines += [f"  {count} not judged: {reason}" for reason, count in result.unjudged.most_common()]
    if callchains:
        lines.append(f"{result.chains_judged} callchains judged and right")
        lines += [
            f"  {n} not judged: {reason}" for reason, n in result.chains_unjudged.most_common()
        ]
    return "\n".join(lines)
