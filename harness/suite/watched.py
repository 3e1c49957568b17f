# SPDX-License-Identifier: GPL-2.0-only
"""A run of the suite that notes which lines of the perf code each case reaches."""

import tempfile
from dataclasses import replace
from pathlib import Path

from harness.build.artifacts import Artifacts
from harness.core.errors import HostError, InputError
from harness.core.store import Store
from harness.coverage.places import build_coverage_plugin, perf_line_addresses
from harness.coverage.reach import prepare_watch, read_watch
from harness.inputs.request import RunRequest
from harness.report.lcov import Reach
from harness.results.schema import RunResult
from harness.suite.run import run_checks


def run_watched(request: RunRequest, artifacts: Artifacts, out: Path) -> tuple[RunResult, Reach]:
    if not artifacts.vmlinux:
        raise InputError("the lines of a --kernel-image are known only from its --vmlinux")
    store = Store()
    lines = perf_line_addresses(store, artifacts.vmlinux, artifacts.target.abi.prefix)
    if not lines:
        raise InputError(f"{artifacts.vmlinux} has no line table for the perf code")
    every = {at for rows in lines.values() for addresses in rows.values() for at in addresses}
    with tempfile.TemporaryDirectory(prefix="perfproof-") as folder:
        prepare_watch(Path(folder), build_coverage_plugin(store, artifacts.qemu), every)
        result = run_checks(replace(request, watch=Path(folder)), artifacts, out)
        reached = read_watch(Path(folder))
    cases_at: dict[int, list[str]] = {}
    for case, addresses in reached.items():
        for address in addresses:
            cases_at.setdefault(address, []).append(case)
    if result.counts()["pass"] and not cases_at:
        raise HostError("the emulator saw none of the perf code run at the addresses of vmlinux")
    return result, {
        path: {
            line: frozenset().union(*(cases_at.get(address, ()) for address in addresses))
            for line, addresses in sorted(rows.items())
        }
        for path, rows in sorted(lines.items())
    }
