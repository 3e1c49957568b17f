# SPDX-License-Identifier: GPL-2.0-only
"""From an edit in a developer's tree to a verdict, against bare `make` plus the warm suite."""

import itertools
import re
import shlex
import time
from collections.abc import Iterator
from pathlib import Path

from bench.measure import PERFPROOF, Row, in_turns, seconds_of, timed
from harness.build.artifacts import Artifacts, build_target
from harness.build.kernel import REPRODUCIBLE
from harness.core.store import Store
from harness.inputs.choice import KernelChoice
from harness.inputs.targets import load_target

_EDITED = "arch/arm64/kernel/perf_regs.c"


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    target, store = load_target("arm64"), Store()
    pinned = build_target(target, KernelChoice()).tree
    # At a path that stays, so that its objects do too.
    with store.locked("bench-tree") as home:
        linux, edits = home / "src", itertools.count(time.time_ns())
        pinned.origin.repository.check_out(pinned.present(), linux, home / "index")
        original = (linux / _EDITED).read_text()
        choice = KernelChoice(kernel=linux)

        def edit(source: Path) -> None:
            (source / _EDITED).write_text(f"{original}\nlong bench_edit = {next(edits)};\n")

        def verdict() -> float:
            edit(linux)
            return timed([*suite, *choice.arguments()]).seconds

        def bare_make() -> float:
            with built.tree.checked_out(target.name) as source:
                edit(source)
                return timed(make, REPRODUCIBLE, source).seconds

        edit(linux)
        built = build_target(target, choice)
        make = _last_make(store, built)
        suite = [*PERFPROOF, "test", target.name, "--out", str(folder)]
        times = in_turns(rounds, {"ours": verdict, "make": bare_make, "suite": seconds_of(suite)})
    against = f"`make` ({times['make']:.1f} s) plus the warm suite"
    yield Row(
        "One edit, to a verdict", times["ours"], against, times["make"] + times["suite"], 1.15
    )


def _last_make(store: Store, built: Artifacts) -> list[str]:
    log = store.log_path(built.kernel.parent).read_text(errors="replace")
    return shlex.split(re.findall(r"^\$ cd .* && (make .*)", log, re.M)[-1])
