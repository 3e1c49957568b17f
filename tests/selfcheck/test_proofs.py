# SPDX-License-Identifier: GPL-2.0-only
"""Every topic's proof over the whole suite, with the project's text and with the mailed one."""

import os
from pathlib import Path

import pytest

from harness.commands.prove import prove, prove_change
from harness.inputs.choice import KernelChoice
from harness.inputs.patches.topics import load_topic, topic_names
from harness.inputs.request import RunRequest
from harness.results.results_file import read_results
from harness.review.run import Asked
from harness.suite.step import run_as_step

# The mailed texts are not in the repository, so their half runs only with MAILED=DIR.
TEXTS = {"project": None}
if os.environ.get("MAILED"):
    TEXTS["mailed"] = Path(os.environ["MAILED"]).resolve()

either_text = pytest.mark.parametrize("mailed", TEXTS.values(), ids=TEXTS)


@either_text
@pytest.mark.parametrize("topic", topic_names())
def test_proof_holds(topic, mailed, tmp_path):
    request = RunRequest("", KernelChoice(mailed=mailed), out=tmp_path)
    assert prove_change(load_topic(topic), request, whole_suite=True) == 0


@pytest.mark.parametrize("topic", ["x86-ssp", "lbr-bpf-snapshot"])
def test_proof_holds_on_every_cpu_with_the_feature(topic, tmp_path):
    request = RunRequest(topic, cpu="all", out=tmp_path)
    assert prove(request, Asked(), expect_fix=False, each=False) == 0
    for cpu in ("default", "sapphire-rapids", "skylake", "zen4"):
        assert read_results(tmp_path / cpu / "with").counts()["pass"]


@either_text
def test_the_ssp_change_reads_past_pt_regs_without_its_fixes(mailed, tmp_path):
    choice = KernelChoice(mailed=mailed, no_fixes=True)
    request = RunRequest("x86-cet", choice, checks=("test_ssp_equals_rdssp[cpu-clock]",))
    (test,) = run_as_step(request, tmp_path).tests
    assert test.status == "fail"
    assert test.message.startswith("kernel fault in perf_reg_value")
