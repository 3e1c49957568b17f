# SPDX-License-Identifier: GPL-2.0-only
"""bugs/ID/bug.yaml: all that is known of one kernel bug."""

import functools
from dataclasses import dataclass
from pathlib import Path
from types import CodeType

from harness.bugs.symptom import Circumstances, Scope, Symptom, read_flag
from harness.bugs.template import Template
from harness.core.errors import InputError
from harness.core.paths import data_by_name
from harness.core.yamlfile import Node, load_yaml

SEVERITIES = ("high", "medium", "low")
STATUSES = ("unreported", "mailed", "merged", "in-doubt")

_SCOPE = ("kernels", "targets", "cpus")
_KEYS = ("format", "title", "severity", "trigger", "seen", "upstream", "fixed_in_source")


@dataclass(frozen=True)
class WrongValue:
    """The message that a bug causes, and what must hold of the values in it."""

    message: Template
    where: CodeType | None
    needs: CodeType | None
    # A line that the bug causes.
    example: str

    def __call__(self, line: str, circumstances: Circumstances) -> bool:
        if not self.is_in(line):
            return False
        names = {**circumstances, **(self.message.values(line) or {})}
        return not self.needs or (bool(circumstances) and bool(eval(self.needs, names)))

    def is_in(self, line: str) -> bool:
        values = self.message.values(line)
        try:
            return values is not None and (not self.where or bool(eval(self.where, {**values})))
        except ArithmeticError:
            return False


@dataclass(frozen=True)
class Bug:
    id: str
    folder: Path
    title: str
    severity: str
    # Who can trigger it.
    trigger: str
    scope: Scope
    # The releases on which it was seen.
    seen: tuple[str, ...]
    status: str
    links: tuple[str, ...]
    note: str
    # A source has the fix if each of these files holds that text.
    fixed_in_source: tuple[tuple[str, str], ...]
    # A kernel that is built with this option does not have the bug.
    absent_with: str
    effect: str
    cause: str
    symptoms: tuple[Symptom, ...]


def load_bugs() -> dict[str, Bug]:
    """By ID: the shipped ones, and those under PERFPROOF_PATH."""
    return {name: _read(path) for name, path in data_by_name("bugs", "/bug.yaml").items()}


def load_bug(name: str) -> Bug:
    if name not in (bugs := load_bugs()):
        raise InputError(f"there is no bug '{name}'; `perfproof bugs` lists them")
    return bugs[name]


@functools.cache
def _read(path: Path) -> Bug:
    node = load_yaml(path).only(*_KEYS, *_SCOPE, "absent_with", "effect", "cause", "symptoms")
    node.require_format(1)
    name, title, scope = path.parent.name, node["title"].text(), Scope.read(node)
    upstream = node["upstream"].only("status", "links", "note")
    signs = (sign.only("path", "has") for sign in node.optional("fixed_in_source").elements())
    return Bug(
        id=name,
        folder=path.parent,
        title=title,
        severity=_one_of(node["severity"], SEVERITIES),
        trigger=node["trigger"].text().strip(),
        scope=scope,
        seen=node.optional("seen").texts(),
        status=_one_of(upstream["status"], STATUSES),
        links=upstream.optional("links").texts(),
        note=upstream.optional("note").text().strip(),
        fixed_in_source=tuple((sign["path"].text(), sign["has"].text()) for sign in signs),
        absent_with=node.optional("absent_with").text(),
        effect=node["effect"].text().strip(),
        cause=node["cause"].text().strip(),
        symptoms=tuple(_symptom(each, name, title, scope) for each in node["symptoms"].elements()),
    )


def _symptom(node: Node, bug: str, title: str, scope: Scope) -> Symptom:
    node.only("checks", "message", "where", "needs", "example", "sometimes", *_SCOPE)
    return Symptom(
        checks=node["checks"].texts(),
        fits=read_wrong_value(node),
        reason=title,
        bug=bug,
        scopes=(scope, Scope.read(node)),
        sometimes=read_flag(node.optional("sometimes")),
    )


def read_wrong_value(node: Node) -> WrongValue:
    try:
        message = Template(node["message"].text().strip())
    except ValueError as error:
        raise node["message"].error(str(error)) from None
    where, needs = (_expression(node.optional(key)) for key in ("where", "needs"))
    example = node["example"] if "{" in message.text else node.optional("example")
    return WrongValue(message, where, needs, example.text().strip() or message.text)


def _expression(node: Node) -> CodeType | None:
    try:
        return compile(f"({node.text()}\n)", str(node.path), "eval") if node.text() else None
    except SyntaxError as error:
        raise node.error(f"not a Python expression: {error.msg}") from None


def _one_of(node: Node, choices: tuple[str, ...]) -> str:
    if node.text() not in choices:
        raise node.error(f"expected one of: {', '.join(choices)}")
    return node.text()
