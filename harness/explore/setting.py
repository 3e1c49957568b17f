# SPDX-License-Identifier: GPL-2.0-only
"""What has to be built and looked up for one kernel, before its first scenario."""

import stat
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.bugs.symptom import Subject
from harness.build.artifacts import Artifacts
from harness.build.fixes import subject_of
from harness.build.programs import build_program
from harness.build.tree import SourceTree
from harness.core import cpio
from harness.core.errors import KernelLacks
from harness.core.store import Store
from harness.coverage.changed_functions import changed_hunks
from harness.coverage.places import build_coverage_plugin, line_addresses, perf_line_addresses
from harness.coverage.reach import prepare_watch
from harness.explore.abi.sources import SOURCES, Aim
from harness.explore.palette import Palette, features_of, knobs_in
from harness.explore.reproducer import EXECUTOR
from harness.guest.needs import unmet_need, usable_cpu
from harness.inputs.kconfig import read_config
from harness.inputs.request import RunRequest
from harness.inputs.targets.programs import Program
from harness.vm.qemu import BootSpec
from harness.witness.reference import Reference

# Without a line table, the start of each such function stands for all of it.
_PERF_FUNCTIONS = r".*(perf_|pmu|pebs|lbr|_event_|ring_buffer|breakpoint).*"
_LINES_AROUND = 3
CORE = "kernel/events/"
# Each fork, exec and exit pays for every mapping.
_LINK = "-static", "-Wl,-z,norelro,-z,noseparate-code,--build-id"
_CMDLINE = (
    # Distributions differ in it, and the model starts from this.
    "sysctl.kernel.perf_event_paranoid=2",
    # What waits for a grace period is then freed sooner, and so is found sooner if it is in use.
    "rcupdate.rcu_expedited=1",
    # These self-tests go on after the boot, for so long that they pass for a hang.
    "cryptomgr.notests",
)

# A file, and a line in it.
Line = tuple[str, int]


@dataclass(frozen=True)
class Setting:
    """All that a runner needs."""

    artifacts: Artifacts
    cpu: str
    spec: BootSpec
    palette: Palette
    # By their bits.
    programs: Mapping[int, Path]
    # As for a request's `watch`, and the line of each address in it.
    watch: Path | None
    lines: Mapping[int, Line]
    # The addresses that --patch changes, and the line of each.
    goals: frozenset[int]
    changed_lines: Mapping[int, Line]
    # As for --known.
    known: tuple[Path, ...]
    subject: Subject

    @property
    def core_lines(self) -> set[Line]:
        return {line for line in self.lines.values() if line[0].startswith(CORE)}


def setting_for(
    request: RunRequest,
    artifacts: Artifacts,
    folder: Path | None,
    *,
    steers: bool,
    against: SourceTree | None = None,
) -> Setting:
    """FOLDER is made, for noting which lines run. Without one, none is noted.

    The goals are where its source differs from AGAINST, or else from that before --patch.
    """
    reference, store, target = Reference(artifacts, request.cpu), Store(), artifacts.target
    if not reference.hooks.tells_events_apart:
        raise KernelLacks("explore needs the kernel function anon_inode_getfile, which this lacks")
    lines = _lines_of(store, artifacts, reference) if folder else {}
    is_steered = steers and (against or request.kernel.patches)
    changed = _changed_lines(artifacts, against) if is_steered else {}
    goals = frozenset(changed)
    if folder:
        folder.mkdir()
        prepare_watch(folder, build_coverage_plugin(store, artifacts.qemu), lines.keys() | goals)
    source, flags = (EXECUTOR / "scenario.c",), ("-fno-omit-frame-pointer",)
    programs = {
        abi.bits: build_program(store, Program(f"scenario-{abi.name}", abi, source, flags, _LINK))
        for abi in target.abis
    }
    spec = reference.boot_spec(request)
    image = _image_of(store, programs, [*artifacts.kernel.parent.glob("lib/modules/**/rapl.ko")])
    spec = replace(spec, image=image, cmdline=(*_CMDLINE, *spec.cmdline))
    palette = _palette_of(artifacts, request.cpu, reference, spec)
    subject = subject_of(artifacts, request.cpu)
    return Setting(
        artifacts,
        request.cpu,
        spec,
        palette,
        programs,
        folder,
        lines,
        goals,
        changed,
        request.known,
        subject,
    )


def _palette_of(artifacts: Artifacts, cpu: str, reference: Reference, spec: BootSpec) -> Palette:
    own, *others = artifacts.target.abis
    has_compat = not unmet_need(artifacts, config="COMPAT")
    usable, config = usable_cpu(artifacts, cpu), read_config(artifacts.config)
    # The model knows of one PMU for all CPUs.
    capabilities = usable.offered_to(set()) | usable.has & {"topdown"}
    return Palette(
        abis={abi.name: abi.bits for abi in (own, *(others if has_compat else ()))},
        arch=own.kbuild_arch,
        release=artifacts.release,
        capabilities=capabilities,
        features=features_of(own.kbuild_arch, artifacts.release, capabilities, config),
        table=reference.table,
        registers=tuple(reference.registers(precise=False)),
        precise_registers=tuple(reference.registers(precise=True)),
        cpus=spec.cpus,
        knobs=knobs_in(spec.cmdline),
    )


def _lines_of(store: Store, artifacts: Artifacts, reference: Reference) -> dict[int, Line]:
    if not artifacts.vmlinux:
        functions = reference.symbols.matching(_PERF_FUNCTIONS)
        return {code.start: (name, 0) for name, code in functions.items()}
    files = perf_line_addresses(store, artifacts.vmlinux, artifacts.target.abi.prefix)
    return {
        min(addresses): (path, line)
        for path, rows in files.items()
        for line, addresses in rows.items()
    }


def _changed_lines(artifacts: Artifacts, against: SourceTree | None) -> dict[int, Line]:
    """The code of the lines that --patch changes. Where it only takes away, of those around."""
    if not artifacts.vmlinux:
        return {}
    hunks = changed_hunks(against or artifacts.tree_before_patches(), artifacts.tree)
    code = line_addresses(artifacts.vmlinux, artifacts.target.abi.prefix, hunks)
    return {
        address: (path, line)
        for path, lines in code.items()
        for new in (hunk.new for hunk in hunks[path])
        for line in new or range(new.start - _LINES_AROUND, new.start + _LINES_AROUND)
        for address in lines.get(line, ())
    }


def _image_of(store: Store, programs: Mapping[int, Path], modules: Sequence[Path]) -> Path:
    tracepoints = " ".join(s.target for s in SOURCES.values() if s.aim == Aim.TRACEPOINT)

    def make(entry: Path) -> None:
        members = [
            *map(cpio.folder, ("dev", "proc", "sys")),
            cpio.Member("dev/console", stat.S_IFCHR | 0o600, device=(5, 1)),
            cpio.symlink("init", "scenario64"),
            cpio.file("tracepoints", tracepoints.encode()),
            *(cpio.file(f"scenario{n}", path.read_bytes(), 0o755) for n, path in programs.items()),
            *(cpio.file(path.name, path.read_bytes()) for path in modules),
        ]
        (entry / "initramfs.cpio").write_bytes(cpio.archive(members))

    inputs = {
        # An entry's name already is the hash of its inputs.
        "programs": [path.parent.name for path in programs.values()],
        "tracepoints": tracepoints,
        "modules": modules,
        "recipe": [Path(__file__), Path(cpio.__file__)],
    }
    return store.get("image", inputs, make) / "initramfs.cpio"
