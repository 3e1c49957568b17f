# SPDX-License-Identifier: GPL-2.0-only
"""Debian's own kernel packages, for the tests that boot a kernel which we did not build."""

import email
import re
import subprocess

import pytest

from harness.core.store import Store, file_digest
from harness.inputs.sources.debian_index import binary_packages
from harness.inputs.sources.network import debian_mirrors, download
from harness.inputs.targets.packages import ensure_packages

_PARTS = re.compile(r"linux-(?:image|binary|modules|base)-\d[^\s,]*")


def unpack_debian_kernel(series, flavour):
    """The newest of the series, since a mirror drops the others. Its signed index vouches."""
    store, mirror = Store(), debian_mirrors()[0].rstrip("/")
    suite = {"6.1": "bookworm", "6.12": "trixie"}.get(series, "trixie-backports")
    paragraphs = binary_packages(store, mirror, suite, flavour.rpartition("-")[2])
    listed = (email.message_from_string(p) for p in paragraphs if p.startswith("Package: linux-"))
    packages = {package["Package"]: package for package in listed}
    pattern = re.compile(rf"linux-image-{re.escape(series)}\.(?:0-)?(\d+)(?:\+deb\d+)?-{flavour}")
    found = list(filter(None, map(pattern.fullmatch, packages)))
    assert found, f"{suite} no longer has Linux {series} for {flavour}"
    names = [max(found, key=lambda name: int(name[1]))[0]]
    for name in names:
        names += sorted(
            {*_PARTS.findall(packages[name].get("Depends", ""))} & {*packages} - {*names}
        )
    files = {packages[name]["Filename"]: packages[name]["SHA256"] for name in names}

    def make(entry):
        ensure_packages(["dpkg"])
        for path, sha256 in files.items():
            download(f"{mirror}/{path}", entry / "deb", f"fetch {path}", through_apt_proxy=True)
            assert file_digest(entry / "deb") == sha256
            subprocess.run(["dpkg-deb", "-x", entry / "deb", entry / "root"], check=True)
            (entry / "deb").unlink()

    root = store.get("debian-kernel", files, make) / "root"
    return next(path for path in sorted(root.rglob("vmlinuz*")) if path.is_file()), root


@pytest.fixture(scope="session")
def debian_kernel():
    """debian_kernel("6.12", "cloud-amd64") gives the image and the unpacked packages."""
    return unpack_debian_kernel
