# SPDX-License-Identifier: GPL-2.0-only
"""Typed access to a YAML file, with errors that name the file, the line and the key."""

import functools
import re
from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from typing import Any, TypeVar

import yaml

from harness.core.errors import InputError
from harness.core.textfile import read_text

T = TypeVar("T")
# The parser takes some seconds for each MiB.
_LARGEST = 2 << 20
# What a value costs its reader, beside its characters.
_NODE_SIZE = 16


@dataclass(frozen=True)
class Node:
    path: Path
    key: str
    node: yaml.Node

    def error(self, problem: str) -> InputError:
        where = f"{self.path}:{self.node.start_mark.line + 1}"
        return InputError(f"{where}: {self.key}: {problem}" if self.key else f"{where}: {problem}")

    def is_mapping(self) -> bool:
        return isinstance(self.node, yaml.MappingNode)

    def mapping(self) -> dict[str, "Node"]:
        return dict(self._children)

    @functools.cached_property
    def _children(self) -> dict[str, "Node"]:
        if self._is_empty():
            return {}
        if not isinstance(self.node, yaml.MappingNode):
            raise self.error("expected keys with values")
        children: dict[str, Node] = {}
        for key_node, value_node in self.node.value:
            name = Node(self.path, self.key, key_node).text()
            key = f"{self.key}.{name}" if self.key else name
            if name in children:
                raise Node(self.path, key, key_node).error("this key is given twice")
            children[name] = Node(self.path, key, value_node)
        return children

    def only(self, *allowed: str) -> "Node":
        """Refuse other keys, so that a misspelt one is not ignored."""
        for name, child in self.mapping().items():
            if name not in allowed:
                raise child.error(f"unknown key; expected one of: {', '.join(allowed)}")
        return self

    def __contains__(self, name: str) -> bool:
        return name in self.mapping()

    def __getitem__(self, name: str) -> "Node":
        if name not in self:
            raise self.error(f"the key '{name}' is missing")
        return self.mapping()[name]

    def optional(self, name: str) -> "Node":
        """The child, or an empty node that reads as "", [] or {}."""
        if name in self:
            return self[name]
        mark = self.node.start_mark
        return Node(self.path, name, yaml.ScalarNode("tag:yaml.org,2002:null", "", mark, mark))

    def elements(self) -> list["Node"]:
        if self._is_empty():
            return []
        if not isinstance(self.node, yaml.SequenceNode):
            raise self.error("expected a list")
        return [Node(self.path, self.key, element) for element in self.node.value]

    def text(self) -> str:
        if not isinstance(self.node, yaml.ScalarNode):
            raise self.error("expected a single value")
        return "" if self._is_empty() else str(self.node.value)

    def texts(self) -> tuple[str, ...]:
        return tuple(element.text() for element in self.elements())

    def integer(self) -> int:
        try:
            return int(self.text(), 0)
        except ValueError:
            raise self.error(f"expected a whole number, not '{self.text()}'") from None

    def integers(self) -> dict[str, int]:
        return {name: child.integer() for name, child in self.mapping().items()}

    def into(self, kind: type[T], **given: object) -> T:
        """A dataclass. Each field that is not GIVEN is the key of its name, read by its type."""
        readers: dict[object, Callable[[Node], object]] = {
            str: Node.text,
            int: Node.integer,
            tuple[str, ...]: Node.texts,
            dict[str, int]: Node.integers,
        }
        for field in fields(kind):  # type: ignore[arg-type]
            is_needed = field.default is field.default_factory is MISSING
            if field.name not in given and (is_needed or field.name in self):
                given[field.name] = readers[field.type](self[field.name])
        return kind(**given)

    def pattern(self) -> str:
        try:
            return re.compile(self.text()).pattern
        except re.error as error:
            raise self.error(f"not a regular expression: {error}") from None

    def lookup(self, find: Callable[[str], T]) -> T:
        """Resolve a name, and blame this line if there is no such thing."""
        name = self.text()
        try:
            return find(name)
        except InputError as error:
            raise self.error(str(error)) from None

    def require_format(self, newest: int) -> None:
        if "format" in self and not 1 <= self["format"].integer() <= newest:
            raise self["format"].error(f"this release reads formats up to {newest}")

    def _is_empty(self) -> bool:
        return self.node.tag.endswith(":null")


class _Loader(yaml.SafeLoader):
    """An alias is a few bytes, and whoever reads it walks all that it stands for."""

    def __init__(self, text: str, path: Path) -> None:
        super().__init__(text)
        self._path = path
        self._sizes: dict[yaml.Node, int] = {}
        self._total = self._repeated = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event, before = self.peek_event(), self._total  # type: ignore[no-untyped-call]
        node = super().compose_node(parent, index)
        if not isinstance(event, yaml.AliasEvent):
            self._total += _NODE_SIZE + len(getattr(event, "value", ""))
            self._sizes[node] = self._total - before
            return node
        # One that lies within its own anchor has no size yet, and no end.
        size = self._sizes.get(node, _LARGEST + 1)
        self._total, self._repeated = self._total + size, self._repeated + size
        if self._repeated > _LARGEST:
            raise InputError(
                f"{self._path}:{self.line + 1}: refusing aliases that repeat more than"
                f" {_LARGEST >> 20} MiB"
            )
        return node


def load_yaml(path: Path) -> Node:
    if len(text := read_text(path)) > _LARGEST:
        raise InputError(f"{path}: refusing a YAML file of more than {_LARGEST >> 20} MiB")
    try:
        root = _Loader(text, path).get_single_node()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        pasted = text.count("\n", 0, text.index("\xa0")) + 1 if "\xa0" in text else 0
        hint = f"; line {pasted} has a no-break space, as text from a web page does" * bool(pasted)
        raise InputError(f"{path}:{line}: not valid YAML: {error.problem}{hint}") from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"{path}: not valid YAML: {error}") from None
    if root is None:
        raise InputError(f"{path} is empty")
    return Node(path, "", root)
