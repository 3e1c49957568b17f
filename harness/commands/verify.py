# SPDX-License-Identifier: GPL-2.0-only
"""perfproof verify: any program's samples against the CPU's own state."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import click

from harness.bugs.acceptance import Acceptance
from harness.bugs.matcher import Known, read_known
from harness.build.artifacts import Artifacts
from harness.build.fixes import subject_of
from harness.commands._options import command_options, request_options
from harness.core.errors import InputError, KernelError
from harness.core.files import replace_file
from harness.core.garbage import collect_seldom
from harness.core.ledger import claim
from harness.core.text import printable
from harness.guest.guest import CommandFailed, Evidence, Guest
from harness.guest.recording import FellBack
from harness.inputs.options import MACHINE_FIELDS
from harness.inputs.request import RunRequest
from harness.report.terminal import rows_as_text
from harness.results.folder import Layout, recording_failure, results_folder
from harness.results.results_file import write_results
from harness.results.schema import CheckResult, RunResult
from harness.samples.selection import TooFewSamples
from harness.user.command import UserCommand
from harness.user.preparing import prepare_for
from harness.user.streams import piped_input
from harness.vm.kernel_log import CommandTimedOut, ShutDown
from harness.vm.machine import WORKING_FOLDER, VirtualMachine
from harness.witness.plan import Plan
from harness.witness.verification import Tally, Verification
from harness.witness.witness import Witness

_LAYOUT = Layout(("results.json", "console.log", "perf.data", "[0-9]-perf.data", "output.txt"))
_DESCRIPTION = "Each sample of the program holds what the CPU itself had at that moment."
_SAMPLING = ("events", "period", "all_cpus", "callchains", "branch_filter", "stack_dump")


@click.command("verify")
@click.argument("target")
@request_options("out", *MACHINE_FIELDS, "known")
@click.option(
    "--event",
    "events",
    multiple=True,
    default=["cpu-clock"],
    show_default=True,
    help="As for perf record -e, with lists and groups. May be repeated.",
)
@click.option(
    "--period", type=click.IntRange(1), help="As for perf record -c. [default: the target's]"
)
@click.option("--all-cpus", is_flag=True, help="Sample each CPU, whatever task it runs.")
@click.option("--callchains", is_flag=True, help="Judge frame-pointer callchains too.")
@click.option(
    "--branch-filter",
    default="",
    metavar="KINDS",
    help="Judge branch stacks too; as for perf record -j, in user mode.",
)
@click.option(
    "--stack-dump", default=0, metavar="BYTES", help="Judge this much of the user's stack too."
)
@command_options
def command(request: RunRequest, **options: Any) -> int:
    """Run any program under perf record, and judge each sample by the CPU's own state."""
    collect_seldom()
    with (
        results_folder(request.out, f"verify-{request.target}", _LAYOUT) as out,
        recording_failure(request.target, request.out),
    ):
        plan = Plan(**{name: options.pop(name) for name in _SAMPLING})
        known = read_known(request.known)
        user = UserCommand(request.target, **options)
        return _answer(request, user, plan, known, out)


def _answer(request: RunRequest, user: UserCommand, plan: Plan, known: Known, out: Path) -> int:
    """Exit 1 is for a kernel that is wrong. What cannot be judged is an InputError."""
    request, artifacts = prepare_for(user, request, mend_perf=False)
    check = CheckResult("verify", "pass", description=_DESCRIPTION, stage="check")
    subject = subject_of(artifacts, request.cpu)
    acceptance = Acceptance(known.on(subject), check.name)
    try:
        with acceptance.active():
            result = _record_and_judge(request, artifacts, user, plan, out)
        check.samples, check.set_aside = len(result.judged) + result.wrong, dict(result.unjudged)
        print(_account(result, plan.callchains))
        result.require(chains=plan.callchains, fields=plan.fields_asked_for)
    except (CommandFailed, ShutDown) as error:
        raise InputError(f"the program did not run to a good end. {error}") from None
    except CommandTimedOut:
        raise InputError(f"the program did not end in {user.timeout:g} s; see --timeout") from None
    except (FellBack, TooFewSamples) as error:
        raise InputError(f"nothing is proved: {error}") from None
    except (AssertionError, KernelError) as error:
        check.status, check.message, check.rows = "fail", str(error), getattr(error, "rows", [])
    check = acceptance.matcher.applied_to(check, acceptance.sightings)
    if check.status == "xfail" and not check.samples:
        raise InputError(f"nothing is proved, since a known bug ended the run. {check.message}")
    if check.message:
        rows = rows_as_text(check.rows, ("CPU", "sample"))
        heading = "Known: " if check.status == "xfail" else ""
        print(printable(f"{heading}{check.message}\n{rows}".strip()))
    exit_code = KernelError.exit_code if check.status == "fail" else 0
    inputs = artifacts.identity() | request.machine_changes() | known.as_inputs(subject)
    path = write_results(RunResult(inputs, [check], exit_code), out)
    print(f"{'FAILED' if exit_code else 'PASSED'}. Results: {path}")
    return exit_code


def _record_and_judge(
    request: RunRequest, artifacts: Artifacts, user: UserCommand, plan: Plan, out: Path
) -> Verification:
    with tempfile.TemporaryDirectory(prefix="perfproof-") as folder:
        log = Path(folder, "cpu.log")
        witness = Witness(artifacts, log, request, only=plan)
        with VirtualMachine(witness.spec, claim(out / "console.log"), notes_events=True) as machine:
            if user.root:
                user.root.enter(machine)
            guest = Guest(machine, artifacts, Evidence(out))
            guest.folder = WORKING_FOLDER
            guest.install_all(user.files)
            try:
                result, run = witness.carry_out(
                    guest, user.words, plan, timeout=user.timeout, stdin=piped_input(), bulk=True
                )
            except CommandFailed:
                user.finish(machine, has_failed=True)
                raise
            user.finish(machine, has_failed=bool(result.mismatch))
    replace_file(claim(out / "output.txt"), run.output)
    sys.stderr.write(f"The program's output is in {out / 'output.txt'}\n" if run.output else "")
    return result


def _account(result: Verification, callchains: bool) -> str:
    right = len(result.judged) - result.judged_with_known_bugs
    share = right / (result.total or 1)
    total = f"{result.total} {result.unit}"
    lines = [f"{total}: {right} judged and right ({share:.1%}), {result.wrong} wrong"]
    if result.judged_with_known_bugs:
        lines.append(f"  {result.judged_with_known_bugs} judged, and right but for a known bug")
    lines += [f"  {count} not judged: {reason}" for reason, count in result.unjudged.most_common()]
    if result.lost:
        lines.append(f"The kernel reported {result.lost} more as lost")
    if result.throttles:
        lines.append(f"The kernel throttled the sampling {result.throttles} times")
    chains = {"callchains": Tally(result.chains_judged, result.chains_unjudged)}
    for name, tally in ((chains if callchains else {}) | result.fields).items():
        lines.append(f"{tally.judged} {name} judged and right")
        lines += [f"  {n} not judged: {reason}" for reason, n in tally.unjudged.most_common()]
    return "\n".join(lines)
