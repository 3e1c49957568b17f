# SPDX-License-Identifier: GPL-2.0-only
"""Today's names and words for what an earlier release stored."""

import functools
from pathlib import Path
from typing import NamedTuple

from harness.core.symptoms import is_symptom
from harness.core.yamlfile import load_yaml

_PATH = Path(__file__).with_name("renamed.yaml")


class _Table(NamedTuple):
    checks: dict[str, tuple[str, ...]]
    # The checks, the symptom as it was, and as it is.
    reworded: list[tuple[tuple[str, ...], str, str]]


def names_today(name: str) -> list[str]:
    """NAME is a check or a case."""
    renamed, (check, bracket, parameters) = _read(_PATH).checks, name.partition("[")
    if name in renamed:
        return list(renamed[name])
    if not bracket:
        # A list may name a whole check, whose cases went their own ways.
        moved = [new for old in renamed if old.startswith(f"{name}[") for new in renamed[old]]
        return [name, *moved]
    return [new if "[" in new else f"{new}[{parameters}" for new in renamed.get(check, [check])]


def wordings_today(name: str, symptom: str) -> list[str]:
    """For a symptom of the check or case that was called NAME. Empty if it reads as it did."""
    names = {name, name.partition("[")[0]}
    return [
        now
        for checks, was, now in _read(_PATH).reworded
        if names & set(checks) and (was == symptom or is_symptom(was, symptom))
    ]


@functools.cache
def _read(path: Path) -> _Table:
    table = load_yaml(path).only("checks", "reworded")
    entries = (entry.only("checks", "was", "now") for entry in table["reworded"].elements())
    return _Table(
        {old: new.texts() for old, new in table["checks"].mapping().items()},
        [(e["checks"].texts(), e["was"].text(), e["now"].text()) for e in entries],
    )
