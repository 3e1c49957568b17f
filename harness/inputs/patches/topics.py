# SPDX-License-Identifier: GPL-2.0-only
"""Topics: a kernel change, what it needs underneath, and the repairs on top."""

from dataclasses import dataclass, replace
from pathlib import Path

from harness.core.errors import InputError
from harness.core.paths import data_by_name, named_data
from harness.core.yamlfile import Node, load_yaml
from harness.inputs.patches import Patch, read_patches


@dataclass(frozen=True)
class Topic:
    name: str
    folder: Path
    title: str
    target: str
    author: str
    message_id: str
    mailed_replaces: tuple[str, ...]
    # Both map a check's name to a pattern that its failure must match.
    fails_without: dict[str, str]
    fails_with_mailed: dict[str, str]

    def layer(self, name: str) -> list[Patch]:
        """The patches of base/, fixes/ or adapt-mailed/, none of which has to exist."""
        return read_patches(self.folder / name) if (self.folder / name).is_dir() else []

    def change(self) -> list[Patch]:
        return read_patches(self.folder / "change.patch")

    def mailed_change(self, text: Path) -> list[Patch]:
        first, *rest = read_patches(text)
        return [replace(first, replaces=self.mailed_replaces), *rest, *self.layer("adapt-mailed")]

    def mailed_text(self, folder: Path) -> Path | None:
        found = sorted(folder.glob(f"{self.name}.*"))
        if len(found) > 1:
            raise InputError(f"two texts for {self.name}: {found[0]} and {found[1]}; keep one")
        return found[0] if found else None


def topic_names() -> list[str]:
    return list(data_by_name("patches/linux", "/topic.yaml"))


def load_topic(name: str) -> Topic:
    path = named_data("topic", "patches/linux", name, "/topic.yaml")
    node = load_yaml(path)
    node.require_format(1)
    node.only("format", "title", "target", "mailed", "fails_without")
    mailed = node.optional("mailed")
    mailed.only("author", "subject", "message_id", "origin", "replaces", "expected_failures")
    node["target"].lookup(lambda target: named_data("target", "targets", target))
    return Topic(
        name=name,
        folder=path.parent,
        title=node["title"].text(),
        target=node["target"].text(),
        author=mailed.optional("author").text(),
        message_id=mailed.optional("message_id").text(),
        mailed_replaces=mailed.optional("replaces").texts(),
        fails_without=_symptoms(node["fails_without"]),
        fails_with_mailed=_symptoms(mailed.optional("expected_failures")),
    )


def _symptoms(node: Node) -> dict[str, str]:
    return {check: symptom.pattern() for check, symptom in node.mapping().items()}
