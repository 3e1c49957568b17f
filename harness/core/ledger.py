# SPDX-License-Identifier: GPL-2.0-only
"""A results folder's record of the files that perfproof made there. No other is removed.

A file is entered before it is made, so that a killed run leaves none unlisted. At the run's end the
entry gets the file's checksum, and a file that differs from it later is the user's.
"""

import contextlib
import json
import os
import zlib
from pathlib import Path

from harness.core.errors import InputError
from harness.core.files import replace_file

LEDGER = "perfproof-files.jsonl"
_HEADING = b'{"format": 1, "about": "the files that perfproof made here, and may remove"}'
_OPEN, _STEP = "open", "step"
# As in checks/NAME/perf.data.
_DEEPEST = 3


class InTheWay(InputError):
    def __init__(self, path: Path, remedy: str = "choose another --out") -> None:
        super().__init__(
            f"{path} is in the way: perfproof did not make it, or it was changed since."
            f" Move it, or {remedy}"
        )

    def __reduce__(self) -> tuple[type[InputError], tuple[object, ...]]:
        return InputError, self.args


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder, self._path = folder, folder / LEDGER
        self.exists = os.path.lexists(self._path)
        # Each path's checksum, or else _OPEN or _STEP.
        self._entries: dict[str, str] = {}
        if not self.exists:
            return
        is_plain = self._path.is_file() and not self._path.is_symlink()
        heading, *lines = (self._path.read_bytes() if is_plain else b"").split(b"\n")
        if heading != _HEADING:
            raise InTheWay(self._path)
        for line in lines:
            # A full disk may have cut a line short.
            with contextlib.suppress(ValueError, TypeError):
                name, state = json.loads(line)
                if "\0" not in name and not os.path.isabs(name):
                    self._entries[name] = str(state)

    def owns(self, path: Path) -> bool:
        state = self._entries.get(self._name(path), _STEP)
        if state == _STEP or not (path.is_file() and self._is_inside(path)):
            return False
        return state == _OPEN or state == _checksum(path)

    def files(self) -> list[Path]:
        return list(filter(self.owns, (self.folder / name for name in self._entries)))

    def steps(self) -> list[Path]:
        """The folders of a longer job's runs. Each has a ledger of its own."""
        paths = (self.folder / name for name, state in self._entries.items() if state == _STEP)
        return [path for path in paths if path.is_dir() and self._is_inside(path)]

    def adopt(self, files: list[Path], steps: list[Path]) -> None:
        """In memory, until it is saved."""
        self._entries |= {self._name(path): _OPEN for path in files}
        self._entries |= {self._name(path): _STEP for path in steps}

    def add_step(self, path: Path) -> None:
        self._entries[self._name(path)] = _STEP
        _append(self.folder, path, _STEP)

    def remove(self, path: Path) -> None:
        """One of `files`."""
        path.unlink()
        self._forget(path)

    def rename(self, path: Path, new: Path) -> None:
        """One of `files`."""
        if os.path.lexists(new) and not self.owns(new):
            raise InTheWay(new)
        self._entries[self._name(new)] = _OPEN
        _append(self.folder, new, _OPEN)
        path.replace(new)
        self._forget(path)

    def save(self) -> None:
        lines = (json.dumps(entry).encode() for entry in self._entries.items())
        replace_file(self._path, b"\n".join([_HEADING, *lines]))
        self.exists = True

    def close(self) -> None:
        """Once nothing writes to the files any more. An empty ledger is not left behind."""
        steps = set(self.steps())
        for name, state in list(self._entries.items()):
            path = self.folder / name
            if not os.path.lexists(path) or (state == _STEP and path not in steps):
                self._forget(path)
            elif state == _OPEN and self.owns(path):
                self._entries[name] = _checksum(path)
        if self._entries:
            self.save()
        else:
            self._path.unlink(missing_ok=True)

    def _forget(self, path: Path) -> None:
        """The folders above it go too, if they are empty."""
        self._entries.pop(self._name(path), None)
        if self._is_inside(path):
            with contextlib.suppress(OSError):
                for parent in path.relative_to(self.folder).parents[:-1]:
                    (self.folder / parent).rmdir()

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self.folder) if path.is_relative_to(self.folder) else path)

    def _is_inside(self, path: Path) -> bool:
        """With no link or `..` on the way, since a ledger may have come from anywhere."""
        top = self.folder.resolve()
        real = Path(os.path.realpath(path))
        return real != top and real.is_relative_to(top) and real == top / self._name(path)


def claim(path: Path) -> Path:
    """Call this before writing to PATH in a results folder, in any process. Returns PATH."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if folder := next((p for p in path.parents[:_DEEPEST] if (p / LEDGER).exists()), None):
        if os.path.lexists(path) and not Ledger(folder).owns(path):
            raise InTheWay(path)
        _append(folder, path, _OPEN)
    return path


def claim_anew(path: Path) -> Path:
    """The same, and what this run wrote there before is gone."""
    claim(path).unlink(missing_ok=True)
    return path


def discard(path: Path) -> None:
    """Remove a file, if its folder's ledger has it."""
    if (ledger := Ledger(path.parent)).owns(path):
        ledger.remove(path)


def _append(folder: Path, path: Path, state: str) -> None:
    """In one write, as several processes add to it."""
    with (folder / LEDGER).open("ab") as file:
        file.write(f"\n{json.dumps([str(path.relative_to(folder)), state])}".encode())


def _checksum(path: Path) -> str:
    """Not the file's time, which a copy of the folder loses."""
    crc = 0
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            crc = zlib.crc32(piece, crc)
        return f"{file.tell()}:{crc:08x}"
