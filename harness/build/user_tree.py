# SPDX-License-Identifier: GPL-2.0-only
"""Copying a user's source into a private repository, and saying where it comes from.

Their folder is only ever read.
"""

import os
import re
import subprocess
from pathlib import Path

from harness.build.git import ISOLATED, Repository
from harness.core.errors import InputError
from harness.core.process import capture

# Kbuild refuses a tree that holds these, and a tree may have come without its .gitignore files.
_BUILD_OUTPUT = (
    "/.config",
    "/include/config/",
    "/include/generated/",
    "/arch/*/include/generated/",
)
# Our own, when perfproof is run from inside the tree.
_EXCLUDED = [f"--exclude={pattern}" for pattern in (*_BUILD_OUTPUT, "*.o", ".*.cmd", "/results/")]


def snapshot(repository: Repository, folder: Path, index: Path) -> str:
    """The tree of the folder as it is now, without what its .gitignore files call build output."""
    Path(f"{index}.lock").unlink(missing_ok=True)
    listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", *_EXCLUDED]
    # Its own repository knows the tracked files that a pattern would ignore.
    own = their_git(folder, *listing) if (folder / ".git").exists() else None
    if own is None or own.returncode:
        own = repository.run(listing, index=index.with_name("no-index"), work_tree=folder)
    known = repository.run(["ls-files", "-z"], index=index, work_tree=folder).stdout
    gone = set(known.split(b"\0")) - set(own.stdout.split(b"\0"))
    for options, names in (
        (["--force-remove"], b"".join(name + b"\0" for name in gone)),
        (["--add", "--remove", "--replace"], own.stdout),
    ):
        update = ["update-index", *options, "-z", "--stdin"]
        repository.run(update, index=index, work_tree=folder, stdin=names)
    return repository.git(["write-tree"], index=index)


def resolve_revision(folder: Path, revision: str) -> tuple[str, str]:
    """The commit, and its tree."""
    _objects(folder)
    verify = ["rev-parse", "--quiet", "--verify", "--end-of-options"]
    commit = ask_git(folder, *verify, f"{revision}^{{commit}}")
    if not commit.isalnum():
        raise InputError(f"--rev: {folder} has no commit '{revision}'")
    if len(commit) != 40:
        raise InputError(
            f"--rev: {folder} does not name its objects by SHA-1; check the commit out"
        )
    return commit, ask_git(folder, *verify, f"{commit}^{{tree}}")


def copy_tree(repository: Repository, folder: Path, tree: str) -> str:
    """Copies the objects that we lack, so that their `git gc` cannot take one from us."""
    theirs = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": _quoted(_objects(folder))}
    listing = ["rev-list", "--objects", "--no-object-names", tree]
    needed = repository.run(listing, env=theirs, check=False)
    if needed.returncode:
        raise InputError(f"--rev: {folder} lacks files of that commit; is it a partial clone?")
    found = repository.run(["cat-file", "--batch-check=%(objectname)"], stdin=needed.stdout).stdout
    missing = [line[:40] + b"\n" for line in found.splitlines() if line.endswith(b" missing")]
    if missing:
        pack = ["pack-objects", "--quiet", "--window=0", str(repository.path / "objects/pack/pack")]
        repository.run(pack, env=theirs, stdin=b"".join(missing))
    return tree


def _objects(folder: Path) -> str:
    objects = ask_git(folder, "rev-parse", "--path-format=absolute", "--git-path", "objects")
    if not objects:
        raise InputError(f"--rev: {folder} is not the top of a git repository")
    return objects


def _quoted(path: str) -> str:
    """Or git would split it at a colon."""
    return '"' + path.replace("\\", "\\\\").replace('"', '\\"') + '"'


def ask_git(folder: Path, *arguments: str) -> str:
    done = their_git(folder, *arguments)
    return "" if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")


def their_git(folder: Path, *arguments: str) -> "subprocess.CompletedProcess[bytes]":
    options = ["-c", "safe.directory=*", "-c", "core.fsmonitor=false", "--no-optional-locks"]
    # Named, or git would go on to look in the folders above.
    environment = {**ISOLATED, "GIT_DIR": ".git" if (folder / ".git").exists() else "."}
    return capture(["git", *options, *arguments], cwd=folder, env=environment, check=False)


def git_provenance(folder: Path, revision: str | None, tree: str) -> dict[str, object]:
    """Its URL, branch and commit, as far as git knows them. TREE is what was taken from it."""
    verify = ("rev-parse", "--quiet", "--verify")
    name = ("--end-of-options", revision or "HEAD")
    commit = ask_git(folder, *verify, name[0], f"{name[1]}^{{commit}}") if folder.is_dir() else ""
    if not commit:
        return {}
    reference = ask_git(folder, *verify, "--symbolic-full-name", *name)
    remote, branch = "origin", ""
    if local := re.fullmatch(r"refs/heads/(.+)", reference):
        remote = ask_git(folder, "config", f"branch.{local[1]}.remote") or remote
        branch = ask_git(folder, "config", f"branch.{local[1]}.merge") or reference
    elif tracked := re.fullmatch(r"refs/remotes/([^/]+)/(.+)", reference):
        remote, branch = tracked.groups()
    url = ask_git(folder, "config", f"remote.{remote}.url")
    known = {
        "commit": commit,
        "branch": branch.removeprefix("refs/heads/"),
        # A CI system's clone has its token in the URL, and reports are published.
        "url": re.sub(r"(?<=://)[^/]*@", "", url),
        "edited": ask_git(folder, *verify, f"{commit}^{{tree}}") != tree,
    }
    return {key: value for key, value in known.items() if value}
