# SPDX-License-Identifier: GPL-2.0-only
import pytest

from harness.build.history import History
from harness.commands.bisect import mark_for, regressions
from harness.core.errors import InputError
from harness.core.process import capture
from harness.core.store import digest
from harness.results.schema import DID_NOT_BOOT, CheckResult, RunResult

# Commits 0 to 29. 10 to 17 are a side branch from 5, which 18 merges.
PARENTS = {n: [n - 1] for n in range(1, 30)} | {0: [], 10: [5], 18: [9, 17]}


def has(commit, ancestor):
    return commit == ancestor or any(has(parent, ancestor) for parent in PARENTS[commit])


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    stream = ""
    for n in sorted(PARENTS):
        stream += f"commit refs/heads/c{n}\nmark :{n + 1}\ncommitter t <> {n} +0000\n"
        stream += f"data <<END\nchange {n}\nEND\n"
        stream += "".join(
            f"{k} :{p + 1}\n" for k, p in zip(("from", "merge"), PARENTS[n], strict=False)
        )
    capture(["git", "init", "--quiet", "--template=", folder])
    capture(["git", "fast-import", "--quiet"], cwd=folder, stdin=stream.encode())
    return folder


def search(repository, culprit, unbuildable=()):
    history, tried = History(repository, "c0", "c29"), []

    def number(commit):
        return int(history.title(commit).split()[-1].rstrip('")'))

    def judge(commit, left):
        tried.append(n := number(commit))
        return "skip" if n in unbuildable else "bad" if has(n, culprit) else "good"

    return [number(commit) for commit in history.first_bad(judge)], tried


@pytest.mark.parametrize("culprit", [1, 7, 12, 18, 29])
def test_the_first_bad_commit_is_found_in_five_steps(repository, culprit):
    before = digest(repository)
    found, tried = search(repository, culprit)
    assert (found, len(tried) <= 5) == ([culprit], True)
    assert digest(repository) == before


def test_a_skipped_commit_is_passed_by(repository):
    first = search(repository, 25)[1][0]
    found, tried = search(repository, 25, {first})
    assert (found, tried.count(first)) == ([25], 1)


def test_no_commit_is_blamed_when_skips_hide_it(repository):
    assert search(repository, 23, {22, 23})[0] == [22, 23, 24]


@pytest.mark.parametrize(
    ("good", "bad", "problem"),
    [
        ("c9", "c3", "not an ancestor"),
        ("c9", "c12", "not an ancestor"),
        ("c3", "c4^", "the same commit"),
        ("c0", "--all", "--bad: .* has no commit '--all'"),
    ],
)
def test_bad_ends_are_refused(repository, good, bad, problem):
    with pytest.raises(InputError, match=problem):
        History(repository, good, bad)


def run_of(**statuses):
    return RunResult({}, [CheckResult(name, status) for name, status in statuses.items()])


def test_only_what_held_at_the_good_end_is_watched():
    before = run_of(a="pass", b="fail", c="skip", d="pass")
    after = run_of(a="fail", b="fail", c="fail", d="pass")
    assert [test.name for test in regressions(before, after)] == ["a"]


@pytest.mark.parametrize(
    ("status", "message", "sought", "mark"),
    [
        ("pass", "", "wrong", "good"),
        ("fail", "wrong", "wrong", "bad"),
        ("skip", "no such register", "wrong", "skip"),
        ("fail", DID_NOT_BOOT, "wrong", "skip"),
        ("fail", DID_NOT_BOOT, DID_NOT_BOOT, "bad"),
    ],
)
def test_a_commit_is_marked_by_the_watched_checks(status, message, sought, mark):
    result = RunResult({}, [CheckResult("a", status, message=message)])
    assert mark_for(result, [CheckResult("a", "fail", message=sought)])[0] == mark
