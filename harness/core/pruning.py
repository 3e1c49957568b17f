# SPDX-License-Identifier: GPL-2.0-only
"""The cache's size, its limit, and removing what was used longest ago."""

import contextlib
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

from harness.core.errors import InputError
from harness.core.files import replace_file
from harness.core.progress import say
from harness.core.store import Store
from harness.core.textfile import read_text

_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}
_DEFAULT_LIMIT = "20G"
# Measuring means visiting every file of every work tree.
_SECONDS_BETWEEN_MEASURES = 600


@dataclass(frozen=True)
class Item:
    """A finished output or a work folder."""

    folder: Path
    size: int
    last_used: float


def parse_size(text: str, origin: str) -> int:
    size = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?(?:([KMGT])(?:I?B)?)?", text.strip().upper())
    if not size or (not size[2] and float(size[1])):
        raise InputError(f"{origin}: expected a size such as 500M or 20G, not '{text.strip()}'")
    return int(float(size[1]) * _UNITS[size[2] or ""])


def format_size(size: int) -> str:
    unit = max((u for u in "KMGT" if _UNITS[u] <= size), key=_UNITS.__getitem__, default="K")
    return f"{size / _UNITS[unit]:.1f} {unit}iB"


def limit(store: Store) -> int:
    path = store.root / "limit"
    return parse_size(read_text(path) if path.exists() else _DEFAULT_LIMIT, str(path))


def set_limit(store: Store, text: str) -> None:
    parse_size(text, "the limit")
    # A file of that name which holds no size is not ours.
    limit(store)
    replace_file(store.root / "limit", f"{text.strip()}\n")


def contents(store: Store) -> list[Item]:
    """What perfproof made, and of that what was used longest ago first."""
    items = []
    for folder in (*store.root.glob("store/*"), *store.root.glob("work/*")):
        # Another run may rename or remove it meanwhile.
        with contextlib.suppress(FileNotFoundError):
            if folder.is_dir() and not folder.is_symlink() and store.has_made(folder):
                items.append(Item(folder, _disk_usage(str(folder)), store.last_used(folder)))
    return sorted(items, key=lambda item: item.last_used)


def prune(store: Store, size: int) -> tuple[list[Item], list[Item]]:
    """Shrink to SIZE, sparing what any run is using. Returns what went and what stays."""
    items = contents(store)
    excess = sum(item.size for item in items) - size
    removed, kept = [], []
    for item in items:
        if (excess > 0 or not size) and store.remove_if_unused(item.folder):
            excess -= item.size
            removed.append(item)
        else:
            kept.append(item)
    return removed, kept


def keep_within_limit(store: Store) -> None:
    """For the end of a build. It costs next to nothing unless the store has changed."""
    stamp = store.root / "locks/measured"
    measured = stamp.stat().st_mtime if stamp.exists() else 0
    changed = (store.root / "store").stat().st_mtime >= measured
    if changed and time.time() - measured > _SECONDS_BETWEEN_MEASURES:
        size = limit(store)
        stamp.touch()
        if removed := prune(store, size)[0]:
            freed = format_size(sum(item.size for item in removed))
            say(f"removed {freed} from the cache, whose limit is {format_size(size)}")


def _disk_usage(folder: str) -> int:
    total = 0
    with contextlib.suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            with contextlib.suppress(FileNotFoundError):
                total += entry.stat(follow_symlinks=False).st_blocks * 512
            if entry.is_dir(follow_symlinks=False):
                total += _disk_usage(entry.path)
    return total
