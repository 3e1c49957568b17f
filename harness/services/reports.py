# SPDX-License-Identifier: GPL-2.0-only
"""Baselines, and finished runs in every format."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.core.errors import InputError, is_out_of_room
from harness.core.files import replace_file
from harness.core.ledger import claim
from harness.report.baseline import as_baseline
from harness.report.folder import KEPT_BASELINE, REPORTS, no_room
from harness.report.junit import as_junit
from harness.report.kcidb import DEFAULT_ORIGIN, as_kcidb
from harness.report.ktap import as_ktap
from harness.report.page import as_page
from harness.report.results_file import read_results
from harness.report.runs import Run, account, overall_exit_code, plain, read_runs, results_files


def baselines_to_keep(path: Path | None) -> list[Path]:
    """From being cleared. A night on which no check runs must not cost the next its baseline."""
    files = [file for file in results_files(path) if file.name == "results.json"] if path else []
    return [f for f in files if _has_checks(f) or not f.with_name(KEPT_BASELINE).exists()]


def read_baseline(path: Path, targets: Sequence[str]) -> dict[str, Run]:
    runs = read_runs(path, _baseline_files(path))
    if missing := [target for target in targets if target not in runs]:
        raise InputError(
            f"--baseline: {path} has no run of {missing[0]}, only of {', '.join(runs)}"
        )
    return {name: replace(run, result=as_baseline(run.result)) for name, run in runs.items()}


def _baseline_files(path: Path) -> list[Path]:
    kept = [path.with_name(KEPT_BASELINE)] if path.name == "results.json" else []
    kept += results_files(path, KEPT_BASELINE) if path.is_dir() else []
    files = {file.parent: file for file in results_files(path)}
    for file in filter(Path.exists, kept):
        if not _has_checks(file.with_name("results.json")):
            files[file.parent] = file
    return list(files.values())


def _has_checks(file: Path) -> bool:
    with contextlib.suppress(InputError):
        return bool(read_results(file).tests)
    return False


def write_reports(runs: Sequence[Run], out: Path, origin: str) -> None:
    texts = as_junit(runs), as_ktap(runs), as_kcidb(runs, origin), as_page(runs)
    try:
        for name, text in zip(REPORTS, texts, strict=True):
            replace_file(claim(out / name), text)
    except OSError as error:
        if is_out_of_room(error):
            raise no_room(out, error) from error
        raise InputError(f"cannot write the reports to {out}: {error.strerror}") from error


def report(runs: Sequence[Run], out: Path, origin: str = DEFAULT_ORIGIN) -> int:
    write_reports(runs, out, origin)
    print(account(runs))
    print(plain(f"Reports in {out}: {', '.join(REPORTS)}"))
    return overall_exit_code(runs)
