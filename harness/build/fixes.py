# SPDX-License-Identifier: GPL-2.0-only
"""A built kernel as the matcher sees it: above all, which known bugs its source has fixed."""

import json
from pathlib import Path

from harness.bugs.record import load_bugs
from harness.bugs.symptom import Subject
from harness.build.artifacts import Artifacts
from harness.build.tree import SourceTree
from harness.inputs.kconfig import read_config

_FAMILIES = {"x86": "x86-cet", "arm64": "arm64"}


def subject_of(artifacts: Artifacts, cpu: str) -> Subject:
    target = artifacts.target
    family = _FAMILIES.get(target.abi.registers, "")
    fixed = _fixed(artifacts) | _configured_out(artifacts)
    return Subject(target.name, artifacts.release, family, target.cpu(cpu).has, fixed)


def _configured_out(artifacts: Artifacts) -> set[str]:
    config = read_config(artifacts.config)
    return {bug.id for bug in load_bugs().values() if config.get(bug.absent_with) == "y"}


def _fixed(artifacts: Artifacts) -> frozenset[str]:
    """Also before the user's patches: one that takes a fix out brings a bug back."""
    if artifacts.answers or artifacts.choice.image:
        return frozenset()
    tree = artifacts.tree
    before = SourceTree(tree.origin, tree.patches[: artifacts.variant.topic_patch_count])
    return _fixed_in(tree) | _fixed_in(before)


def _fixed_in(tree: SourceTree) -> frozenset[str]:
    """Kept in the store, so that a warm run needs no source."""
    signs = {bug.id: bug.fixed_in_source for bug in load_bugs().values() if bug.fixed_in_source}

    def has(path: str, text: str) -> bool:
        return text.encode() in (tree.read(path) or b"")

    def make(entry: Path) -> None:
        fixed = [bug for bug, wanted in signs.items() if all(has(*sign) for sign in wanted)]
        (entry / "fixed.json").write_text(json.dumps(fixed))

    entry = tree.origin.store.get("fixes", {"tree": tree.id, "signs": signs}, make)
    return frozenset(json.loads((entry / "fixed.json").read_text()))
