# SPDX-License-Identifier: GPL-2.0-only
"""`test --affected` after an edit to a random function, against the whole suite after an edit."""

import difflib
import itertools
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random

from bench.measure import PERFPROOF, Row, timed
from harness.build.artifacts import Artifacts
from harness.core.process import Argv
from harness.core.progress import say
from harness.core.store import Store
from harness.coverage.changed_functions import Function, functions_in
from harness.coverage.places import perf_line_addresses
from harness.inputs.request import RunRequest
from harness.results.results_file import read_results
from harness.vm.prepare import build_request

_TARGET, _SEED, _DRAWN = "x86-cet", 1, 5


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    artifacts = build_request(RunRequest(_TARGET))
    drawn = Random(_SEED).sample([*_functions(artifacts)], _DRAWN)
    out, patch = folder / "results", folder / "edit.patch"
    suite: Argv = ["test", _TARGET, "--out", out]
    edits = itertools.count(time.time_ns())

    def after_an_edit(function: Function, command: Argv) -> float:
        old = _source(artifacts, function.path).splitlines(keepends=True)
        body = old.index("{\n", function.lines.start - 1) + 1
        new = [*old[:body], f'\tasm volatile("" : : "r"({next(edits)}UL));\n', *old[body:]]
        diff = difflib.unified_diff(old, new, f"a/{function.path}", f"b/{function.path}")
        patch.write_text("".join(diff))
        return timed([*PERFPROOF, *command, "--patch", patch]).seconds

    def in_turn(function: Function) -> tuple[float, float]:
        # A developer edits one function again and again. The whole run notes what cases reach.
        after_an_edit(function, ["build", _TARGET])
        whole = after_an_edit(function, suite)
        affected = after_an_edit(function, [*suite, "--affected"])
        cases = len(read_results(out).tests)
        say(f"{function.name}(): {cases} cases in {affected:.0f} s, and all in {whole:.0f} s")
        return affected, whole

    turns = [in_turn(function) for _ in range(rounds) for function in drawn]
    affected, whole = map(statistics.median, zip(*turns, strict=True))
    work = f"An edit to one of {_DRAWN} random functions, then `test --affected`"
    yield Row(work, affected, "The edit, then the whole suite", whole, 0.33)


def _functions(artifacts: Artifacts) -> Iterator[Function]:
    """Those in the C files of the perf code that the kernel has code for."""
    assert artifacts.vmlinux
    files = perf_line_addresses(Store(), artifacts.vmlinux, artifacts.target.abi.prefix)
    for path in sorted(path for path in files if path.endswith(".c")):
        source = _source(artifacts, path)
        lines = source.split("\n")
        for function in functions_in(path, source):
            has_body = "{" in lines[function.lines.start - 1 : function.lines.stop - 1]
            if has_body and files[path].keys() & set(function.lines):
                yield function


def _source(artifacts: Artifacts, path: str) -> str:
    return (artifacts.tree.read(path) or b"").decode()
