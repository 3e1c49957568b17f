# SPDX-License-Identifier: GPL-2.0-only
"""A source with patches applied, and the work trees that it is built in."""

import contextlib
import functools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.build.git import Repository
from harness.build.leftovers import remove_cut_objects
from harness.build.patching import patched_tree
from harness.build.tarball import import_tarball
from harness.build.user_tree import copy_tree, resolve_revision, snapshot
from harness.core.errors import InputError
from harness.core.store import Store, digest, file_digest
from harness.inputs.patches import Patch
from harness.inputs.sources import Source, fetch, load_pin, load_source


@dataclass(eq=False)
class Origin:
    """Unpatched source. Its repository and work trees are shared by all of its variants.

    It is pickled for `--jobs`, so LOAD cannot be a lambda.
    """

    store: Store
    name: str
    identity: dict[str, object]
    load: Callable[[Repository], str]

    @functools.cached_property
    def repository(self) -> Repository:
        return Repository(self.store.work_folder(self.name) / "git")

    def tree(self) -> str:
        ref = f"refs/origins/{digest(self.identity)}"
        with self.store.locked(self.name):
            if not self.repository.has(ref):
                self.repository.create()
                self.repository.git(["update-ref", ref, self.load(self.repository)])
            return self.repository.git(["rev-parse", ref])


def pinned_origin(store: Store, source: Source) -> Origin:
    identity: dict[str, object] = {"source": str(source), "pin": digest(source.pin)}
    load = functools.partial(_fetch_and_import, store, source)
    return Origin(store, f"{source.name}-{source.version}", identity, load)


def _fetch_and_import(store: Store, source: Source, repository: Repository) -> str:
    return import_tarball(repository, fetch(store, source), f"unpack {source}")


def _already_there(tree: str, repository: Repository) -> str:
    return tree


def user_origin(store: Store, path: Path, revision: str | None = None) -> Origin:
    """A tarball, a folder as it is at this moment, or a commit there. None is ever written to."""
    path = path.resolve()
    # One name for a folder and all its commits, so that they share their objects.
    name = f"folder-{digest(str(path))[:12]}"
    if revision is not None:
        if not path.is_dir():
            raise InputError(f"--rev: {path} is not the top of a git repository")
        commit, tree = resolve_revision(path, revision)
        identity: dict[str, object] = {"source": str(path), "commit": commit, "unpatched": tree}
        return Origin(store, name, identity, functools.partial(copy_tree, folder=path, tree=tree))
    if path.is_file():
        sha256 = file_digest(path)
        return Origin(
            store,
            f"tarball-{sha256[:12]}",
            {"source": str(path), "sha256": sha256},
            functools.partial(import_tarball, tarball=path, title=f"unpack {path.name}"),
        )
    if not path.is_dir():
        raise InputError(f"--kernel: there is no file or folder {path}")
    if not ((path / "Kconfig").is_file() and (path / "arch").is_dir()):
        raise InputError(f"--kernel: {path} is not a Linux source tree (no Kconfig and arch/)")
    with store.locked(name) as folder:
        repository = Repository(folder / "git")
        repository.create()
        tree = snapshot(repository, path, folder / "index")
    identity = {"source": str(path), "unpatched": tree}
    return Origin(store, name, identity, functools.partial(_already_there, tree))


class SourceTree:
    def __init__(self, origin: Origin, patches: Sequence[Patch]) -> None:
        self.origin = origin
        self.patches = list(patches)
        self._store = origin.store

    @property
    def id(self) -> str:
        """Git's name for the content, whatever the origin and the patches were."""
        return self._ids[""]

    def part_ids(self, *names: str) -> list[str | None]:
        """The same for top-level files and folders, to key what is built from those alone."""
        return [self._ids.get(name) for name in names]

    def read(self, path: str) -> bytes | None:
        return self.origin.repository.read(self.present(), path)

    @functools.cached_property
    def series(self) -> tuple[int, ...]:
        """Of a Linux source, such as (6, 12). It is in the store for the same reason as the ids."""

        def make(entry: Path) -> None:
            (entry / "Makefile").write_bytes(self.read("Makefile") or b"")

        entry = self._store.get("makefile", {"id": self.part_ids("Makefile")}, make)
        numbers = rb"(?m)^(?:VERSION|PATCHLEVEL) *= *(\d+)"
        return tuple(map(int, re.findall(numbers, (entry / "Makefile").read_bytes())))

    def listing(self) -> list[str]:
        """A line for each file, with its mode, content hash and path."""
        return self.origin.repository.git(["ls-tree", "-r", self.present()]).splitlines()

    @contextlib.contextmanager
    def checked_out(self, purpose: str) -> Iterator[Path]:
        """The locked work tree for one purpose, with what earlier builds left in it."""
        tree = self.present()
        with self._store.locked(f"{self.origin.name}-{purpose}") as folder:
            self.origin.repository.check_out(tree, folder / "src", folder / "index")
            remove_cut_objects(folder / "src")
            yield folder / "src"

    @functools.cached_property
    def _ids(self) -> dict[str, str]:
        """Kept in the store, so that a warm run needs neither git nor the source."""

        def make(entry: Path) -> None:
            tree = self._apply()
            lines = self.origin.repository.git(["ls-tree", tree]).splitlines()
            ids = {line.split("\t")[1]: line.split()[2] for line in lines}
            (entry / "ids.json").write_text(json.dumps({"": tree, **ids}))

        patches = [(patch.text, patch.replaces, *patch.options) for patch in self.patches]
        entry = self._store.get("tree", {"origin": self.origin.identity, "patches": patches}, make)
        ids: dict[str, str] = json.loads((entry / "ids.json").read_text())
        return ids

    def _apply(self) -> str:
        return patched_tree(self.origin.repository, self.origin.tree(), self.patches)

    def present(self) -> str:
        """The id, once the repository is sure to hold that tree."""
        return self.id if self.origin.repository.has(self.id) else self._apply()


def pinned_tree(
    store: Store, name: str, ours: Sequence[Patch], users: Sequence[Patch] = ()
) -> SourceTree:
    """OURS were made for the pin, and a stand-in may differ from it in the lines near a change.

    There git may give up a hunk's outer lines of context, as many as patch(1) does by default.
    """
    source = load_source(name)
    if source != load_pin(name):
        ours = [replace(patch, options=(*patch.options, "-C1")) for patch in ours]
    return SourceTree(pinned_origin(store, source), [*ours, *users])
