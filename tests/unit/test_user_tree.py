# SPDX-License-Identifier: GPL-2.0-only
"""--kernel DIR and --rev: the right files are taken, and the folder is left as it was."""

import shutil
import subprocess

import pytest

from harness.build.tree import SourceTree, user_origin
from harness.core.errors import InputError
from harness.inputs.choice import KernelChoice
from harness.inputs.patches import Patch
from harness.inputs.variant import resolve_variant

ADD = Patch("add", b"--- /dev/null\n+++ b/added.c\n@@ -0,0 +1 @@\n+added\n")
COMMITTED = {"Kconfig": "", ".gitignore": "*.s\n", "arch/a.c": "1", "gone.c": "", "kept.s": ""}


def git(folder, *arguments):
    who = ["-c", "user.name=t", "-c", "user.email=t@example.org", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *who, *arguments], cwd=folder, text=True).strip()


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def state(folder):
    stats = {path: path.lstat() for path in (folder, *folder.rglob("*"))}
    return {path: (s.st_mode, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stats.items()}


def built_from(store, folder, revision=None):
    with SourceTree(user_origin(store, folder, revision), [ADD]).checked_out("t") as work:
        return {str(p.relative_to(work)): p.read_text() for p in work.rglob("*") if p.is_file()}


@pytest.fixture
def linux(tmp_path):
    """Two commits, then staged and unstaged edits, an untracked file and an in-tree build."""
    folder = tmp_path / "my: linux"
    write(folder, COMMITTED)
    git(folder, "init", "--quiet")
    git(folder, "add", "--force", ".")
    git(folder, "commit", "--quiet", "-m", "1")
    write(folder, {"arch/a.c": "2"})
    git(folder, "commit", "--quiet", "-am", "2")
    write(folder, {"arch/a.c": "3"})
    git(folder, "add", ".")
    write(folder, {"arch/a.c": "4", "new é.c": "new"})
    write(folder, dict.fromkeys([".config", "include/config/auto.conf", "a.o", "a.s"], "built"))
    (folder / "gone.c").unlink()
    return folder


@pytest.mark.parametrize("is_git", [True, False])
def test_a_working_tree_is_taken_as_it_is(store, linux, is_git):
    expected = {**COMMITTED, "arch/a.c": "4", "new é.c": "new", "added.c": "added\n"}
    del expected["gone.c"]
    if not is_git:
        shutil.rmtree(linux / ".git")
        del expected["kept.s"]
    before = state(linux)
    assert built_from(store, linux) == expected
    assert state(linux) == before


def test_after_an_edit_only_that_file_is_rewritten(store, linux):
    with SourceTree(user_origin(store, linux), []).checked_out("t") as work:
        before = state(work)
    write(linux, {"arch/a.c": "5"})
    with SourceTree(user_origin(store, linux), []).checked_out("t"):
        changed = [p for p, now in state(work).items() if p.is_file() and now != before[p]]
    assert [(path.name, path.read_text()) for path in changed] == [("a.c", "5")]


def test_a_revision_is_taken_without_the_edits(store, linux):
    before = state(linux)
    assert built_from(store, linux, "HEAD~") == {**COMMITTED, "added.c": "added\n"}
    assert built_from(store, linux, "HEAD")["arch/a.c"] == "2"
    assert state(linux) == before
    assert user_origin(store, linux, "HEAD").identity["commit"] == git(linux, "rev-parse", "HEAD")


@pytest.mark.parametrize("command", [["clone", "--bare", "."], ["worktree", "add", "--detach"]])
def test_a_revision_of_a_bare_repository_or_a_linked_work_tree(store, linux, tmp_path, command):
    git(linux, *command, "--quiet", tmp_path / "other")
    assert built_from(store, tmp_path / "other", "HEAD~")["arch/a.c"] == "1"


@pytest.mark.parametrize(
    ("below", "revision", "problem"),
    [
        ("", "nope", "has no commit 'nope'"),
        ("", "--all", "has no commit"),
        ("", "HEAD~..HEAD", "has no commit"),
        ("", "", "has no commit"),
        ("arch", "HEAD", "not the top of a git repository"),
        ("Kconfig", "HEAD", "not the top of a git repository"),
    ],
)
def test_a_wrong_revision_is_named(store, linux, below, revision, problem):
    with pytest.raises(InputError, match=problem):
        user_origin(store, linux / below, revision)


def test_a_revision_needs_a_repository():
    with pytest.raises(InputError, match="--rev needs --kernel"):
        resolve_variant(KernelChoice(rev="HEAD"))
