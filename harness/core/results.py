# SPDX-License-Identifier: GPL-2.0-only
"""What became of each check."""

from collections import Counter
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, NamedTuple, Self

Status = Literal["pass", "fail", "error", "skip", "xfail", "xpass"]
PASSING = ("pass", "xpass")


class Row(NamedTuple):
    """One line of a wrong sample: a register, a callchain entry or a branch."""

    name: str
    expected: str
    actual: str
    wrong: bool


@dataclass
class CheckResult:
    name: str
    status: Status
    samples: int = 0
    message: str = ""
    seconds: float = 0.0
    rows: list[Row] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    repeat: str = ""

    @property
    def check(self) -> str:
        """The test function, without its parameters."""
        return self.name.partition("[")[0]

    def as_json(self) -> dict[str, Any]:
        return {**asdict(self), "rows": [row._asdict() for row in self.rows]}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        known = _known_fields(cls, values)
        known["rows"] = [Row(**row) for row in values.get("rows", [])]
        return cls(**known)


@dataclass
class RunResult:
    inputs: dict[str, Any]
    tests: list[CheckResult] = field(default_factory=list)
    exit_code: int = 0
    # Why the run as a whole failed, where no single check says so.
    message: str = ""
    started: str = ""
    seconds: float = 0.0

    def counts(self) -> Counter[Status]:
        return Counter(test.status for test in self.tests)

    def as_json(self) -> dict[str, Any]:
        return {**asdict(self), "tests": [test.as_json() for test in self.tests]}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        known = _known_fields(cls, {"inputs": {}, **values})
        known["tests"] = [CheckResult.from_json(test) for test in values["tests"]]
        return cls(**known)


def _known_fields(kind: type[Any], values: dict[str, Any]) -> dict[str, Any]:
    return {field.name: values[field.name] for field in fields(kind) if field.name in values}
