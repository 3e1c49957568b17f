# SPDX-License-Identifier: GPL-2.0-only
"""perfproof pin."""

import subprocess
import sys

import pytest

from harness.core.errors import HostError, InputError
from harness.inputs.sources import fetch, load_pin

LISTED = ("10.2.2+ds", "11.1.3+ds", "11.1.9+ds", "11.1.10+ds", "11.1.11~rc1+ds", "12.0.0+ds")


def test_the_command_moves_one_pin_and_nothing_else(store, mirror):
    def text(version):
        return f"# A remark on 11.1.4.\n{mirror.entry(version)}\n{mirror.entry('11.1.4', 'other')}"

    mirror.publish(*LISTED)
    mirror.pins.write_text(text("11.1.4+ds"))
    argv = [sys.executable, "-m", "harness", "pin", "qemu"]
    assert "from 11.1.4 to 11.1.10" in subprocess.check_output(argv, text=True)
    assert mirror.pins.read_text() == text("11.1.10+ds")
    assert fetch(store, load_pin("qemu")).read_bytes() == mirror.tarball("11.1.10+ds")
    assert "qemu 11.1.10 is pinned already" in subprocess.check_output(argv, text=True)


@pytest.mark.parametrize("version", ["10.2.2", "11.1.3", "12.0.0"])
def test_a_named_release_may_be_older_or_of_another_series(cli, mirror, version):
    mirror.publish(*LISTED)
    cli("pin", "qemu", version)
    assert mirror.pins.read_text() == mirror.entry(f"{version}+ds")


def test_a_file_without_a_snapshot_and_with_one_hash_for_both_origins(cli, mirror):
    def text(version):
        lines = mirror.entry(version).splitlines(keepends=True)
        kept = "".join(line for line in lines if "snapshot:" not in line and "sums:" not in line)
        return f"{kept}    sha256: {mirror.hash(version)}\n"

    mirror.publish("11.1.5")
    mirror.pins.write_text(text("11.1.4"))
    cli("pin", "qemu")
    assert mirror.pins.read_text() == text("11.1.5")


def assert_refused(cli, mirror, kind, reason, *arguments):
    before = mirror.pins.read_text()
    with pytest.raises(kind, match=reason):
        cli("pin", *arguments)
    assert mirror.pins.read_text() == before


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["gcc"], "there is no source 'gcc'; choose from: qemu"),
        (["qemu", "11.2.0-rc1"], "'11.2.0-rc1' is not a stable release"),
        (["qemu", "11.1.7"], "does not have qemu 11.1.7; it has: 11.1.3, 12.0.0$"),
        (["qemu"], "does not have qemu 11.1.4 or a later release of its series"),
    ],
)
def test_bad_arguments(cli, mirror, arguments, reason):
    mirror.publish("11.1.3+ds", "12.0.0+ds")
    assert_refused(cli, mirror, InputError, reason, *arguments)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("/file/", "/by-date/", r"sources.yaml:7: .*ends in /file/SHA1"),
        ("v11.x/qemu-11.1.4", "latest", "does not hold the version"),
        ("    checksums:", f"    sha256: {'1' * 64}\n    checksums:", "Debian repacks"),
        ('version: "', 'version: &anchor "', "write it plainly"),
    ],
)
def test_an_entry_that_cannot_be_moved(cli, mirror, old, new, reason):
    mirror.publish("11.1.5+ds")
    mirror.pins.write_text(mirror.pins.read_text().replace(old, new))
    assert_refused(cli, mirror, InputError, reason, "qemu")


def test_nothing_unverified_is_pinned(cli, mirror):
    mirror.publish("11.1.5+ds", signers=("stranger",))
    assert_refused(cli, mirror, HostError, "no good signature", "qemu")
    mirror.publish("11.1.5+ds")
    mirror.write(mirror.path("11.1.5+ds"), b"tampered")
    assert_refused(cli, mirror, HostError, "has the hash", "qemu")
