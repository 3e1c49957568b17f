# SPDX-License-Identifier: GPL-2.0-only
"""Searching a user's git history. Unlike `git bisect`, this writes nothing to their repository."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from harness.build.user_tree import resolve_revision, their_git
from harness.core.errors import InputError

Mark = Literal["good", "bad", "skip"]


class History:
    def __init__(self, folder: Path, good: str, bad: str) -> None:
        if not folder.is_dir():
            raise InputError(f"--kernel: {folder} is not the top of a git repository")
        self._folder = folder
        self.good, self.bad = self._commit("--good", good), self._commit("--bad", bad)
        if self.good == self.bad:
            raise InputError(f"--good {good} and --bad {bad} are the same commit")
        if self._git("rev-list", "-1", self.good, f"^{self.bad}"):
            raise InputError(f"--good {good} is not an ancestor of --bad {bad}")

    def title(self, commit: str) -> str:
        subject = self._git("rev-list", "-1", "--format=%s", commit).partition("\n")[2]
        return f'{commit[:12]} ("{subject}")'

    def first_bad(self, judge: Callable[[str, int], Mark]) -> list[str]:
        """One commit, or several if skips hide which. JUDGE is also told how many are left."""
        bad, skipped, excluded = self.bad, set(), [f"^{self.good}"]
        while True:
            # Git ranks the suspects by how evenly each divides the rest.
            ranked = self._git("rev-list", "--bisect-all", bad, *excluded).splitlines()
            suspects = [line.split()[0] for line in ranked]
            commit = next((c for c in suspects if c != bad and c not in skipped), None)
            if commit is None:
                return self._git("rev-list", "--reverse", "--topo-order", bad, *excluded).split()
            match judge(commit, len(suspects)):
                case "good":
                    excluded.append(f"^{commit}")
                case "bad":
                    bad = commit
                case "skip":
                    skipped.add(commit)

    def _commit(self, option: str, revision: str) -> str:
        try:
            return resolve_revision(self._folder, revision)[0]
        except InputError as error:
            raise InputError(str(error).replace("--rev", option, 1)) from None

    def _git(self, *arguments: str) -> str:
        done = their_git(self._folder, *arguments, "--")
        if done.returncode:
            raise InputError(f"cannot read {self._folder}'s history: {os.fsdecode(done.stderr)}")
        return done.stdout.decode(errors="replace").strip()
