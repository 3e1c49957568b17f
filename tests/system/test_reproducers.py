# SPDX-License-Identifier: GPL-2.0-only
"""Each program in bugs/ shows its bug on the pinned kernel."""

import re
import subprocess

import pytest

from harness.core.paths import PROJECT_DATA
from harness.inputs.targets import load_abi

pytestmark = pytest.mark.slow

SOURCES = sorted(PROJECT_DATA.glob("bugs/*/reproducer.c"))
CGROUP = 'mkdir c; mount -t cgroup -o perf_event none c; mkdir c/new; "$0" c/new'


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.parent.name)
def test_a_reproducer_shows_its_bug(perfproof, tmp_path, source):
    target, abi = ("x86-cet", "x86-64") if "Intel" in source.read_text() else ("arm64", "arm64")
    compiler = load_abi("arm32" if source.parent.name.startswith("compat") else abi).prefix + "gcc"
    program = tmp_path / source.parent.name
    subprocess.run([compiler, "-static", "-Wall", "-Werror", "-o", program, source], check=True)
    argv = [
        *(["sh", "-c", CGROUP] if "CGROUP" in source.read_text() else []),
        f"./{source.parent.name}",
    ]
    cpu = re.findall(r"such as ([\w-]+)\.", source.read_text()) or ["default"]
    warns = re.search(r"makes the kernel warn in (\w+)", source.read_text())
    command = "run", target, "--cpu", cpu[0], "--copy", program, "--", *argv
    done = perfproof(*command, status=125 if warns else 1)
    if warns:
        assert re.search(f"WARNING.* {warns[1]}", done.stderr)
    else:
        assert re.fullmatch(r".*: expected \d+ to \d+, got \d+\n", done.stdout)
