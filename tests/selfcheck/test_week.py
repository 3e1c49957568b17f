# SPDX-License-Identifier: GPL-2.0-only
"""A week of nights on a git tree that has an old bug all along."""

import json
import subprocess
import sys
from pathlib import Path

from harness import KernelChoice, RunRequest
from harness.core.paths import PROJECT_DATA
from harness.vm.prepare import build_request

NEW_BUG = Path(__file__).parent / "mutants/arm64/x18-reads-x17.patch"
URL = "https://example.org/linux.git"


def test_only_the_nights_of_a_new_bug_are_red(tmp_path, monkeypatch):
    # The checks that the two bugs fail, among others that they do not.
    text = (PROJECT_DATA / "targets/arm64.yaml").read_text()
    text = text.replace("[common, abi, arm64]", "[common/test_registers.py, arm64/test_compat.py]")
    (tmp_path / "targets").mkdir()
    (tmp_path / "targets/arm64.yaml").write_text(text)
    monkeypatch.setenv("PERFPROOF_PATH", str(tmp_path))
    # The commits get the trees of kernels that are built now, so the nights compile nothing.
    old, new = (
        build_request(
            RunRequest("arm64", KernelChoice(without=("arm64-compat-regs",), patches=p))
        ).tree
        for p in ((), (NEW_BUG,))
    )
    linux = tmp_path / "linux"

    def git(*arguments):
        who = ["-c", "user.name=t", "-c", "user.email=t@example.org", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *who, "-C", linux, *arguments], text=True).strip()

    def night(tree, *options):
        commit = git("commit-tree", "-m", "tonight", tree.present())
        git("reset", "--quiet", "--hard", commit)
        argv = ["nightly", "arm64", "--kernel", linux, "--out", "nightly", "--verify-samples=2000"]
        argv += ["--explore-seconds=0", "--fail-on=new", *options]
        argv = [sys.executable, "-m", "harness", *argv]
        done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
        print(done.stdout, done.stderr)
        (checkout,) = json.loads((tmp_path / "nightly/kcidb.json").read_text())["checkouts"]
        named = [
            checkout[f"git_{key}"] for key in ("repository_url", "repository_branch", "commit_hash")
        ]
        assert named == [URL, "master", commit]
        return done

    linux.mkdir()
    git("init", "--quiet", "--initial-branch=master")
    git("remote", "add", "origin", URL)
    (linux / ".git/objects/info/alternates").write_text(f"{old.origin.repository.path}/objects\n")

    assert night(old).returncode == 1, "with no baseline, every failure is new"
    week = [night(tree, "--baseline=nightly") for tree in (old, old, new, new, old)]
    assert [done.returncode for done in week] == [0, 0, 1, 1, 0]
    assert all("still fails" in done.stdout for done in week)
    assert "register x18" in week[2].stdout
    assert ("x18" in week[4].stdout, "NOTHING NEW" in week[4].stdout) == (False, True)

    again = night(new, "--baseline=nightly", "--check=test_interrupt_registers_in_user_mode")
    assert (again.returncode, "no longer runs" in again.stdout) == (1, False)
