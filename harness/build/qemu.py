# SPDX-License-Identifier: GPL-2.0-only
"""QEMU, with the project's series and only the machine that a target needs."""

import shutil
import sys
from pathlib import Path

from harness.build.runner import recipe
from harness.build.toolchain import toolchain_identity
from harness.build.tree import SourceTree, pinned_tree
from harness.core.paths import PROJECT_DATA
from harness.core.process import cores
from harness.core.store import Store, digest
from harness.inputs.patches import read_patches
from harness.inputs.targets import Target, load_target

SERIES = PROJECT_DATA / "patches/qemu"

_OPTIONS = (
    "--without-default-features --without-default-devices --disable-download --disable-debug-info"
    " --disable-install-blobs --disable-werror --disable-containers --enable-tcg --enable-plugins"
    " --enable-fdt=system --enable-trace-backends=nop --disable-qom-cast-debug"
    " --disable-stack-protector --prefix=/"
)
# Many kernels, x86's defconfig among them, have virtio only on PCI.
_HAVE_PCI = {"MICROVM", "ARM_VIRT"}


def qemu_tree(store: Store) -> SourceTree:
    patches = read_patches(SERIES) if SERIES.is_dir() else []
    return pinned_tree(store, "qemu", patches)


def build_qemu(store: Store, tree: SourceTree, target: Target) -> Path:
    """The emulator. The header for its plugins lies beside it."""
    system = target.qemu_system
    program = f"qemu-system-{system}"
    devices = _devices(target)
    settings = {"system": system, "devices": devices, "toolchain": toolchain_identity()}

    def make(entry: Path) -> None:
        # Most of QEMU is the same for all systems, so those configured together share objects.
        purpose, systems = "shared", _shipped_systems()
        if systems.get(system) != devices:
            purpose, systems = system, {system: devices}
        with (
            tree.checked_out(purpose) as source,
            recipe(store, entry, f"build QEMU for {system}", 2000) as runner,
        ):
            # It lists firmware that only some tarballs have, and that is not used.
            _write_if_changed(source / "pc-bios/meson.build", "roms = []\nkeymap_targets = []\n")
            for name, text in systems.items():
                _write_if_changed(source / f"configs/devices/{name}-softmmu/perfproof.mak", text)
            objects = source / f".build-{purpose}"
            stamp = objects / "perfproof-key"
            # The build folder runs meson from this Python, which may be another .venv by now.
            key = digest([systems, settings["toolchain"], _OPTIONS, sys.prefix])
            if not stamp.exists() or stamp.read_text() != key:
                shutil.rmtree(objects, ignore_errors=True)
                objects.mkdir()
                choice = [f"--target-list={','.join(f'{name}-softmmu' for name in systems)}"]
                choice += [f"--with-devices-{name}=perfproof" for name in systems]
                python = f"--python={sys.executable}"
                runner.run(["../configure", python, *choice, *_OPTIONS.split()], objects)
                stamp.write_text(key)
            runner.run(["ninja", f"-j{cores()}", program], objects)
            shutil.copy(objects / program, entry)
            shutil.copy(next(source.glob("include/*/qemu-plugin.h")), entry)

    inputs = {"tree": tree.id, "recipe": Path(__file__), **settings}
    return store.get(f"qemu-{system}", inputs, make) / program


def _devices(target: Target) -> str:
    pci = ["VIRTIO_PCI"] if _HAVE_PCI & set(target.qemu_devices) else []
    return "".join(f"CONFIG_{name}=y\n" for name in (*target.qemu_devices, "VIRTIO_SERIAL", *pci))


def _shipped_systems() -> dict[str, str]:
    names = sorted(path.stem for path in PROJECT_DATA.glob("targets/*.yaml"))
    return {target.qemu_system: _devices(target) for target in map(load_target, names)}


def _write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.write_text(text)
