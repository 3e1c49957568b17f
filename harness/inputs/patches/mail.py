# SPDX-License-Identifier: GPL-2.0-only
"""Mails that carry patches. Git splits an mbox, and Python's library undoes MIME."""

import email
import email.utils
import os
import re
import tempfile
from dataclasses import dataclass
from email.message import Message
from email.parser import HeaderParser
from pathlib import Path

from harness.core.errors import InputError
from harness.core.process import capture
from harness.inputs.patches.diff import diff_in
from harness.inputs.patches.patch_file import as_unix_text

_HEADERS = re.compile(rb"\n*(?:From .*\n)?((?:[!-9;-~]+:.*\n(?:[ \t].*\n)*+)++)")
_ENCODED = re.compile(r"quoted-printable|base64|multipart/|flowed", re.I)
_SEPARATOR = b"From - Thu Jan  1 00:00:00 1970\n"
# Thunderbird's and Gmail's, which git does not know.
_ODD_SEPARATOR = re.compile(rb"^From (?:\S+ .{10} [\d:]{8} [-+]\d{4} \d{4})?\n(?=[\w-]+:)", re.M)
_EXPORTED = re.compile(rb"From [0-9a-f]{40,64} Mon Sep 17 00:00:00 2001\n")


@dataclass(frozen=True)
class Mail:
    """A text that has no headers is a mail without a subject."""

    name: str
    text: bytes
    subject: str = ""
    sender: str = ""
    message_id: str = ""
    # The one that it answers is last.
    references: tuple[str, ...] = ()
    # In seconds since 1970, or 0. The date in a file from `git format-patch` is not of a sending.
    sent: int = 0
    # From a log, where a subject says nothing of replies or of a series.
    is_commit: bool = False

    @property
    def is_plain_change(self) -> bool:
        """It was never sent, and has neither a number nor a revision, so its place is its order."""
        was_sent = (self.sent or self.message_id) and not _EXPORTED.match(self.text)
        is_plain = not self.subject or (self.subject.startswith("[PATCH] ") and not was_sent)
        return is_plain and bool(diff_in(self.text))


def read_mails(text: bytes, name: str) -> list[Mail]:
    texts = _split(text)
    if len(texts) == 1:
        return _read_mail(texts[0], name)
    mails = [m for n, one in enumerate(texts, 1) for m in _read_mail(one, f"{name} (mail {n})")]
    if any(mail.sent for mail in mails):
        _require_clean_cuts(mails)
    return mails


def _require_clean_cuts(mails: list[Mail]) -> None:
    for before, mail in zip([None, *mails], mails, strict=False):
        if diff_in(mail.text) and not mail.subject:
            raise InputError(f"{mail.name} has a diff and no Subject; is its From line damaged?")
        if before and before.sent and not diff_in(before.text) and _EXPORTED.match(mail.text):
            raise InputError(
                f"cannot tell if {mail.name} is a patch of its own, or pasted into the mail"
                " before it; pass --patch for each mail that you mean"
            )


def _split(text: bytes) -> list[bytes]:
    is_mbox = text.lstrip().startswith(b"From ")
    # In an .eml, a line like a separator starts an attachment.
    if b"\nFrom " not in text or (not is_mbox and "multipart/" in _form(_headers(text)).lower()):
        return [text]
    with tempfile.TemporaryDirectory(prefix="perfproof-") as folder:
        capture(
            ["git", "mailsplit", "--keep-cr", "-d9", f"-o{folder}"],
            env={"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_DIR": folder},
            stdin=_SEPARATOR + _ODD_SEPARATOR.sub(_SEPARATOR, text),
        )
        first, *rest = (file.read_bytes() for file in sorted(Path(folder).iterdir()))
    first = first.removeprefix(_SEPARATOR)
    return rest if rest and not (diff_in(first) or "subject" in _headers(first)) else [first, *rest]


def _headers(text: bytes) -> dict[str, str]:
    block = _HEADERS.match(text)
    fields = HeaderParser().parsestr(block[1].decode(errors="replace")).items() if block else []
    return {key.lower(): " ".join(value.split()) for key, value in fields}


def _form(headers: dict[str, str]) -> str:
    return headers.get("content-type", "") + headers.get("content-transfer-encoding", "")


def _read_mail(text: bytes, name: str) -> list[Mail]:
    """The mail, or those that it forwards together."""
    headers = _headers(text)
    subject = headers.get("subject", "")
    if "=?" in subject:
        from email.policy import default

        subject = str(default.header_factory("subject", subject))
    sent = 0 if _EXPORTED.match(text) else _seconds(headers.get("date", ""))
    if _ENCODED.search(_form(headers)):
        message = email.message_from_bytes(text.lstrip(b"\n"))
        inner = [part for part in message.walk() if part.get_content_type() == "message/rfc822"]
        if len(inner) > 1:
            return read_mails(b"".join(_SEPARATOR + _forwarded(part) for part in inner), name)
        text = _decoded_body(message, name)
    if diff_in(b"".join(re.split(rb"(?im)^message-id: *<", diff_in(text))[1:])):
        raise InputError(f"{name} holds several mails, and is no mbox; save each in its own file")
    references = f"{headers.get('references', '')} {headers.get('in-reply-to', '')}"
    mail = Mail(
        name,
        text,
        subject,
        sender=headers.get("from", ""),
        message_id=headers.get("message-id", "").partition(">")[0].strip("<"),
        references=tuple(re.findall(r"<([^<>]+)>", references)),
        sent=sent,
    )
    return [mail]


def _seconds(date: str) -> int:
    try:
        return int(email.utils.parsedate_to_datetime(date).timestamp())
    except (ValueError, OverflowError):
        return 0


def _forwarded(part: Message) -> bytes:
    return part.as_bytes().partition(b"\n\n")[2].replace(b"\nFrom ", b"\n>From ") + b"\n"


def _decoded_body(message: Message, name: str) -> bytes:
    bodies = []
    for part in message.walk():
        payload = part.get_payload(decode=True)
        if part.defects:
            raise InputError(f"{name} is a damaged mail: {type(part.defects[0]).__name__}")
        if not isinstance(payload, bytes) or part.get_content_type() == "text/html":
            continue
        body = as_unix_text(payload)
        if str(part.get_param("format")).lower() == "flowed":
            body = _unflowed(body, str(part.get_param("delsp")).lower() == "yes")
        bodies.append(body)
    return b"".join(body for body in bodies if diff_in(body))


def _unflowed(body: bytes, delete_space: bool) -> bytes:
    """RFC 3676: a leading blank was added, and a trailing one marks a wrapped line."""
    body = re.sub(rb"(?m)^ ", b"", body)
    return re.sub(rb"(?m)(?<!^--)(?<!^) \n", b"" if delete_space else b" ", body)
