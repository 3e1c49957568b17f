# SPDX-License-Identifier: GPL-2.0-only
"""coverage.json: which of the functions and lines that a series changes were run."""

from pathlib import Path
from typing import Literal

import msgspec

from harness.core.document import read_document, write_document
from harness.core.ledger import claim

State = Literal["executed", "never executed", "not compiled", "not kernel code"]


class ChangedFunction(msgspec.Struct):
    file: str
    function: str
    line: int
    state: State


class ChangedLine(msgspec.Struct):
    file: str
    line: int
    text: str
    executed: bool


class ChangedCode(msgspec.Struct):
    """The content of coverage.json: `functions`, `lines`, and `other_files` with no function."""

    # The functions that the patches add or change.
    functions: list[ChangedFunction]
    # The changed files in which no such function was found.
    other_files: list[str]
    # The added and changed lines that have code in the kernel.
    lines: list[ChangedLine] = []


def write_coverage(code: ChangedCode, folder: Path) -> Path:
    return write_document(claim(folder / "coverage.json"), msgspec.to_builtins(code))


def read_coverage(path: Path) -> ChangedCode:
    """A coverage.json of this or any earlier release. PATH is the file, or its folder."""
    path = path / "coverage.json" if path.is_dir() else path
    return msgspec.convert(read_document(path, "coverage", ChangedCode), ChangedCode)
