# SPDX-License-Identifier: GPL-2.0-only
import sys
from types import SimpleNamespace

from harness.core import progress


def test_no_end_is_promised_once_the_expected_work_is_done(monkeypatch, capsys):
    clock = iter([0, 0, 60, 120, 180])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with progress.step("build", 100) as advance:
        advance(75)
        advance(50)
    assert capsys.readouterr().err.splitlines() == [
        "build ...",
        "build: 75%, about 20 s left",
        "build: more work than expected, 2 min so far",
        "build: done in 3 min",
    ]


def test_nor_does_a_bar_stay_full(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress.step("build", 100) as advance:
        for amount, total in ((100, 100), (1, None), (1, None)):
            advance(amount)
            assert [task.total for task in progress._bars.tasks] == [total]
    assert progress._bars is None
