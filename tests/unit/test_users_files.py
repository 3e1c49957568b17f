# SPDX-License-Identifier: GPL-2.0-only
"""Outside --out and the cache: a file that is replaced, a series, a draft and system packages."""

import os
import subprocess

import pytest

from harness.build.tree import user_origin
from harness.commands import series
from harness.core import installer
from harness.core.errors import HostError, InputError
from harness.core.files import create_file, replace_file, replace_users_file

PATCH = """\
From: perfproof <perfproof@example.org>
Subject: [PATCH] Make it {new}

---
--- a/Kconfig
+++ b/Kconfig
@@ -1 +1 @@
-{old}
+{new}
"""


def texts(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def test_every_replaced_content_can_still_be_had(tmp_path):
    (tmp_path / "f.~1~").write_text("an editor's")
    kept = [replace_users_file(tmp_path / "f", [text]) for text in (b"a", b"a", b"b", b"")]
    assert kept == [None, None, tmp_path / "f.~2~", tmp_path / "f.~3~"]
    assert texts(tmp_path) == {"f": "", "f.~1~": "an editor's", "f.~2~": "a", "f.~3~": "b"}


def test_a_write_that_fails_changes_nothing(tmp_path):
    def broken():
        yield b"half"
        raise OSError("cut")

    (tmp_path / "d").mkdir()
    create_file(tmp_path / "d/f", "mine")
    with pytest.raises(OSError, match="cut"):
        replace_users_file(tmp_path / "d/f", broken())
    with pytest.raises(FileExistsError):
        create_file(tmp_path / "d/f", "")
    with pytest.raises(IsADirectoryError):
        replace_users_file(tmp_path / "d", [b""])
    with pytest.raises(IsADirectoryError):
        replace_file(tmp_path / "d", "")
    assert texts(tmp_path) == {"d/f": "mine"}


def test_a_conflicting_package_is_named_and_stays(tmp_path, monkeypatch):
    """This apt-get answers as the real one does where gcc-multilib is installed."""
    (tmp_path / "apt-get").write_text(
        '#!/bin/sh\ncase "$*" in\n'
        "*--simulate*) echo 'Remv gcc-multilib [4:12.2.0-3]';;\n"
        "*--no-remove*) exit 100;;\n"
        f"install*) touch '{tmp_path}/removed';;\nesac\n"
    )
    (tmp_path / "apt-get").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(installer, "package_manager", lambda: "apt")
    monkeypatch.setattr(installer.os, "geteuid", lambda: 0)
    with pytest.raises(HostError, match="gcc-cross cannot be installed beside gcc-multilib"):
        installer.install(["gcc-cross"])
    assert not (tmp_path / "removed").exists()


@pytest.fixture
def topic(tmp_path, monkeypatch, store):
    """Three patches, for a source of one line."""
    (tmp_path / "linux/arch").mkdir(parents=True)
    (tmp_path / "linux/Kconfig").write_text("a\n")
    monkeypatch.setattr(series, "pinned_origin", lambda *_: user_origin(store, tmp_path / "linux"))
    monkeypatch.setenv("PERFPROOF_PATH", str(tmp_path))
    folder = tmp_path / "patches/linux/mine"
    for name, (old, new) in {"base/1": "ab", "change": "bc", "fixes/1": "cd"}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.patch").write_text(PATCH.format(old=old, new=new))
    (folder / "topic.yaml").write_text("{format: 1, title: t, target: arm64, fails_without: {}}")
    return folder


@pytest.fixture
def work(tmp_path):
    return tmp_path / "work"


def git(folder, *arguments):
    who = ["-c", "user.name=perfproof", "-c", "user.email=perfproof"]
    subprocess.run(["git", "-C", folder, *who, *arguments], check=True)


def refuses_to_save(topic, work, reason):
    before = texts(topic)
    with pytest.raises(InputError, match=reason):
        series.save_series(work)
    assert texts(topic) == before


@pytest.mark.parametrize("ending", ["--continue", "--abort"])
def test_a_series_that_stopped_at_a_conflict_is_saved_only_whole(topic, work, ending):
    (topic / "change.patch").write_text(PATCH.format(old="x", new="c"))
    with pytest.raises(InputError, match="Make it c"):
        series.open_series("mine", work)
    refuses_to_save(topic, work, "git am --continue")
    (work / "Kconfig").write_text("c\n")
    git(work, "add", "Kconfig")
    git(work, "am", ending)
    if ending == "--abort":
        refuses_to_save(topic, work, r"change\.patch was never applied")
    else:
        series.save_series(work)
        assert "-b\n+c\n" in texts(topic)["change.patch"]
        assert "-c\n+d\n" in texts(topic)["fixes/0001-Make-it-d.patch"]


@pytest.mark.parametrize("name", ["fixes/2.patch", "change.patch"])
def test_a_patch_that_came_after_open_is_not_lost(topic, work, name):
    series.open_series("mine", work)
    (topic / name).write_text(PATCH.format(old="d", new="e"))
    refuses_to_save(topic, work, f"{name} was added or changed after")


def test_nor_is_it_in_a_work_tree_of_an_earlier_release(topic, work):
    series.open_series("mine", work)
    for setting in "patches", "whole":
        git(work, "config", "--unset", f"perfproof.{setting}")
    (topic / "fixes/2.patch").write_text(PATCH.format(old="d", new="e"))
    refuses_to_save(topic, work, r"2\.patch was never applied")
    (topic / "fixes/2.patch").unlink()
    assert series.save_series(work) == topic


def test_a_dropped_patch_can_still_be_had_and_other_files_stay(topic, work):
    (topic / "base/README").write_text("mine")
    before = texts(topic)
    series.open_series("mine", work)
    git(work, "reset", "--hard", "HEAD~")
    for _ in range(2):
        series.save_series(work)
    assert not (topic / "fixes").exists()
    assert texts(topic)["base/README"] == "mine"
    (kept,) = work.glob(".git/replaced-patches-*")
    assert texts(kept) == {name: text for name, text in before.items() if name.endswith(".patch")}
