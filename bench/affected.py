# SPDX-License-Identifier: GPL-2.0-only
"""`test --affected` after an edit to a driver, against the whole suite after such an edit."""

import difflib
import itertools
import re
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.measure import PERFPROOF, Row, in_turns, timed
from harness.build.artifacts import build_target
from harness.core.process import Argv
from harness.inputs.choice import KernelChoice
from harness.inputs.targets import load_target

_TARGET, _FILE, _FUNCTION = "x86-cet", "arch/x86/events/intel/lbr.c", "intel_pmu_lbr_read"


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    source = (build_target(load_target(_TARGET), KernelChoice()).tree.read(_FILE) or b"").decode()
    (head,) = re.findall(rf"^void {_FUNCTION}\([^)]*\)\n{{\n", source, re.M)
    suite: Argv = [*PERFPROOF, "test", _TARGET, "--out", folder / "results"]
    patch, edits = folder / "edit.patch", itertools.count(time.time_ns())

    def after_an_edit(*options: str) -> float:
        edited = source.replace(head, f'{head}\tasm volatile("" : : "r"({next(edits)}UL));\n')
        old, new = (text.splitlines(keepends=True) for text in (source, edited))
        patch.write_text("".join(difflib.unified_diff(old, new, f"a/{_FILE}", f"b/{_FILE}")))
        return timed([*suite, "--patch", patch, *options]).seconds

    # The first run notes what each case reaches, and brings the work tree up to date.
    after_an_edit("--affected")
    times = in_turns(rounds, {"some": partial(after_an_edit, "--affected"), "all": after_an_edit})
    work = f"An edit to `{_FUNCTION}()`, then `test --affected`"
    yield Row(work, times["some"], "The edit, then the whole suite", times["all"], 0.33)
