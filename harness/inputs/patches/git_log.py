# SPDX-License-Identifier: GPL-2.0-only
"""The commits in what `git log -p` or `git show` prints."""

import re

from harness.core.progress import say
from harness.core.text import printable
from harness.inputs.patches.diff import diff_in
from harness.inputs.patches.mail import Mail

_FULL = rb"commit [0-9a-f]{7,64}\b.*\n(?:(?:Merge|Author|Commit|gpg)\w*:.*\n)"
_ONE_LINE = rb"[0-9a-f]{7,64} .*\n+diff --git "
_START = re.compile(rb"^(?=%s|%s)" % (_FULL, _ONE_LINE), re.M)
_SUBJECT = re.compile(rb"\A[0-9a-f]{7,64} (.*)|^    (.*)", re.M)
_BLOBS = re.compile(rb"^index ([0-9a-f]+)\.\.([0-9a-f]+)", re.M)


def read_log(text: bytes, name: str) -> list[Mail]:
    """Oldest first. Nothing, if the text is not a log of several commits."""
    before, *commits = _START.split(text)
    if len(commits) < 2 or diff_in(before):
        return []
    mails = []
    for number, commit in enumerate(commits, 1):
        found = _SUBJECT.search(commit)
        subject = (found[1] or found[2] or b"").decode(errors="replace") if found else ""
        if diff_in(commit):
            mails.append(Mail(f"{name} (commit {number})", commit, subject, is_commit=True))
        else:
            say(printable(f'{name}: the commit "{subject}" has no diff, and is left out'))
    return mails if _links(mails) > _links(mails[::-1]) else mails[::-1]


def _links(mails: list[Mail]) -> int:
    """How often a commit starts from a file as an earlier one left it. That shows --reverse."""
    left: set[bytes] = set()
    count = 0
    for mail in mails:
        blobs = _BLOBS.findall(mail.text)
        count += sum(old in left for old, _ in blobs)
        left.update(new for _, new in blobs if new.strip(b"0"))
    return count
