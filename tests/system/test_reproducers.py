# SPDX-License-Identifier: GPL-2.0-only
"""Each reproducer shows its bug on the pinned kernel."""

import re
import subprocess

import pytest

from harness.bugs.record import load_bugs
from harness.inputs.targets import load_abi, load_target
from harness.inputs.targets.cpus import choose_cpu

pytestmark = pytest.mark.slow

BUGS = [bug for bug in load_bugs().values() if (bug.folder / "reproducer.c").exists()]
# Any architecture has these bugs, but their programs are for x86.
ON_X86 = {
    "exit-stalls-a-ring",
    "sample-while-a-group-grows",
    "two-cpus-write-one-ring",
}
ABIS = {"compat-set-output": "arm32"}
SCRIPTS = {
    "cgroup-enable-time": "mkdir c; mount -t cgroup -o perf_event none c; mkdir c/new; ./r c/new"
}
WARNS_IN = {
    "amd-warns-of-a-throttled-sibling": "amd_pmu_v2_handle_irq",
    "arm64-dead-frame": "arch_stack_walk",
    "call-stack-data-freed-twice": "refcount_warn_saturate",
    "clock-throttles-a-running-pmu": "x86_pmu_stop",
}


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.id)
def test_a_reproducer_shows_its_bug(perfproof, tmp_path, bug):
    target = load_target(
        "x86-cet" if bug.id in ON_X86 or bug.scope.targets == ("x86-cet",) else "arm64"
    )
    cpu = choose_cpu(target.cpu_entries, "default", bug.scope.has, bug.scope.lacks)
    compiler = load_abi(ABIS.get(bug.id, target.abi.name)).prefix + "gcc"
    source, program = bug.folder / "reproducer.c", tmp_path / "r"
    subprocess.run([compiler, "-static", "-Wall", "-Werror", "-o", program, source], check=True)
    script = SCRIPTS.get(bug.id, "./r")
    command = "run", target.name, "--cpu", cpu, "--copy", program, "--", "sh", "-c", script
    if function := WARNS_IN.get(bug.id):
        assert re.search(f"WARNING.* {function}", perfproof(*command, status=125).stderr)
    else:
        said = perfproof(*command, status=1).stdout
        assert re.fullmatch(r".*: expected \d+ to \d+, got \d+\n", said)
