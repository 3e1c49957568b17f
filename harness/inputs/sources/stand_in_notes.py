# SPDX-License-Identifier: GPL-2.0-only
"""The cache's note of which release stands in for a pin, so that later runs need no network."""

import json
from collections.abc import Mapping
from pathlib import Path

from harness.core.errors import HostError
from harness.core.files import replace_file
from harness.core.paths import cache_root
from harness.core.store import digest

_FIELDS = ("version", "debian_path", "debian_sha256")


def path(name: str, pin: Mapping[str, object]) -> Path:
    """Named after the whole pin, so that checkouts with different pins can share a cache."""
    return cache_root() / "stand-ins" / f"{name}-{digest(pin)}.json"


def may_exist(name: str) -> bool:
    """A quick look that does not read sources.yaml."""
    return any(cache_root().glob(f"stand-ins/{name}-*.json"))


def read(name: str, pin: Mapping[str, object]) -> dict[str, str] | None:
    if not (note := path(name, pin)).exists():
        return None
    try:
        fields = json.loads(note.read_bytes())
        return {key: str(fields[key]) for key in _FIELDS}
    except (ValueError, KeyError, TypeError) as error:
        raise HostError(f"{note} is damaged; delete it") from error


def write(name: str, pin: Mapping[str, object], stand_in: Mapping[str, object]) -> None:
    note = path(name, pin)
    note.parent.mkdir(parents=True, exist_ok=True)
    replace_file(note, json.dumps({key: stand_in[key] for key in _FIELDS}))
