# SPDX-License-Identifier: GPL-2.0-only
"""--affected: the cases that reach the changed functions, by what an earlier whole run reached."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import msgspec

from harness.build.artifacts import Artifacts
from harness.build.tree import SourceTree
from harness.core.files import replace_file
from harness.core.store import Store, digest
from harness.coverage.changed_functions import functions_in, without_comments
from harness.coverage.places import PERF_CODE
from harness.coverage.reach import BOOT
from harness.inputs.kconfig import read_config
from harness.inputs.request import RunRequest
from harness.report.lcov import Reach
from harness.results.schema import RunResult


class CannotTell(Exception):
    """Its text says why every check has to run."""


class NothingRemembered(CannotTell):
    """A run that notes what each check reaches would help the next one."""


@dataclass
class _Memory:
    tree: str
    cases: list[str]
    # These stopped early, so what they would reach is not known.
    failed: list[str]
    # By path and function, as places in `cases`. -1 stands for the boot.
    reached_by: dict[str, dict[str, list[int]]]


def is_whole_suite(request: RunRequest) -> bool:
    """From source, in QEMU."""
    return not (request.checks or request.pytest_args or request.ssh or request.kernel.image)


def remember(request: RunRequest, artifacts: Artifacts, result: RunResult, reach: Reach) -> None:
    if result.message or not is_whole_suite(request):
        return
    cases = [test.name for test in result.tests]
    places = {BOOT: -1, **{case: place for place, case in enumerate(cases)}}
    reached_by: dict[str, dict[str, list[int]]] = {}
    for path, lines in reach.items():
        for function in functions_in(path, _text(artifacts.tree, artifacts.tree.present(), path)):
            names = frozenset[str]().union(*(lines.get(line, ()) for line in function.lines))
            reached_by.setdefault(path, {}).setdefault(function.name, []).extend(
                map(places.__getitem__, names)
            )
    failed = [test.name for test in result.tests if test.status in ("fail", "error")]
    file = _file(request, artifacts)
    file.parent.mkdir(exist_ok=True)
    replace_file(file, msgspec.json.encode(_Memory(artifacts.tree.id, cases, failed, reached_by)))


def affected_cases(request: RunRequest, artifacts: Artifacts) -> tuple[list[str], list[str]]:
    """Those to run, and those to leave out."""
    if not is_whole_suite(request):
        raise CannotTell("it needs the whole suite, and a kernel that is built here")
    tree = artifacts.tree
    try:
        memory = msgspec.json.decode(_file(request, artifacts).read_bytes(), type=_Memory)
    except (OSError, msgspec.DecodeError):
        raise NothingRemembered("no run has yet noted what each check reaches") from None
    if not tree.origin.repository.has(memory.tree):
        raise NothingRemembered("the source of the run that noted what they reach is gone")
    of_topics = tree.patches[: artifacts.variant.topic_patch_count]
    unpatched = SourceTree(tree.origin, of_topics).present()
    changed = _changed_functions(tree, unpatched)
    try:
        changed |= _changed_functions(tree, memory.tree)
    except CannotTell as reason:
        raise NothingRemembered(str(reason)) from None
    if not changed:
        raise CannotTell("no function has changed")
    chosen: set[int] = set()
    for path, name in sorted(changed):
        chosen.update(places := memory.reached_by.get(path, {}).get(name, ()))
        if -1 in places:
            raise CannotTell(f"{name}() runs at boot")
    if not chosen:
        raise CannotTell("no check reaches the changed code")
    names = {memory.cases[place] for place in chosen}.union(memory.failed)
    return [c for c in memory.cases if c in names], [c for c in memory.cases if c not in names]


def _changed_functions(tree: SourceTree, before: str) -> set[tuple[str, str]]:
    """A new function counts too, though only a changed one can call it."""
    after, changed = tree.present(), set()
    listing = tree.origin.repository.run(["diff-tree", "-r", "-z", "--name-only", before, after])
    for path in map(os.fsdecode, filter(None, listing.stdout.split(b"\0"))):
        if not (PERF_CODE.fullmatch(path) and path.endswith(".c")):
            raise CannotTell(f"{path} has changed, which is not a C file of the perf code")
        old, new = (_parts(path, _text(tree, side, path)) for side in (before, after))
        if old.pop("") != new.pop(""):
            raise CannotTell(f"{path} has changed outside its functions")
        changed |= {(path, name) for name in old | new if old.get(name) != new.get(name)}
    return changed


def _parts(path: str, source: str) -> dict[str, list[str]]:
    """The words of each function, and under "" those of the rest. A directive can reach further."""
    owners = {line: f.name for f in functions_in(path, source) for line in f.lines}
    parts: dict[str, list[str]] = {"": []}
    for number, line in enumerate(without_comments(source).split("\n"), 1):
        owner = "" if re.match(r"\s*#\s*(define|undef|include)", line) else owners.get(number, "")
        parts.setdefault(owner, []).extend(line.split())
    return parts


def _text(tree: SourceTree, tree_id: str, path: str) -> str:
    return (tree.origin.repository.read(tree_id, path) or b"").decode(errors="replace")


def _file(request: RunRequest, artifacts: Artifacts) -> Path:
    suite = artifacts.target.suite
    checks = [
        file for folder in suite for file in (*folder.rglob("*.py"), *folder.parent.glob("*.py"))
    ]
    # Without what kconfig notes of a tool that merely happens to be installed.
    chosen = {k: v for k, v in read_config(artifacts.config).items() if "PAHOLE" not in k}
    inputs = [
        *(artifacts.target.name, request.cpu, request.sample_goal, artifacts.tree.origin.name),
        *(chosen, artifacts.image.parent.name, artifacts.qemu.parent.name),
        request.machine_changes(),
        sorted(set(checks)),
    ]
    return Store().root / "reach" / f"{digest(inputs)}.json"
