# SPDX-License-Identifier: GPL-2.0-only
"""Branch stacks against a loop whose path is known."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from harness.checks.mismatch import Problem
from harness.results.schema import Row
from harness.samples.model import Branch

# Interrupts come and go at any point of the path.
_ASYNCHRONOUS = ("irq", "eret")


class Edge(NamedTuple):
    """A taken branch, with its type as `Branch.type` names it."""

    # The address of the branch instruction.
    source: int
    # Where it leads.
    target: int
    # Such as "cond" or "ind_call".
    type: str


@dataclass(frozen=True)
class Circuit:
    """The taken branches of one lap, in order. No code is passed twice in a lap."""

    # In the order in which they are taken.
    lap: Sequence[Edge]
    # The branch that leads into the first lap.
    entry: Edge
    # Names an address in a failure.
    describe: Callable[[int], str] = lambda address: ""
    # The branch that leads out after the last lap.
    exit: Edge | None = None

    def last_taken(self, ip: int, *, retired: bool) -> int:
        """The index of the last branch before the instruction at IP, or after it if RETIRED."""
        for index, edge in enumerate(self.lap):
            following = (index + 1) % len(self.lap)
            if edge.target <= ip <= self.lap[following].source:
                return following if retired and ip == self.lap[following].source else index
        raise ValueError(f"{ip:#x} is not on the circuit")

    def contains(self, ip: int) -> bool:
        """Whether a lap passes this address."""
        ends = zip(self.lap, [*self.lap[1:], self.lap[0]], strict=True)
        return any(edge.target <= ip <= following.source for edge, following in ends)

    def compare(
        self, branches: Sequence[Branch], ip: int, *, retired: bool, types: Collection[str] = ()
    ) -> Problem | None:
        """BRANCHES, newest first, must retrace the lap from IP. TYPES is a filter's choice."""
        last, size = self.last_taken(ip, retired=retired), len(self.lap)
        history = [self.lap[(last - back) % size] for back in range(size * (len(branches) + 1))]
        actual = [Edge(b.source, b.target, b.type) for b in branches if b.type not in _ASYNCHRONOUS]
        way_out = [e for e in actual[:1] if e == self.exit and retired and ip == e.source]
        wanted = [edge for edge in way_out + history if not types or edge.type in types]
        # Branches from before the first lap are not the circuit's, and must all be older.
        known = {edge.source for edge in self.lap}
        outside = (n for n in range(len(way_out), len(actual)) if actual[n].source not in known)
        count = next(outside, len(actual))
        is_whole_laps = count == len(actual) or self._begins_a_lap(wanted[count], types)
        has_entry = types or count == len(actual) or actual[count] == self.entry
        if actual[:count] == wanted[:count] and is_whole_laps and has_entry:
            return None
        rows = tuple(
            Row(f"branch {n}", self._show(want), self._show(got), want != got)
            for n, (want, got) in enumerate(zip_longest(wanted[: len(actual)], actual))
        )
        first = next(row for row in rows if row.wrong)
        (want_type, *want), (got_type, *got) = first.expected.split(), first.actual.split()
        if want == got:
            return Problem(f"{first.name}'s type: expected {want_type}, got {got_type}", rows)
        return Problem(f"{first.name}: expected {first.expected}, got {first.actual}", rows)

    def _begins_a_lap(self, next_older: Edge, types: Collection[str]) -> bool:
        return next_older == [edge for edge in self.lap if not types or edge.type in types][-1]

    def _show(self, edge: Edge) -> str:
        source, target = (self.describe(address) or hex(address) for address in edge[:2])
        return f"{edge.type} {source} -> {target}"
