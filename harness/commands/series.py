# SPDX-License-Identifier: GPL-2.0-only
"""perfproof series: edit QEMU's patches, or a topic's, as commits in a git work tree."""

import functools
import os
import re
import tempfile
from pathlib import Path

import click

from harness.build.qemu import SERIES
from harness.build.tree import pinned_origin
from harness.commands._options import PATH
from harness.core.errors import InputError
from harness.core.files import create_file, replace_file
from harness.core.process import capture
from harness.core.progress import say
from harness.core.store import Store, digest
from harness.inputs.patches.topics import load_topic
from harness.inputs.sources import load_source

_BASE_TAG = "upstream"
# Without these, every save would rewrite every patch.
_FORMAT = ["--no-signature", "--zero-commit", "--no-numbered", "--no-cover-letter", "--abbrev=12"]


@click.group("series")
def command() -> None:
    """Edit QEMU's patches, or a topic's, in a git work tree."""


@command.command("open")
@click.argument("name", metavar="qemu|TOPIC")
@click.argument("folder", type=PATH)
def open_command(name: str, folder: Path) -> None:
    """Make FOLDER a git work tree with one commit for each patch."""
    open_series(name, folder)
    click.echo(f"Edit the commits after the tag `upstream`, then: perfproof series save {folder}")


@command.command("save")
@click.argument("folder", type=PATH)
@click.option("--change", metavar="REV", help="The topic's change, if its subject was edited.")
def save_command(folder: Path, change: str | None) -> None:
    """Write FOLDER's commits back as the series that it was opened from."""
    click.echo(f"Wrote {save_series(folder, change)}")


def open_series(name: str, folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder")
    topic = None if name == "qemu" else load_topic(name).folder
    source = load_source("linux" if topic else "qemu")
    origin = pinned_origin(Store(), source)
    who = {
        f"GIT_{role}_{part}": "perfproof"
        for role in ("AUTHOR", "COMMITTER")
        for part in ("NAME", "EMAIL")
    }
    commit = origin.repository.run(["commit-tree", "-m", str(source), origin.tree()], env=who)
    origin.repository.git(["tag", "--force", _BASE_TAG, commit.stdout.decode().strip()])

    folder.mkdir(parents=True, exist_ok=True)
    _git(folder, "init", "--quiet")
    _git(folder, "fetch", "--quiet", origin.repository.path, "tag", _BASE_TAG)
    _git(folder, "checkout", "--quiet", "-b", name, _BASE_TAG)
    _git(folder, "config", "perfproof.series", name)
    if topic:
        _git(folder, "config", "perfproof.change", _subject(folder, topic / "change.patch"))
    _note_patches(folder, topic)
    _apply(folder, _patches(topic))
    _git(folder, "config", "perfproof.whole", "true")


def save_series(folder: Path, change: str | None = None) -> Path:
    """Replace the series with the folder's commits, and return where it lies."""
    if not (name := _setting(folder, "series")):
        raise InputError(f"{folder} was not made by `perfproof series open`")
    private = Path(_git(folder, "rev-parse", "--absolute-git-dir"))
    if (private / "rebase-apply/applying").exists():
        raise InputError(
            f"{folder} has stopped at a patch that does not apply, and lacks those after it;"
            " resolve that, and run `git am --continue` first"
        )
    if _git(folder, "status", "--porcelain", "--untracked-files=no"):
        raise InputError(f"{folder} has changes that are not committed")
    if _git(folder, "branch", "--show-current") == "":
        raise InputError(f"{folder} is not on a branch; finish the rebase first")
    topic = None if name == "qemu" else load_topic(name).folder
    _require_every_patch(folder, topic)
    with tempfile.TemporaryDirectory(prefix="perfproof-") as scratch:
        export = functools.partial(_git, folder, "format-patch", *_FORMAT)
        if topic:
            commit = _find_change(folder, change)
            export("-o", f"{scratch}/base", f"{_BASE_TAG}..{commit}~")
            export("-o", f"{scratch}/fixes", f"{commit}..HEAD")
            export("-1", f"--output={scratch}/change.patch", commit)
        else:
            export("-o", scratch, f"{_BASE_TAG}..HEAD")
        _exchange(_patches(topic), topic or SERIES, Path(scratch), private)
    _note_patches(folder, topic)
    _git(folder, "config", "perfproof.whole", "true")
    return topic or SERIES


def _patches(topic: Path | None) -> list[Path]:
    if not topic:
        return sorted(SERIES.glob("*.patch"))
    layers = ("base/*.patch", "change.patch", "fixes/*.patch")
    return [path for layer in layers for path in sorted(topic.glob(layer))]


def _note_patches(folder: Path, topic: Path | None) -> None:
    """By their content, so that a later save knows which of them the work tree stands for."""
    _git(folder, "config", "perfproof.patches", " ".join(["known:", *map(digest, _patches(topic))]))


def _require_every_patch(folder: Path, topic: Path | None) -> None:
    noted = _setting(folder, "patches").split()
    for path in _patches(topic):
        if noted and digest(path) not in noted:
            raise InputError(
                f"{path} was added or changed after {folder} was opened, and would be lost;"
                " move it away, or open the series again"
            )
    if not _setting(folder, "whole"):
        # A commit that was dropped or reworded on purpose is still in the reflog.
        logs = (_git(folder, "log", "--format=%s", *how) for how in ([], ["--walk-reflogs"]))
        applied = {subject for log in logs for subject in log.splitlines()}
        for path in _patches(topic):
            if _subject(folder, path) not in applied:
                raise InputError(
                    f"{path} was never applied in {folder}, and would be lost;"
                    " apply it there, or delete it if it is to go"
                )


def _exchange(old: list[Path], home: Path, exported: Path, private: Path) -> None:
    new = {home / path.relative_to(exported): path for path in exported.rglob("*.patch")}
    stale = [path for path in old if path not in new or digest(path) != digest(new[path])]
    if stale:
        kept = Path(tempfile.mkdtemp(prefix="replaced-patches-", dir=private))
        for path in stale:
            (copy := kept / path.relative_to(home)).parent.mkdir(exist_ok=True)
            create_file(copy, path.read_bytes())
        say(f"The patches that are replaced or dropped are kept in {kept}")
    for path, source in new.items():
        path.parent.mkdir(exist_ok=True)
        replace_file(path, source.read_bytes())
    for path in set(old) - set(new):
        path.unlink()
        if path.parent != home and not any(path.parent.iterdir()):
            path.parent.rmdir()


def _subject(folder: Path, patch: Path) -> str:
    """As `git am` takes it."""
    fields = capture(
        ["git", "mailinfo", os.devnull, os.devnull], cwd=folder, stdin=patch.read_bytes()
    ).stdout.decode(errors="replace")
    return "".join(re.findall(r"^Subject: (.*)", fields, re.M)[:1])


def _setting(folder: Path, name: str) -> str:
    asked = capture(["git", "-C", folder, "config", "--local", f"perfproof.{name}"], check=False)
    return asked.stdout.decode().strip()


def _find_change(folder: Path, named: str | None) -> str:
    """A rebase gives the change a new hash, so it is known by its subject."""
    log = _git(folder, "log", "--format=%H %s", f"{_BASE_TAG}..HEAD").splitlines()
    subjects = dict(line.split(" ", 1) for line in log)
    if named:
        found = capture(
            ["git", "rev-parse", "--verify", "--end-of-options", named], cwd=folder, check=False
        )
        commits = [commit for commit in subjects if commit == found.stdout.decode().strip()]
    else:
        subject = _git(folder, "config", "perfproof.change")
        commits = [commit for commit, text in subjects.items() if text == subject]
    if len(commits) != 1:
        raise InputError("cannot tell which commit of the series is the change; pass --change REV")
    _git(folder, "config", "perfproof.change", subjects[commits[0]])
    return commits[0]


def _apply(folder: Path, patches: list[Path]) -> None:
    # git am wants a committer even from a contributor who has not set one yet.
    who = {"GIT_COMMITTER_NAME": "perfproof", "GIT_COMMITTER_EMAIL": "perfproof"}
    argv: list[str | Path] = ["git", "am", "--quiet", "--whitespace=nowarn", *patches]
    if patches and (done := capture(argv, cwd=folder, env=who, check=False)).returncode:
        said = (done.stdout + done.stderr).decode(errors="replace")
        raise InputError(f"a patch does not apply, and {folder} has stopped at it:\n{said}")


def _git(folder: Path, *arguments: str | Path) -> str:
    return capture(["git", *arguments], cwd=folder).stdout.decode(errors="replace").strip()
