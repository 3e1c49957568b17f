# SPDX-License-Identifier: GPL-2.0-only
"""The kernel."""

import os
import re
import shlex
import shutil
from pathlib import Path

from harness.arch import architecture
from harness.build.configure import configure
from harness.build.runner import recipe
from harness.build.toolchain import tool_version, toolchain_identity
from harness.build.tree import SourceTree
from harness.core.errors import InputError, KernelError
from harness.core.store import Store, digest
from harness.inputs.kconfig import Config, read_config
from harness.inputs.targets import Abi, Target

# Directly below the source, so that kbuild uses relative paths and ccache can share objects.
_OBJECTS = ".build"
REPRODUCIBLE = {
    "KBUILD_BUILD_TIMESTAMP": "Thu Jan  1 00:00:00 UTC 1970",
    "KBUILD_BUILD_USER": "perfproof",
    "KBUILD_BUILD_HOST": "perfproof",
    "KBUILD_BUILD_VERSION": "1",
}


def build_kernel(
    store: Store, tree: SourceTree, target: Target, requested: Config, base: Config | None = None
) -> Path:
    """An entry with `vmlinux`, `config`, `kernel`, the image to boot, and any `lib/modules`.

    Each option of REQUESTED must hold. BASE is a whole config to start from. Its modules could
    take hours, so then none is built.
    """
    image = _image_for(target, (base or {}) | requested)
    variables, compiler = _compiler_choice(target.abi)
    kbuild = [f"O={_OBJECTS}", f"ARCH={target.abi.kbuild_arch}", *variables]
    settings = {
        "config": requested,
        "base": base,
        "kbuild": kbuild,
        "toolchain": [compiler, toolchain_identity(target.abi), toolchain_identity()],
        "recipe": [Path(__file__), Path(__file__).with_name("configure.py")],
    }

    def make(entry: Path) -> None:
        if tree.part_ids("Kconfig") == [None]:
            raise InputError(f"{tree.origin.identity['source']} is not a Linux source tree")
        kconfig_files = [line for line in tree.listing() if re.search(r"Kconfig|\.config$", line)]
        with (
            tree.checked_out(target.name) as source,
            recipe(store, entry, f"build the {target.name} kernel", 1250, KernelError) as runner,
        ):
            objects = source / _OBJECTS
            key = digest([settings, kconfig_files])
            configure(runner, source, objects, kbuild, requested, key, base)
            # Line tables alone are enough to place an oops, and cost little.
            has_debug_info = "CONFIG_DEBUG_INFO" in read_config(objects / ".config")
            flags = [] if has_debug_info else ["KCFLAGS=-g1"]
            modules = ["modules"] if "m" in requested.values() and not base else []
            runner.make([*kbuild, *flags, Path(image).name, *modules], source, REPRODUCIBLE)
            if modules:
                install = ["INSTALL_MOD_STRIP=1", f"INSTALL_MOD_PATH={entry}", "modules_install"]
                runner.make([*kbuild, *install], source, REPRODUCIBLE)
            shutil.copy(objects / "vmlinux", entry)
            shutil.copy(objects / ".config", entry / "config")
            if image == "vmlinux":
                (entry / "kernel").symlink_to("vmlinux")
            else:
                shutil.copy(objects / image, entry / "kernel")

    return store.get(f"kernel-{target.name}", {"tree": tree.id, "image": image, **settings}, make)


def _image_for(target: Target, config: Config) -> str:
    """QEMU enters a vmlinux only through PVH, which passes by the code that does KASLR."""
    is_enough = config.get("CONFIG_PVH") == "y" and config.get("CONFIG_RANDOMIZE_BASE") != "y"
    if target.image != "vmlinux" or is_enough:
        return target.image
    return architecture(target.abi.registers).packed_image or target.image


def _compiler_choice(abi: Abi) -> tuple[list[str], str]:
    """Kbuild's variables for CC and LLVM in the environment, and that compiler's version."""
    llvm, chosen = os.environ.get("LLVM", ""), shlex.split(os.environ.get("CC", ""))
    variables = [f"LLVM={llvm}"] if llvm else [f"CROSS_COMPILE={abi.prefix}"]
    # `ccache gcc` means the target's gcc, whatever the host is.
    compiler = shlex.join(f"{abi.prefix}gcc" if word in ("gcc", "cc") else word for word in chosen)
    if compiler:
        return [*variables, f"CC={compiler}"], tool_version(compiler)
    if llvm:
        clang = f"{llvm}clang" if llvm.endswith("/") else f"clang{llvm.removeprefix('1')}"
        return variables, tool_version(clang)
    return variables, ""
