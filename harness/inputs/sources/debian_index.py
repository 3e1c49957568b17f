# SPDX-License-Identifier: GPL-2.0-only
"""The files on a Debian mirror, by its signed index."""

import lzma
import os
import re
import tempfile
from pathlib import Path

from harness.core.errors import HostError, InputError
from harness.core.process import capture
from harness.core.progress import say
from harness.core.store import Store, file_digest
from harness.inputs.sources.network import NotThere, download, download_small
from harness.inputs.targets.packages import ensure_packages

# By role and not by code name, so that the list outlives Debian's releases.
_SUITES = ("stable-backports", "unstable", "testing", "stable", "oldstable", "experimental")
_INDEX = "main/source/Sources.xz"
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_KEYRING_VARIABLE = "PERFPROOF_DEBIAN_KEYRING"


def listed_files(store: Store, mirror: str, package: str) -> dict[str, str]:
    """The SHA-256 of each file of a source package, by its path below the mirror.

    A suite that cannot be verified is reported and left out. It is an error if none is left.
    """
    ensure_packages(["gpgv"])
    keyring = _keyring()
    indexes, problems = [], []
    for suite in _SUITES:
        try:
            indexes.append(_verified_index(store, mirror, suite, _INDEX, keyring))
        except NotThere:
            continue
        except HostError as error:
            say(f"leaving out the suite {suite}: {error}")
            problems.append(str(error))
    if not indexes:
        raise HostError("; ".join(problems) or f"{mirror} has no index of source packages")
    return {path: sha256 for index in indexes for path, sha256 in _files(index, package).items()}


def binary_packages(store: Store, mirror: str, suite: str, arch: str) -> list[str]:
    """The index's paragraph on each."""
    ensure_packages(["gpgv"])
    index = f"main/binary-{arch}/Packages.xz"
    return _paragraphs(_verified_index(store, mirror, suite, index, _keyring()))


def _keyring() -> Path:
    if named := os.environ.get(_KEYRING_VARIABLE):
        if not (keyring := Path(named).expanduser().resolve()).is_file():
            raise InputError(f"{_KEYRING_VARIABLE} names {named}, which is not a file")
        return keyring
    ensure_packages(["debian-archive-keyring"])
    return Path(_KEYRING)


def _verified_index(store: Store, mirror: str, suite: str, index: str, keyring: Path) -> Path:
    suite_url = f"{mirror.rstrip('/')}/dists/{suite}"
    release = _signed_text(f"{suite_url}/InRelease", keyring)
    line = re.search(rf"^ ([0-9a-f]{{64}}) +\d+ {re.escape(index)}$", release, re.M)
    if not line:
        raise HostError(f"{suite_url}/InRelease gives no SHA-256 for {index}")
    url, signed = f"{suite_url}/{index}", line[1]

    def make(entry: Path) -> None:
        title = f"fetch the index of Debian's {suite}"
        download(url, entry / "index.xz", title, through_apt_proxy=True)
        if (found := file_digest(entry / "index.xz")) != signed:
            raise HostError(f"{url} has the hash {found}, not the signed {signed}")

    return store.get("debian-index", {"index": index, "sha256": signed}, make) / "index.xz"


def _signed_text(url: str, keyring: Path) -> str:
    """Only what the signature covers, as gpgv gives it back."""
    signed = download_small(url, through_apt_proxy=True)
    with tempfile.TemporaryDirectory() as home:
        output = Path(home, "Release")
        options = ["--homedir", home, "--keyring", str(keyring), "--status-fd", "1"]
        done = capture(["gpgv", *options, "--output", output, "-"], stdin=signed, check=False)
        text = output.read_text(errors="replace") if output.exists() else ""
    status = re.findall(r"^\[GNUPG:\] (\w+)", done.stdout.decode(errors="replace"), re.M)
    # Debian signs with the keys of two releases, and an older host knows just one of them.
    # gpgv then exits with an error, so its status lines decide, as they do for apt.
    is_sound = status.count("PLAINTEXT") == 1 and not {"BADSIG", "ERROR"} & set(status)
    if not (is_sound and "GOODSIG" in status):
        advice = f"; update it, or name another in {_KEYRING_VARIABLE}"
        raise HostError(
            f"{url} has no good signature by a key in {keyring}"
            f"{advice if is_sound and 'NO_PUBKEY' in status else ''}"
        )
    return text


def _paragraphs(index: Path) -> list[str]:
    try:
        return lzma.decompress(index.read_bytes()).decode(errors="replace").split("\n\n")
    except lzma.LZMAError as error:
        raise HostError(f"cannot unpack the index {index}: {error}") from error


def _files(index: Path, package: str) -> dict[str, str]:
    files = {}
    for stanza in _paragraphs(index):
        if f"\nPackage: {package}\n" in f"\n{stanza}" and (
            folder := re.search(r"^Directory: (\S+)$", stanza, re.M)
        ):
            for sha256, name in re.findall(r"^ ([0-9a-f]{64}) +\d+ (\S+)$", stanza, re.M):
                files[f"{folder[1]}/{name}"] = sha256
    return files
