# SPDX-License-Identifier: GPL-2.0-only
"""Callchains against known return addresses."""

import functools
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any, Literal

from harness.checks.mismatch import Problem, assert_each
from harness.results.schema import Row
from harness.samples.holds import MINIMUM_PER_WINDOW
from harness.samples.model import Sample
from harness.samples.selection import Samples


def assert_chains(
    samples: Samples,
    expected: Callable[[Sample], Sequence[int]],
    half: Literal["user", "kernel"] = "user",
) -> None:
    """Each sample's chain is exactly the expected one, innermost first."""
    __tracebackhide__ = True

    def judge(sample: Sample) -> Problem | None:
        actual = sample.user_chain if half == "user" else sample.kernel_chain
        return compare_chains(
            f"{half} callchain", expected(sample), actual, samples.context.describe
        )

    assert_each(samples, judge)


def assert_reported_chains(
    recorded: Samples,
    report: Sequence[dict[str, Any]],
    names: Sequence[str],
    limit: int | None = None,
) -> None:
    """For the chain workloads, which print each chain's return addresses under a name."""
    __tracebackhide__ = True
    chains = {line["chain"]: line for line in report}
    for name in names:
        window, returns = range(chains[name]["begin"], chains[name]["end"]), chains[name]["returns"]
        samples = recorded.within(window, at_least=MINIMUM_PER_WINDOW, label=f"the {name} chain")
        assert_chains(samples, functools.partial(_ip_then, returns, limit))


def _ip_then(returns: list[int], limit: int | None, sample: Sample) -> list[int]:
    return [sample.ip, *returns][:limit]


def compare_chains(
    what: str, expected: Sequence[int], actual: Sequence[int], describe: Callable[[int], str]
) -> Problem | None:
    """For a judge of `assert_each`: the first entry that differs, if any."""
    if tuple(expected) == tuple(actual):
        return None

    def show(address: int | None) -> str:
        return "its end" if address is None else f"{address:#x} {describe(address)}".strip()

    pairs = enumerate(zip_longest(expected, actual))
    rows = tuple(Row(f"entry {n}", show(want), show(got), want != got) for n, (want, got) in pairs)
    first = next(row for row in rows if row.wrong)
    return Problem(f"{what} {first.name}: expected {first.expected}, got {first.actual}", rows)
