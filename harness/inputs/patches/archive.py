# SPDX-License-Identifier: GPL-2.0-only
"""Patches that are not in a file: mail from a public-inbox archive, through b4, and pipes."""

import os
import re
import sys
from pathlib import Path

from harness.core.errors import HostError, InputError
from harness.core.process import capture, whole_environment
from harness.core.store import Store
from harness.core.textfile import read_bytes
from harness.inputs.patch_names import message_id_in
from harness.inputs.patches.patch_file import MAX_BYTES

_TIME_LIMIT = 300


def patch_argument(text: str) -> Path:
    """What --patch stands for. A pipe can be read only once, so its content is saved."""
    if message_id := message_id_in(text):
        # A Path would merge slashes.
        return Path(f"<{message_id.replace('/', '%2F')}>" if "/" in text else text)
    if re.match("https?://", text, re.I):
        raise ValueError("a file, or the URL of a mail with its Message-ID in it")
    if text == "-" and os.isatty(0):
        raise ValueError("a patch on standard input, which is a terminal")
    if text == "-":
        return _saved("standard-input", sys.stdin.buffer.read(MAX_BYTES + 1))
    path = Path(text)
    return _saved("pipe", read_bytes(path)) if os.path.exists(path) and path.is_fifo() else path


def locate_patch(argument: Path) -> Path:
    """A Message-ID stands for its thread, saved in the cache. Anything else is a file's name."""
    if not (message_id := message_id_in(argument)):
        return argument
    return _saved("thread.mbox", fetch_mail(message_id, whole_thread=True))


def _saved(name: str, content: bytes) -> Path:
    def save(entry: Path) -> None:
        (entry / name).write_bytes(content)

    return Store().get("thread", {name: content}, save) / name


def fetch_mail(message_id: str, *, whole_thread: bool) -> bytes:
    archive = os.environ.get("PERFPROOF_ARCHIVE", "").rstrip("/")
    argv = [
        *(sys.executable, "-P", "-m", "b4.command", "--no-interactive", "--no-stdin"),
        *(["--config", f"b4.midmask={archive}/%s"] if archive else []),
        *("mbox", "--no-cache", "--outdir", "-"),
        *([] if whole_thread else ["--single-message"]),
        *("--", message_id),
    ]
    done = capture(argv, env=whole_environment(), check=False, timeout=_TIME_LIMIT)
    if done.returncode or not done.stdout.strip():
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        blame = InputError if re.search(r"error: 404|No messages|not find", said) else HostError
        raise blame(f"b4 cannot get the mail {message_id}: {said}")
    return done.stdout
