# SPDX-License-Identifier: GPL-2.0-only
"""What has to be built and looked up before the first scenario."""

from pathlib import Path

from harness.build.artifacts import Artifacts
from harness.build.fixes import subject_of
from harness.build.programs import build_program
from harness.build.tree import SourceTree
from harness.core.errors import KernelLacks
from harness.core.store import Store
from harness.coverage.changed_functions import changed_hunks
from harness.coverage.places import build_coverage_plugin, line_addresses, perf_line_addresses
from harness.coverage.reach import prepare_watch
from harness.explore.generate import Palette
from harness.explore.reproducer import SOURCES
from harness.explore.runner import Setting
from harness.guest.needs import unmet_need, usable_cpu
from harness.inputs.request import RunRequest
from harness.inputs.targets.programs import Program
from harness.vm.snapshot import with_snapshot
from harness.witness.reference import Reference

# Without a line table, the start of each such function stands for all of it.
_PERF_FUNCTIONS = r".*(perf_|pmu|pebs|lbr|_event_|ring_buffer|breakpoint).*"
_LINES_AROUND = 3


def palette_of(request: RunRequest, artifacts: Artifacts, reference: Reference) -> Palette:
    own, *others = (abi.name for abi in artifacts.target.abis)
    has_compat = not unmet_need(artifacts, config="COMPAT")
    return Palette(
        abis=(own, *(others if has_compat else ())),
        capabilities=usable_cpu(artifacts, request.cpu).has,
        registers=tuple(reference.registers(precise=False)),
        precise_registers=tuple(reference.registers(precise=True)),
        cpus=reference.boot_spec(request).cpus,
        has_bpf=not unmet_need(artifacts, config="BPF_EVENTS"),
    )


def changed_addresses(request: RunRequest, artifacts: Artifacts) -> set[int]:
    """The code of the lines that --patch changes. Where it only takes away, of those around."""
    if not (request.kernel.patches and artifacts.vmlinux):
        return set()
    tree = artifacts.tree
    of_topics = tree.patches[: artifacts.variant.topic_patch_count]
    hunks = changed_hunks(SourceTree(tree.origin, of_topics), tree)
    code = line_addresses(artifacts.vmlinux, artifacts.target.abi.prefix, hunks)
    return {
        address
        for path, lines in code.items()
        for new in (hunk.new for hunk in hunks[path])
        for line in new or range(new.start - _LINES_AROUND, new.start + _LINES_AROUND)
        for address in lines.get(line, ())
    }


def setting_for(
    request: RunRequest, artifacts: Artifacts, reference: Reference, goals: set[int], folder: Path
) -> Setting:
    if not reference.hooks.tells_events_apart:
        raise KernelLacks("explore needs the kernel function anon_inode_getfile, which this lacks")
    store, target = Store(), artifacts.target
    lines = (
        perf_line_addresses(store, artifacts.vmlinux, target.abi.prefix)
        if artifacts.vmlinux
        else {}
    )
    watched = {min(addresses) for rows in lines.values() for addresses in rows.values()}
    watched = watched or {c.start for c in reference.symbols.matching(_PERF_FUNCTIONS).values()}
    prepare_watch(folder, build_coverage_plugin(store, artifacts.qemu), watched | goals)
    flags = ("-fno-omit-frame-pointer",)
    programs = {
        abi.name: build_program(
            store, Program(f"scenario-{abi.name}", abi, (SOURCES / "scenario.c",), flags)
        )
        for abi in target.abis
    }
    spec = with_snapshot(reference.boot_spec(request), store)
    subject = subject_of(artifacts, request.cpu)
    return Setting(artifacts, request.cpu, spec, programs, folder, tuple(request.known), subject)
