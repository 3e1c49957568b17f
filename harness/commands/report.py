# SPDX-License-Identifier: GPL-2.0-only
"""perfproof report: finished runs in every format."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from harness.bugs.lists import require_new_draft, write_draft
from harness.bugs.matcher import read_known
from harness.bugs.stored import against, judged_again
from harness.commands._options import PATH, fail_on_option, origin_option
from harness.core.errors import InputError
from harness.inputs.options import OPTIONS
from harness.report.write import report
from harness.results.baseline import read_baseline
from harness.results.folder import reports_folder
from harness.results.runs import Run, read_runs


@click.command("report")
@click.argument("paths", type=PATH, nargs=-1, required=True, metavar="RESULTS...")
@click.option("--baseline", type=PATH, metavar="RESULTS", help="An earlier run's results.")
@click.option("--out", type=PATH, metavar="DIR", help="Where they go. [default: the first RESULTS]")
@click.option("--known", type=PATH, multiple=True, metavar="FILE", help=OPTIONS["known"].help)
@click.option("--write-known", type=PATH, metavar="FILE", help=OPTIONS["write_known"].help)
@fail_on_option
@origin_option
def command(
    paths: Sequence[Path],
    baseline: Path | None,
    out: Path | None,
    known: Sequence[Path],
    write_known: Path | None,
    fail_on: str,
    origin: str,
) -> int:
    """Write JUnit, KTAP, KCIDB and an HTML page for finished runs."""
    folder = out or (paths[0] if paths[0].is_dir() else paths[0].parent)
    if not (out or paths[0].exists()):
        raise InputError(f"cannot read {paths[0]}: No such file or directory")
    with reports_folder(folder):
        require_new_draft(write_known)
        accepted = read_known(known)
        runs = [
            replace(run, result=judged_again(run.result, accepted), fail_on=fail_on)
            for path in paths
            for run in read_runs(path).values()
        ]
        if baseline:
            names = [run.name for run in runs]
            cases = {case.name for run in runs for case in run.result.tests}
            earlier = read_baseline(baseline, names, cases)
            runs = [against(run, earlier[run.name].result, accepted) for run in runs]
            runs += [Run.missing(run, folder) for name, run in earlier.items() if name not in names]
        write_draft((run.result for run in runs), write_known)
        return report(runs, folder, origin)
