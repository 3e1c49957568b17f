# SPDX-License-Identifier: GPL-2.0-only
"""A Debian mirror on loopback, with keys of its own, and a sources.yaml that points only at it."""

import hashlib
import io
import lzma
import shutil
import subprocess
import tarfile

import pytest

from harness.inputs.targets.packages import ensure_packages


@pytest.fixture(scope="session")
def gpg(tmp_path_factory):
    """Has the keys `archive`, which the host trusts, and `stranger`."""
    ensure_packages(["gpg", "gpg-agent", "gpgv"])
    home = tmp_path_factory.mktemp("gpg")

    def run(*arguments, stdin=b""):
        argv = ["gpg", "--batch", "--quiet", "--homedir", home, "--passphrase", "", *arguments]
        return subprocess.run(argv, input=stdin, check=True, capture_output=True).stdout

    try:
        for name in ("archive", "stranger"):
            run("--quick-generate-key", name, "ed25519")
        yield run
    finally:
        subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=True)


class Mirror:
    def __init__(self, root, url, gpg, pins):
        self.root, self.url, self._gpg, self.pins = root, url, gpg, pins

    @staticmethod
    def path(version, name="qemu"):
        return f"pool/main/{name[0]}/{name}/{name}_{version}.orig.tar.xz"

    @staticmethod
    def tarball(version):
        """It holds the one file VERSION."""
        packed, member = io.BytesIO(), tarfile.TarInfo("top/VERSION")
        member.size = len(version)
        with tarfile.open(fileobj=packed, mode="w:xz", preset=0) as archive:
            archive.addfile(member, io.BytesIO(version.encode()))
        return packed.getvalue()

    def hash(self, version, algorithm="sha256"):
        return hashlib.new(algorithm, self.tarball(version)).hexdigest()

    def write(self, path, content):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(content)

    def index(self, versions, name="qemu"):
        stanzas = []
        for version in versions:
            folder, _, file = self.path(version, name).rpartition("/")
            self.write(f"{folder}/{file}", self.tarball(version))
            stanzas.append(
                f"Package: {name}\nChecksums-Sha256:\n {'0' * 64} 1 {name}_{version}-1.dsc\n"
                f" {self.hash(version)} 1 {file}\n {'0' * 64} 1 {file}.asc\nDirectory: {folder}\n"
            )
        return lzma.compress("\n".join(stanzas).encode(), preset=0)

    def publish(self, *versions, name="qemu", suite="unstable", signers=("archive",)):
        index = self.index(versions, name)
        self.write(f"dists/{suite}/main/source/Sources.xz", index)
        keys = [f"--local-user=={signer}" for signer in signers]
        signed = self._gpg(*keys, "--clearsign", stdin=self.release(index))
        self.write(f"dists/{suite}/InRelease", signed)

    @staticmethod
    def release(index):
        sha256 = hashlib.sha256(index).hexdigest()
        return f"SHA256:\n {sha256} {len(index)} main/source/Sources.xz\n".encode()

    def entry(self, version, name="qemu"):
        """What sources.yaml says to pin this release."""
        upstream = f"{self.url}/v{version.partition('.')[0]}.x"
        return (
            f"{name}:\n"
            f'  version: "{version.partition("+")[0]}"  # beside a value\n'
            f"  debian:\n    path: {self.path(version, name)}\n    sha256: {self.hash(version)}\n"
            f"  # Between keys, with a ü.\n"
            f"  snapshot: {{url: '{self.url}/file/{self.hash(version, 'sha1')}'}}\n"
            f"  upstream:\n    url: {upstream}/{name}-{version.partition('+')[0]}.tar.xz\n"
            f"    checksums: {upstream}/sums\n"
        )

    def pin(self, version, name="qemu"):
        self.pins.write_text(self.entry(version, name))

    def empty(self):
        for child in self.root.iterdir():
            shutil.rmtree(child)


@pytest.fixture
def mirror(site, gpg, tmp_path, monkeypatch):
    """The only one that apt knows. It starts empty, and QEMU 11.1.4 is pinned."""
    root, url = site
    (tmp_path / "bin").mkdir()
    for name, answer in {"apt-get": f"{url}/ stable", "apt-config": ""}.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\necho {answer}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    (tmp_path / "keyring.gpg").write_bytes(gpg("--export", "=archive"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    monkeypatch.setenv("PERFPROOF_DEBIAN_KEYRING", str(tmp_path / "keyring.gpg"))
    monkeypatch.setenv("PERFPROOF_PATH", str(tmp_path))
    for name in ("QEMU", "LINUX", "BINUTILS"):
        monkeypatch.delenv(f"PERFPROOF_{name}_TARBALL", raising=False)
    made = Mirror(root, url, gpg, tmp_path / "sources.yaml")
    made.pin("11.1.4+ds")
    return made
