# SPDX-License-Identifier: GPL-2.0-only
"""The initramfs."""

import stat
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.core import cpio
from harness.core.paths import PROJECT_DATA
from harness.core.store import Store

_ETC = PROJECT_DATA / "images/system/rootfs/etc"
_FOLDERS = ("bin", "dev", "etc", "proc", "run", "sys", "usr", "var")


def build_image(
    store: Store,
    busybox: Path,
    programs: Mapping[str, Path],
    kernel: Path,
    modules: Sequence[Path] = (),
) -> Path:
    """PROGRAMS are files in the store, by their names in /bin; one must be `init`.

    It loads MODULES in the order of their names. Those that were built with KERNEL, which is its
    entry, wait for modprobe.
    """
    built = {
        str(path.relative_to(kernel)): path
        for pattern in ("modules.dep", "modules.alias", "kernel/**/*.ko")
        for path in kernel.glob(f"lib/modules/*/{pattern}")
    }
    parents = {str(parent) for name in built for parent in Path(name).parents[:-1]}

    def make(entry: Path) -> None:
        applets = {Path(line).name for line in (busybox / "busybox.links").read_text().split()}
        members = [
            *map(cpio.folder, (*_FOLDERS, *parents)),
            cpio.folder("root", 0o700),
            *(cpio.folder(path, 0o1777) for path in ("tmp", "var/tmp")),
            cpio.Member("dev/console", stat.S_IFCHR | 0o600, device=(5, 1)),
            cpio.symlink("init", "bin/init"),
            *(cpio.symlink(path, "/bin") for path in ("sbin", "usr/bin", "usr/sbin")),
            *(cpio.symlink(f"bin/{applet}", "busybox") for applet in applets - set(files)),
            *(cpio.file(f"bin/{name}", path.read_bytes(), 0o755) for name, path in files.items()),
            *(cpio.file(f"etc/{path.name}", path.read_bytes()) for path in _ETC.iterdir()),
            *(cpio.file(f"etc/{path.name}", path.read_bytes()) for path in modules),
            *(cpio.file(name, path.read_bytes()) for name, path in built.items()),
        ]
        (entry / "initramfs.cpio").write_bytes(cpio.archive(members))

    files = {"busybox": busybox / "busybox", **programs}
    inputs = {
        # An entry's name already is the hash of its inputs.
        "files": {name: path.parent.name for name, path in files.items()},
        "etc": _ETC,
        "modules": {path.name: path for path in modules} | built,
        "recipe": [Path(__file__), Path(cpio.__file__)],
    }
    return store.get("image", inputs, make) / "initramfs.cpio"
