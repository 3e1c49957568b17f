# SPDX-License-Identifier: GPL-2.0-only
"""Sampled registers against known values."""

from collections.abc import Iterator, Mapping, Set
from typing import Literal

from harness.bugs.acceptance import is_known
from harness.checks.mismatch import Problem, assert_each
from harness.core.symptoms import ALSO_WRONG
from harness.results.schema import Row
from harness.samples.model import Registers, Sample
from harness.samples.selection import Samples

# One value; any of a set or a range; or a list with one value or range for each sample.
Expected = int | Set[int] | range | list[int] | list[range]
Source = Literal["user", "intr"]


def assert_registers(
    samples: Samples,
    values: Mapping[str, Expected] | None = None,
    /,
    *,
    source: Source | None = None,
    abi: int | None = None,
    **named: Expected,
) -> None:
    """Judge the user or the interrupt registers, or without SOURCE all that were recorded."""
    __tracebackhide__ = True
    expected = {**(values or {}), **named}
    if not expected and abi is None:
        raise ValueError("nothing is expected, so nothing would be checked")
    for name, value in expected.items():
        if isinstance(value, list) and len(value) != len(samples):
            raise ValueError(f"{name} has {len(value)} values for {len(samples)} samples")
    index_of = {id(sample): index for index, sample in enumerate(samples)}

    def judge(sample: Sample) -> Iterator[Problem | str | None]:
        recorded = {"user": sample.user, "intr": sample.intr}
        chosen = {kind: regs for kind, regs in recorded.items() if regs and source in (None, kind)}
        if not chosen:
            yield f"the sample has no {source or 'sampled'} registers"
        index = index_of[id(sample)]
        wanted = {n: v[index] if isinstance(v, list) else v for n, v in expected.items()}
        for kind, regs in chosen.items():
            yield news_in_registers(kind, regs, wanted, abi)

    assert_each(samples, judge)


def news_in_registers(
    kind: str, actual: Registers, expected: Mapping[str, int | Set[int] | range], abi: int | None
) -> Problem | None:
    """A known bug accepts one register or the ABI word at a time."""

    def is_excused(one: Mapping[str, int | Set[int] | range], abi: int | None) -> bool:
        problem = compare_registers(kind, actual, one, abi)
        return bool(problem and is_known(*problem))

    if not compare_registers(kind, actual, expected, abi):
        return None
    abi = None if is_excused({}, abi) else abi
    left = {name: value for name, value in expected.items() if not is_excused({name: value}, None)}
    return compare_registers(kind, actual, left, abi)


def compare_registers(
    kind: str, actual: Registers, expected: Mapping[str, int | Set[int] | range], abi: int | None
) -> Problem | None:
    if abi is not None and actual.abi != abi:
        return Problem(f"{kind} ABI word: expected {abi}, got {actual.abi}")
    wrong = [
        name for name, value in expected.items() if not _allows(value, actual.values.get(name))
    ]
    if not wrong:
        return None
    rows = {
        name: Row(name, _show(value), _show(actual.values.get(name)), name in wrong)
        for name, value in expected.items()
    }
    first = rows[wrong[0]]
    others = f"{ALSO_WRONG}{', '.join(wrong[1:])})" if wrong[1:] else ""
    text = f"{kind} register {first.name}: expected {first.expected}, got {first.actual}{others}"
    return Problem(text, tuple(rows.values()))


def _allows(expected: int | Set[int] | range, actual: int | None) -> bool:
    return actual is not None and (
        actual == expected if isinstance(expected, int) else actual in expected
    )


def _show(value: int | Set[int] | range | None) -> str:
    if value is None:
        return "nothing"
    if isinstance(value, range):
        return f"{value.start:#x}..{value.stop:#x}"
    return (
        f"{value:#x}" if isinstance(value, int) else " or ".join(f"{v:#x}" for v in sorted(value))
    )
