# SPDX-License-Identifier: GPL-2.0-only
"""A built kernel's files and a sysroot, in the forms that people keep them in."""

import gzip
import lzma
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from harness.build.ready_kernel import take_kernel
from harness.core.errors import InputError
from harness.inputs.choice import KernelChoice
from harness.inputs.kernel_image import read_kernel_image
from harness.inputs.targets import load_target
from harness.user.debugger import with_variables
from harness.user.files import files_for_guest

BANNER = "Linux version 6.0.0 (me)"
IMAGE = b"MZ".ljust(56, b"\0") + b"ARM\x64\0\0\0\0" + BANNER.encode()


def elf(path, section, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    source = f'.section {section}\n.string "{text}"\n'
    subprocess.run(["as", "-o", path], input=source, text=True, check=True)
    return path.read_bytes()


def unified(**sections):
    """A PE file, whose sections are padded to 512 bytes."""
    head = b"MZ".ljust(60, b"\0") + struct.pack("<I4s2xH12xH2x16x", 64, b"PE", len(sections), 16)
    for number, (name, content) in enumerate(sections.items(), 1):
        head += struct.pack("<8sI4xII16x", f".{name}".encode(), len(content), 512, 512 * number)
    return b"".join(part.ljust(512, b"\0") for part in (head, *sections.values()))


@pytest.fixture
def take(tmp_path, store):
    (tmp_path / "Image").write_bytes(IMAGE)
    target = load_target("arm64")
    return lambda **files: take_kernel(
        store, target, KernelChoice(image=tmp_path / "Image", **files)
    )


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_unified_image_gives_its_kernel(tmp_path, pack):
    whole = unified(osrel=b"Linux version 1 (other)", linux=pack(IMAGE), initrd=b"070701")
    (path := tmp_path / "linux.efi").write_bytes(whole)
    assert read_kernel_image(path).content == IMAGE
    path.write_bytes(whole[:1030])
    with pytest.raises(InputError, match="is cut short"):
        read_kernel_image(path)


def test_a_vmlinux_may_be_packed(take, tmp_path):
    plain = elf(tmp_path / "vmlinux", ".rodata", BANNER)
    assert take(vmlinux=tmp_path / "vmlinux").vmlinux == tmp_path / "vmlinux"
    (path := tmp_path / "vmlinux.xz").write_bytes(lzma.compress(plain))
    assert take(vmlinux=path).vmlinux.read_bytes() == plain
    for content, complaint in [
        (lzma.compress(plain.replace(b"6.0.0", b"6.0.1")), r"vmlinux\.xz is 6\.0\.1"),
        (lzma.compress(plain)[:-20], "cannot unpack"),
        (IMAGE, "is not an ELF file"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=complaint):
            take(vmlinux=path)


@pytest.mark.parametrize(
    ("form", "below"),
    [("xztar", "lib/modules"), ("gztar", "."), ("tar", "top/usr/lib/modules"), ("zip", "modules")],
)
def test_modules_may_be_in_an_archive(take, tmp_path, form, below):
    folder = tmp_path / "saved" / below / "6.0.0"
    module = elf(folder / "kernel/virtio_mmio.ko", ".modinfo", "vermagic=6.0.0 SMP")
    (folder / "config").write_text("CONFIG_MODULES=y\n")
    (folder / "build").symlink_to("/nowhere/linux")
    ready = take(modules=Path(shutil.make_archive(tmp_path / "modules", form, tmp_path / "saved")))
    assert [path.read_bytes() for path in ready.modules] == [module]
    assert (ready.entry / "config").read_text() == "CONFIG_MODULES=y\n"


def test_what_holds_no_modules_is_named(take, tmp_path):
    with pytest.raises(InputError, match=r"Image is no folder, tar archive or \.zip"):
        take(modules=tmp_path / "Image")
    elf(tmp_path / "saved/a.ko", ".modinfo", "vermagic=5.0.0")
    with pytest.raises(InputError, match=r"other\.tar/a\.ko is for 5\.0\.0"):
        take(modules=Path(shutil.make_archive(tmp_path / "other", "tar", tmp_path / "saved")))


def test_no_link_leads_out_of_a_sysroot(tmp_path):
    """Or the host's own libraries would pass for its."""
    program, root, target = Path("/bin/true"), tmp_path / "root", load_target("x86-cet")
    libraries = files_for_guest(target, [program], Path("/"))
    (root / "opt").mkdir(parents=True)
    (root / "lib").symlink_to("/opt")
    (root / "lib64").symlink_to("/usr/lib/x86_64-linux-gnu")
    with pytest.raises(InputError, match="has no /lib64/ld-linux"):
        files_for_guest(target, [program], root)
    for place, path in libraries.items():
        shutil.copy(path, root / "opt" / Path(place).name)
    found = files_for_guest(target, [program], root)
    assert found.keys() == libraries.keys()
    assert {path.parent for path in found.values()} == {program.parent, root / "opt"}


def test_gdb_asks_for_variables_unless_the_user_has_chosen(tmp_path):
    (config := tmp_path / "config").write_text("CONFIG_DEBUG_INFO=y\n")
    assert "CONFIG_DEBUG_INFO_DWARF5=y" in with_variables(KernelChoice()).kconfigs
    for choice in (
        KernelChoice(kconfigs=("CONFIG_DEBUG_INFO_DWARF4=y",)),
        KernelChoice(config=config),
        KernelChoice(image=config),
    ):
        assert with_variables(choice) == choice


@pytest.mark.parametrize(
    ("release", "build", "version"),
    [
        ("6.1.0-50-arm64", "#1 SMP Debian 6.1.176-1 (2026-07-02)", "6.1.176"),
        ("6.1.0-mine", "#1 SMP Thu Jul 2 2026", "6.1.0-mine"),
        ("6.12.117+deb13-arm64", "#1 SMP Debian 6.12.117-1", "6.12.117+deb13-arm64"),
    ],
)
def test_debian_12s_bugs_go_by_the_release_in_its_banner(tmp_path, release, build, version):
    banner = f"Linux version {release} (me) (gcc (Debian 6.1.9-14) 6.1.9) {build}"
    (tmp_path / "Image").write_bytes(IMAGE.replace(BANNER.encode(), banner.encode()))
    assert read_kernel_image(tmp_path / "Image").version == version
