# SPDX-License-Identifier: GPL-2.0-only
"""Which of some kernel addresses ran, by the plugin of images/coverage/."""

import json
import mmap
import os
import shutil
import struct
from collections.abc import Iterable
from pathlib import Path

import numpy

from harness.vm.qemu import escape

# What ran outside any check.
BOOT = ""

# The plugin's struct watch.
_WATCH = struct.Struct("=QQ")
_TABLE = "table"


def write_table(path: Path, addresses: Iterable[int]) -> None:
    """The 0 is there since an empty file cannot be mapped."""
    path.write_bytes(b"".join(_WATCH.pack(address, 0) for address in sorted({0, *addresses})))


def executed_in(table: Path) -> set[int]:
    return {address for address, executed in _WATCH.iter_unpack(table.read_bytes()) if executed}


def plugin_argument(plugin: Path, table: Path) -> str:
    return f"{escape(plugin)},table={escape(table)}"


def prepare_watch(folder: Path, plugin: Path, addresses: Iterable[int]) -> None:
    """FOLDER is then fit for a request's `watch`."""
    write_table(folder / _TABLE, addresses)
    (folder / "plugin.so").symlink_to(plugin)


def read_watch(folder: Path) -> dict[str, set[int]]:
    """For each case, and for BOOT, the addresses that ran."""
    reached: dict[str, set[int]] = {}
    for file in folder.glob("*.jsonl"):
        for case, addresses in map(json.loads, file.read_text().splitlines()):
            reached.setdefault(case, set()).update(addresses)
    return reached


class Watcher:
    """One job's own table, which all of its guests write to."""

    def __init__(self, folder: Path) -> None:
        table = Path(shutil.copy(folder / _TABLE, folder / f"{os.getpid()}.table"))
        self.plugin = plugin_argument(folder / "plugin.so", table)
        self._log = table.with_suffix(".jsonl")
        with table.open("r+b") as file:
            self._rows = numpy.frombuffer(mmap.mmap(file.fileno(), 0), numpy.uint64).reshape(-1, 2)

    def take(self) -> list[int]:
        """The addresses that have run since the last call."""
        # A copy, since the guests go on writing.
        (ran,) = self._rows[:, 1].copy().nonzero()
        self._rows[ran, 1] = 0
        return list(self._rows[ran, 0].tolist())

    def credit(self, case: str) -> None:
        with self._log.open("a") as log:
            print(json.dumps([case, self.take()]), file=log)
