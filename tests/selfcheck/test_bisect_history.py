# SPDX-License-Identifier: GPL-2.0-only
"""perfproof bisect on 30 commits of a real kernel. A new source means one full build."""

import subprocess
import sys
from pathlib import Path

import pytest

from harness.build.artifacts import kernel_tree
from harness.core.paths import PROJECT_DATA
from harness.core.process import capture
from harness.core.store import Store, digest
from harness.inputs.choice import KernelChoice
from harness.inputs.variant import resolve_variant

BREAKAGE = Path(__file__).parent.parent / "system/inputs/does-not-compile.patch"
COMPAT_COPIES = PROJECT_DATA / "patches/linux/arm64-compat-regs/change.patch"
CHANGES = {
    15: ("Break the build", [BREAKAGE]),
    16: ("Repair the build", ["--reverse", BREAKAGE]),
    21: ("The mutant", ["--reverse", COMPAT_COPIES]),
}
IDENTITY = {
    f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
}


@pytest.fixture
def repository(tmp_path):
    folder, store = tmp_path / "linux", Store()
    pinned = kernel_tree(store, KernelChoice(), resolve_variant(KernelChoice()))
    assert pinned.read("Kconfig")

    def git(*arguments, stdin=b""):
        done = capture(["git", *arguments], cwd=folder, env=IDENTITY, stdin=stdin)
        return done.stdout.decode().strip()

    capture(["git", "init", "--quiet", "--template=", folder])
    (folder / ".git/objects/info/alternates").write_text(f"{pinned.origin.repository.path}/objects")
    git("read-tree", pinned.id)
    git("update-ref", "HEAD", git("commit-tree", "-m", "Start", pinned.id))
    for number in range(1, 31):
        subject, patch = CHANGES.get(number, (f"Note {number}", None))
        if patch:
            git("apply", "--cached", *patch)
        else:
            blob = git("hash-object", "-w", "--stdin", stdin=subject.encode())
            git("update-index", "--add", "--cacheinfo", f"100644,{blob},Documentation/note.txt")
        git(
            "update-ref", "HEAD", git("commit-tree", "-m", subject, "-p", "HEAD", git("write-tree"))
        )
    (folder / "unsaved").write_text("work in progress")
    yield folder
    for work in store.root.glob(f"work/folder-{digest(str(folder.resolve()))[:12]}*"):
        store.remove_if_unused(work)


def test_one_mutant_is_found_among_30_commits(repository, tmp_path):
    before = digest(repository)
    argv = [sys.executable, "-m", "harness", "bisect", "arm64", "--kernel", repository]
    argv += ["--good", "HEAD~30", "--bad", "HEAD", "--check", "test_32_bit_perf_reads_the_pc"]
    done = subprocess.run(argv, cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=False)
    print(done.stdout)
    assert done.returncode == 0
    lines = done.stdout.splitlines()
    (skipped,) = [line for line in lines if " left: skip " in line]
    assert skipped.endswith('("Break the build")')
    assert "#error on purpose" in done.stdout
    (verdict,) = [line for line in lines if line.startswith("The first bad commit is ")]
    assert verdict.endswith('("The mutant")')
    assert "user register x15: expected" in done.stdout
    assert digest(repository) == before
