# SPDX-License-Identifier: GPL-2.0-only
"""Did the patch even run? Its functions and lines, by the emulator's record."""

import contextlib
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from harness.build.artifacts import Artifacts
from harness.build.tree import SourceTree
from harness.core.store import Store
from harness.core.text import printable
from harness.coverage.changed_functions import (
    Function,
    changed_functions,
    changed_hunks,
    function_named,
)
from harness.coverage.places import build_coverage_plugin, code_addresses, line_addresses
from harness.coverage.reach import executed_in, plugin_argument, write_table
from harness.inputs.kconfig import read_config
from harness.report.review import lines_that_ran
from harness.results.coverage_file import (
    ChangedCode,
    ChangedFunction,
    ChangedLine,
    State,
    write_coverage,
)

# Every boot runs it, so a record that lacks it proves nothing about the rest.
_CONTROL = "init/main.c", "start_kernel"


class Coverage:
    def __init__(self, artifacts: Artifacts, patch_count: int, out: Path) -> None:
        """For the last PATCH_COUNT of the kernel's patches."""
        self._artifacts, self._out = artifacts, out
        tree = artifacts.tree
        assert artifacts.vmlinux
        before = SourceTree(tree.origin, tree.patches[:-patch_count])
        self._changed = changed_functions(before, tree)
        self._control = function_named(tree, *_CONTROL)
        functions = [function for some in self._changed.values() for function in some]
        self._addresses = code_addresses(
            artifacts.vmlinux, artifacts.target.abi.prefix, [self._control, *functions]
        )
        paths = {function.path for function in (self._control, *functions)}
        code = line_addresses(artifacts.vmlinux, artifacts.target.abi.prefix, paths)
        self._lines = {
            (path, line): code[path][line]
            for path, hunks in changed_hunks(before, tree).items()
            for hunk in hunks
            for line in hunk.new
            if line in code.get(path, ())
        }
        self._executed: set[int] = set()
        # Set by `report`, unless what ran is not known.
        self.code: ChangedCode | None = None

    @contextlib.contextmanager
    def plugin(self) -> Iterator[str]:
        """A -plugin argument. Every guest that is started with it meanwhile adds to the record."""
        plugin = build_coverage_plugin(Store(), self._artifacts.qemu)
        with tempfile.TemporaryDirectory(prefix="perfproof-") as folder:
            table = Path(folder, "coverage.table")
            write_table(table, set[int]().union(*self._addresses.values(), *self._lines.values()))
            yield plugin_argument(plugin, table)
            self._executed = executed_in(table)

    def report(self) -> str:
        """Also writes coverage.json."""
        if read_config(self._artifacts.config).get("CONFIG_RANDOMIZE_BASE") == "y":
            return "What ran is not known: CONFIG_RANDOMIZE_BASE moves the kernel's code."
        if self._state(self._control) != "executed":
            return f"What ran is not known: the emulator's record lacks even {_CONTROL[1]}()."
        rows = [
            ChangedFunction(path, f.name, f.lines.start, self._state(f))
            for path, functions in self._changed.items()
            for f in functions
        ]
        others = [path for path, functions in self._changed.items() if not functions]
        self.code = ChangedCode(rows, others, self._changed_lines())
        write_coverage(self.code, self._out)
        counts = Counter(row.state for row in rows)
        totals = ", ".join(f"{count} {state}" for state, count in counts.items()) or "none"
        lines = [
            f"Changed functions: {totals}",
            *(f"  {r.state:16}{r.function}  {r.file}:{r.line}" for r in rows),
            *(f"  {'no function':16}{path}" for path in others),
            *lines_that_ran(self.code),
        ]
        return printable("\n".join(lines))

    def _changed_lines(self) -> list[ChangedLine]:
        paths = {path for path, _ in self._lines}
        sources = {path: (self._artifacts.tree.read(path) or b"").split(b"\n") for path in paths}
        return [
            ChangedLine(
                path,
                line,
                sources[path][line - 1].decode(errors="replace").strip(),
                not self._executed.isdisjoint(addresses),
            )
            for (path, line), addresses in self._lines.items()
        ]

    def _state(self, function: Function) -> State:
        if function.path.startswith(("tools/", "scripts/")) and not self._addresses[function]:
            return "not kernel code"
        if not self._addresses[function]:
            return "not compiled"
        return "executed" if self._addresses[function] & self._executed else "never executed"
