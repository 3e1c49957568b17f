# SPDX-License-Identifier: GPL-2.0-only
"""`make test-arm64` in a new clone with an empty cache, against its compilers' time."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from bench.measure import BENCH, Row, timed
from harness.core.process import Argv, capture, cores
from harness.inputs.targets import load_target


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    """Once: it is the sum of thousands of compiles."""
    capture(["git", "clone", BENCH.parent, folder / "clone"])
    log = folder / "compiler-seconds"
    path = os.pathsep.join(entry for entry in os.get_exec_path() if "ccache" not in entry)
    (folder / "bin").mkdir()
    prefixes = {"", *(abi.prefix for abi in load_target("arm64").abis)}
    for tool in ("cc", *(prefix + name for prefix in prefixes for name in ("gcc", "ld"))):
        macros = [f'-DTOOL="{shutil.which(tool, path=path)}"', f'-DLOG="{log}"']
        wrapper: Argv = ["-O2", "-static", BENCH / "stopwatch.c", "-o", folder / "bin" / tool]
        capture(["gcc", *macros, *wrapper])
    cache = folder / "cache"
    environment = {"PATH": f"{folder}/bin:{path}", "PERFPROOF_CACHE": str(cache), "PYTHONPATH": ""}
    seconds = timed(["make", "test-arm64"], environment, folder / "clone").seconds
    compiling = sum(map(float, log.read_text().split())) / cores()
    (kernel_log,) = cache.glob("logs/kernel-arm64-*.log")
    objects = sum(line.startswith(("  CC ", "  AS ")) for line in kernel_log.open())
    work = f"Cold `make test-arm64`, {objects} kernel objects"
    yield Row(work, seconds, "Compiler and linker time for each core", compiling, 1.15)
