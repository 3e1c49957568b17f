# SPDX-License-Identifier: GPL-2.0-only
"""Mails, sorted into the separate works that they are about. b4 takes one work at a time."""

import re
from collections.abc import Hashable, Iterator

from harness.core.errors import InputError
from harness.core.progress import say
from harness.core.text import printable
from harness.inputs.patches.mail import Mail
from harness.inputs.patches.revisions import Posted, newest_revision


def patches_meant(mails: list[Mail], origin: str) -> list[Mail]:
    once = {mail.message_id or place: (place, mail) for place, mail in [*enumerate(mails)][::-1]}
    everything = [Posted(mail, place) for place, mail in sorted(once.values())]
    works = [newest_revision(work, origin) for work in _works(_without_replies(everything))]
    works.sort(key=lambda work: min((patch.place for patch in work), default=0))
    return [patch.mail for work in works for patch in work]


def _without_replies(everything: list[Posted]) -> list[Posted]:
    at_hand = {posted.mail.message_id for posted in everything}
    answered = {name for posted in everything for name in posted.mail.references}
    patches = [posted for posted in everything if posted.is_tagged and not posted.is_reply]
    titles = {patch.title for patch in patches}
    subjects = {(patch.mail.message_id, patch.label) for patch in patches}
    kept = []
    for posted in everything:
        mail = posted.mail
        # A bot's notice that a patch was merged has no "Re:", and repeats the diff. Without the
        # mail that it answers, it stands for that patch.
        stands_in = posted.tags and not (at_hand & {*mail.references} or posted.title in titles)
        if posted.is_reply or (mail.references and not (posted.is_tagged or stands_in)):
            if posted.diff:
                say(printable(f"{mail.name} is a reply; its diff is not applied"))
        elif any((name, posted.label) in subjects for name in mail.references) and not posted.diff:
            continue
        elif posted.diff or posted.is_numbered:
            kept.append(posted)
        elif posted.is_tagged or not mail.subject:
            is_cover = mail.name.endswith("cover-letter.patch") or (
                mail.message_id in answered and not mail.references and posted.revision == 1
            )
            if not is_cover:
                raise InputError(f"{mail.name} holds no diff")
    return kept


def _works(kept: list[Posted]) -> list[list[Posted]]:
    """Mails with a tie in common are of one work, and so are those tied to them."""
    at_hand = {posted.mail.message_id for posted in kept}
    unthreaded = {p.series for p in kept if p.number > 1 and not p.mail.references}
    unthreaded |= {p.series for p in kept if p.is_numbered and not p.mail.message_id}

    def ties(posted: Posted) -> Iterator[Hashable]:
        if posted.is_tagged and not re.fullmatch(r"|\*\*\* SUBJECT HERE \*\*\*", posted.title):
            yield "title", posted.title
        if posted.is_numbered and posted.series in unthreaded:
            yield posted.series
        for name in filter(None, (posted.mail.message_id, *posted.mail.references)):
            if name in at_hand:
                yield name
            elif posted.is_numbered:
                yield name, posted.series

    leaders = {posted: posted for posted in kept}

    def leader(posted: Posted) -> Posted:
        while leaders[posted] is not posted:
            leaders[posted] = leaders[leaders[posted]]
            posted = leaders[posted]
        return posted

    first: dict[Hashable, Posted] = {}
    for posted in kept:
        for tie in ties(posted):
            leaders[leader(posted)] = leader(first.setdefault(tie, posted))
    works: dict[Posted, list[Posted]] = {}
    for posted in kept:
        works.setdefault(leader(posted), []).append(posted)
    return list(works.values())
