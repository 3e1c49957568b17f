# SPDX-License-Identifier: GPL-2.0-only
"""Counts, answers and the fields of records, against what a check knows them to be."""

import errno
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter

from harness.checks.mismatch import Mismatch, Problem, assert_each, fail, first_news
from harness.results.schema import Row
from harness.samples.selection import Samples
from harness.samples.side_band import Record

# From here on, a number reads better as an address.
_LARGE = 1 << 22


@dataclass(frozen=True, eq=False)
class Between:
    """An expected value that is known only by its bounds, which are included."""

    # The least that is right.
    low: float
    # The most that is right.
    high: float = float("inf")

    def __eq__(self, value: object) -> bool:
        return isinstance(value, int | float) and self.low <= value <= self.high

    def __repr__(self) -> str:
        if self.high == float("inf"):
            return f"at least {self.low:.0f}"
        return f"{self.low:.0f} to {self.high:.0f}"


class Each(list[object]):
    """An expected value for each record in turn."""


def assert_value(what: str, got: object, expected: object) -> None:
    """EXPECTED may be a `Between`, or a list that holds some."""
    __tracebackhide__ = True
    if expected != got:
        row = _row(what, expected, got)
        fail(f"{what}: expected {row.expected}, got {row.actual}", [row])


def assert_answer(what: str, result: int, *expected: str) -> None:
    """RESULT is a system call's. EXPECTED are "OK", or the names of errors."""
    __tracebackhide__ = True
    if answer_name(result) not in expected:
        fail(f"{what}: expected {' or '.join(expected)}, got {answer_name(result)}")


def answer_name(result: int) -> str:
    if result == -errno.EOPNOTSUPP:
        return "EOPNOTSUPP"
    return "OK" if result >= 0 else errno.errorcode.get(-result, f"error {-result}")


def assert_samples(samples: Samples, count: int | Between, /, **fields: object) -> None:
    """There are so many, with these fields. `counts__values` stands for `counts.values`."""
    __tracebackhide__ = True
    assert_value(f"the number of samples in {samples.label}", len(samples), count)
    places = {sample.offset: number for number, sample in enumerate(samples)}
    if not fields:
        samples.context.counted.update(places)
    elif places:
        assert_each(samples, lambda s: _problems("a sample", s, places[s.offset], fields))


def assert_records(records: Sequence[Record], kinds: str, /, **fields: object) -> None:
    """They are of these kinds, as in "FORK EXIT", and have these fields."""
    __tracebackhide__ = True
    assert_value("the records", [record.kind for record in records], kinds.split())
    for number, record in enumerate(records):
        if problem := first_news(_problems(f"the {record.kind} record", record, number, fields)):
            raise Mismatch(*problem)


def _problems(
    what: str, record: object, number: int, fields: dict[str, object]
) -> Iterator[Problem]:
    rows = []
    for key, expected in fields.items():
        name = key.replace("__", ".")
        wanted = expected[number] if isinstance(expected, Each) else expected
        got = attrgetter(name)(record)
        rows.append(_row(name, wanted, got))
    for row in (row for row in rows if row.wrong):
        text = f"{what}'s {row.name}: expected {row.expected}, got {row.actual}"
        yield Problem(text, tuple(rows))


def _row(name: str, expected: object, got: object) -> Row:
    shown = repr(got) if isinstance(expected, Between) else _text(got)
    return Row(name, _text(expected), shown, expected != got)


def _text(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_text, value))}]"
    if isinstance(value, dict):
        return ", ".join(f"{name} = {_text(item)}" for name, item in value.items()) or "none"
    return hex(value) if isinstance(value, int) and value >= _LARGE else repr(value)


def assert_answers(answers: Mapping[int, str], *expected: str) -> None:
    """Each answer from `guest.open_events` is one of EXPECTED: "OK", or an error's name."""
    __tracebackhide__ = True
    if not answers:
        raise ValueError("no mask was tried, so nothing would be checked")
    if wrong := [f"{mask:#x} gave {got}" for mask, got in answers.items() if got not in expected]:
        more = f", and {len(wrong) - 8} more" if wrong[8:] else ""
        fail(
            f"perf_event_open() should answer {' or '.join(expected)},"
            f" but the register mask {', '.join(wrong[:8])}{more}"
        )
