# SPDX-License-Identifier: GPL-2.0-only
"""Fresh SSH keys for one guest, in the two forms in which its init takes them."""

import io
import os
from dataclasses import dataclass

import paramiko
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from harness.core import cpio


@dataclass(frozen=True)
class Keys:
    client: paramiko.PKey
    host: paramiko.PKey
    # To append to the initramfs of a guest that another SSH client will use.
    archive: bytes
    # To send down the SSH port, ahead of the connection.
    handover: bytes = b""


def generate_keys() -> Keys:
    host_secret = Ed25519PrivateKey.generate()
    client, host = _for_paramiko(Ed25519PrivateKey.generate()), _for_paramiko(host_secret)
    # Dropbear's format: two SSH strings, the key's type and then its seed and public half.
    host_file = paramiko.Message()
    host_file.add_string("ssh-ed25519")
    host_file.add_string(
        host_secret.private_bytes_raw() + host_secret.public_key().public_bytes_raw()
    )
    authorized = f"{client.get_name()} {client.get_base64()}\n".encode()
    files = {
        "run/seed": os.urandom(32),
        "run/host-key": host_file.asbytes(),
        "root/.ssh/authorized_keys": authorized,
    }
    members = [cpio.file(name, content, 0o600) for name, content in files.items()]
    archive = cpio.archive([cpio.folder("root/.ssh", 0o700), *members])
    return Keys(client, host, archive, b"".join(files.values()))


def _for_paramiko(key: Ed25519PrivateKey) -> paramiko.PKey:
    text = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.OpenSSH,
        serialization.NoEncryption(),
    )
    return paramiko.Ed25519Key(file_obj=io.StringIO(text.decode()))
