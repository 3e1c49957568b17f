# SPDX-License-Identifier: GPL-2.0-only
"""Which known bugs a real source has fixed."""

import difflib
import re
from dataclasses import replace

import pytest

from harness.bugs.record import load_bug
from harness.build.artifacts import build_target, kernel_tree
from harness.build.fixes import subject_of
from harness.core.paths import PROJECT_DATA
from harness.core.store import Store
from harness.inputs.choice import KernelChoice
from harness.inputs.targets import load_target
from harness.inputs.variant import resolve_variant

BUG = "snapshot-is-stale"


def with_source(choice):
    """The default build, as if it had been made from another source."""
    built, variant = build_target(load_target("x86-cet"), KernelChoice()), resolve_variant(choice)
    return replace(built, variant=variant, tree=kernel_tree(Store(), choice, variant))


@pytest.mark.parametrize("plain", [False, True])
def test_a_topic_fixes_what_the_plain_kernel_has(plain):
    fixed = subject_of(with_source(KernelChoice(plain=plain)), "default").fixed
    assert (BUG in fixed, "second-refresh" in fixed) == (not plain, True)
    assert "compat-set-output" not in fixed


def test_a_patch_that_takes_a_fix_out_gets_no_excuse(tmp_path):
    path, sign = load_bug(BUG).fixed_in_source[0]
    before = with_source(KernelChoice()).tree.read(path).decode().splitlines(keepends=True)
    after = [line.replace(sign.splitlines()[0], "") for line in before]
    diff = difflib.unified_diff(before, after, f"a/{path}", f"b/{path}")
    (tmp_path / "revert.diff").write_text("".join(diff))
    reverted = with_source(KernelChoice(patches=(tmp_path / "revert.diff",)))
    assert sign.encode() not in reverted.tree.read(path)
    assert BUG in subject_of(reverted, "default").fixed


FIXES = sorted(PROJECT_DATA.glob("bugs/*/fix.patch"))


@pytest.mark.parametrize("kernel", [[], ["--plain"]], ids=["topics", "plain"])
def test_our_fixes_apply_together(perfproof, kernel):
    said = perfproof("apply", *kernel, *(f"--patch={fix}" for fix in FIXES)).stdout
    assert [fix for fix in FIXES if not re.search(rf"applies.*{fix.parent.name}/", said)] == []


@pytest.mark.slow
@pytest.mark.parametrize("target", ["arm64", "x86-cet"])
def test_our_fixes_end_their_bugs_and_break_nothing(perfproof, results, target):
    perfproof("test", target, *(f"--patch={fix}" for fix in FIXES), "--out=out")
    left = {bug for case in results().values() if case["status"] == "xfail" for bug in case["bugs"]}
    assert left.isdisjoint(fix.parent.name for fix in FIXES)
