# SPDX-License-Identifier: GPL-2.0-only
"""b4 reads the subjects of one work, orders its patches and picks its newest revision.

Where b4 would guess, this stops. It sees only headers, so it runs no git, and reads no settings.
"""

import email.utils
import logging
import re
from email.message import EmailMessage

import b4

from harness.core.errors import InputError
from harness.core.progress import say
from harness.core.text import printable
from harness.inputs.patches.diff import diff_in
from harness.inputs.patches.mail import Mail

logging.getLogger("b4").addHandler(logging.NullHandler())

_TAGS = re.compile(r"(?:fwd?:\s*)?((?:\[[^]]*\]\s*)*)(.*)", re.I | re.S)
# b4 finds these only between blanks, and people write [PATCH1/3], [RFCv2] and [v2,1/3].
_WORD = re.compile(
    r"patch|rfc|(?:\b|(?<=patch)|(?<=rfc)|(?<=_))v\d++(?!\.)|[\d.]+/\d++(?!\.)", re.I
)
_FRACTION = re.compile(r"(?<= )(\d+)(\.\d+)(?=/\d+ )")


class Posted:
    """A mail, and what b4 makes of its subject."""

    def __init__(self, mail: Mail, place: int) -> None:
        self.mail, self.place, self.diff = mail, place, diff_in(mail.text).strip()
        parts = _TAGS.fullmatch(mail.subject[:300])
        assert parts
        self.tags = _WORD.sub(r" \g<0> ", parts[1])
        subject = b4.LoreSubject(_FRACTION.sub(r"\1", self.tags) + parts[2])
        self.title, self.revision, self.total = subject.subject, subject.revision, subject.expected
        self.is_rfc, self.has_revision = subject.rfc, not subject.revision_inferred
        self.is_numbered = not subject.counters_inferred
        self.is_tagged = subject.patch or subject.rfc or self.is_numbered or self.has_revision
        self.is_reply = subject.reply or bool(re.match(r"(re|aw|sv)\s*:", self.title, re.I))
        # 1.5/2 goes between the two, which b4 does not know.
        fraction = _FRACTION.search(self.tags)
        self.number: float = float(fraction[0]) if fraction else subject.counter
        self.sent = mail.sent

    @property
    def series(self) -> tuple[int, int]:
        return self.revision, self.total

    @property
    def label(self) -> tuple[int, float, str]:
        return self.revision, self.number, self.title

    def __str__(self) -> str:
        return f'{self.mail.name} "{self.mail.subject}"'


class _Mailbox(b4.LoreMailbox):
    def get_series(self, revision: int | None = None, *_: bool, **__: bool) -> b4.LoreSeries | None:
        """For a partial reroll. b4's own also gathers trailers, with git and from the network."""
        older, newer = self.series.get(revision or 0), self.series[(revision or 0) + 1]
        return older if older and len(older.patches) == len(newer.patches) else None


def newest_revision(work: list[Posted], origin: str) -> list[Posted]:
    if len(work) == 1 and not work[0].is_numbered:
        return work
    parents = _settle(work)
    # A patch that was sent again counts once.
    patches = list({(p.series, p.number, p.diff): p for p in work if p.number and p.diff}.values())
    chosen, revision = _ask_b4(_past_rfc(patches), parents, origin) if patches else ([], 0)
    newest = max(chosen, key=lambda patch: (patch.revision, patch.sent), default=None)
    for posted in work:
        is_later = not newest or (posted.sent >= newest.sent and posted.revision > revision)
        if posted.total and not (posted.number and posted.diff) and is_later:
            raise _missing(origin, posted.revision, posted.total, [*range(1, posted.total + 1)])
    if not newest:
        return []
    series = {patch.series for patch in chosen}
    chosen += [patch for patch in patches if patch.number % 1 and patch.series in series]
    for old in (patch for patch in patches if patch not in chosen):
        _require_superseded(old, newest, chosen, patches, origin)
        say(printable(f"{old} is superseded, and left out"))
    _require_one_each(chosen, origin)
    for patch in chosen:
        if patch.total != newest.total:
            raise _unclear(origin, f"if {patch} and {newest} are of one series")
        if patch.revision < newest.revision:
            say(printable(f"{patch} is kept, since v{newest.revision} replaces only other parts"))
    return sorted(chosen, key=lambda patch: patch.number)


def _settle(work: list[Posted]) -> dict[Posted, Posted]:
    """Fill in what a subject leaves to the thread. Returns the patch that each one answers."""
    if not all(posted.sent for posted in work):
        for posted in work:
            posted.sent = 0
    by_id = {posted.mail.message_id: posted for posted in work}
    parents = {p: by_id[name] for p in work for name in p.mail.references if name in by_id}
    for posted, parent in parents.items():
        is_extra = posted.number % 1 or posted.number > posted.total
        is_under_cover = not parent.number and posted.number and posted.is_rfc == parent.is_rfc
        if (is_extra or is_under_cover) and not posted.has_revision:
            posted.revision = parent.revision if posted.total == parent.total else posted.revision
    # A revision with its own cover letter is whole, and no reroll of some parts.
    covered = {posted.series for posted in work if not posted.number}
    return {posted: parent for posted, parent in parents.items() if posted.series not in covered}


def _past_rfc(patches: list[Posted]) -> list[Posted]:
    """Revisions are counted afresh when a work stops being an RFC."""
    starts = [(p.sent, p.revision) for p in patches if p.number == 1 and not p.is_rfc]
    start = max(starts, default=(0, 0))
    return [p for p in patches if not (p.is_rfc and (p.sent, p.revision) < start)]


def _ask_b4(
    patches: list[Posted], parents: dict[Posted, Posted], origin: str
) -> tuple[list[Posted], int]:
    box, given = _Mailbox(), dict[str, Posted]()
    for patch in sorted(patches, key=lambda patch: (patch.sent, patch.revision)):
        if patch.number % 1:
            continue
        message = EmailMessage()
        place = f" {patch.number}/{patch.total}" * patch.is_numbered
        message["Subject"] = f"[PATCH v{patch.revision}{place}] -"
        message["From"] = f"{hash(patch.mail.sender)}@sender"
        message["Date"] = email.utils.formatdate(patch.sent)
        message["Message-ID"] = f"<{patch.place}@mail>"
        # Only an earlier one, since b4 would follow a circle for ever.
        if patch in parents and (parent := f"{parents[patch].place}@mail") in given:
            message["In-Reply-To"] = f"<{parent}>"
        message.set_payload("--- a\n+++ b\n")
        box.add_message(message)
        given[f"{patch.place}@mail"] = patch
    if (revision := box.get_latest_revision()) is None:
        raise _unclear(origin, f"which series {patches[0]} belongs to")
    own = [given[name] for name, message in box.msgid_map.items() if message.revision == revision]
    _require_one_each(own, origin)
    for number in sorted(box.series):
        if not box.series[number].complete:
            box.partial_reroll(number, sloppytrailers=False)
    parts = box.series[revision].patches
    if absent := [number for number, part in enumerate(parts) if number and not part]:
        raise _missing(origin, revision, own[0].total, absent)
    return [given[part.msgid] for part in parts if part], revision


def _require_one_each(patches: list[Posted], origin: str) -> None:
    seen: dict[float, Posted] = {}
    for patch in patches:
        if (other := seen.setdefault(patch.number, patch)) is not patch:
            raise _unclear(origin, f"if {patch} replaces {other}, or goes with it")


def _require_superseded(
    old: Posted, new: Posted, chosen: list[Posted], patches: list[Posted], origin: str
) -> None:
    if new.total == 1 < old.total:
        raise _unclear(origin, f"if the single patch {new} replaces all of its series, or one part")
    # Without dates, a higher revision of an RFC may be the older one.
    is_higher = new.revision > old.revision and (new.sent or new.is_rfc <= old.is_rfc)
    starts_afresh = new.revision == old.revision or old.is_rfc > new.is_rfc
    if is_higher and old.sent <= new.sent:
        return
    titles = {p.title for p in patches if p.series == old.series and p not in chosen}
    if not (starts_afresh and old.sent < new.sent and titles & {patch.title for patch in chosen}):
        raise _unclear(origin, f"if {new} replaces {old}")


def _unclear(origin: str, question: str) -> InputError:
    return InputError(f"{origin}: cannot tell {question}; pass --patch for each mail that you mean")


def _missing(origin: str, revision: int, total: int, numbers: list[int]) -> InputError:
    named = ", ".join(f"{number}/{total}" for number in numbers[:20])
    more = f" and {len(numbers) - 20} more" if numbers[20:] else ""
    return InputError(f"{origin}: v{revision} of the series is missing patch {named}{more}")
