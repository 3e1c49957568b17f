# SPDX-License-Identifier: GPL-2.0-only
"""The cache: finished outputs keyed by all their inputs, and folders for incremental work."""

import contextlib
import fcntl
import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from harness.core.errors import HostError
from harness.core.ledger import InTheWay
from harness.core.paths import cache_root
from harness.core.process import raise_if_cancelled
from harness.core.progress import say

_MANIFEST = ".manifest.json"
# Shared locks, kept until the process ends, that tell a prune what is in use.
_leases: dict[Path, int] = {}


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def digest(inputs: object) -> str:
    """A key for any JSON-like value. A Path stands for its content and bytes for themselves."""
    text = json.dumps(inputs, sort_keys=True, default=_content_of)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _content_of(value: object) -> object:
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, Path):
        if value.is_dir():
            return {child.name: child for child in value.iterdir()}
        return file_digest(value)
    raise TypeError(f"{type(value).__name__} cannot be part of a key")


class Store:
    def __init__(self, root: Path | None = None) -> None:
        self.root = root or cache_root()
        try:
            for folder in ("store", "work", "locks", "logs"):
                (self.root / folder).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise HostError(
                f"cannot use {self.root} as the cache ({error.strerror}); set PERFPROOF_CACHE"
            ) from error

    def find(self, name: str, inputs: Mapping[str, object]) -> Path | None:
        """The entry for these inputs, if it is there and intact."""
        entry = self._entry(name, inputs)
        return entry if self.holds(entry) else None

    def holds(self, entry: Path) -> bool:
        """Whether it is there and intact. If so, it stays until this process ends."""
        self._lease(entry)
        return _is_intact(entry)

    def get(self, name: str, inputs: Mapping[str, object], make: Callable[[Path], None]) -> Path:
        """The entry for these inputs. If there is none, MAKE fills a folder that becomes it."""
        entry = self._entry(name, inputs)
        if self.holds(entry):
            return entry
        with self._exclusive(entry):
            if _is_intact(entry):
                return entry
            if entry.exists():
                self._refuse(_stranger_in(entry))
                say(f"the cache entry {entry.name} is damaged; making it again")
                shutil.rmtree(entry)
            partial = entry.with_name(entry.name + ".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                make(partial)
                _write_manifest(partial)
                partial.rename(entry)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
        return entry

    def work_folder(self, name: str) -> Path:
        """A folder that is kept between runs. Write to it only under `locked`."""
        folder = self.root / "work" / name
        if os.path.lexists(folder) and not self._has_lease(folder):
            self._refuse(next(folder.iterdir(), None) if folder.is_dir() else folder)
        self._lease(folder)
        folder.mkdir(exist_ok=True)
        return folder

    @contextlib.contextmanager
    def locked(self, name: str) -> Iterator[Path]:
        folder = self.work_folder(name)
        with self._exclusive(folder):
            yield folder

    @contextlib.contextmanager
    def scratch(self, name: str) -> Iterator[Path]:
        """An empty folder. Its path is the same every time, which suits ccache."""
        with self.locked(name) as folder:
            shutil.rmtree(folder)
            folder.mkdir()
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)

    def has_made(self, folder: Path) -> bool:
        """A folder gets its lease before it is made. A copied entry has its manifest for that."""
        if folder.parent.name == "work":
            return self._has_lease(folder)
        is_entry = re.search(r"-[0-9a-f]{20}$", folder.name) and (folder / _MANIFEST).is_file()
        return bool(is_entry or self._has_lease(folder)) and not _stranger_in(folder)

    def log_path(self, entry_being_made: Path) -> Path:
        return self.root / "logs" / f"{entry_being_made.name.removesuffix('.partial')}.log"

    def last_used(self, folder: Path) -> float:
        lease = self._lock_path(folder, "lease")
        return (lease if lease.exists() else folder).stat().st_mtime

    def remove_if_unused(self, folder: Path) -> bool:
        if not self.has_made(folder):
            return False
        with self._lock_path(folder, "lease").open("a") as lease:
            try:
                fcntl.flock(lease, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            # Renamed first, so that an interrupted prune leaves no half folder in use.
            doomed = folder.with_name(f"{folder.name}.{os.getpid()}.removed")
            with contextlib.suppress(FileNotFoundError):
                shutil.rmtree(folder.rename(doomed))
            if folder.parent.name == "store":
                self.log_path(folder).unlink(missing_ok=True)
        return True

    def _entry(self, name: str, inputs: Mapping[str, object]) -> Path:
        return self.root / "store" / f"{name}-{digest(inputs)}"

    def _lock_path(self, folder: Path, kind: str) -> Path:
        name = re.sub(r"(\.partial|\.\d+\.removed)+$", "", folder.name)
        return self.root / "locks" / f"{folder.parent.name}-{name}.{kind}"

    def _has_lease(self, folder: Path) -> bool:
        return self._lock_path(folder, "lease").exists()

    def _refuse(self, stranger: Path | None) -> None:
        if stranger:
            raise InTheWay(stranger, "set PERFPROOF_CACHE to another folder")

    def _lease(self, folder: Path) -> None:
        if folder not in _leases:
            descriptor = os.open(self._lock_path(folder, "lease"), os.O_CREAT | os.O_RDWR, 0o666)
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            os.utime(descriptor)
            _leases[folder] = descriptor

    @contextlib.contextmanager
    def _exclusive(self, folder: Path) -> Iterator[None]:
        from filelock import FileLock, Timeout

        lock = FileLock(self._lock_path(folder, "lock"))
        announce_at: float | None = time.monotonic() + 5
        while not lock.is_locked:
            raise_if_cancelled()
            with contextlib.suppress(Timeout):
                lock.acquire(timeout=0.5)
            if announce_at and time.monotonic() > announce_at:
                say(f"waiting for another build that is using {folder.name}")
                announce_at = None
        try:
            yield
        finally:
            lock.release()


def _write_manifest(entry: Path) -> None:
    files = {
        str(path.relative_to(entry)): [
            path.stat().st_size,
            path.stat().st_mtime_ns,
            file_digest(path),
        ]
        for path in entry.rglob("*")
        if path.is_file()
    }
    (entry / _MANIFEST).write_text(json.dumps(files))


def _stranger_in(entry: Path) -> Path | None:
    """A file that was put into a finished entry, such as a note beside vmlinux."""
    try:
        ours = {_MANIFEST, *json.loads((entry / _MANIFEST).read_text())}
    except (OSError, ValueError, TypeError):
        return None
    files = (path for path in entry.rglob("*") if path.is_file() and not path.is_symlink())
    return next((path for path in files if str(path.relative_to(entry)) not in ours), None)


def _is_intact(entry: Path) -> bool:
    """A file is hashed again only if its time has changed, as after a copy or an edit."""
    try:
        for name, (size, mtime, sha256) in json.loads((entry / _MANIFEST).read_text()).items():
            status = (entry / name).stat()
            if status.st_size != size:
                return False
            if status.st_mtime_ns != mtime and file_digest(entry / name) != sha256:
                return False
    except (OSError, ValueError, TypeError, AttributeError):
        return False
    return True
