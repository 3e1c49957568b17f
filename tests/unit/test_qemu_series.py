# SPDX-License-Identifier: GPL-2.0-only
"""No patch of QEMU's series mends an earlier one."""

import re
from collections import defaultdict

from harness.build.qemu import SERIES


def rewritten_lines(patches):
    """Each line that one patch adds and a later one takes away, as blame would show it."""
    authors = defaultdict(list)
    for name, text in patches.items():
        for diff in re.split(r"^diff --git ", text, flags=re.M)[1:]:
            lines = authors[diff.split()[1]]
            for start, hunk in re.findall(r"^@@ -\S+ \+(\d+).*\n((?:[-+ ].*\n)*)", diff, re.M):
                at = int(start) - 1
                for line in hunk.splitlines():
                    lines += [None] * (at + 1 - len(lines))
                    if line[0] == "+":
                        lines.insert(at, name)
                    elif line[0] == "-" and (author := lines.pop(at)):
                        yield name, author, line[1:]
                    at += line[0] != "-"


def test_a_rewritten_line_is_found_after_it_has_moved():
    hunks = {
        "adds": "@@ -5,1 +5,2 @@\n theirs\n+ours\n",
        "moves": "@@ -1,2 +1,3 @@\n-first\n+one\n+two\n second\n",
        "mends": "@@ -6,2 +6,1 @@\n-theirs\n-ours\n+better\n",
    }
    patches = {name: f"diff --git a/x b/x\n{hunk}" for name, hunk in hunks.items()}
    assert list(rewritten_lines(patches)) == [("mends", "adds", "ours")]


def test_no_patch_rewrites_a_line_of_an_earlier_one():
    patches = {path.name: path.read_text() for path in sorted(SERIES.glob("*.patch"))}
    assert len(patches) > 30
    assert list(rewritten_lines(patches)) == []
