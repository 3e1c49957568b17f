# SPDX-License-Identifier: GPL-2.0-only
"""A kernel that is already built: what kind of file it is, for which machine, and its release."""

import contextlib
import mmap
import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from elftools.elf.segments import NoteSegment

from harness.core.elf import reading_elf
from harness.core.errors import InputError, refusing
from harness.core.textfile import unpacked

Form = Literal["bzImage", "Image", "ELF"]

_BANNER = re.compile(rb"Linux version (\d[!-~]*) \(")
_LARGEST = 2 << 30
_XEN_ELFNOTE_PHYS32_ENTRY = "18"
_OTHER_FILES = {
    b"!<arch>\ndebian": "a Debian package; unpack it with `dpkg-deb -x`, and name its vmlinuz",
    b"\xed\xab\xee\xdb": "an RPM package; unpack it, and name its vmlinuz",
    b"\x02\x21\x4c\x18": "packed with lz4; unpack it first",
    b"\x89LZO": "packed with lzop; unpack it first",
    b"\x27\x05\x19\x56": "a U-Boot image; name the Image that it was made from",
    b"PK\x03\x04": "a zip file; unpack it first",
    b"070701": "an initramfs, not a kernel",
}


@dataclass(frozen=True)
class KernelImage:
    form: Form
    # ELF's name for the architecture.
    machine: str
    release: str
    # Without the packing that QEMU cannot take off.
    content: bytes
    # For an ELF file: QEMU can enter it as it is.
    has_pvh_entry: bool = False

    @property
    def version(self) -> str:
        return stable_version(self.release, self.content)


def stable_version(release: str, banner: bytes) -> str:
    """Debian 12 calls every 6.1.y "6.1.0-N", and names the real one only in its banner."""
    if series := re.match(r"(\d+\.\d+\.)0-", release):
        pattern = rf"#\d+ [ -~]*Debian ({re.escape(series[1])}\d+)-"
        if named := re.search(pattern.encode(), banner):
            return named[1].decode()
    return release


def read_kernel_image(path: Path) -> KernelImage:
    data = unpacked(path, limit=_LARGEST)
    if wrapped := _linux_section(path, data):
        data = unpacked(path, wrapped, _LARGEST)
    if data[:2] == b"MZ" and data[4:8] == b"zimg" and len(data) > 64:
        start, size = struct.unpack_from("<II", data, 8)
        data = unpacked(path, data[start : start + size], _LARGEST)
    if data[0x202:0x206] == b"HdrS" and len(data) > 0x400:
        return _bzimage(path, data)
    if data[56:60] in (b"ARM\x64", b"RSC\x05"):
        machine = "EM_AARCH64" if data[56:59] == b"ARM" else "EM_RISCV"
        return KernelImage("Image", machine, _release(path, data), data)
    if data[:4] == b"\x7fELF":
        return _elf(path, data)
    known = (text for magic, text in _OTHER_FILES.items() if data.startswith(magic))
    what = next(
        known, "a tar archive; unpack it, and name its vmlinuz" * (data[257:262] == b"ustar")
    )
    raise InputError(
        f"--kernel-image: {path} is {what or 'not a bzImage, an arm64 Image or an ELF file'}"
    )


def release_of(path: Path, name: Path | None = None) -> str:
    """Of a kernel that is not packed, such as a vmlinux. NAME is the file that it came out of."""
    with (
        contextlib.suppress(ValueError),
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        return _release(name or path, data)
    raise InputError(f"{name or path} is empty")


def _linux_section(path: Path, data: bytes) -> bytes:
    """A unified kernel image is a PE file that has the kernel in this section."""
    start = int.from_bytes(data[0x3C:0x40], "little")
    if not (data[:2] == b"MZ" and data.startswith(b"PE\0\0", start)):
        return b""
    with refusing(f"--kernel-image: {path} is cut short", struct.error):
        count, optional_size = struct.unpack_from("<H12xH", data, start + 6)
        for entry in range(start + 24 + optional_size, len(data), 40)[:count]:
            name, size, stored, offset = struct.unpack_from("<8sI4xII", data, entry)
            if name == b".linux\0\0":
                return bytes(struct.unpack_from(f"{min(size, stored)}s", data, offset)[0])
    return b""


def _bzimage(path: Path, data: bytes) -> KernelImage:
    """The fields are those of Documentation/arch/x86/boot.rst."""
    setup_sectors, paragraphs = struct.unpack_from("<BxxI", data, 0x1F1)
    if len(data) + 16 <= (setup_sectors + 1) * 512 + paragraphs * 16:
        raise InputError(f"--kernel-image: {path} is cut short")
    (version,) = struct.unpack_from("<H", data, 0x20E)
    release = _release(path, b"Linux version " + data[0x200 + version :][:200])
    return KernelImage("bzImage", "EM_X86_64" if data[0x236] & 1 else "EM_386", release, data)


def _elf(path: Path, data: bytes) -> KernelImage:
    with reading_elf(path, data) as elf:
        machine = elf["e_machine"]
        segments = [segment for segment in elf.iter_segments() if isinstance(segment, NoteSegment)]
        notes = {
            (n["n_name"], str(n["n_type"])) for segment in segments for n in segment.iter_notes()
        }
    has_pvh_entry = ("Xen", _XEN_ELFNOTE_PHYS32_ENTRY) in notes
    return KernelImage("ELF", machine, _release(path, data), data, has_pvh_entry)


def _release(path: Path, data: bytes | mmap.mmap) -> str:
    if not (banner := _BANNER.search(data)):
        raise InputError(f"{path} is not a Linux kernel: it does not name its version")
    return banner[1].decode()
