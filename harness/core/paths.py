# SPDX-License-Identifier: GPL-2.0-only
"""Where the project's data and its cache are."""

import os
from pathlib import Path

from harness.core.errors import InputError

PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the data inside the package; a checkout has it beside the package.
PROJECT_DATA = PACKAGE / "data" if (PACKAGE / "data").is_dir() else PACKAGE.parent


def data_roots() -> list[Path]:
    """The folders named in PERFPROOF_PATH, then the project's own."""
    extra = [Path(part) for part in os.environ.get("PERFPROOF_PATH", "").split(os.pathsep) if part]
    for root in extra:
        if not root.is_dir():
            raise InputError(f"PERFPROOF_PATH names {root}, which is not a folder")
    return [*(root.resolve() for root in extra), PROJECT_DATA]


def data_by_name(folder: str, suffix: str) -> dict[str, Path]:
    """Every FOLDER/NAME+SUFFIX by NAME. An earlier root hides a later one."""
    found: dict[str, Path] = {}
    for root in data_roots():
        for path in (root / folder).glob(f"*{suffix}"):
            found.setdefault(str(path.relative_to(root / folder)).removesuffix(suffix), path)
    return dict(sorted(found.items()))


def named_data(kind: str, folder: str, name: str, suffix: str = ".yaml") -> Path:
    known = data_by_name(folder, suffix)
    if name not in known:
        raise InputError(f"there is no {kind} '{name}'; choose from: {', '.join(known)}")
    return known[name]


def data_path(relative: str) -> Path:
    return data_paths(relative)[0]


def data_paths(relative: str) -> list[Path]:
    """The first file of this name, or every folder: a folder hides nothing."""
    found = [*dict.fromkeys(root / relative for root in data_roots() if (root / relative).exists())]
    if not found:
        raise InputError(f"{relative} is neither in the project nor under PERFPROOF_PATH")
    return [path for path in found if path.is_dir()] if found[0].is_dir() else found[:1]


def cache_root() -> Path:
    if chosen := os.environ.get("PERFPROOF_CACHE"):
        return Path(chosen).expanduser().resolve()
    import platformdirs

    return platformdirs.user_cache_path("perfproof").resolve()
