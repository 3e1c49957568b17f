# SPDX-License-Identifier: GPL-2.0-only
"""Copying files from a guest to the current folder. No name in the guest is trusted."""

import os
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import IO

from harness.core.errors import InputError
from harness.core.files import replace_users_file
from harness.core.progress import say
from harness.core.text import printable
from harness.vm.machine import WORKING_FOLDER
from harness.vm.ssh import Ssh


def local_names(paths: Sequence[str]) -> dict[str, str]:
    """The absolute paths in the guest, by the names that they get here."""
    names: dict[str, str] = {}
    for path in paths:
        remote = os.path.normpath(os.path.join(WORKING_FOLDER, path))
        if not (path and (name := os.path.basename(remote))):
            raise InputError(f"--fetch is '{path}'; expected a file or folder below /")
        if names.setdefault(name, remote) != remote:
            raise InputError(f"--fetch: {names[name]} and {remote} would both become ./{name}")
    return names


def fetch_all(ssh: Ssh, paths: Sequence[str], timeout: float) -> list[str]:
    """Says why some could not be fetched. The others are, all the same."""
    problems = []
    for name, remote in local_names(paths).items():
        try:
            _fetch(ssh, remote, Path(name), timeout)
        except (OSError, tarfile.TarError) as error:
            reason = getattr(error, "strerror", None) or error
            problems.append(printable(f"--fetch: cannot copy {remote} to ./{name}: {reason}"))
    return problems


def _fetch(ssh: Ssh, remote: str, local: Path, timeout: float) -> None:
    # A file of /proc has no size, so tar would send nothing of it.
    is_folder = not ssh.run(["test", "-d", remote], timeout=timeout).status
    argv = ["tar", "-cf", "-", "-C", remote, "."] if is_folder else ["cat", remote]
    with tempfile.TemporaryFile() as received:
        done = ssh.run(argv, stdout=received.write, timeout=timeout)
        if done.status:
            raise OSError(done.stderr.decode(errors="replace").strip())
        received.seek(0)
        if is_folder:
            _unpack(received, remote, local)
        else:
            _write(received, local, not ssh.run(["test", "-x", remote], timeout=timeout).status)


def _unpack(received: IO[bytes], remote: str, local: Path) -> None:
    with tarfile.open(fileobj=received, mode="r:") as archive:
        for member in archive:
            place = local / PurePosixPath(member.name)
            if member.isdir():
                _inside(place).mkdir(exist_ok=True)
            elif (member.isreg() or member.islnk()) and (content := archive.extractfile(member)):
                _write(content, place, bool(member.mode & 0o100))
            else:
                left_out = os.path.normpath(f"{remote}/{member.name}")
                say(printable(f"--fetch: {left_out} is left out: it is no plain file or folder"))


def _write(content: IO[bytes], place: Path, is_program: bool) -> None:
    pieces = iter(lambda: content.read(1 << 20), b"")
    if kept := replace_users_file(_inside(place), pieces, 0o777 if is_program else 0o666):
        say(printable(f"--fetch: {place} is replaced, and what it held is in {kept}"))


def _inside(place: Path) -> Path:
    if not place.resolve().is_relative_to(Path.cwd().resolve()):
        raise OSError(f"{place} leads out of the current folder")
    return place
