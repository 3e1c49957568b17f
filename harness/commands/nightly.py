# SPDX-License-Identifier: GPL-2.0-only
"""perfproof nightly: one kernel on every target, with long runs, against a baseline."""

import contextlib
import math
import re
import tarfile
from collections.abc import Iterator, Mapping, Sequence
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
from harness.core.share import Share
from harness.core.store import Store
from harness.core.text import printable
from harness.explore.builds import BOTH, CHECKED, ORDINARY, build_names
from harness.explore.exploration import add_exploring
from harness.explore.sharing import share_of_corpora
from harness.inputs.choice import KernelChoice
from harness.inputs.kernel_image import read_kernel_image
from harness.inputs.request import RunRequest
from harness.inputs.targets import load_target
from harness.inputs.targets.cpus import EVERY_CPU
from harness.report.write import report, write_reports
from harness.results.baseline import baselines_to_keep, read_baseline
from harness.results.folder import ABOVE_STEPS, KEPT_BASELINE, Layout, results_folder
from harness.results.parts import MANIFEST, MOST_PARTS, Manifest, Night, share_of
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


def _shard(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not (found and 1 <= int(found[1]) <= int(found[2]) <= MOST_PARTS):
        raise click.BadParameter(f"expected K/N, as in 2/4, with 1 <= K <= N <= {MOST_PARTS}")
    return int(found[1]), int(found[2])


@click.command("nightly")
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@request_options(
    "out", "cpu", "suite", "checks", "jobs", "known", "write_known", "seed", "sample_goal"
)
@click.option(
    "--baseline",
    type=PATH,
    metavar="RESULTS|DIR|TARBALL",
    help="An earlier run's results, or a kernel source to run first.",
)
@click.option(
    "--explore-seconds",
    type=click.IntRange(0, 10**7),
    default=300,
    show_default=True,
    metavar="N",
    help="After each target's suite, explore its CPUs for this long in all.",
)
@click.option(
    "--explore-build",
    type=click.Choice([BOTH, CHECKED, ORDINARY]),
    help="As --build of `explore`.",
)
@click.option(
    "--shard",
    callback=_shard,
    metavar="K/N",
    help="Run only part K of N. `perfproof report` joins the parts.",
)
@fail_on_option
@origin_option
def command(
    request: RunRequest,
    targets: Sequence[str],
    baseline: Path | None,
    explore_seconds: int,
    explore_build: str | None,
    shard: tuple[int, int] | None,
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
    layout = Layout(ABOVE_STEPS, steps).plus(*[MANIFEST] * bool(shard))
    if shard and stored and request.out and stored.resolve().is_relative_to(request.out.resolve()):
        raise InputError("--out holds the baseline of all parts; give this one a folder of its own")
    with results_folder(request.out, "nightly", layout, baselines_to_keep(stored)) as out:
        every = _requests(request, targets or _usual_targets(request))
        number, count = shard or (1, 1)
        part = Manifest(number, _night(request, every, count, explore_seconds))
        shares = part.night.shares_of(number)
        requests = {name: _for_share(every[name], share, number) for name, share in shares.items()}
        whole = contextlib.nullcontext(Store().root)
        with _as_part(part, requests, stored, out) if shard else whole as home:
            try:
                earlier = _stored_baselines(stored, every) if stored else {}
                known = read_known(request.known)
                require_new_draft(request.write_known)
                build_names(request.kernel, explore_build)
                part.kernel = require_tree(request.kernel)
                if shard:
                    part.write(out)
            except PerfproofError as error:
                if request.out:
                    runs = [
                        Run(record_failure(asked, error, out / name), out / name)
                        for name, asked in requests.items()
                    ]
                    write_reports(runs, out, origin)
                raise

            runs = []
            for name, asked in requests.items():
                cpus = sum(other.target == asked.target for other in every.values())
                seconds = part.night.explore_seconds / cpus
                before = None
                if name in earlier:
                    before = _asked_for(earlier[name], asked.checks, explores=bool(seconds))
                if baseline and not stored:
                    folder = out / "baseline" / name
                    before = _run_baseline(asked, baseline, folder, seconds, explore_build, home)
                if not (result := outcome_of(asked, out / name)):
                    part.passed_over.append(name)
                    continue
                result.inputs |= {"suite": asked.suite} if asked.suite else {}
                add_exploring(result, asked, seconds, explore_build, home, out / name)
                if before:
                    part.baselines[name], before = before, share_of(before, asked.share)
                runs.append(against(Run(result, out / name, fail_on=fail_on), before, known))
                write_results(runs[-1].result, out / name)
                if result.tests:
                    discard(out / name / KEPT_BASELINE)
        if not (runs or shard):
            raise no_cpu_fits()
        write_draft((run.result for run in runs), request.write_known)
        status = report(runs, out, origin)
        if shard:
            print(
                f"This is part {number} of {count}. `perfproof report` gives the night's verdict."
            )
        return status


def _requests(request: RunRequest, targets: Sequence[str]) -> dict[str, RunRequest]:
    """Of the whole night, by the name of each run's folder."""
    return {
        run_name(name, asked.cpu): replace(asked, checks=_checks_for(name, request.checks, targets))
        for name in targets
        for asked in for_each_cpu(replace(request, target=load_target(name).name))
    }


def _night(request: RunRequest, every: Mapping[str, RunRequest], parts: int, seconds: int) -> Night:
    return Night(
        parts,
        tuple((asked.target, asked.cpu) for asked in every.values()),
        every_cpu=any(asked.spares_checks for asked in every.values()),
        suite=request.suite,
        checks=tuple(sorted(request.checks)),
        verify_samples=request.sample_goal,
        explore_seconds=0 if request.checks else seconds,
    )


def _for_share(request: RunRequest, share: Share, number: int) -> RunRequest:
    """With one seed, two parts would run the same random programs."""
    seed = None if request.seed is None else request.seed ^ (number - 1) << 16
    goal = request.sample_goal and math.ceil(request.sample_goal * share.size)
    return replace(request, share=share, seed=seed, sample_goal=goal)


@contextlib.contextmanager
def _as_part(
    part: Manifest, requests: Mapping[str, RunRequest], baseline: Path | None, out: Path
) -> Iterator[Path]:
    """Gives the home of its corpora. A part that is stopped or killed has not finished."""
    part.write(out)
    with share_of_corpora(requests.values(), baseline, out) as home:
        yield home
    part.finished = True
    part.write(out)


def _stored_baselines(path: Path, requests: Mapping[str, RunRequest]) -> dict[str, RunResult]:
    """It must have each target. Of all CPUs, one may be new, or have had none of the checks."""
    names = {name: f"{name}+{r.suite}" if r.suite else name for name, r in requests.items()}
    spare = {n for n, r in requests.items() if r.spares_checks and (r.checks or r.cpu != "default")}
    earlier = read_baseline(path, [name for folder, name in names.items() if folder not in spare])
    for name in (names[n] for n, r in requests.items() if not (r.checks or names[n] in earlier)):
        say(f"the baseline has no run of {name}, so each of its failures is new")
    for name in earlier.keys() - names.values():
        say(printable(f"the baseline also has {name}, which was not asked for"))
    return {folder: earlier[name].result for folder, name in names.items() if name in earlier}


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


def _asked_for(baseline: RunResult, checks: Sequence[str], *, explores: bool) -> RunResult:
    """Or every other check would count as lost."""
    asked = [test for test in baseline.tests if not checks or {test.name, test.check} & set(checks)]
    return replace(baseline, tests=[test for test in asked if explores or test.check != EXPLORE])


def _is_source(path: Path) -> bool:
    return (path / "Kconfig").is_file() or (path.is_file() and tarfile.is_tarfile(path))


def _run_baseline(
    request: RunRequest, source: Path, folder: Path, seconds: float, build: str | None, home: Path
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
    add_exploring(result, other, seconds, build, home, folder)
    return result
