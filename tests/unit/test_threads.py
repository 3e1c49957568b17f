# SPDX-License-Identifier: GPL-2.0-only
"""Which patches a thread of mails means. Each mail's diff adds a line with the mail's name."""

import email
import os
import re
import subprocess
import sys
from email.message import EmailMessage

import pytest

from harness.core.errors import InputError
from harness.core.paths import PROJECT_DATA
from harness.inputs.patches import read_patches

LORE = "From mboxrd@z Thu Jan  1 00:00:00 1970\n"
EXPORTED = f"From {'1' * 40} Mon Sep 17 00:00:00 2001\n"


def mail(name, subject, answers="", *, day=1, sender="a", diff=True, separator=LORE):
    headers = [f"From: {sender}@example.org", f"Subject: {subject}", f"Message-ID: <{name}@x>"]
    headers += [f"Date: {day} Mar 2026 12:00:00 +0000"] * bool(day)
    headers += [f"In-Reply-To: <{answers}@x>"] * bool(answers)
    change = f"---\n--- a/a.c\n+++ b/a.c\n@@ -1 +1 @@\n-old\n+{name if diff is True else diff}\n"
    return separator + "\n".join(headers) + "\n\nWhy.\n" + change * bool(diff) + "\n"


def pair(name, tags="PATCH", answers="", title="t", **more):
    return [
        mail(f"{name}1", f"[{tags} 1/2] {title} one", answers, **more),
        mail(f"{name}2", f"[{tags} 2/2] {title} two", f"{name}1", **more),
    ]


def reviewed(separator):
    return [
        mail("a", "[PATCH] t", separator=separator),
        mail("r", "[list] Re: [PATCH] t", "a", day=2, sender="b", separator=separator),
        mail("b", "[PATCH v2] t", "a", day=3, separator=separator),
    ]


def with_attached(*parts):
    message = EmailMessage()
    message["Subject"] = "[PATCH] t"
    message.set_content("See the attachment.")
    for part in parts:
        message.add_attachment(part)
    return [message.as_string()]


def under_cover(name, tags, **more):
    cover = mail(f"{name}0", f"[{tags} 0/2] cover", diff=False, **more)
    return [cover, *(mail(f"{name}{n}", f"[PATCH {n}/2] t{n}", f"{name}0", **more) for n in (1, 2))]


MEANT = {
    "pipermail": ("b", reviewed("From a at example.org  Sun Mar  1 12:00:00 2026\n")),
    "takeout": ("b", reviewed("From 17@xxx Sun Mar 01 12:00:00 +0000 2026\n")),
    "thunderbird": ("b", reviewed("From \n")),
    "text above the mbox": ("b", ["March's mail\n\n", *reviewed(LORE)]),
    "patch after rfc v2": ("b", [mail("a", "[RFC PATCH v2] t"), mail("b", "[PATCH] t", day=2)]),
    "series after rfc": ("b1 b2", [*pair("a", "RFC PATCH"), *pair("b", "PATCH", "a1", day=2)]),
    "rfc v2 after patch": ("b", [mail("a", "[PATCH] t"), mail("b", "[RFCv2] t", day=2)]),
    "one part is an rfc": ("a b", [mail("a", "[PATCH 1/2] s"), mail("b", "[RFC 2/2] t", "a")]),
    "attached format-patch": ("a", with_attached(mail("a", "[PATCH] t", separator=EXPORTED))),
    "forwarded thread": ("b", with_attached(*map(email.message_from_string, reviewed("")))),
    "reply without re": (
        "a",
        [mail("a", "[PATCH] t"), mail("r", "[PATCH] t", "a", sender="b", diff=False)],
    ),
    "revision on the cover": ("a1 a2", under_cover("a", "PATCH v3")),
    "revisions on the covers": (
        "b1 b2",
        [*under_cover("b", "PATCH v3", day=2), *under_cover("a", "PATCH")],
    ),
    "half": ("a1 h a2", [*pair("a", "PATCH v2"), mail("h", "[PATCH 1.5/2] h", "a1", day=2)]),
    "half of an old revision": (
        "b1 b2",
        [*pair("a"), mail("h", "[PATCH 1.5/2] h", "a1"), *pair("b", "PATCH v2", day=2)],
    ),
    "one more": ("a1 a2 c", [*pair("a", "PATCH v2"), mail("c", "[PATCH 3/2] c", "a2", day=2)]),
    "two series": ("a1 a2 b1 b2", [*pair("a"), *pair("b", title="u")]),
    "reroll of a part": ("a1 b", [*pair("a"), mail("b", "[PATCH v2 2/2] t two", "a2", day=2)]),
    "two rerolls": (
        "c b",
        [
            *pair("a"),
            mail("b", "[PATCH v2 2/2] t two", "a2", day=2),
            mail("c", "[PATCH v3 1/2] t one", "a1", day=3),
        ],
    ),
    "sent again": (
        "a",
        [mail("a", "[PATCH] t"), mail("b", "[PATCH RESEND] t", day=2, diff="a")],
    ),
    "patchwork": ("a b", [mail("b", "[v2,2/2] t"), mail("a", "[v2,1/2] s")]),
    "stable versions": ("a1 a2", pair("a", "PATCH 5.10/5.15")[::-1]),
    "unnumbered commits": (
        "a b",
        [mail(n, f"[PATCH] {n}", to, separator=EXPORTED) for n, to in (("a", ""), ("b", "a"))],
    ),
    "a circle": ("a b", [mail("a", "[PATCH 1/2] s", "b"), mail("b", "[PATCH 2/2] t", "a")]),
}

UNCLEAR = {
    "no blank": ("missing patch 2/3$", [mail("a", "[PATCH1/3] s"), mail("c", "[PATCH3/3] t", "a")]),
    "halves of two series": ("missing patch 2/2$", [pair("a")[0], pair("b", title="u")[1]]),
    "only the newest cover": (
        "v2 of the series is missing patch 1/2, 2/2",
        [*pair("a"), mail("c", "[PATCH v2 0/2] c", "a1", day=2, diff=False)],
    ),
    "a part lost under a new cover": (
        "v2 of the series is missing patch 2/2",
        [
            *pair("a"),
            mail("c", "[PATCH v2 0/2] c", "a1", day=2, diff=False),
            mail("b", "[PATCH v2 1/2] t one", "a1", day=2),
        ],
    ),
    "a revision without its diff": (
        r"mail 2\) holds no diff",
        [mail("a", "[PATCH] t"), mail("b", "[PATCH v2] t", "a", day=2, diff=False)],
    ),
    "a second patch": (
        'cannot tell if .* u" replaces .* t"',
        [mail("a", "[PATCH] t"), mail("b", "[PATCH] u", "a", day=2)],
    ),
    "a reviewer's version": (
        "cannot tell if .*mail 2.* replaces .*mail 1",
        [mail("a", "[PATCH] t"), mail("b", "[PATCH] t", "a", day=2, sender="b")],
    ),
    "another patch below an rfc": (
        "cannot tell if",
        [mail("a", "[RFC] t"), mail("b", "[PATCH] u", "a", day=2)],
    ),
    "a lower revision, later": (
        "cannot tell if",
        [mail("a", "[PATCH v3] t"), mail("b", "[PATCH v2] t", day=2)],
    ),
    "rfc v2 and patch, undated": (
        "cannot tell if",
        [mail("a", "[RFC v2] t", day=0), mail("b", "[PATCH] t", day=0)],
    ),
    "a lettered part": ("cannot tell if", [*pair("a"), mail("b", "[PATCH 1b/2] u", "a1", day=2)]),
    "two lengths": (
        "cannot tell if .* are of one series",
        [*pair("a"), mail("c", "[PATCH 3/3] u", "a1")],
    ),
    "a damaged separator": ("is its From line damaged", ["?", *reviewed(LORE)]),
    "a patch pasted into a reply": (
        "or pasted into the mail before it",
        [
            mail("a", "[PATCH] t"),
            mail("r", "Re: [PATCH] t", "a", diff=False),
            mail("b", "[PATCH] u", separator=EXPORTED),
        ],
    ),
    "mails run together": ("holds several mails", reviewed("")),
}


@pytest.fixture
def mbox(tmp_path):
    def save(mails):
        (tmp_path / "mbox").write_text("".join(mails))
        return tmp_path / "mbox"

    return save


@pytest.mark.parametrize("case", MEANT)
def test_the_patches_that_are_meant(mbox, case):
    names, mails = MEANT[case]
    added = [re.findall(r"(?m)^\+(\w+)$", p.text.decode()) for p in read_patches(mbox(mails))]
    assert added == [[name] for name in names.split()]


@pytest.mark.parametrize("case", UNCLEAR)
def test_no_guess_is_tested(mbox, case):
    reason, mails = UNCLEAR[case]
    with pytest.raises(InputError, match=reason):
        read_patches(mbox(mails))


def test_a_reroll_says_what_it_keeps_and_leaves_out(mbox, capsys):
    read_patches(mbox(MEANT["reroll of a part"][1]))
    said = capsys.readouterr().err
    assert '"[PATCH 2/2] t two" is superseded' in said
    assert '"[PATCH 1/2] t one" is kept' in said


AUDITED = """
import pathlib, sys
from harness.inputs.patches import read_patches

def note(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        sys.exit(event)
    if event == "subprocess.Popen":
        print(*(word for word in arguments[1] if word in ("mailsplit", "patch-id", "config")))

sys.addaudithook(note)
print(len(read_patches(pathlib.Path(sys.argv[1]))), "b4" in sys.modules)
"""


def audited(path, home):
    """With settings that git would refuse."""
    (home / ".git").mkdir(parents=True)
    for name in (".gitconfig", ".b4-config", ".git/config"):
        (home / name).write_text("[broken")
    before = sorted(home.rglob("*"))
    environment = {"HOME": str(home), "PATH": os.environ["PATH"], "PYTHONPATH": str(PROJECT_DATA)}
    argv = [sys.executable, "-c", AUDITED, path]
    done = subprocess.run(argv, cwd=home, env=environment, capture_output=True, check=True)
    assert sorted(home.rglob("*")) == before
    return done.stdout.decode().split()


def test_choosing_needs_neither_the_network_nor_the_users_settings(mbox, tmp_path):
    said = audited(mbox(MEANT["two rerolls"][1]), tmp_path / "home")
    assert said == ["mailsplit", "2", "True"]


def test_our_own_series_is_read_without_starting_git_or_b4(tmp_path):
    series = PROJECT_DATA / "patches/qemu"
    assert audited(series, tmp_path / "home") == [str(len([*series.glob("*.patch")])), "False"]
