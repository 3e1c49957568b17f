# SPDX-License-Identifier: GPL-2.0-only
"""A change to any input changes the keys of what is made from it, and no others."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from harness.core.paths import PROJECT_DATA

PARTS = ("harness", "images", "kconfigs", "patches", "targets", "tests/kernel")
KERNEL, IMAGE = {"kernel-arm64", "snapshot"}, {"image", "snapshot"}
REMARK = (b"\n", b"\n# a remark\n")
# A file, an edit to it, and the outputs that depend on that.
EDITS = {
    "patches/linux/arm64-compat-regs/change.patch": ((b"\n+\t", b"\n+ "), KERNEL),
    "patches/qemu/0001-*.patch": ((b"\n+ ", b"\n+\t"), {"qemu-aarch64", "snapshot"}),
    "kconfigs/base.config": ((b"NR_CPUS=4", b"NR_CPUS=5"), KERNEL),
    "images/system/busybox.config": ((b"AWK=y", b"AWK=n"), IMAGE | {"busybox-arm64"}),
    "images/system/init.c": ((b"2000", b"2001"), IMAGE | {"program-init"}),
    "images/system/rootfs/etc/passwd": ((b"root", b"toor"), IMAGE),
    "targets/arm64.yaml": ((b"cortex-a72", b"cortex-a57"), {"snapshot"}),
    "harness/build/kernel.py": (REMARK, KERNEL),
    "harness/build/configure.py": (REMARK, KERNEL),
    "harness/build/perf.py": (REMARK, IMAGE | {"perf-arm64", "perf-arm32"}),
    "harness/build/qemu.py": (REMARK, {"qemu-aarch64", "snapshot"}),
    "harness/build/userland.py": (REMARK, IMAGE | {"busybox-arm64", "dropbear-arm64"}),
    "harness/build/image.py": (REMARK, IMAGE),
    "harness/vm/snapshot.py": (REMARK, {"snapshot"}),
}


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    for part in PARTS:
        shutil.copytree(PROJECT_DATA / part, folder / part)
    for name in ("packages.yaml", "sources.yaml"):
        shutil.copy(PROJECT_DATA / name, folder)
    return folder


@pytest.fixture(scope="module")
def keys(checkout, inputs):
    def read(*fragments):
        argv = [sys.executable, inputs / "print_keys.py", *fragments]
        environment = {**os.environ, "PYTHONPATH": str(checkout)}
        return json.loads(subprocess.check_output(argv, env=environment, cwd=checkout))

    return read


def changed(before, after):
    assert before.keys() == after.keys()
    return {name for name in before if before[name] != after[name]}


@pytest.fixture(scope="module")
def unedited(keys):
    first = keys()
    assert keys() == first
    return first


@pytest.mark.parametrize("name", EDITS)
def test_an_edit(checkout, keys, unedited, name):
    (path,), ((old, new), outputs) = checkout.glob(name), EDITS[name]
    # Putting a file back touches it too, which only the shortcut minds.
    before = unedited | keys("--shortcut")
    content, times = path.read_bytes(), path.stat()
    assert old in content
    try:
        path.write_bytes(content.replace(old, new, 1))
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
        assert changed(before, keys()) == outputs | {"shortcut"}
    finally:
        path.write_bytes(content)


def test_a_users_fragment(keys, tmp_path):
    (fragment := tmp_path / "fragment").write_text("CONFIG_A=y\n")
    before = keys(fragment)
    fragment.write_text("CONFIG_B=y\n")
    assert changed(before, keys(fragment)) == KERNEL | {"shortcut"}


def test_another_compiler(keys, tmp_path, monkeypatch):
    name, before = "aarch64-linux-gnu-gcc", keys()
    # One script answers both questions that are put to a compiler before a build.
    (tmp_path / name).write_text("#!/bin/sh\necho /another/compiler\n")
    (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    found = changed(before, keys())
    assert found >= KERNEL | IMAGE | {"perf-arm64", "busybox-arm64", "program-init", "shortcut"}
    assert not found & {"qemu-aarch64", "perf-arm32"}
