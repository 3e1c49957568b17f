# SPDX-License-Identifier: GPL-2.0-only
"""How a check says what was wrong."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from harness.bugs.acceptance import is_known
from harness.core.symptoms import further_symptoms
from harness.results.schema import Row
from harness.samples.model import Sample
from harness.samples.selection import Samples, TooFewSamples


class Mismatch(AssertionError):
    """A wrong value. ROWS show the first wrong sample, expected beside actual."""

    def __init__(self, message: str, rows: Iterable[Row] = ()) -> None:
        super().__init__(message)
        self.rows = list(rows)


class Problem(NamedTuple):
    """What a judge finds wrong: one sentence, and rows that show expected beside actual."""

    # The first line of the failure.
    text: str
    # The table below it.
    rows: tuple[Row, ...] = ()


Finding = Problem | str | None


def fail(message: str, rows: Iterable[Row] = ()) -> None:
    """Raise a `Mismatch`, unless this very value is a known bug's. Then the check goes on."""
    __tracebackhide__ = True
    if not is_known(message, rows := tuple(rows)):
        raise Mismatch(message, rows)


def first_news(found: Finding | Iterable[Finding]) -> Problem | None:
    """The first of these problems that is no known bug."""
    for each in filter(None, [found] if isinstance(found, Problem | str) else found or ()):
        problem = Problem(each) if isinstance(each, str) else each
        if not is_known(*problem):
            return problem
    return None


def assert_each(samples: Samples, judge: Callable[[Sample], Finding | Iterable[Finding]]) -> None:
    """Judge every sample. JUDGE returns what is wrong with one, as a sentence, or None.

    It may also yield several, so that a known bug in one field hides no other.
    """
    __tracebackhide__ = True
    if not len(samples):
        raise TooFewSamples(f"there is no sample in {samples.label}")
    samples.context.judged.update(sample.offset for sample in samples)
    wrong = [(sample, problem) for sample in samples if (problem := first_news(judge(sample)))]
    if wrong:
        sample, (text, rows) = wrong[0]
        where = f"{sample.describe()}; {len(wrong)} of {len(samples)} in {samples.label} are wrong"
        further = further_symptoms(problem.text for _, problem in wrong)
        raise Mismatch(f"{text}\n{where}{further}", rows)
