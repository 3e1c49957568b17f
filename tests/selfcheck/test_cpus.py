# SPDX-License-Identifier: GPL-2.0-only
"""The whole suite on every CPU, and on a kernel with Linux 7.4's register ABI."""

import os
import re
from dataclasses import replace
from pathlib import Path

import pytest

from harness import KernelChoice, RunRequest
from harness.build.tree import SourceTree
from harness.commands.test import run_on_every_cpu
from harness.coverage.of_patch import Coverage
from harness.results.runs import read_runs
from harness.suite.step import run_as_step
from harness.vm.prepare import build_request

OUT = Path("results/cpus").resolve()
# The series is not in the repository.
SERIES = os.environ.get("SIMD_SERIES")


@pytest.mark.parametrize("target", ["arm64", "x86-cet"])
def test_the_suite_passes_on_every_cpu(target):
    assert run_on_every_cpu(RunRequest.from_environment(target, cpu="all", out=OUT / target)) == 0
    assert not any(run.result.counts()["skip"] for run in read_runs(OUT / target).values())


def test_every_line_of_the_ssp_and_lbr_topics_runs_on_some_cpu(tmp_path):
    request = RunRequest("x86-cet", cpu="all", pytest_args=("-k", "ssp or snapshot"), out=tmp_path)
    built = build_request(request)
    theirs = re.compile(r"(x86-ssp|lbr-bpf-snapshot)/(change|fixes/)")
    patches = sorted(built.tree.patches, key=lambda patch: bool(theirs.search(patch.name)))
    reordered = replace(built, tree=SourceTree(built.tree.origin, patches))
    before = SourceTree(built.tree.origin, [p for p in patches if not theirs.search(p.name)])
    coverage = Coverage(reordered, before)
    with coverage.watching() as watch:
        assert run_on_every_cpu(replace(request, watch=watch)) == 0
    lines = coverage.code(set()).lines
    assert len(lines) > 30
    assert [line for line in lines if not line.executed] == []


@pytest.mark.skipif(not SERIES, reason="SIMD_SERIES does not name a folder with the 7.4 series")
def test_only_what_the_new_abi_lacks_is_skipped():
    kernel = KernelChoice(plain=True, patches=(Path(SERIES),))
    request = RunRequest.from_environment("x86-cet", kernel=kernel, known=(Path("upstream"),))
    result = run_as_step(request, OUT / "simd")
    assert result.exit_code == 0
    words = "ssp", "simd", "xmm", "vector"
    ours = [test for test in result.tests if any(word in test.check for word in words)]
    skipped = {test.name for test in ours if test.status == "skip"}
    assert {name for name in skipped if "cpu-clock" not in name} == {
        "test_ssp_is_0_on_a_cpu_without_cet",
        "test_ssp_of_a_record_without_one_is_from_its_skid",
    }
    assert len(ours) - len(skipped) > 45
