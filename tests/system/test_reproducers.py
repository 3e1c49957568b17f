# SPDX-License-Identifier: GPL-2.0-only
"""Each reproducer shows its bug on the pinned kernel, and does not with --fixed.

A task switch at the wrong moment hides many a bug, so CI's cases run in a guest that repeats
exactly. The slow ones get an ordinary guest, whose CPUs can race.
"""

import contextlib
import functools
import re
import struct
import subprocess
from dataclasses import replace

import pytest

from harness.bugs.record import load_bugs
from harness.build.artifacts import build_target
from harness.build.programs import build_program
from harness.core import cpio
from harness.core.store import Store
from harness.guest.guest import Evidence, Guest
from harness.inputs.choice import KernelChoice
from harness.inputs.request import RunRequest
from harness.inputs.targets import load_target
from harness.inputs.targets.cpus import choose_cpu
from harness.inputs.targets.programs import Program
from harness.proof.mail import as_one_file
from harness.vm.boot import boot_spec
from harness.vm.machine import VirtualMachine
from harness.vm.rewinding import RewindingGuest, fault_in
from harness.vm.snapshot import with_snapshot
from harness.vm.ssh import Completed
from harness.witness.reference import Reference

BUGS = [bug for bug in load_bugs().values() if bug.reproducer]
FOR_32_BITS = {"compat-set-output"}
IN_A_CGROUP = "mkdir c; mount -t cgroup -o perf_event none c; mkdir c/new; ./r c/new"
SCRIPTS = {bug.id: IN_A_CGROUP for bug in BUGS if bug.id.startswith("cgroup-")}
WARNS_IN = {
    "amd-warns-of-a-throttled-sibling": "amd_pmu_v2_handle_irq",
    "aux-sample-without-a-snapshot": "pt_event_snapshot_aux",
    "clock-throttles-a-running-pmu": "x86_pmu_stop",
}
# A warning on the console would end the command, so it goes only to the log.
QUIETLY = "dmesg -n 1; ./r; status=$?; dmesg -c | grep WARNING >&2; dmesg -n 7; exit $status"
SCRIPTS |= dict.fromkeys([*WARNS_IN, "hotplug-moves-a-rotation"], QUIETLY)
RACES = {
    "fork-kills-a-task-at-a-uprobe",
    "clock-throttles-a-running-pmu",
    "exit-stalls-a-ring",
    "hotplug-moves-a-rotation",
    "mapping-counts-time-twice",
    "nmi-overwrites-a-callchain",
    "read-misses-a-time-slice",
    "read-tears-its-times",
    "sample-counts-time-twice",
    "sample-while-a-group-grows",
    "two-cpus-write-one-ring",
}
# What a reproducer needs of an arm64 CPU, beside what its bug does.
ON_ARM64 = {
    name: {"pseudo-nmi"} for name in ("sample-counts-time-twice", "sample-while-a-group-grows")
}
# As in inputs/run-script.c.
QUESTION, ANSWER = struct.Struct("<I256s"), struct.Struct("<4xi2048s2048s")


def cases(bugs):
    """CI builds one fixed kernel, and takes no chances."""
    for bug in bugs:
        by_chance = bug.id in RACES or all(symptom.sometimes for symptom in bug.symptoms)
        for target in bug.scope.targets or ("x86-cet", "arm64"):
            marks = [pytest.mark.slow] * (by_chance or target == "arm64")
            yield pytest.param(bug, target, id=f"{target}-{bug.id}", marks=marks)


@functools.cache
def built(target, fixed):
    return build_target(load_target(target), KernelChoice(fixed=fixed))


@functools.cache
def snapshot(target, fixed, cpu):
    request = RunRequest.from_environment(target)
    return with_snapshot(boot_spec(built(target, fixed), cpu, request=request))


@pytest.fixture(scope="module")
def program_of(tmp_path_factory):
    """From the one file that `bugs export` gives."""

    def compile_it(bug, target):
        program = tmp_path_factory.getbasetemp() / f"reproducer-{target.name}-{bug.id}"
        if not program.exists():
            compiler = target.abis[bug.id in FOR_32_BITS].prefix + "gcc"
            argv = [compiler, "-static", "-Wall", "-Werror", "-o", program, "-xc", "-"]
            subprocess.run(argv, input=as_one_file(bug), check=True)
        return program

    return compile_it


@pytest.fixture(scope="module")
def repeatable_guest(tmp_path_factory, inputs):
    @functools.cache
    def boot(target, fixed, cpu):
        artifacts, folder = built(target, fixed), tmp_path_factory.mktemp("repeatable")
        program = Program("run-script", artifacts.target.abi, (inputs / "run-script.c",))
        init = cpio.file("run-script", build_program(Store(), program).read_bytes(), 0o755)
        (folder / "image").write_bytes(artifacts.image.read_bytes() + cpio.archive([init]))
        spec = boot_spec(artifacts, cpu, request=RunRequest.from_environment(target))
        spec = replace(spec, image=folder / "image", cmdline=(*spec.cmdline, "rdinit=/run-script"))
        plugin = Reference(artifacts, cpu).plugin_argument(
            keep_calls=False, follow_branches=False, count=False
        )
        return running.enter_context(RewindingGuest(spec, plugin, folder / "console.log"))

    with contextlib.ExitStack() as running:
        yield boot


@pytest.fixture
def run(request, program_of, repeatable_guest, tmp_path):
    """Many change the kernel's settings, so each starts from a guest that has just booted."""

    def freely(kind, program, script):
        with VirtualMachine(snapshot(*kind), tmp_path / "console.log") as machine:
            guest = Guest(machine, built(*kind[:2]), Evidence(tmp_path))
            guest.install(program, "r")
            done = guest.run("sh", "-c", script, check=False, timeout=600)
            machine.read_kernel_log()
        return done

    def repeatably(kind, program, script):
        content = program.read_bytes()
        question = QUESTION.pack(len(content), script.encode()) + content
        take = repeatable_guest(*kind).run(question, seed=1, most_instructions=5 * 10**9)
        assert (fault_in(take.console), take.ending) == (None, "done")
        status, *streams = ANSWER.unpack_from(take.region)
        return Completed(("sh", "-c", script), status, *(text.rstrip(b"\0") for text in streams))

    def run_it(bug, name, *, fixed):
        target = load_target(name)
        has = bug.scope.has.union(ON_ARM64.get(bug.id, ()) if name == "arm64" else ())
        cpu = choose_cpu(target.cpu_entries, "default", has, bug.scope.lacks)
        how = freely if request.node.get_closest_marker("slow") else repeatably
        return how((name, fixed, cpu), program_of(bug, target), SCRIPTS.get(bug.id, "./r"))

    return run_it


@pytest.mark.parametrize(("bug", "target"), [*cases(BUGS)])
def test_a_reproducer_shows_its_bug(run, bug, target):
    # A race needs two of the host's cores at one moment.
    for _ in range(10 if bug.id in RACES else 1):
        if (done := run(bug, target, fixed=False)).status:
            break
    assert done.status == 1, done
    assert re.fullmatch(r".*: expected \d+ to \d+, got \d+", done.text.strip())
    assert WARNS_IN.get(bug.id, "").encode() in done.stderr


@pytest.mark.parametrize(("bug", "target"), [*cases(bug for bug in BUGS if bug.fix)])
def test_a_reproducer_passes_on_the_fixed_kernel(run, bug, target):
    done = run(bug, target, fixed=True)
    assert done.status == 0, done
