# SPDX-License-Identifier: GPL-2.0-only
"""`make selfcheck`: every slow test, with each result saved as it comes.

Started again, it runs only what has not passed on this source and with these settings.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from harness.core.store import digest

JOURNAL = Path("results/selfcheck.jsonl").absolute()
# All tests here are slow. In the other folders they are marked.
ALL_SLOW = "tests/selfcheck/"
FOLDERS = ("tests/unit", "tests/released", "tests/system", "tests/gpu", ALL_SLOW)
# They change what the tests prove.
SETTINGS = re.compile(r"PERFPROOF_(?!CACHE$|PATIENCE$)\w+|MAILED|SIMD_SERIES|CC|LLVM")
NEW, STARTED, PASSED, SKIPPED, FAILED = "not run", "interrupted", "passed", "skipped", "failed"
# A test that brings the host down must not keep the others from their turn.
ORDER = (NEW, SKIPPED, STARTED, FAILED)


def source_state() -> str:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = os.fsdecode(subprocess.check_output(listing)).split("\0")
    return digest({name: Path(name) for name in names if os.path.isfile(name)})


class Journal:
    """The plugin. Lines are only ever added, and the last one of a test counts."""

    def __init__(self, *, keeps: bool) -> None:
        self._source = source_state()
        self._settings = digest({k: v for k, v in os.environ.items() if SETTINGS.fullmatch(k)})
        self._last: dict[str, dict[str, Any]] = {}
        for line in JOURNAL.read_bytes().splitlines() if JOURNAL.exists() else ():
            # A crash may have cut it short.
            with suppress(ValueError):
                entry = json.loads(line)
                if entry["settings"] == self._settings and (keeps or self._is_current(entry)):
                    self._last[entry["test"]] = entry
        self._reports: list[pytest.TestReport] = []
        self._all: list[str] = []
        self.selected: list[str] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        items[:] = [
            i for i in items if i.nodeid.startswith(ALL_SLOW) or i.get_closest_marker("slow")
        ]
        self._all = [item.nodeid for item in items]
        yield
        self.selected = [item.nodeid for item in items]
        due = (item for item in items if self._outcome(item.nodeid) != PASSED)
        items[:] = sorted(due, key=lambda item: ORDER.index(self._outcome(item.nodeid)))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._reports = []
        self._save(nodeid, STARTED)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)
        if report.when != "teardown":
            return
        outcomes = {each.outcome for each in self._reports}
        outcome = next(each for each in (FAILED, SKIPPED, PASSED) if each in outcomes)
        said = [each.longreprtext for each in self._reports]
        said += [report.capstdout, report.capstderr] * (outcome == FAILED)
        seconds = round(sum(each.duration for each in self._reports), 1)
        self._save(report.nodeid, outcome, seconds=seconds, text="\n".join(filter(None, said)))

    def summary(self) -> str:
        counts = Counter(map(self._outcome, self._all))
        lines = [f"{FAILED}: {test}" for test in self._all if self._outcome(test) == FAILED]
        tally = ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items()))
        lines.append(f"selfcheck: {tally} of {len(self._all)}. The results are in {JOURNAL}")
        passed = (self._last[test] for test in self._all if self._outcome(test) == PASSED)
        if older := sum(not self._is_current(entry) for entry in passed):
            lines.append(f"{older} of them passed on another state of the source.")
        return "\n".join(lines)

    def _is_current(self, entry: dict[str, Any]) -> bool:
        return bool(entry["source"] == self._source)

    def _outcome(self, test: str) -> str:
        return str(self._last[test]["outcome"]) if test in self._last else NEW

    def _save(self, test: str, outcome: str, **details: object) -> None:
        entry = {"test": test, "outcome": outcome, **details}
        self._last[test] = entry | {"source": self._source, "settings": self._settings}
        JOURNAL.parent.mkdir(exist_ok=True)
        with JOURNAL.open("a") as file:
            file.write(f"\n{json.dumps(self._last[test])}")
            file.flush()
            os.fsync(file.fileno())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--keep", action="store_true", help="keep what passed before an edit")
    options, for_pytest = parser.parse_known_args()
    # Or the running test's commands would go on without us.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    journal = Journal(keeps=options.keep)
    # xdist's workers would not have the journal. Some tests leave whole root filesystems.
    usual = ["-v", "-p", "no:xdist", "-o", "tmp_path_retention_policy=failed"]
    status = pytest.main([*usual, *filter(os.path.isdir, FOLDERS), *for_pytest], [journal])
    print(journal.summary())
    is_done = status == pytest.ExitCode.NO_TESTS_COLLECTED and journal.selected
    return 0 if is_done else status


if __name__ == "__main__":
    sys.exit(main())
