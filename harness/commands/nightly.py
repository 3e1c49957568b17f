# SPDX-License-Identifier: GPL-2.0-only
"""perfproof nightly: one kernel on every target, with long runs, against a baseline."""

import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import click

from harness.bugs.lists import require_new_draft, write_draft
from harness.bugs.matcher import read_known
from harness.bugs.stored import against
from harness.commands._options import PATH, fail_on_option, origin_option, request_options
from harness.core.errors import InputError, KernelError, PerfproofError
from harness.core.ledger import discard
from harness.core.progress import say
from harness.core.text import printable
from harness.explore.exploration import add_exploring
from harness.inputs.choice import KernelChoice
from harness.inputs.kernel_image import read_kernel_image
from harness.inputs.request import RunRequest
from harness.inputs.targets import load_target
from harness.inputs.targets.cpus import EVERY_CPU
from harness.report.write import report, write_reports
from harness.results.baseline import baselines_to_keep, read_baseline
from harness.results.folder import ABOVE_STEPS, KEPT_BASELINE, Layout, results_folder
from harness.results.results_file import write_results
from harness.results.runs import Run
from harness.results.schema import EXPLORE, RunResult, run_name
from harness.suite.step import (
    NothingForThisCpu,
    for_each_cpu,
    no_cpu_fits,
    outcome_of,
    record_failure,
    run_as_step,
    steps_for,
)
from harness.vm.prepare import has_check, require_tree

_LONG_RUN_SAMPLES = 100_000
_USUAL_TARGETS = ("arm64", "x86-cet")


@click.command("nightly")
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@request_options("out", "cpu", "checks", "known", "write_known", "seed", "sample_goal")
@click.option(
    "--baseline",
    type=PATH,
    metavar="RESULTS|DIR|TARBALL",
    help="An earlier run's results, or a kernel source to run first.",
)
@click.option(
    "--explore-seconds",
    type=click.IntRange(0, 10**7),
    default=0,
    metavar="N",
    help="After each target's suite, explore it for this long.",
)
@fail_on_option
@origin_option
def command(
    request: RunRequest,
    targets: Sequence[str],
    baseline: Path | None,
    explore_seconds: int,
    fail_on: str,
    origin: str,
) -> int:
    """Judge a kernel on arm64 and x86-cet, with long runs and all reports.

    With --kernel-image, the default is the target of that image's architecture.
    """
    targets = list(dict.fromkeys(targets))
    if request.sample_goal is None:
        request = replace(request, sample_goal=_LONG_RUN_SAMPLES)
    stored = baseline if baseline and not _is_source(baseline) else None
    steps = steps_for(targets or _USUAL_TARGETS, request.cpu)
    if baseline and not stored:
        steps |= steps_for(targets or _USUAL_TARGETS, request.cpu, "baseline/")
    layout = Layout(ABOVE_STEPS, steps)
    with results_folder(request.out, "nightly", layout, baselines_to_keep(stored)) as out:
        targets = targets or _usual_targets(request)
        requests = {
            run_name(name, asked.cpu): replace(
                asked, checks=_checks_for(name, request.checks, targets)
            )
            for name in targets
            for asked in for_each_cpu(replace(request, target=load_target(name).name))
        }
        try:
            earlier = read_baseline(stored, _expected(requests)) if stored else {}
            known = read_known(request.known)
            require_new_draft(request.write_known)
            require_tree(request.kernel)
        except PerfproofError as error:
            if request.out:
                runs = [
                    Run(record_failure(asked, error, out / name), out / name)
                    for name, asked in requests.items()
                ]
                write_reports(runs, out, origin)
            raise
        for name in earlier.keys() - requests:
            say(printable(f"the baseline also has {name}, which was not asked for"))

        runs = []
        for name, asked in requests.items():
            cpus = sum(other.target == asked.target for other in requests.values())
            seconds = 0 if asked.checks else explore_seconds / cpus
            before = None
            if name in earlier:
                before = _part_asked_for(earlier[name].result, asked.checks, explores=bool(seconds))
            if baseline and not stored:
                before = _run_baseline(asked, baseline, out / "baseline" / name, seconds)
            if result := outcome_of(asked, out / name):
                add_exploring(result, asked, seconds, out / name)
                runs.append(against(Run(result, out / name, fail_on=fail_on), before, known))
                write_results(runs[-1].result, out / name)
                if result.tests:
                    discard(out / name / KEPT_BASELINE)
        if not runs:
            raise no_cpu_fits()
        write_draft((run.result for run in runs), request.write_known)
        return report(runs, out, origin)


def _expected(requests: Mapping[str, RunRequest]) -> list[str]:
    """The runs that a baseline must have. A CPU may have had none of a few named checks."""
    return [name for name, asked in requests.items() if not (asked.spares_checks and asked.checks)]


def _usual_targets(request: RunRequest) -> list[str]:
    """Those that have the CPU, that can run the image, and that have one of the checks."""
    names = [name for name in _USUAL_TARGETS if request.cpu in load_target(name).cpus]
    if not names and request.cpu != EVERY_CPU:
        raise InputError(f"no usual target has a CPU '{request.cpu}'; name the target")
    names = names or list(_USUAL_TARGETS)
    if image := request.kernel.image:
        machine = read_kernel_image(image).machine
        names = [name for name in names if load_target(name).abi.elf_machine == machine] or names
    return [
        name for name in names if any(has_check(name, check) for check in request.checks)
    ] or names


def _checks_for(target: str, checks: Sequence[str], targets: Sequence[str]) -> tuple[str, ...]:
    """Without those that only another target has. One that none has stays, to be refused."""
    of_others = {
        c for c in checks if not has_check(target, c) and any(has_check(t, c) for t in targets)
    }
    return tuple(check for check in checks if check not in of_others) or tuple(checks)


def _part_asked_for(baseline: RunResult, checks: Sequence[str], *, explores: bool) -> RunResult:
    """Or every other check would count as lost."""
    asked = [test for test in baseline.tests if not checks or {test.name, test.check} & set(checks)]
    return replace(baseline, tests=[test for test in asked if explores or test.check != EXPLORE])


def _is_source(path: Path) -> bool:
    return (path / "Kconfig").is_file() or (path.is_file() and tarfile.is_tarfile(path))


def _run_baseline(
    request: RunRequest, source: Path, folder: Path, explore_seconds: float
) -> RunResult | None:
    choice = KernelChoice() if request.kernel.image else request.kernel
    other = replace(
        request, kernel=replace(choice, kernel=source, rev=None, patches=(), plain=False)
    )
    try:
        result = run_as_step(other, folder, f"check the baseline on {request.target}")
    except NothingForThisCpu:
        return None
    except KernelError as error:
        raise InputError(f"--baseline: {source} does not build.\n{error}") from None
    add_exploring(result, other, explore_seconds, folder)
    return result
