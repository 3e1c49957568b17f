# SPDX-License-Identifier: GPL-2.0-only
"""The bytes of a patch file, however it was packed and saved, within the limits."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable
from pathlib import Path

from harness.core.errors import InputError

MAX_BYTES = 64 << 20
MAX_PATCHES = 2000

_UNPACKERS: dict[bytes, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    b"\x1f\x8b": lambda packed: gzip.GzipFile(fileobj=packed),
    b"\xfd7zXZ": lzma.LZMAFile,
    **{b"BZh%d" % level: bz2.BZ2File for level in range(1, 10)},
}


class Allowance:
    """What is left of the limits, which hold for all of a command's patches together."""

    def __init__(self) -> None:
        self.bytes = MAX_BYTES
        self.patches = MAX_PATCHES

    def take_patches(self, count: int, path: Path) -> None:
        self.require_room(count, path)
        self.patches -= count

    def require_room(self, count: int, path: Path) -> None:
        if count > self.patches:
            raise InputError(f"{path}: refusing more than {MAX_PATCHES:,} patches")

    def read(self, path: Path) -> bytes:
        try:
            with path.open("rb") as file:
                data = file.read(self.bytes + 1)
            for magic, unpacker in _UNPACKERS.items():
                if data.startswith(magic) and len(data) <= self.bytes:
                    data = unpacker(io.BytesIO(data)).read(self.bytes + 1)
                    break
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"cannot read {path}: {reason}") from error
        self.bytes -= len(data)
        if self.bytes < 0:
            raise InputError(f"{path}: refusing more than {MAX_BYTES >> 20} MiB of patches")
        return as_unix_text(data)


def as_unix_text(data: bytes) -> bytes:
    """Not decoded, since a diff has the encoding of each file that it changes."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", errors="replace").encode()
    data = data.removeprefix(codecs.BOM_UTF8)
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    # A CR on the changed lines alone belongs to the file that is changed.
    if b"\r" in data and re.search(rb"\A.*\r$|^(diff --git|\+\+\+|@@) .*\r$", data, re.M):
        data = data.replace(b"\r\n", b"\n").removesuffix(b"\r")
    return data if data.endswith(b"\n") else data + b"\n"
