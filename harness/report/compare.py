# SPDX-License-Identifier: GPL-2.0-only
"""What changed between two runs of the same checks."""

from dataclasses import dataclass

from harness.core.results import PASSING, CheckResult, RunResult
from harness.report.terminal import printable


@dataclass(frozen=True)
class Pair:
    name: str
    before: CheckResult | None
    after: CheckResult | None

    @property
    def statuses(self) -> tuple[str, str]:
        return (
            self.before.status if self.before else "absent",
            self.after.status if self.after else "absent",
        )

    @property
    def fixed(self) -> bool:
        before, after = self.statuses
        return before in ("fail", "xfail") and after in PASSING

    @property
    def broken(self) -> bool:
        """A check that no longer runs proves as little as one that fails."""
        before, after = self.statuses
        if before in PASSING:
            return after not in PASSING
        return before != "fail" and after == "fail"

    @property
    def first_wrong_value(self) -> str:
        sides = (side for side in (self.after, self.before) if side and side.status not in PASSING)
        return next((side.message.partition("\n")[0] for side in sides), "")


def pair_up(before: RunResult, after: RunResult) -> list[Pair]:
    old, new = ({test.name: test for test in run.tests} for run in (before, after))
    return [Pair(name, old.get(name), new.get(name)) for name in {**old, **new}]


def side_by_side(pairs: list[Pair], headings: tuple[str, str] = ("without", "with")) -> str:
    width = max(len(name) for name in ["check", *(pair.name for pair in pairs)])
    rows = [("check", *headings, "first wrong value")]
    rows += [(pair.name, *pair.statuses, pair.first_wrong_value) for pair in pairs]
    lines = (f"{name:{width}}  {old:8} {new:8} {why}".rstrip() for name, old, new, why in rows)
    return printable("\n".join(lines))
