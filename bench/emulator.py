# SPDX-License-Identifier: GPL-2.0-only
"""The patched QEMU against the unpatched one, on calls and on a loop."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bench.measure import BENCH, Row
from harness.build.artifacts import build_target
from harness.build.programs import build_program
from harness.build.qemu import build_qemu, qemu_tree
from harness.build.tree import SourceTree
from harness.core.store import Store
from harness.guest.boot import boot_spec
from harness.guest.guest import Evidence, Guest
from harness.inputs.choice import KernelChoice
from harness.inputs.programs import Program
from harness.inputs.targets import load_target
from harness.vm.machine import VirtualMachine

_GOALS = {"off": 1.03, "shadow-stack": 1.5, "lbr": 3}
_TITLES = {"off": "features off", "shadow-stack": "shadow stack on", "lbr": "counter and LBR on"}


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    store, target = Store(), load_target("x86-cet")
    built = build_target(target, KernelChoice())
    unpatched = build_qemu(store, SourceTree(qemu_tree(store).origin, []), target)
    program = build_program(store, Program("speed", target.abi, (BENCH / "speed.c",)))
    specs = {"stock": replace(boot_spec(built, "stock"), qemu=unpatched), "ours": boot_spec(built)}
    times: dict[tuple[str, str], list[float]] = defaultdict(list)
    # New guests for each round, since where QEMU happens to put its code is worth some percent.
    for _ in range(3 * rounds):
        for name, spec in specs.items():
            with VirtualMachine(spec, folder / "console.log") as machine:
                guest = Guest(machine, built, Evidence(folder))
                speed = guest.install(program)
                for mode in _GOALS if name == "ours" else ["off"]:
                    for line in guest.run(speed, mode).text.splitlines():
                        work, milliseconds = line.split()
                        times[mode if name == "ours" else name, work].append(float(milliseconds))
    for mode, goal in _GOALS.items():
        for work in ("calls", "loop"):
            ours, theirs = (statistics.median(times[key, work]) for key in (mode, "stock"))
            yield Row(f"QEMU, {work}, {_TITLES[mode]}", ours, "Unpatched QEMU", theirs, goal, "ms")
