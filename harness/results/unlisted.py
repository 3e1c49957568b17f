# SPDX-License-Identifier: GPL-2.0-only
"""Our files in a results folder that has no ledger, as those of earlier releases have none.

There results.json is the record, and each report says in its first lines who wrote it.
"""

import contextlib
import re
from pathlib import Path

from harness.core.errors import InputError
from harness.core.ledger import LEDGER
from harness.results.results_file import read_results
from harness.results.schema import RunResult

_BEGINNINGS = {
    "junit.xml": rb'<\?xml [^>]*>\n<testsuites name="perfproof"',
    "results.ktap": rb"KTAP version 1\n1\.\.\d+\n  KTAP version 1\n  # Subtest: ",
    "kcidb.json": rb'\{\n "version": \{[^}]*\},\n "checkouts": \[\s*\{\s*"id": "\w+:[0-9a-f]{20}"',
    "report.html": rb"(?s)\s*<!DOCTYPE html>.*<title>[^<]*perfproof",
    "coverage.html": rb"(?s)\s*<!DOCTYPE html>.*<title>perfproof coverage: ",
    "coverage.json": rb'\{\n "format": 1,\n "functions": \[',
}
_CONFIG = "judged-kernel.config"
# A file that was written this long after the verdict has been edited.
_LAST_WRITE_SECONDS = 60


def unlisted_files(folder: Path) -> list[Path]:
    files = [folder / name for name, start in _BEGINNINGS.items() if _begins(folder / name, start)]
    if folder / "coverage.html" in files and _begins(folder / "lcov.info", rb"TN:\nSF:"):
        files.append(folder / "lcov.info")
    if _begins(folder / "review.txt", rb"I ran perfproof's "):
        files += _unedited([folder / "review.txt"], folder / "with/results.json")
    if _result_in(folder / "baseline.json"):
        files.append(folder / "baseline.json")
    if result := _result_in(verdict := folder / "results.json"):
        files += _unedited(_of_a_run(folder, result), verdict)
    elif (folder / _CONFIG).is_file() and not verdict.exists():
        files += _of_a_killed_run(folder)
    if files and _begins(folder / "suite.log", rb"") and _is_a_step(folder):
        files.append(folder / "suite.log")
    if files and _begins(folder / "patches/series", rb"0001\.patch") and _is_a_step(folder):
        names = re.findall(r"^\d{4}\.patch", (folder / "patches/series").read_text(), re.M)
        files += [folder / "patches" / name for name in ("series", *names)]
    return files


def unlisted_steps(folder: Path) -> list[Path]:
    logs = [*folder.glob("*/suite.log"), *folder.glob("baseline/*/suite.log")]
    candidates = (log.parent for log in logs if not (log.parent / LEDGER).exists())
    return [step for step in candidates if _is_a_step(step)]


def _is_a_step(folder: Path) -> bool:
    """Under the name that it was given, and so no copy that the user keeps."""
    name = folder.resolve().name
    if not (result := _result_in(folder / "results.json")):
        return (folder / _CONFIG).is_file()
    commit = str(result.inputs.get("kernel", {}).get("commit", ""))[:12]
    is_of_a_series = name.isdigit() and (folder / "patches/series").is_file()
    return is_of_a_series or name in ("with", "without", commit, result.name.partition("+")[0])


def _of_a_run(folder: Path, result: RunResult) -> list[Path]:
    names = ["results.json", *(name for test in result.tests for name in test.files)]
    if [test.name for test in result.tests] == ["verify"]:
        names += ["perf.data", "output.txt"]
    files = [folder / name for name in names]
    if result.tests or "qemu" in result.inputs:
        cpus = [result.cpu, *result.inputs.get("qemu", {}).get("cpus", ())]
        cpu = "|".join(re.escape(re.sub(r"[^\w.-]+", "_", str(name))[:100]) for name in cpus)
        files += [folder / _CONFIG, *_consoles(folder, cpu)]
    return files


def _of_a_killed_run(folder: Path) -> list[Path]:
    made = re.compile(r"(\d+-)?(perf\.data|console\.log)")
    files = [path for path in folder.glob("checks/test_*/*") if made.fullmatch(path.name)]
    booted = rb"(?s).*perfproof"
    others = [path for path in folder.glob("console-*.log") if _begins(path, booted)]
    return [folder / _CONFIG, *_consoles(folder, "default"), *others, *files]


def _consoles(folder: Path, cpu: str) -> list[Path]:
    name = re.compile(rf"console(-(gw|explore-)?\d\d?)?(-witnessed)?(-({cpu}))?\.log")
    return [path for path in folder.glob("console*.log") if name.fullmatch(path.name)]


def _unedited(files: list[Path], verdict: Path) -> list[Path]:
    latest = verdict.stat().st_mtime + _LAST_WRITE_SECONDS if verdict.exists() else 0
    return [file for file in files if file.is_file() and file.stat().st_mtime <= latest]


def _result_in(path: Path) -> RunResult | None:
    if _begins(path, rb'\{\s*"format": 1,'):
        with contextlib.suppress(InputError):
            result = read_results(path)
            return result if "target" in result.inputs else None
    return None


def _begins(path: Path, pattern: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.match(pattern, file.read(1 << 14)))
