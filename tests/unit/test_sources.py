# SPDX-License-Identifier: GPL-2.0-only
"""Every origin of a tarball, on a local server."""

import hashlib
import re
import subprocess
from dataclasses import replace

import pytest

from harness.core.errors import HostError, InputError
from harness.inputs import sources
from harness.inputs.sources import Source, fetch, load_source
from harness.inputs.targets.packages import ensure_packages

DEBIAN, UPSTREAM = b"repacked by Debian", b"as released"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture
def source(site, monkeypatch):
    root, url = site
    monkeypatch.setattr(sources, "debian_mirrors", lambda: [url])
    (root / "demo-1.tar").write_bytes(UPSTREAM)
    (root / "sums").write_text(f"{'0' * 64}  demo-1.tar.gz\n{sha256(UPSTREAM)}  demo-1.tar\n")
    return Source(
        "demo", "1", "demo.orig", sha256(DEBIAN), f"{url}/demo-1.tar", checksums=f"{url}/sums"
    )


def test_the_mirror_comes_first_and_then_the_cache(store, site, source):
    (site[0] / "demo.orig").write_bytes(DEBIAN)
    assert fetch(store, source).read_bytes() == DEBIAN
    (site[0] / "demo.orig").unlink()
    assert fetch(store, source).read_bytes() == DEBIAN


@pytest.mark.parametrize("on_mirror", [None, b"tampered"])
def test_upstream_is_next_with_its_own_hash(store, site, source, on_mirror):
    if on_mirror:
        (site[0] / "demo.orig").write_bytes(on_mirror)
    assert fetch(store, source).read_bytes() == UPSTREAM


@pytest.mark.parametrize(
    ("archived", "taken"), [(DEBIAN, DEBIAN), (b"tampered", UPSTREAM), (None, UPSTREAM)]
)
def test_the_snapshot_archive_comes_before_upstream(store, site, source, archived, taken):
    name = f"file/{hashlib.sha1(DEBIAN).hexdigest()}"
    (site[0] / "file").mkdir()
    if archived:
        (site[0] / name).write_bytes(archived)
    assert fetch(store, replace(source, snapshot=f"{site[1]}/{name}")).read_bytes() == taken


def test_a_snapshot_address_changes_no_key(source):
    assert replace(source, snapshot="elsewhere").pin == source.pin


@pytest.mark.parametrize("name", ["linux", "qemu", "binutils", "busybox", "dropbear"])
def test_every_pin_has_a_snapshot_address(name):
    address = load_source(name).snapshot
    assert re.fullmatch(r"https://snapshot\.debian\.org/file/[0-9a-f]{40}", address)


def test_a_bad_hash_never_enters_the_cache(store, site, source):
    (site[0] / "demo-1.tar").write_bytes(b"tampered")
    with pytest.raises(HostError, match=f"has the hash {sha256(b'tampered')}"):
        fetch(store, source)
    assert not list((store.root / "store").iterdir())


def test_a_broken_download_never_enters_the_cache(store, site, source):
    (site[0] / "cut").write_bytes(UPSTREAM)
    with pytest.raises(HostError, match="broke off after 3 of 11 bytes"):
        fetch(store, replace(source, url=f"{site[1]}/cut"))
    assert not list((store.root / "store").iterdir())


@pytest.mark.parametrize("content", [DEBIAN, UPSTREAM, b"neither"])
def test_a_named_file_must_be_one_of_the_two(store, source, tmp_path, monkeypatch, content):
    (tmp_path / "mine").write_bytes(content)
    monkeypatch.setenv("PERFPROOF_DEMO_TARBALL", str(tmp_path / "mine"))
    if content == b"neither":
        with pytest.raises(InputError, match="is not Debian's tarball"):
            fetch(store, source)
    else:
        assert fetch(store, source).read_bytes() == content


def test_a_signature_must_be_good_and_by_the_pinned_key(store, site, source, tmp_path_factory):
    ensure_packages(["gpg", "gpg-agent"])
    root, url = site
    home = tmp_path_factory.mktemp("gpg")

    def gpg(*arguments):
        argv = ["gpg", "--batch", "--quiet", "--homedir", home, "--passphrase", "", *arguments]
        return subprocess.run(argv, check=True, capture_output=True).stdout

    try:
        gpg("--quick-generate-key", "test key", "ed25519")
        gpg("--detach-sign", root / "demo-1.tar")
        (root / "key").write_bytes(gpg("--export"))
        fingerprint = gpg("--list-keys", "--with-colons").decode().split("fpr:")[1].strip(":")[:40]
    finally:
        subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=True)
    signed = replace(source, checksums="", signature=f"{source.url}.sig", key=f"{url}/key")

    with pytest.raises(HostError, match="no good signature"):
        fetch(store, replace(signed, fingerprint="0" * 40))
    (root / "demo-1.tar").write_bytes(b"tampered")
    with pytest.raises(HostError, match="no good signature"):
        fetch(store, replace(signed, fingerprint=fingerprint))
    (root / "demo-1.tar").write_bytes(UPSTREAM)
    assert fetch(store, replace(signed, fingerprint=fingerprint)).read_bytes() == UPSTREAM
