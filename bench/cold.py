# SPDX-License-Identifier: GPL-2.0-only
"""First builds in a new clone: against their compilers' time, and one target after the other."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from bench.measure import BENCH, Row, timed
from harness.core.process import Argv, capture, cores
from harness.inputs.targets import load_target


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    """Once: each is the sum of thousands of compiles."""
    log = folder / "compiler-seconds"
    path = os.pathsep.join(entry for entry in os.get_exec_path() if "ccache" not in entry)
    _install_stopwatches(folder / "bin", path, log)

    def make(goal: str, home: Path) -> float:
        if not home.exists():
            capture(["git", "clone", BENCH.parent, home / "clone"])
        environment = {"PATH": f"{folder}/bin:{path}", "PERFPROOF_CACHE": f"{home}/cache"}
        return timed(["make", goal], environment | {"PYTHONPATH": ""}, home / "clone").seconds

    first = make("test-arm64", folder / "both")
    compiling = sum(map(float, log.read_text().split())) / cores()
    (kernel_log,) = folder.glob("both/cache/logs/kernel-arm64-*.log")
    objects = sum(line.startswith(("  CC ", "  AS ")) for line in kernel_log.open())
    work = f"Cold `make test-arm64`, {objects} kernel objects"
    yield Row(work, first, "Compiler and linker time for each core", compiling, 1.15)

    second, alone = (make("test-x86-cet", folder / home) for home in ("both", "alone"))
    yield Row("Cold `make test-x86-cet` after that", second, "With an empty cache", alone, 0.8)


def _install_stopwatches(folder: Path, path: str, log: Path) -> None:
    folder.mkdir()
    prefixes = {"", *(abi.prefix for abi in load_target("arm64").abis)}
    for tool in ("cc", *(prefix + name for prefix in prefixes for name in ("gcc", "ld"))):
        macros = [f'-DTOOL="{shutil.which(tool, path=path)}"', f'-DLOG="{log}"']
        wrapper: Argv = ["-O2", "-static", BENCH / "stopwatch.c", "-o", folder / tool]
        capture(["gcc", *macros, *wrapper])
