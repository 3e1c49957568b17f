# SPDX-License-Identifier: GPL-2.0-only
"""Which checks reached each line of the perf code: as lcov's tracefile, a page and a table."""

import os
from collections.abc import Callable, Iterable

from harness.core.text import plain
from harness.report.page import templates

# By path and line, for each line that has code: the cases that ran it. "" stands for the boot.
Reach = dict[str, dict[int, frozenset[str]]]


def as_lcov(reach: Reach) -> str:
    """A line's count is the number of cases that ran it, the boot being one."""
    records = []
    for path, lines in reach.items():
        ran, total = _share([lines])
        counts = (f"DA:{line},{len(cases)}" for line, cases in lines.items())
        records += ["TN:", f"SF:{path}", *counts, f"LH:{ran}", f"LF:{total}", "end_of_record"]
    return "".join(f"{record}\n" for record in records)


def as_table(reach: Reach) -> str:
    return "\n".join(
        f"{ran / total:4.0%} {ran:6} of {total:6} lines  {name}"
        for name, (ran, total) in _shares(reach).items()
    )


def as_coverage_page(reach: Reach, title: str, source_of: Callable[[str], str]) -> str:
    """Many lines have the same checks, so each such set is listed once and linked to."""
    groups: dict[tuple[str, ...], int] = {}

    def group_of(cases: frozenset[str]) -> tuple[int, tuple[str, ...]]:
        checks = tuple(sorted({case.partition("[")[0] or "the boot" for case in cases}))
        return groups.setdefault(checks, len(groups)), checks

    files = {}
    for path, lines in reach.items():
        texts = dict.fromkeys(lines, "") | dict(enumerate(source_of(path).split("\n"), 1))
        files[path] = [
            (number, text, group_of(lines[number]) if number in lines else None)
            for number, text in sorted(texts.items())
        ]
    template = templates().get_template("coverage.html")
    return plain(template.render(title=title, shares=_shares(reach), files=files, groups=groups))


def _shares(reach: Reach) -> dict[str, tuple[int, int]]:
    """For each file, and for each folder that has several."""
    shares = {}
    for folder in sorted(set(map(os.path.dirname, reach))):
        paths = [path for path in reach if os.path.dirname(path) == folder]
        if len(paths) > 1:
            shares[f"{folder}/"] = _share(reach[path] for path in paths)
        shares |= {path: _share([reach[path]]) for path in paths}
    return shares


def _share(files: Iterable[dict[int, frozenset[str]]]) -> tuple[int, int]:
    lines = [cases for file in files for cases in file.values()]
    return sum(map(bool, lines)), len(lines)
