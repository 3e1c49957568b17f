# SPDX-License-Identifier: GPL-2.0-only
"""Writing a file whole or not at all. A caller of `replace_file` answers for what was there."""

import contextlib
import errno
import filecmp
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO


def replace_file(path: Path, content: str | bytes) -> Path:
    with _beside(path, 0o666) as (partial, file):
        file.write(content.encode() if isinstance(content, str) else content)
        file.close()
        return partial.replace(path)


def create_file(path: Path, content: str | bytes) -> Path:
    """Raises FileExistsError, and replaces nothing."""
    file = path.open("xb")
    try:
        with file:
            file.write(content.encode() if isinstance(content, str) else content)
    except BaseException:
        path.unlink()
        raise
    return path


def replace_users_file(path: Path, pieces: Iterable[bytes], mode: int = 0o666) -> Path | None:
    """For a file that the user asked to have replaced. Returns where its old content now is."""
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    with _beside(path, mode) as (partial, file):
        file.writelines(pieces)
        file.close()
        kept = None
        if path.is_symlink() or (path.exists() and not filecmp.cmp(path, partial, shallow=False)):
            names = (path.with_name(f"{path.name}.~{number}~") for number in itertools.count(1))
            kept = path.rename(next(name for name in names if not os.path.lexists(name)))
        partial.replace(path)
    return kept


@contextlib.contextmanager
def _beside(path: Path, mode: int) -> Iterator[tuple[Path, BinaryIO]]:
    partial = path.with_name(f".perfproof-{os.urandom(6).hex()}")
    descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        with open(descriptor, "wb") as file:
            yield partial, file
    finally:
        partial.unlink(missing_ok=True)
