# SPDX-License-Identifier: GPL-2.0-only
"""A kernel that is already built, in the form that QEMU boots. Nothing is compiled."""

import contextlib
import io
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.core.archives import NoArchive, extract
from harness.core.errors import InputError, refusing
from harness.core.packed import unpacking
from harness.core.process import capture
from harness.core.store import Store, file_digest
from harness.inputs.choice import KernelChoice
from harness.inputs.kconfig import format_config, read_whole
from harness.inputs.kernel_image import KernelImage, read_kernel_image, release_of
from harness.inputs.kernel_modules import Modules, packaged_config
from harness.inputs.targets import Target, load_target, target_names
from harness.inputs.targets.packages import ensure_packages, packages_for

# The drivers for the port that SSH runs over.
_MODULES = ("virtio_pci", "virtio_mmio", "virtio_console")
_ELF = b"\x7fELF"
_NOT_IN_AN_IMAGE = (".note", ".note.gnu.build-id", ".comment")


@dataclass(frozen=True)
class ReadyKernel:
    # It has `kernel`, `config` (empty if none came with it), `modules/` and maybe `vmlinux`.
    entry: Path
    release: str
    # The release by which its known bugs go.
    version: str
    sha256: str
    # The file that `config` is a copy of.
    config_name: str
    # All that came with it, and the ELF file of --vmlinux, unpacked.
    all_modules: Modules | None
    vmlinux: Path | None

    @property
    def modules(self) -> list[Path]:
        """In the order in which to load them."""
        return sorted((self.entry / "modules").iterdir())


def take_kernel(store: Store, target: Target, choice: KernelChoice) -> ReadyKernel:
    """The user's files are copied, so a build that replaces them does not change a run."""
    path = choice.image
    assert path
    image = read_kernel_image(path)
    _require_bootable(path, image, target)
    vmlinux = _plain_vmlinux(store, choice.vmlinux) if choice.vmlinux else None
    if vmlinux and (other := release_of(vmlinux, choice.vmlinux)) != image.release:
        raise InputError(
            f"--vmlinux: {choice.vmlinux} is {other}, and the image is {image.release}"
        )
    modules = _modules_in(store, choice.modules, image) if choice.modules else _beside(path, image)
    drivers = modules.in_load_order(_MODULES) if modules else {}
    config_file = choice.config or packaged_config(path, modules, image.release)
    config = format_config(read_whole(config_file)) if config_file else ""

    def make(entry: Path) -> None:
        (entry / "config").write_text(config)
        (entry / "modules").mkdir()
        for number, (name, content) in enumerate(drivers.items()):
            (entry / f"modules/{number:02}-{name}.ko").write_bytes(content)
        (entry / ("vmlinux" if image.form == "ELF" else "kernel")).write_bytes(image.content)
        if image.has_pvh_entry:
            (entry / "kernel").symlink_to("vmlinux")
        elif image.form == "ELF":
            ensure_packages(packages_for(target))
            removed = [f"--remove-section={name}" for name in _NOT_IN_AN_IMAGE]
            objcopy = [f"{target.abi.prefix}objcopy", "--output-target=binary", *removed]
            capture([*objcopy, entry / "vmlinux", entry / "kernel"])

    inputs = {
        "image": image.content,
        "modules": drivers,
        "config": config,
        "recipe": Path(__file__),
    }
    return ReadyKernel(
        store.get(f"ready-kernel-{target.built_as}", inputs, make),
        image.release,
        image.version,
        file_digest(path),
        config_file.name if config_file else "",
        modules,
        vmlinux,
    )


def _plain_vmlinux(store: Store, path: Path) -> Path:
    """gdb and binutils read no packed file."""

    def make(entry: Path) -> None:
        with _opened(path) as plain, (entry / "vmlinux").open("xb") as copy:
            if not plain.peek().startswith(_ELF):
                raise InputError(f"--vmlinux: {path} is not an ELF file, plain or packed")
            shutil.copyfileobj(plain, copy)

    with refusing(f"cannot read {path}"), path.open("rb") as file:
        if file.read(len(_ELF)) == _ELF:
            return path.resolve()
    return store.get("vmlinux", {"file": path}, make) / "vmlinux"


def _modules_in(store: Store, path: Path, image: KernelImage) -> Modules:
    def make(entry: Path) -> None:
        with _opened(path) as plain:
            try:
                extract(path, plain, entry)
            except NoArchive:
                raise InputError(
                    f"--modules: {path} is no folder, tar archive or .zip. Unpack a package first,"
                    " as with `dpkg-deb -x`"
                ) from None

    if path.is_dir():
        return Modules(path, image.release)
    if not path.is_file():
        raise InputError(f"--modules: there is no folder or file {path}")
    return Modules(store.get("modules", {"archive": path}, make), image.release, path)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader]:
    with (
        refusing(f"cannot unpack {path}", Exception),
        path.open("rb") as file,
        unpacking(file, path) as plain,
    ):
        yield plain


def _require_bootable(path: Path, image: KernelImage, target: Target) -> None:
    if image.machine != target.abi.elf_machine:
        fitting = [n for n in target_names() if load_target(n).abi.elf_machine == image.machine]
        raise InputError(
            f"--kernel-image: {path} is a kernel for {image.machine.removeprefix('EM_').lower()},"
            f" which {target.name} cannot boot"
            + (f"; use the target {' or '.join(fitting)}" if fitting else "")
        )
    if image.form == "ELF" and target.image == "vmlinux" and not image.has_pvh_entry:
        raise InputError(
            f"--kernel-image: {path} was built without CONFIG_PVH, so QEMU cannot enter it;"
            " name its bzImage, and pass this file as --vmlinux"
        )


def _beside(path: Path, image: KernelImage) -> Modules | None:
    """Some packages keep the image among its modules."""
    folder = path.resolve().parent
    return Modules(folder, image.release) if folder.name == image.release else None
