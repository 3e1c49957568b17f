# SPDX-License-Identifier: GPL-2.0-only
"""Fresh SSH keys for one guest, in the forms in which its init and paramiko take them."""

import base64
import io
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from harness.core import cpio

if TYPE_CHECKING:
    import paramiko

_KIND = b"ssh-ed25519"


@dataclass(frozen=True)
class Keys:
    client: "paramiko.PKey"
    host: "paramiko.PKey"
    # To append to the initramfs, for a guest whose SSH port is not ours to write to.
    archive: bytes


class Secrets:
    """They can be sent to the guest before paramiko, which is slow to import, is needed."""

    def __init__(self) -> None:
        self._client, self._host = Ed25519PrivateKey.generate(), Ed25519PrivateKey.generate()
        host = self._host.private_bytes_raw() + self._host.public_key().public_bytes_raw()
        client = base64.b64encode(_typed(self._client.public_key().public_bytes_raw()))
        # As images/system/init.c lists them.
        self._files = {
            "run/seed": os.urandom(32),
            "run/host-key": _typed(host),
            "root/.ssh/authorized_keys": b"%s %s\n" % (_KIND, client),
        }

    def for_init(self) -> bytes:
        return b"".join(self._files.values())

    def as_keys(self) -> Keys:
        members = [cpio.file(name, content, 0o600) for name, content in self._files.items()]
        archive = cpio.archive([cpio.folder("root/.ssh", 0o700), *members])
        return Keys(_for_paramiko(self._client), _for_paramiko(self._host), archive)


def _typed(key: bytes) -> bytes:
    """Two SSH strings, which is both SSH's form of a public key and Dropbear's of a private one."""
    return b"".join(len(part).to_bytes(4, "big") + part for part in (_KIND, key))


def _for_paramiko(key: Ed25519PrivateKey) -> "paramiko.PKey":
    import paramiko
    from cryptography.hazmat.primitives import serialization

    text = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.OpenSSH,
        serialization.NoEncryption(),
    )
    return paramiko.Ed25519Key(file_obj=io.StringIO(text.decode()))
