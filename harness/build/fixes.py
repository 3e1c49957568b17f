# SPDX-License-Identifier: GPL-2.0-only
"""A built kernel as the matcher sees it: above all, which known bugs its source has fixed."""

from harness.bugs.record import load_bugs
from harness.bugs.symptom import Subject
from harness.build.artifacts import Artifacts
from harness.build.fixing import family_of, fixed_in
from harness.inputs.kconfig import read_config


def subject_of(artifacts: Artifacts, cpu: str) -> Subject:
    target = artifacts.target
    fixed = _fixed(artifacts) | _configured_out(artifacts)
    version = str(artifacts.kernel_identity.get("version", artifacts.release))
    return Subject(target.name, version, family_of(target), target.cpu(cpu).has, fixed)


def _configured_out(artifacts: Artifacts) -> set[str]:
    config = read_config(artifacts.config)
    return {
        bug.id
        for bug in load_bugs().values()
        if config.get(bug.absent_with) == "y"
        or (bug.only_with and config.get(bug.only_with) != "y")
    }


def _fixed(artifacts: Artifacts) -> frozenset[str]:
    """Also before the user's patches: one that takes a fix out brings a bug back."""
    if artifacts.answers or artifacts.choice.image:
        return frozenset()
    in_source = fixed_in(artifacts.tree) | fixed_in(artifacts.tree_of_topics())
    return in_source.union(artifacts.fixes.added)
