# SPDX-License-Identifier: GPL-2.0-only
"""perfproof prove: the checks fail without a change, and pass with it."""

import functools
import glob
import re
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from harness.commands._options import request_options
from harness.core.errors import InputError, KernelError
from harness.core.files import replace_file
from harness.core.ledger import claim
from harness.core.text import printable
from harness.coverage.of_patch import Coverage
from harness.inputs.patches import Patch, write_quilt
from harness.inputs.patches.topics import Topic, load_topic, topic_names
from harness.inputs.request import RunRequest
from harness.inputs.targets import target_names
from harness.inputs.variant import further_patches, resolve_variant
from harness.report.review import as_review
from harness.report.terminal import side_by_side
from harness.results.compare import Pair, pair_up
from harness.results.folder import OF_A_STEP, REVIEW, Layout, results_folder, step_folder
from harness.results.schema import PASSING, RunResult, run_name
from harness.suite.step import (
    NothingForThisCpu,
    for_each_cpu,
    no_cpu_fits,
    run_as_step,
    wants_every_cpu,
)
from harness.vm.prepare import build_request, require_tree

_OF_A_PATCH = OF_A_STEP.plus("patches/series", "patches/0???.patch")
_LAYOUT = Layout(
    (REVIEW, "coverage.json"),
    {"with": OF_A_STEP, "without": OF_A_STEP, "0[0-9][0-9][0-9]": _OF_A_PATCH},
)


@click.command("prove")
@click.argument("target", metavar="TOPIC|TARGET")
@request_options("out", "cpu", "checks", "known")
@click.option(
    "--expect-fix", is_flag=True, help="For a TARGET: fail unless the patch fixes a check."
)
@click.option(
    "--whole-suite", is_flag=True, help="For a TOPIC: also show that no other check fails."
)
@click.option(
    "--each", is_flag=True, help="For a TARGET: test patch by patch, and name the first bad one."
)
def command(request: RunRequest, expect_fix: bool, whole_suite: bool, each: bool) -> int:
    """Run the checks without and with a topic's change, or with --patch."""
    return prove(request, expect_fix=expect_fix, whole_suite=whole_suite, each=each)


def prove(request: RunRequest, *, expect_fix: bool, whole_suite: bool, each: bool) -> int:
    """The request's target may also be the name of a topic."""
    name = request.target
    target = load_topic(name).target if name in topic_names() else name
    if target in target_names() and wants_every_cpu(on_target := replace(request, target=target)):
        one = functools.partial(prove, expect_fix=expect_fix, whole_suite=whole_suite, each=each)
        return _on_every_cpu(name, on_target, one)
    if name in target_names():
        return prove_series(request, expect_fix=expect_fix, each=each)
    if name in topic_names() and not each:
        return prove_change(load_topic(name), request, whole_suite=whole_suite)
    with results_folder(request.out, "prove", Layout()):
        if name in topic_names():
            raise InputError("--each is for `prove TARGET --patch SERIES`, not for a topic")
        known = ", ".join([*topic_names(), *target_names()])
        raise InputError(f"there is no topic or target '{name}'; choose from: {known}")


def _on_every_cpu(name: str, request: RunRequest, prove_on: Callable[[RunRequest], int]) -> int:
    codes = {}
    requests = for_each_cpu(request)
    layout = Layout(steps={glob.escape(asked.cpu): _LAYOUT for asked in requests})
    with results_folder(request.out, f"prove-{name}", layout) as out:
        for asked in requests:
            print(printable(f"On the CPU {asked.cpu}:"), flush=True)
            try:
                with step_folder(out / asked.cpu, _LAYOUT) as folder:
                    codes[asked.cpu] = prove_on(replace(asked, target=name, out=folder))
            except NothingForThisCpu as reason:
                print(printable(str(reason)))
    if not codes:
        raise no_cpu_fits()
    failed = [cpu for cpu, code in codes.items() if code]
    verdict = "NOT PROVED" if failed else "proved"
    print(printable(f"{name}: {verdict} on {', '.join(failed or codes)}"))
    return max(codes.values())


def prove_change(topic: Topic, request: RunRequest, *, whole_suite: bool) -> int:
    with _folder(request, topic.name) as out:
        if whole_suite and request.checks:
            raise InputError("--whole-suite runs every check, so it cannot be used with --check")
        checks = () if whole_suite else (*topic.fails_without, *request.checks)
        request = replace(request, target=topic.target, checks=checks)
        # A topic's list is for all CPUs together.
        spares = request.spares_checks or request.cpu != "default"
        return _prove_change(topic, replace(request, spares_checks=spares), out)


def prove_series(request: RunRequest, *, expect_fix: bool, each: bool) -> int:
    with _folder(request, request.target) as out:
        # A series that does not apply is refused now, and not after the first suite.
        if not request.kernel.patches:
            raise InputError(
                f"`prove {request.target}` needs --patch FILE; or name a topic to prove"
            )
        require_tree(request.kernel)
        prove = _patch_by_patch if each else _as_a_whole
        return prove(request, further_patches(request.kernel), out, expect_fix)


def _folder(request: RunRequest, name: str) -> AbstractContextManager[Path]:
    """With --cpu all, it is a step of the whole proof."""
    if request.out and request.spares_checks:
        return step_folder(request.out, _LAYOUT)
    return results_folder(request.out, f"prove-{name}", _LAYOUT)


def _prove_change(topic: Topic, request: RunRequest, out: Path) -> int:
    choice = request.kernel
    if not topic.fails_without:
        raise InputError(f"{topic.folder / 'topic.yaml'} lists no check under fails_without")
    if topic.name in choice.without:
        raise InputError(f"--without {topic.name} would leave nothing to prove")
    with_change = _on(request, with_topics=tuple({*choice.with_topics, topic.name}))
    without = _on(request, without=(*choice.without, topic.name))
    text = resolve_variant(with_change.kernel).topics[topic.name]["change"]
    if choice.mailed and text != "mailed":
        raise InputError(f"--mailed: {choice.mailed} has no file {topic.name}.*")
    before = _run(without, out / "without", "without the change")
    after = _run(with_change, out / "with", "with the change")

    pairs = pair_up(before, after)
    print(side_by_side([p for p in pairs if _symptom(topic, p.name) or len(set(p.statuses)) > 1]))
    objections = topic_objections(topic, pairs, after.left_out if request.spares_checks else ())
    for objection in objections:
        print(printable(objection))
    verdict = "NOT PROVED" if objections else "proved"
    print(f"{topic.name} ({text} text): {verdict}. Results: {out}")
    return KernelError.exit_code if objections else 0


def topic_objections(topic: Topic, pairs: list[Pair], left_out: Iterable[str] = ()) -> list[str]:
    cases = [*(pair.name for pair in pairs), *left_out]
    met = {name for case in cases for name in (case, case.partition("[")[0])}
    objections = [f"{name} did not run" for name in topic.fails_without if name not in met]
    if not objections and not any(_symptom(topic, pair.name) for pair in pairs):
        raise NothingForThisCpu(f"none of the checks that prove {topic.name} is for this CPU")
    for pair in pairs:
        before, after = pair.statuses
        if symptom := _symptom(topic, pair.name):
            if before not in ("fail", "xfail"):
                objections.append(f"{pair.name} must fail without the change, but is {before}")
            elif pair.before and not re.search(symptom, pair.before.message):
                objections.append(f"{pair.name} fails without the change, but not with /{symptom}/")
            if after not in PASSING:
                objections.append(f"{pair.name} must pass with the change, but is {after}")
        elif {before, after} & {"fail", "error", "absent"}:
            objections.append(
                f"{pair.name} is not listed in topic.yaml, but is {before}, then {after}"
            )
    return objections


def _as_a_whole(request: RunRequest, series: list[Patch], out: Path, expect_fix: bool) -> int:
    before = _run(_on(request, patches=()), out / "without", "without the patch")
    try:
        coverage = Coverage(build_request(request), len(series), out)
        with coverage.plugin() as plugin:
            watched = replace(request, plugins=(*request.plugins, plugin))
            after = _run(watched, out / "with", "with the patch")
    except KernelError as error:
        print(printable(f"{error}\nThe patch breaks the kernel."))
        return error.exit_code

    print(coverage.report())
    replace_file(claim(out / REVIEW), as_review(before, after, coverage.code))
    print(printable(f"A summary for a reply on the list: {out / REVIEW}"))
    return _conclude(before, after, out, expect_fix)


def _patch_by_patch(request: RunRequest, series: list[Patch], out: Path, expect_fix: bool) -> int:
    """Each patch is judged against the one before it, so a break that is mended later counts."""
    first = _run(_on(request, patches=()), out / "without", "without the series")
    previous = first
    for number, patch in enumerate(series, 1):
        place, folder = f"{number}/{len(series)}", out / f"{number:04}"
        with step_folder(folder, _OF_A_PATCH):
            so_far = _on(request, patches=(write_quilt(series[:number], folder / "patches"),))
        try:
            result = _run(so_far, folder, f"with patch {place}")
        except KernelError as error:
            return _first_bad(f"{place} {patch}", str(error), folder)
        pairs = pair_up(previous, result)
        if broken := [pair for pair in pairs if pair.broken]:
            return _first_bad(f"{place} {patch}", side_by_side(broken), folder)
        fixed = sum(pair.fixed for pair in pairs)
        effect = f"{f'fixes {fixed}' if fixed else 'breaks none'} of {len(pairs)} cases"
        print(printable(f"{place} {effect}: {patch}"), flush=True)
        previous = result
    return _conclude(first, previous, out, expect_fix)


def _on(request: RunRequest, **changes: Any) -> RunRequest:
    """The same request, on another kernel."""
    return replace(request, kernel=replace(request.kernel, **changes))


def _first_bad(which: str, why: str, folder: Path) -> int:
    print(printable(f"{why}\nThe first bad patch is {which}. Results: {folder}"))
    return KernelError.exit_code


def _conclude(before: RunResult, after: RunResult, out: Path, expect_fix: bool) -> int:
    pairs = pair_up(before, after)
    fixed, broken = [pair for pair in pairs if pair.fixed], [pair for pair in pairs if pair.broken]
    if fixed or broken:
        print(side_by_side(fixed + broken))
    effects = [
        f"{verb} {len(some)} of {len(pairs)} cases"
        for verb, some in (("fixes", fixed), ("breaks", broken))
        if some
    ]
    print(f"The patch {' and '.join(effects) or 'changes nothing that is checked'}. Results: {out}")
    if not any(test.status in PASSING for test in after.tests):
        print("But no check passes with it, so nothing is proved.")
        return KernelError.exit_code
    return KernelError.exit_code if broken or (expect_fix and not fixed) else 0


def _run(request: RunRequest, out: Path, which: str) -> RunResult:
    try:
        result = run_as_step(request, out, f"check {run_name(request.target, request.cpu)} {which}")
    except KernelError as error:
        raise KernelError(
            f"nothing is proved: the kernel {which} does not build.\n{error}"
        ) from None
    if dead := next((test for test in result.tests if test.did_not_boot), None):
        raise KernelError(f"nothing is proved: {which}, {dead.message}")
    return result


def _symptom(topic: Topic, case: str) -> str | None:
    return topic.fails_without.get(case) or topic.fails_without.get(case.partition("[")[0])
