# SPDX-License-Identifier: GPL-2.0-only
"""What became of each check."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, NamedTuple, Self

from harness.core.errors import HostError, KernelError

Status = Literal["pass", "fail", "error", "skip", "xfail", "xpass"]
PASSING = ("pass", "xpass")
# How far a case got. Empty where the file was written before this was recorded.
Stage = Literal["", "boot", "check"]
DID_NOT_BOOT = "the kernel did not boot"
NONE_SELECTED = "no check was selected"
UNFINISHED = "the run did not finish"
# The case for all of `explore`. Each of its findings is a case with a parameter.
EXPLORE = "explore"
# Starts the message of the one kind of xpass that fails a run.
BUG_DID_NOT_SHOW = "passed, but this kernel has a known bug"


def run_name(target: str, cpu: str) -> str:
    """What reports call a run, and its folder among several."""
    return target if cpu == "default" else f"{target}@{cpu.replace('/', '_')}"


class Row(NamedTuple):
    """One line of a wrong sample: a register, a callchain entry or a branch."""

    name: str
    expected: str
    actual: str
    wrong: bool


@dataclass
class CheckResult:
    """What became of one case: one object of `tests` in results.json."""

    name: str
    status: Status
    # How many samples were compared with an expected value.
    samples: int = 0
    message: str = ""
    seconds: float = 0.0
    rows: list[Row] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    repeat: str = ""
    description: str = ""
    stage: Stage = ""
    # Why the check was run a second time.
    retry: str = ""
    # How many of its other samples there were, by the reason for not comparing them.
    set_aside: dict[str, int] = field(default_factory=dict)
    # The links of the --known entries that made it an xfail, or that no longer hold.
    known: list[str] = field(default_factory=list)
    # The IDs of the known bugs that it met, or that it no longer meets.
    bugs: list[str] = field(default_factory=list)
    # Why it is an xfail: what its message starts with.
    reason: str = ""
    # It is an xfail only for bugs that need not show in every run.
    by_chance: bool = False
    # The CPU that it ran on, which need not be the run's. Empty in older files.
    cpu: str = ""

    @property
    def did_not_boot(self) -> bool:
        """Whether the case failed because its kernel never came up."""
        return self.stage == "boot" if self.stage else self.message.startswith(DID_NOT_BOOT)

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
    """What became of a run: the content of results.json."""

    inputs: dict[str, Any]
    tests: list[CheckResult] = field(default_factory=list)
    exit_code: int = 0
    # Why the run as a whole failed, where no single check says so.
    message: str = ""
    started: str = ""
    seconds: float = 0.0
    # The cases that are not for this run's CPU or events, each with the reason.
    left_out: dict[str, str] = field(default_factory=dict)
    # The baseline's case, or None, for each case that is news. The next night is held against it.
    held_over: dict[str, CheckResult | None] = field(default_factory=dict)

    @classmethod
    def without_checks(cls, target: str, cpu: str, exit_code: int, message: str) -> Self:
        """A run that ended before any check."""
        inputs = {"target": target} | ({} if cpu == "default" else {"cpu": cpu})
        return cls(inputs, [], exit_code, message)

    @property
    def cpu(self) -> str:
        """What was given as --cpu."""
        return str(self.inputs.get("cpu", "default"))

    @property
    def name(self) -> str:
        """The target, then @CPU unless that is the default one, then +SUITE for a --suite."""
        suite = f"+{self.inputs['suite']}" if "suite" in self.inputs else ""
        return run_name(self.inputs["target"], self.cpu) + suite

    @property
    def release(self) -> str:
        """What `uname -r` gives on the kernel that was judged. Empty in older files."""
        return str(self.inputs.get("kernel", {}).get("release", ""))

    def counts(self) -> Counter[Status]:
        """How many cases have each status."""
        return Counter(test.status for test in self.tests)

    def why_nothing_is_proved(self) -> str:
        """Empty if any case passed or failed. A run that has neither is never green."""
        counts = self.counts()
        if counts.keys() - {"skip", "xfail"}:
            return ""
        outcomes = {"skip": "was skipped", "xfail": "met a known bug"}
        if how := " or ".join(outcomes[status] for status in sorted(counts)):
            return f"every check {how}, so nothing is proved"
        return "no check ran, so nothing is proved"

    def as_json(self) -> dict[str, Any]:
        held = {name: case and case.as_json() for name, case in self.held_over.items()}
        return {**asdict(self), "tests": [test.as_json() for test in self.tests], "held_over": held}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        known = _known_fields(cls, {"inputs": {}, **values})
        known["tests"] = [CheckResult.from_json(test) for test in values["tests"]]
        held = values.get("held_over", {})
        known["held_over"] = {name: c and CheckResult.from_json(c) for name, c in held.items()}
        return cls(**known)


def exit_code_of(cases: Iterable[CheckResult]) -> int:
    """A kernel that failed one case has failed, whatever went wrong in another."""
    blame = {"fail": KernelError.exit_code, "error": HostError.exit_code}
    return min((blame[case.status] for case in cases if case.status in blame), default=0)


def _known_fields(kind: type[Any], values: dict[str, Any]) -> dict[str, Any]:
    return {field.name: values[field.name] for field in fields(kind) if field.name in values}
