# SPDX-License-Identifier: GPL-2.0-only
"""Objects that a crash or a full disk has cut short. make would take them for finished ones."""

import os
import struct
from pathlib import Path

# By the ELF class: e_shoff, e_shentsize and e_shnum. The section headers end the file.
_HEADERS = {1: struct.Struct("<32xI10xHH"), 2: struct.Struct("<40xQ10xHH")}


def remove_cut_objects(work_tree: Path) -> None:
    for objects in work_tree.glob(".build*/"):
        for folder, _, names in os.walk(objects):
            for path in (Path(folder, name) for name in names):
                if not path.is_symlink() and _is_cut(path):
                    path.unlink()


def _is_cut(path: Path) -> bool:
    status = path.stat()
    if not (path.suffix in (".o", ".a") or status.st_mode & 0o100):
        return False
    with path.open("rb") as file:
        start = file.read(64)
    if not start.startswith(b"\x7fELF"):
        # Some file systems keep the length of a file whose content never reached the disk.
        return not start.strip(b"\0")
    if len(start) < 52 or not (header := _HEADERS.get(start[4])):
        return True
    offset, size, count = header.unpack_from(start.ljust(64, b"\0"))
    is_little_endian = start[5] == 1
    return is_little_endian and bool(status.st_size < offset + size * count)
