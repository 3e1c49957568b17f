# SPDX-License-Identifier: GPL-2.0-only
"""Applying patches to a git index. No file is written, and each goes in whole or not at all."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from harness.build.git import Repository
from harness.core.errors import InputError
from harness.inputs.patches import Patch
from harness.inputs.patches.diff import read_hunks

# As `git format-patch -D` writes it: without the content, which `git apply` insists on.
_BARE_DELETION = re.compile(
    rb"^diff --git (?:a/)?(.+) (?:b/)?\1\ndeleted file mode \d+\n"
    rb"index (\w+)\.\.0+\n(?!--- |GIT binary)",
    re.M,
)


@dataclass(frozen=True)
class Outcome:
    patch: Patch
    state: Literal["applies", "already in the tree", "conflicts"]
    reasons: Sequence[str] = ()


def patched_tree(repository: Repository, tree: str, patches: Sequence[Patch]) -> str:
    with _index_of(repository, tree) as index:
        for outcome in _apply_each(index, patches):
            if outcome.state != "applies":
                reasons = "\n".join(outcome.reasons) or "it is already in the tree"
                raise InputError(f"{outcome.patch} does not apply:\n{reasons}")
        return index.tree()


def try_patches(repository: Repository, tree: str, patches: Sequence[Patch]) -> Iterator[Outcome]:
    """Each patch is tried on top of those before it that applied."""
    with _index_of(repository, tree) as index:
        yield from _apply_each(index, patches)


class _Index:
    def __init__(self, repository: Repository, path: Path) -> None:
        self.repository = repository
        self._path = path

    def git(self, *arguments: str) -> str:
        return self.repository.git(arguments, index=self._path)

    def tree(self) -> str:
        return self.git("write-tree")

    def apply(self, patch: Patch, *, undo: bool = False) -> list[str]:
        """Why it does not apply, or nothing."""
        options = [option for option in patch.options if option != "-R"]
        options += ["-R"] if undo != ("-R" in patch.options) else []
        command = ["apply", "--cached", "--whitespace=nowarn", *options, "-"]
        text = patch.text
        for deletion in _BARE_DELETION.finditer(patch.text):
            path, blob = os.fsdecode(deletion[1]), deletion[2].decode()
            if not (entry := self.git("ls-files", "-s", "--", f":(literal){path}")):
                continue
            if not entry.split()[1].startswith(blob):
                return [f"{path}: it is to be deleted as blob {blob}, and the tree has another"]
            text = text.replace(deletion[0], self._whole_deletion(path))
        done = self.repository.run(command, index=self._path, stdin=text, check=False)
        return _explain(patch, done.stderr.decode(errors="replace")) if done.returncode else []

    def _whole_deletion(self, path: str) -> bytes:
        empty = self.git("hash-object", "-t", "tree", os.devnull)
        command = ["diff-tree", "-p", "--binary", self.tree(), empty, "--", f":(literal){path}"]
        return self.repository.run(command).stdout

    def links_that_leave(self) -> set[str]:
        """The build would write through them."""
        links = re.findall(r"(?:^|\0)120000 (\w+) \d\t([^\0]+)", self.git("ls-files", "-sz"))
        targets = {path: self.git("cat-file", "blob", blob) for blob, path in links}
        return {
            f"{path} would be a link to {target}, outside the tree"
            for path, target in targets.items()
            if re.match(r"/|\.\.(/|$)", os.path.normpath(Path(path).parent / target))
        }


@contextlib.contextmanager
def _index_of(repository: Repository, tree: str) -> Iterator[_Index]:
    with tempfile.TemporaryDirectory(dir=repository.path) as folder:
        index = _Index(repository, Path(folder, "index"))
        index.git("read-tree", tree)
        yield index


def _apply_each(index: _Index, patches: Sequence[Patch]) -> Iterator[Outcome]:
    merged: set[int] | None = None
    for number, patch in enumerate(patches):
        if not (reasons := _apply_one(index, patch)):
            yield Outcome(patch, "applies")
            continue
        if merged is None:
            merged = _already_merged(index, patches, number)
        if number in merged:
            yield Outcome(patch, "already in the tree")
        else:
            yield Outcome(patch, "conflicts", reasons)


def _apply_one(index: _Index, patch: Patch) -> list[str]:
    has_link = re.search(rb"^(new |new file |index \S+ )(mode )?120000$", patch.text, re.M)
    if not (has_link or patch.replaces):
        return index.apply(patch)
    before, links = index.tree(), index.links_that_leave() if has_link else set()
    if patch.replaces:
        index.git("rm", "--quiet", "--cached", "--force", "--ignore-unmatch", *patch.replaces)
    reasons = index.apply(patch) or (sorted(index.links_that_leave() - links) if has_link else [])
    if reasons:
        index.git("read-tree", before)
    return reasons


def _already_merged(index: _Index, patches: Sequence[Patch], first: int) -> set[int]:
    """Last to first, since a later patch may have changed the lines of an earlier one."""
    with _index_of(index.repository, index.tree()) as copy:
        later = reversed(range(first, len(patches)))
        return {number for number in later if not copy.apply(patches[number], undo=True)}


def _explain(patch: Patch, said: str) -> list[str]:
    """Git gives the line of each file's first bad hunk; people know a hunk by its header."""
    hunks = read_hunks(patch.text, patch.name)
    reasons = []
    for line in said.splitlines():
        text = line.removeprefix("error: ")
        if failed := re.fullmatch(r"patch failed: (.*):(\d+)", text):
            for hunk in hunks:
                side = hunk.new if "-R" in patch.options else hunk.old
                if hunk.path.endswith(failed[1]) and side.start == int(failed[2]):
                    text = f"{failed[1]}: hunk {hunk.number} does not match: {hunk.header}"
                    break
        if not text.endswith(": patch does not apply"):
            reasons.append(text.replace(" in index", " in the tree"))
    return reasons or [said.strip() or "git apply failed"]
