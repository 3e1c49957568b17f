# SPDX-License-Identifier: GPL-2.0-only
import shutil
import subprocess

import pytest

from harness.commands import series
from harness.core.paths import PROJECT_DATA


def changes(folder):
    """Each patch's added and removed lines, which do not depend on how git abbreviates."""
    texts = (path.read_text() for path in sorted(folder.rglob("*.patch")))
    return [[line for line in text.splitlines() if line[:1] in ("+", "-")] for text in texts]


def git(folder, *arguments):
    who = ["-c", "user.name=perfproof", "-c", "user.email=perfproof"]
    subprocess.run(["git", "-C", folder, *who, *arguments], check=True)


def test_qemus_series_goes_out_and_comes_back(tmp_path, monkeypatch):
    copy, work = shutil.copytree(series.SERIES, tmp_path / "patches"), tmp_path / "work"
    before = changes(copy)
    monkeypatch.setattr(series, "SERIES", copy)
    series.open_series("qemu", work)
    (work / "VERSION").write_text("edited\n")
    git(work, "commit", "-qam", "Edit the version")
    series.save_series(work)
    *kept, added = changes(copy)
    assert kept == before
    assert "+edited" in added


@pytest.mark.slow
def test_a_topics_commits_return_to_their_layers(perfproof, tmp_path, monkeypatch):
    name, work = "arm64-compat-regs", tmp_path / "work"
    copy = shutil.copytree(PROJECT_DATA / "patches/linux" / name, tmp_path / "patches/linux" / name)
    before = changes(copy)
    monkeypatch.setenv("PERFPROOF_PATH", str(tmp_path))
    perfproof("series", "open", name, work)
    (work / "README").write_text("edited\n")
    assert "not committed" in perfproof("series", "save", work, status=2).stderr
    git(work, "commit", "-qam", "Repair something")
    perfproof("series", "save", work)
    assert changes(copy)[:-1] == before
    assert [path.name for path in (copy / "fixes").iterdir()] == ["0001-Repair-something.patch"]
    shutil.rmtree(work)
