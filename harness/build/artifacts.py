# SPDX-License-Identifier: GPL-2.0-only
"""Everything that a target needs in order to boot, built side by side."""

from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from pathlib import Path

from harness.build.image import build_image
from harness.build.kernel import build_kernel
from harness.build.perf import build_perf
from harness.build.preflight import announce_first_build
from harness.build.programs import build_program
from harness.build.qemu import build_qemu, qemu_tree
from harness.build.toolchain import toolchain_identity
from harness.build.tree import SourceTree, pinned_origin, user_origin
from harness.build.userland import build_busybox, build_dropbear
from harness.core.paths import PROJECT_DATA
from harness.core.process import cancelling
from harness.core.pruning import keep_within_limit
from harness.core.store import Store, digest
from harness.inputs.choice import KernelChoice
from harness.inputs.kconfig import merge_fragments
from harness.inputs.packages import ensure_packages, missing_packages, packages_for
from harness.inputs.programs import load_programs
from harness.inputs.sources import load_source
from harness.inputs.targets import Target
from harness.inputs.variant import Variant, resolve_variant


@dataclass(frozen=True)
class Artifacts:
    target: Target
    choice: KernelChoice
    variant: Variant
    tree: SourceTree
    kernel: Path
    vmlinux: Path
    config: Path
    image: Path
    qemu: Path
    # The guest's programs in /bin, perf and perf-ABI among them, as files on the host.
    programs: dict[str, Path]

    def identity(self) -> dict[str, object]:
        """Every input, for results.json."""
        return {
            "target": self.target.name,
            "kernel": {**self.tree.origin.identity, "tree": self.tree.id},
            "topics": self.variant.topics,
            "patches": [
                {"name": patch.name.removeprefix(f"{PROJECT_DATA}/"), "hash": digest(patch.text)}
                for patch in self.variant.patches
            ],
            "kconfig": list(self.choice.kconfigs),
            "toolchains": [toolchain_identity(abi) for abi in self.target.abis],
            "qemu": {"source": str(load_source("qemu")), "cpus": self.target.cpus},
            "entries": [
                path.parent.name
                for path in (self.kernel, self.qemu, self.programs["perf"], self.image)
            ],
        }


def kernel_tree(store: Store, choice: KernelChoice, variant: Variant) -> SourceTree:
    if choice.kernel:
        return SourceTree(user_origin(store, choice.kernel, choice.rev), variant.patches)
    return SourceTree(pinned_origin(store, load_source("linux")), variant.patches)


def build_target(target: Target, choice: KernelChoice, store: Store | None = None) -> Artifacts:
    store = store or Store()
    # Bad input is reported before anything is installed or fetched.
    variant = resolve_variant(choice)
    config = merge_fragments([*target.kconfigs, *choice.kconfigs])
    manifests = (PROJECT_DATA / "images/system/programs.yaml", *target.workloads)
    wanted = [program for manifest in manifests for program in load_programs(manifest, target.abi)]
    builder = replace(target, name=target.built_as)

    missing = missing_packages(packages_for(target))
    if not any(store.root.glob(f"store/kernel-{builder.name}-*/config")):
        announce_first_build(store.root, target, missing)
    if missing:
        ensure_packages(packages_for(target))
    tree = kernel_tree(store, choice, variant)
    built: dict[str, Path] = {}
    programs: dict[str, Path] = {}

    def from_the_kernel_tree() -> None:
        built["kernel"] = build_kernel(store, tree, builder, config)
        for abi in target.abis:
            name = "perf" if abi == target.abi else f"perf-{abi.name}"
            programs[name] = build_perf(store, tree, builder, abi)

    def the_rest() -> None:
        built["busybox"] = build_busybox(store, target.abi)
        programs["dropbear"] = build_dropbear(store, target.abi)
        programs.update({program.name: build_program(store, program) for program in wanted})
        built["qemu"] = build_qemu(store, qemu_tree(store), target)

    _side_by_side(from_the_kernel_tree, the_rest)
    keep_within_limit(store)
    return Artifacts(
        target=target,
        choice=choice,
        variant=variant,
        tree=tree,
        kernel=built["kernel"] / "kernel",
        vmlinux=built["kernel"] / "vmlinux",
        config=built["kernel"] / "config",
        image=build_image(store, built["busybox"], programs),
        qemu=built["qemu"],
        programs=programs,
    )


def _side_by_side(*jobs: Callable[[], None]) -> None:
    """One job's serial stretches (unpack, configure, link) leave their cores to the other."""
    with ThreadPoolExecutor(len(jobs)) as pool:
        futures = [pool.submit(job) for job in jobs]
        try:
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
        except BaseException:
            with cancelling():
                wait(futures)
            raise
