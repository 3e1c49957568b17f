# SPDX-License-Identifier: GPL-2.0-only
"""`verify` of a busy program, against `perf record` of it in `run`."""

from collections.abc import Iterator
from pathlib import Path

from bench.measure import BENCH, PERFPROOF, TARGETS, Row, in_turns, seconds_of
from harness.build.programs import build_program
from harness.core.process import Argv
from harness.core.store import Store
from harness.inputs.targets import load_target
from harness.inputs.targets.programs import Program

_SOURCE = BENCH.parent / "tests/system/inputs/busy.c"
_COMMAND = ("./busy", "10000000")


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    for target in map(load_target, TARGETS):
        program = build_program(Store(), Program("busy", target.abi, (_SOURCE,)))
        where: Argv = [target.name, "--copy", program]
        record = ["perf", "record", "-e", "cpu-clock", "-c", str(target.events["cpu-clock"])]
        ours = seconds_of([*PERFPROOF, "verify", *where, "--out", folder, "--", *_COMMAND])
        theirs = seconds_of([*PERFPROOF, "run", *where, "--", *record, "--", *_COMMAND])
        # The first runs build the plugin and the snapshot.
        ours(), theirs()
        times = in_turns(rounds, {"verify": ours, "run": theirs})
        work = f"`verify {target.name}` of a busy program"
        yield Row(work, times["verify"], "`perf record` in `run`", times["run"], 1.5)
