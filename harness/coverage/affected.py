# SPDX-License-Identifier: GPL-2.0-only
"""--affected: the cases that reach the changed functions, by what an earlier whole run reached."""

import contextlib
import os
import re
import zlib
from dataclasses import dataclass
from pathlib import Path

import msgspec

from harness.build.artifacts import Artifacts
from harness.build.tree import SourceTree
from harness.core.files import replace_file
from harness.core.progress import say
from harness.core.share import Share
from harness.core.store import Store, digest
from harness.coverage.changed_functions import functions_in, without_comments
from harness.coverage.places import PERF_CODE, LineAddresses
from harness.coverage.reach import BOOT, Record
from harness.inputs.kconfig import read_config
from harness.inputs.request import RunRequest
from harness.results.schema import RunResult


class CannotTell(Exception):
    """Its text says why every check has to run."""


@dataclass
class _Memory:
    """The run that writes it has no time to spare, so the functions are looked up later."""

    tree: str
    cases: list[str]
    # These stopped early, so what they would reach is not known.
    failed: list[str]
    # By path and line, the bits that stand for its code.
    lines: dict[str, dict[int, list[int]]]
    # For each case and for BOOT, those bits, compressed.
    reached: dict[str, bytes]


def is_whole_suite(request: RunRequest) -> bool:
    """From source, in QEMU."""
    is_chosen = request.checks or request.pytest_args or request.suite or request.share != Share()
    return not (is_chosen or request.ssh or request.kernel.image)


def remember(
    request: RunRequest,
    artifacts: Artifacts,
    result: RunResult,
    lines: LineAddresses,
    record: Record,
) -> None:
    if result.message or not is_whole_suite(request):
        return
    bit_of, size = {at: n for n, at in enumerate(record.addresses)}, len(record.addresses) // 8 + 1
    memory = _Memory(
        artifacts.tree.id,
        [test.name for test in result.tests],
        [test.name for test in result.tests if test.status in ("fail", "error")],
        {
            path: {line: [bit_of[at] for at in addresses] for line, addresses in rows.items()}
            for path, rows in lines.items()
        },
        {
            case: zlib.compress(bits.to_bytes(size, "little"), 1)
            for case, bits in record.reached.items()
        },
    )
    # A full cache is no reason to lose the run's verdict.
    with contextlib.suppress(OSError):
        replace_file(_file(request, artifacts), msgspec.json.encode(memory))


def affected_cases(request: RunRequest, artifacts: Artifacts) -> tuple[list[str], list[str]]:
    """Those to run, and those to leave out."""
    if not is_whole_suite(request):
        raise CannotTell("it needs the whole suite, and a kernel that is built here")
    tree = artifacts.tree
    try:
        memory = msgspec.json.decode(_file(request, artifacts).read_bytes(), type=_Memory)
    except (OSError, msgspec.DecodeError):
        raise CannotTell("no run has yet noted what each check reaches") from None
    if not tree.origin.repository.has(memory.tree):
        raise CannotTell("the source of the run that noted what they reach is gone")
    changed = _changed_functions(tree, artifacts.tree_before_patches().present())
    changed |= _changed_functions(tree, memory.tree)
    if not changed:
        raise CannotTell("no function has changed")
    reached = {
        case: int.from_bytes(zlib.decompress(bits), "little")
        for case, bits in memory.reached.items()
    }
    names: set[str] = set()
    unseen = []
    for path, name in sorted(changed):
        functions, rows = (
            functions_in(path, _text(tree, memory.tree, path)),
            memory.lines.get(path, {}),
        )
        lines = (line for function in functions if function.name == name for line in function.lines)
        code = sum({1 << bit for line in lines for bit in rows.get(line, ())})
        names.update(case for case, bits in reached.items() if bits & code)
        if BOOT in names:
            raise CannotTell(f"{name}() runs at boot")
        unseen += [] if code else [name]
    if not names and unseen:
        raise CannotTell(f"{unseen[0]}() has no code of its own in vmlinux")
    if not names:
        say("No check reaches the changed code. One case runs, to show that the kernel boots.")
        names.add(memory.cases[0])
    names.update(memory.failed)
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
        artifacts.fixes.added,
        sorted(set(checks)),
    ]
    return Store().work_folder(f"reach-{digest(inputs)}") / "reach.json"
