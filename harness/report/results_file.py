# SPDX-License-Identifier: GPL-2.0-only
"""results.json, and the shape that it must have: a file that is misread would hide a change."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from harness.core.ledger import claim
from harness.core.results import RunResult, Stage, Status
from harness.report.document import FORMAT, read_document, write_document

__all__ = ["FORMAT", "read_results", "write_results"]

_Count = Annotated[int, Meta(ge=0, lt=10**15)]
_Seconds = Annotated[float, Meta(ge=0, lt=1e15)]


class _Row(Struct, forbid_unknown_fields=True):
    name: str
    expected: str
    actual: str
    wrong: bool


class _Test(Struct):
    name: str
    status: Status
    samples: _Count = 0
    message: str = ""
    seconds: _Seconds = 0
    rows: list[_Row] = []
    files: list[str] = []
    repeat: str = ""
    description: str = ""
    stage: Stage = ""
    retry: str = ""
    set_aside: dict[str, _Count] = {}
    known: list[str] = []
    bugs: list[str] = []
    reason: str = ""
    by_chance: bool = False
    cpu: str = ""


class _Kernel(Struct, frozen=True):
    source: str = ""
    commit: str = ""
    tree: str = ""
    release: str = ""
    config: str = ""
    url: str = ""
    branch: str = ""
    edited: bool = False


class _Inputs(Struct, frozen=True):
    target: str = ""
    cpu: str = ""
    kernel: _Kernel = _Kernel()
    toolchains: tuple[list[str], ...] = ()
    known: str = ""
    fixed: tuple[str, ...] = ()


class _Results(Struct):
    tests: list[_Test]
    inputs: _Inputs = _Inputs()
    exit_code: Literal[0, 1, 2, 3] = 0
    message: str = ""
    started: str = ""
    seconds: _Seconds = 0
    left_out: dict[str, str] = {}
    held_over: dict[str, _Test | None] = {}


def write_results(result: RunResult, folder: Path) -> Path:
    return write_document(claim(folder / "results.json"), result.as_json())


def read_results(path: Path) -> RunResult:
    """A results.json of this or any earlier release. PATH is the file, or its folder."""
    path = path / "results.json" if path.is_dir() else path
    return RunResult.from_json(read_document(path, _Results, "results"))
