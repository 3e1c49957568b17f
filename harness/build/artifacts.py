# SPDX-License-Identifier: GPL-2.0-only
"""Everything that a target needs in order to boot, built side by side."""

import os
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path

from harness.bugs.record import load_bug
from harness.build.fixing import Fixes, add_fixes, announce, with_fixes
from harness.build.image import build_image
from harness.build.kernel import build_kernel
from harness.build.perf import build_full_perf, build_perf
from harness.build.preflight import announce_first_build
from harness.build.programs import build_program
from harness.build.qemu import build_qemu, qemu_tree
from harness.build.ready_kernel import ReadyKernel, take_kernel
from harness.build.toolchain import toolchain_identity
from harness.build.tree import SourceTree, pinned_tree, user_origin
from harness.build.user_tree import git_provenance
from harness.build.userland import build_busybox, build_dropbear
from harness.build.wanted_config import for_its_series, packages_for_config, read_whole_config
from harness.core.paths import PROJECT_DATA
from harness.core.process import side_by_side
from harness.core.pruning import keep_within_limit
from harness.core.store import Store, digest
from harness.inputs.choice import KernelChoice
from harness.inputs.kconfig import (
    Config,
    is_setting,
    merge_fragments,
    read_config,
    with_architecture,
)
from harness.inputs.kernel_image import release_of
from harness.inputs.sources import load_source
from harness.inputs.sources.stand_in import announce_stand_ins, with_stand_ins
from harness.inputs.targets import Board, Target
from harness.inputs.targets.packages import ensure_packages, missing_packages, packages_for
from harness.inputs.targets.programs import load_programs
from harness.inputs.variant import Variant, resolve_variant


@dataclass(frozen=True)
class Artifacts:
    """What was built for a target. Each path is a file in the cache."""

    # What they were built for.
    target: Target
    # The options that chose the kernel.
    choice: KernelChoice
    # The topics and patches that those options led to.
    variant: Variant
    # The source of perf, and of the kernel unless that came ready.
    tree: SourceTree
    # What QEMU boots.
    kernel: Path
    # None for a --kernel-image that came without one.
    vmlinux: Path | None
    # The kernel's .config.
    config: Path
    # The guest's initramfs.
    image: Path
    # The emulator.
    qemu: Path
    # The guest's programs in /bin, perf and perf-ABI among them, as files on the host.
    programs: dict[str, Path]
    # By name, each source that is another release than the pinned one.
    stand_ins: dict[str, dict[str, str]] = field(default_factory=dict)
    # The release of QEMU that it was built from.
    qemu_source: str = field(default_factory=lambda: str(load_source("qemu")))
    # What `uname -r` gives.
    release: str = ""
    # What results.json says of the kernel.
    kernel_identity: dict[str, object] = field(default_factory=dict)
    # Set for a kernel whose source we lack, once it has been asked: see vm/interview.py.
    answers: Path | None = None
    # The machine that such a kernel was found to boot on.
    board: Board | None = None
    # What --fixed and --fix did: the bugs' IDs in `added`, `already_in` and `left_out`.
    fixes: Fixes = field(default_factory=Fixes)
    # What came with a --kernel-image.
    ready: ReadyKernel | None = None

    @property
    def kernel_id(self) -> str:
        """The same on any machine that has the same kernel."""
        return str(self.kernel_identity.get("tree") or self.kernel_identity.get("sha256"))

    def tree_of_topics(self) -> SourceTree:
        """The source with neither the user's patches nor our fixes."""
        return SourceTree(self.tree.origin, self.tree.patches[: self.variant.topic_patch_count])

    def tree_before_patches(self) -> SourceTree:
        """The source with the same fixes, so that it differs by the user's patches alone."""
        return add_fixes(self.tree_of_topics(), [*map(load_bug, self.fixes.added)])[0]

    def identity(self) -> dict[str, object]:
        """Every input, for results.json."""
        config = read_config(self.config) if self.config.exists() else {}
        compiler = config.get("CONFIG_CC_VERSION_TEXT", "").strip('"')
        return {
            "target": self.target.name,
            "kernel": self.kernel_identity | ({"compiler": compiler} if compiler else {}),
            "topics": self.variant.topics,
            "patches": [
                {
                    "name": patch.name.removeprefix(f"{PROJECT_DATA}/"),
                    "subject": patch.subject,
                    "hash": digest(patch.text),
                }
                for patch in self.variant.patches
            ],
            **({"fixes": asdict(self.fixes)} if self.fixes != Fixes() else {}),
            "kconfig": list(self.choice.kconfigs),
            "toolchains": [toolchain_identity(abi) for abi in self.target.abis],
            "qemu": {"source": self.qemu_source, "cpus": self.target.cpus},
            **({"stand_ins": self.stand_ins} if self.stand_ins else {}),
            "entries": [
                path.parent.name
                for path in (self.kernel, self.qemu, self.programs["perf"], self.image)
            ],
        }


def kernel_tree(store: Store, choice: KernelChoice, variant: Variant) -> SourceTree:
    """Without our fixes. The caller reads the source, so a pinned one is unpacked at once."""
    if choice.kernel:
        return SourceTree(user_origin(store, choice.kernel, choice.rev), variant.patches)
    with_stand_ins(store, lambda: _pinned_kernel(store, variant).origin.tree())
    announce_stand_ins(["linux"])
    return _pinned_kernel(store, variant)


def _pinned_kernel(store: Store, variant: Variant) -> SourceTree:
    patches, ours = variant.patches, variant.topic_patch_count
    return pinned_tree(store, "linux", patches[:ours], patches[ours:])


def build_target(
    target: Target, choice: KernelChoice, store: Store | None = None, *, full_perf: bool = False
) -> Artifacts:
    store = store or Store()
    # Bad input is reported before anything is installed or fetched.
    variant = resolve_variant(choice)
    ready = take_kernel(store, target, choice) if choice.image else None
    base, config = ({}, {}) if ready else _configuration(target, choice)
    manifests = (PROJECT_DATA / "images/system/programs.yaml", *target.workloads)
    wanted = [program for manifest in manifests for program in load_programs(manifest, target.abi)]
    builder = replace(target, name=target.built_as)

    packages = [*packages_for(target), *packages_for_config(base | config)]
    missing = missing_packages(packages)
    made = f"perf-{target.abi.name}-*/perf" if ready else f"kernel-{builder.name}-*/config"
    if not any(store.root.glob(f"store/{made}")):
        announce_first_build(store.root, target, missing, with_kernel=not ready)
    if missing:
        ensure_packages(packages)
    users_tree = kernel_tree(store, choice, variant) if choice.kernel else None
    # A ready kernel is sampled with the pinned perf, which knows every topic's registers.
    of_the_source = resolve_variant(KernelChoice()) if ready else variant
    trees: dict[str, SourceTree] = {}
    built: dict[str, Path] = {}
    programs: dict[str, Path] = {}
    fixes = Fixes()

    def from_the_kernel_tree() -> None:
        nonlocal fixes
        source = users_tree or _pinned_kernel(store, of_the_source)
        tree, fixes = with_fixes(source, choice, target, of_the_source.topic_patch_count)
        announce(fixes)
        trees["linux"] = tree
        options = config
        if users_tree:
            options = for_its_series(base, config, tree.series, target, choice)
        built["kernel"] = (
            ready.entry
            if ready
            else build_kernel(store, tree, kept_apart(builder, base | options), options, base)
        )
        programs.update(build_perfs(store, tree, target, full_perf))

    def the_rest() -> None:
        built["busybox"] = build_busybox(store, target.abi)
        programs["dropbear"] = build_dropbear(store, target.abi)
        programs.update({program.name: build_program(store, program) for program in wanted})
        trees["qemu"] = qemu_tree(store)
        built["qemu"] = build_qemu(store, trees["qemu"], target)

    sources = ["qemu", "busybox", "dropbear", *([] if users_tree else ["linux"])]
    if any(program.toolchain == "gcc-sframe" for program in wanted):
        sources.append("binutils")
    # One job's serial stretches (unpack, configure, link) leave their cores to the other.
    jobs = (from_the_kernel_tree, the_rest)
    try:
        side_by_side(*(partial(with_stand_ins, store, job) for job in jobs))
    finally:
        # After a failure too, since a stand-in may be its cause.
        stand_ins = announce_stand_ins(sources)
    keep_within_limit(store)
    vmlinux = (ready and ready.vmlinux) or built["kernel"] / "vmlinux"
    release = ready.release if ready else release_of(vmlinux)
    origin = (
        _ready_identity(choice, ready)
        if ready
        else _source_identity(target, choice, trees["linux"])
    )
    return Artifacts(
        target=target,
        choice=choice,
        variant=variant,
        tree=trees["linux"],
        kernel=built["kernel"] / "kernel",
        vmlinux=vmlinux if vmlinux.exists() else None,
        config=built["kernel"] / "config",
        image=build_image(
            store, built["busybox"], programs, built["kernel"], ready.modules if ready else ()
        ),
        qemu=built["qemu"],
        programs=programs,
        stand_ins=stand_ins,
        qemu_source=str(trees["qemu"].origin.identity["source"]),
        release=release,
        kernel_identity={**origin, "release": release},
        fixes=fixes,
        ready=ready,
    )


def build_perfs(store: Store, tree: SourceTree, target: Target, is_full: bool) -> dict[str, Path]:
    """One for each ABI, by its name in the guest."""
    builder, build = (
        replace(target, name=target.built_as),
        build_full_perf if is_full else build_perf,
    )
    return {
        "perf" if abi == target.abi else f"perf-{abi.name}": build(store, tree, builder, abi)
        for abi in target.abis
    }


def kept_apart(builder: Target, config: Config) -> Target:
    """These change every object, so in one work tree each build would undo the other's."""
    kinds = {"CONFIG_KASAN": "kasan", "CONFIG_DEBUG_INFO_DWARF5": "dwarf"}
    suffixes = [kind for option, kind in kinds.items() if config.get(option) == "y"]
    return replace(builder, name="-".join([builder.name, *suffixes]))


def _configuration(target: Target, choice: KernelChoice) -> tuple[Config, Config]:
    """The whole config to start from, if any, and the options that must hold."""
    if choice.config:
        base, needed = read_whole_config(choice.config, target)
    else:
        base, needed = {}, merge_fragments(target.kconfigs)
    return base, needed | merge_fragments(
        with_architecture(choice.kconfigs, target.abi.kbuild_arch)
    )


def _ready_identity(choice: KernelChoice, ready: ReadyKernel) -> dict[str, object]:
    source = os.path.abspath(choice.image or "")
    named = {"version": ready.version, "config": ready.config_name}
    return {"source": source, "sha256": ready.sha256, **named}


def _source_identity(target: Target, choice: KernelChoice, tree: SourceTree) -> dict[str, object]:
    origin = tree.origin.identity
    taken = str(origin.get("unpatched"))
    git = git_provenance(choice.kernel, choice.rev, taken) if choice.kernel else {}
    fragments = (item if is_setting(item) else Path(item).name for item in choice.kconfigs)
    config = "+".join([choice.config.name if choice.config else target.name, *fragments])
    return {**git, **origin, "tree": tree.id, "config": config}
