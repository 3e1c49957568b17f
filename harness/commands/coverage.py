# SPDX-License-Identifier: GPL-2.0-only
"""perfproof coverage: the lines of the kernel's perf code that the suite runs."""

import click

from harness.bugs.matcher import read_known
from harness.commands._options import request_options
from harness.core.files import replace_file
from harness.core.ledger import claim
from harness.core.text import plain
from harness.coverage.affected import remember
from harness.inputs.request import RunRequest
from harness.report.lcov import as_coverage_page, as_lcov, as_table
from harness.results.folder import COVERAGE_REPORTS, OF_A_RUN, recording_failure, results_folder
from harness.results.runs import kernel_name
from harness.suite.watched import run_watched
from harness.vm.prepare import build_request


@click.command("coverage")
@click.argument("target")
@request_options("out", "cpu", "checks", "jobs", "known")
def command(request: RunRequest) -> int:
    """Run a suite, and show which lines of the kernel's perf code each check reached."""
    layout = OF_A_RUN.plus(*COVERAGE_REPORTS)
    with (
        results_folder(request.out, f"coverage-{request.target}", layout) as out,
        recording_failure(request.target, request.out),
    ):
        read_known(request.known)
        artifacts = build_request(request)
        result, reach = run_watched(request, artifacts, out)
        remember(request, artifacts, result, reach)

        def source_of(path: str) -> str:
            """The tree beside an image is only that of perf."""
            source = None if request.kernel.image else artifacts.tree.read(path)
            return (source or b"").decode(errors="replace")

        page = as_coverage_page(reach, f"{request.target} on {kernel_name(result)}", source_of)
        for name, text in zip(COVERAGE_REPORTS, (as_lcov(reach), page), strict=True):
            replace_file(claim(out / name), text)
        print(plain(f"{as_table(reach)}\nCoverage in {out}: {', '.join(COVERAGE_REPORTS)}"))
        return result.exit_code
