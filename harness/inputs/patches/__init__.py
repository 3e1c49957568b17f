# SPDX-License-Identifier: GPL-2.0-only
"""Patches, in the forms that people have them: diffs, logs, folders, archives, quilt and mail."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from harness.core.errors import InputError
from harness.core.files import replace_file
from harness.core.ledger import claim
from harness.core.progress import say
from harness.core.text import printable
from harness.inputs.patch_names import PATCH_FILE
from harness.inputs.patches.diff import diff_in, lacks_prefixes, read_hunks
from harness.inputs.patches.git_log import read_log
from harness.inputs.patches.mail import Mail, read_mails
from harness.inputs.patches.patch_file import Allowance

# A thread also holds replies, so it may have more mails than patches.
_MAILS_PER_PATCH = 10
_MAILDIR = ("cur", "new")


@dataclass(frozen=True)
class Patch:
    name: str
    text: bytes
    # Files that this patch creates whole, in place of the tree's own.
    replaces: tuple[str, ...] = ()
    # -pN and -R, as quilt and `git apply` take them.
    options: tuple[str, ...] = ()
    subject: str = field(default="", compare=False)

    def __str__(self) -> str:
        return f'{self.name} "{self.subject}"' if self.subject else self.name


def read_patches(path: Path, allowance: Allowance | None = None) -> list[Patch]:
    """The patches in a file, a folder or a quilt series, in the order in which they apply."""
    allowance = allowance or Allowance()
    if allowance.is_file(path):
        path = allowance.open_archive(path)
    for series in (path / "series", path / "patches/series", path):
        if series.name == "series" and allowance.is_file(series):
            return _read_quilt(series, allowance)
    is_folder = os.path.isdir(path) or bool(allowance.listing(path))
    files = _patch_files(path, allowance) if is_folder else [path]
    # One of them may be a cover letter.
    allowance.require_room(len(files) - 1, path)
    mails = [mail for file in files for mail in _read_file(file, allowance)]
    # One mail that is named on its own is meant, whatever its subject says, and so is a commit.
    is_thread = is_folder or (len(mails) > 1 and not mails[0].is_commit)
    if is_thread and not all(mail.is_plain_change for mail in mails):
        # b4 takes 0.3 s to import.
        from harness.inputs.patches.threads import patches_meant

        mails = patches_meant(mails, str(path))
    return _as_patches(mails, path, allowance)


def write_quilt(patches: list[Patch], folder: Path) -> Path:
    """A series from which read_patches() gets the same changes."""
    entries = []
    for number, patch in enumerate(patches, 1):
        replace_file(claim(folder / f"{number:04}.patch"), patch.text)
        entries.append(" ".join([f"{number:04}.patch", *patch.options]) + "\n")
    replace_file(claim(folder / "series"), "".join(entries))
    return folder


def _patch_files(folder: Path, allowance: Allowance) -> list[Path]:
    def shown(place: Path) -> list[Path]:
        return [file for file in allowance.listing(place) if not file.name.startswith(".")]

    entries = shown(folder)
    files = [file for file in entries if PATCH_FILE.fullmatch(file.name)]
    if files:
        for file in sorted(set(entries) - set(files)):
            say(printable(f"{file} is left out: it is not a .patch, .diff, .eml or .mbox file"))
    elif folder.name in _MAILDIR:
        files = entries
    else:
        files = [file for name in _MAILDIR for file in shown(folder / name)]
    if not files:
        raise InputError(f"{folder} holds no .patch, .diff, .eml or .mbox file, and no series")
    # 2.patch comes before 10.patch.
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), file.name))


def _read_file(path: Path, allowance: Allowance) -> list[Mail]:
    text = allowance.read(path)
    if re.match(rb"\s*<(!doctype html|html)", text, re.I):
        raise InputError(f"{path} is a web page; save the raw message, or the page as text")
    allowance.require_room(text.count(b"\nFrom ") // _MAILS_PER_PATCH, path)
    is_mbox = text.lstrip().startswith(b"From ")
    return (not is_mbox and read_log(text, str(path))) or read_mails(text, str(path))


def _as_patches(
    mails: list[Mail], path: Path, allowance: Allowance, options: tuple[str, ...] = ()
) -> list[Patch]:
    if not mails or not all(diff_in(mail.text) for mail in mails):
        raise InputError(f"{path} holds no diff")
    allowance.take_patches(len(mails), path)
    patches = []
    for mail in mails:
        for hunk in read_hunks(mail.text, mail.name):
            # Git would add its lines at the end of the file.
            if not hunk.old and hunk.old.start:
                raise InputError(
                    f"{mail.name}: hunk {hunk.number} of {hunk.path} has no context;"
                    " make the diff without -U0"
                )
        strip = ("-p0",) if lacks_prefixes(mail.text) and "-p0" not in options else ()
        patches.append(Patch(mail.name, mail.text, (), (*strip, *options), mail.subject))
    return patches


def _read_quilt(series: Path, allowance: Allowance) -> list[Patch]:
    lines = enumerate(os.fsdecode(allowance.read(series)).splitlines(), 1)
    entries = [(n, words) for n, line in lines if (words := re.sub(r"(^|\s)#.*", "", line).split())]
    if not entries:
        raise InputError(f"{series} lists no patch")
    allowance.require_room(len(entries), series)
    patches = []
    for number, (name, *options) in entries:
        if unknown := [word for word in options if not re.fullmatch(r"-p\d|-R", word)]:
            raise InputError(f"{series}:{number}: expected -pN or -R, not '{unknown[0]}'")
        if "\0" in name:
            raise InputError(f"{series}:{number}: this is not the name of a file")
        file = series.parent / name
        patches += _as_patches(_read_file(file, allowance), file, allowance, tuple(options))
    return patches
