# SPDX-License-Identifier: GPL-2.0-only
"""perfproof prove: the checks fail without a change, and pass with it."""

import re
from dataclasses import replace
from pathlib import Path

from harness.build.artifacts import build_target
from harness.core.errors import InputError, KernelError
from harness.core.results import CheckResult, RunResult
from harness.guest.collector import new_results_folder
from harness.guest.pool import DID_NOT_BOOT
from harness.inputs.choice import KernelChoice
from harness.inputs.patches import Patch, write_quilt
from harness.inputs.targets import load_target
from harness.inputs.topics import Topic
from harness.inputs.variant import further_patches, resolve_variant
from harness.report.compare import Pair, pair_up, side_by_side
from harness.report.terminal import printable
from harness.workflows.apply import require_tree
from harness.workflows.coverage import Coverage
from harness.workflows.suite import run_quietly


def prove_topic(topic: Topic, choice: KernelChoice, out: Path | None, *, whole_suite: bool) -> int:
    if not topic.fails_without:
        raise InputError(f"{topic.folder / 'topic.yaml'} lists no check under fails_without")
    if topic.name in choice.without:
        raise InputError(f"--without {topic.name} would leave nothing to prove")
    with_change = replace(choice, with_topics=tuple({*choice.with_topics, topic.name}))
    without = replace(choice, without=(*choice.without, topic.name))
    text = resolve_variant(with_change).topics[topic.name]["change"]
    if choice.mailed and text != "mailed":
        raise InputError(f"--mailed: {choice.mailed} has no file {topic.name}.*")
    out = out or new_results_folder(f"prove-{topic.name}")
    checks = () if whole_suite else tuple(topic.fails_without)
    before = _run(topic.target, without, out / "without", checks, "without the change")
    after = _run(topic.target, with_change, out / "with", checks, "with the change")

    pairs = pair_up(before, after)
    print(side_by_side([p for p in pairs if _symptom(topic, p.name) or len(set(p.statuses)) > 1]))
    objections = topic_objections(topic, pairs)
    for objection in objections:
        print(printable(objection))
    verdict = "NOT PROVED" if objections else "proved"
    print(f"{topic.name} ({text} text): {verdict}. Results: {out}")
    return KernelError.exit_code if objections else 0


def topic_objections(topic: Topic, pairs: list[Pair]) -> list[str]:
    ran = {name for pair in pairs for name in (pair.name, pair.name.partition("[")[0])}
    objections = [f"{name} did not run" for name in topic.fails_without if name not in ran]
    for pair in pairs:
        before, after = pair.statuses
        if symptom := _symptom(topic, pair.name):
            if before != "fail":
                objections.append(f"{pair.name} must fail without the change, but is {before}")
            elif pair.before and not re.search(symptom, pair.before.message):
                objections.append(f"{pair.name} fails without the change, but not with /{symptom}/")
            if after != "pass":
                objections.append(f"{pair.name} must pass with the change, but is {after}")
        elif {before, after} & {"fail", "error", "absent"}:
            objections.append(
                f"{pair.name} is not listed in topic.yaml, but is {before}, then {after}"
            )
    return objections


def prove_patch(target: str, choice: KernelChoice, out: Path | None, *, expect_fix: bool) -> int:
    series = _series(target, choice)
    out = out or new_results_folder(f"prove-{target}")
    before = _run(target, replace(choice, patches=()), out / "without", (), "without the patch")
    try:
        coverage = Coverage(build_target(load_target(target), choice), len(series), out)
        with coverage.recording():
            after = _run(target, choice, out / "with", (), "with the patch")
    except KernelError as error:
        print(printable(f"{error}\nThe patch breaks the kernel."))
        return error.exit_code

    print(coverage.report())
    return _conclude(pair_up(before, after), out, expect_fix=expect_fix)


def prove_each(target: str, choice: KernelChoice, out: Path | None, *, expect_fix: bool) -> int:
    """Each patch is judged against the one before it, so a break that is mended later counts."""
    series = _series(target, choice)
    out = out or new_results_folder(f"prove-{target}")
    first = _run(target, replace(choice, patches=()), out / "without", (), "without the series")
    previous = first
    for number, patch in enumerate(series, 1):
        place, folder = f"{number}/{len(series)}", out / f"{number:04}"
        so_far = replace(choice, patches=(write_quilt(series[:number], folder / "patches"),))
        try:
            result = _run(target, so_far, folder, (), f"with patch {place}")
        except KernelError as error:
            return _first_bad(f"{place} {patch}", str(error), folder)
        pairs = pair_up(previous, result)
        if broken := [pair for pair in pairs if pair.broken]:
            return _first_bad(f"{place} {patch}", side_by_side(broken), folder)
        fixed = sum(pair.fixed for pair in pairs)
        effect = f"fixes {fixed} of {len(pairs)} cases" if fixed else "breaks nothing"
        print(printable(f"{place} {effect}: {patch}"), flush=True)
        previous = result
    return _conclude(pair_up(first, previous), out, expect_fix=expect_fix)


def _series(target: str, choice: KernelChoice) -> list[Patch]:
    """A series that does not apply is refused now, and not after the first suite."""
    if not choice.patches:
        raise InputError(f"`prove {target}` needs --patch FILE; or name a topic to prove")
    require_tree(choice)
    return further_patches(choice)


def _first_bad(which: str, why: str, folder: Path) -> int:
    print(printable(f"{why}\nThe first bad patch is {which}. Results: {folder}"))
    return KernelError.exit_code


def _conclude(pairs: list[Pair], out: Path, *, expect_fix: bool) -> int:
    fixed, broken = [pair for pair in pairs if pair.fixed], [pair for pair in pairs if pair.broken]
    if fixed or broken:
        print(side_by_side(fixed + broken))
    effects = [
        f"{verb} {len(some)} of {len(pairs)} cases"
        for verb, some in (("fixes", fixed), ("breaks", broken))
        if some
    ]
    print(f"The patch {' and '.join(effects) or 'changes nothing that is checked'}. Results: {out}")
    return KernelError.exit_code if broken or (expect_fix and not fixed) else 0


def _run(
    target: str, choice: KernelChoice, out: Path, checks: tuple[str, ...], which: str
) -> RunResult:
    try:
        result = run_quietly(target, choice, out, checks, f"check {target} {which}")
    except KernelError as error:
        raise KernelError(
            f"nothing is proved: the kernel {which} does not build.\n{error}"
        ) from None
    if dead := next(filter(_did_not_boot, result.tests), None):
        raise KernelError(f"nothing is proved: {which}, {dead.message}")
    return result


def _did_not_boot(test: CheckResult) -> bool:
    return test.message.startswith(DID_NOT_BOOT)


def _symptom(topic: Topic, case: str) -> str | None:
    return topic.fails_without.get(case) or topic.fails_without.get(case.partition("[")[0])
