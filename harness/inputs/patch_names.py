# SPDX-License-Identifier: GPL-2.0-only
"""What an argument of --patch names: a file, or a mail in an archive."""

import os
import re
from pathlib import Path

PATCH_FILE = re.compile(r"[^.].*\.(patch|diff|eml|mbox|mbx)(\.(gz|xz|bz2|zst))?", re.I)
_MESSAGE_ID = re.compile(r"<([^\s<>@]+@[^\s<>@]+)>|([\w+][^\s<>@]*@[^\s/<>@]+)")
# An archive's page of a mail. A Path has lost one of the two slashes.
_URL = re.compile(r"https?:/.*?/([^\s/]+(?:@|%40)[^\s/?#]+).*", re.I)


def message_id_in(argument: Path | str) -> str | None:
    """Where an argument of --patch is a Message-ID or a mail's URL, and not the name of a file."""
    path = Path(argument)
    if page := _URL.fullmatch(str(argument)):
        from urllib.parse import unquote

        return unquote(page[1])
    if not (found := _MESSAGE_ID.fullmatch(str(argument))) or os.path.lexists(path):
        return None
    is_below_a_folder = len(path.parts) > 1 and os.path.isdir(path.parts[0])
    names_file = PATCH_FILE.fullmatch(path.name) or path.suffix == ".txt" or is_below_a_folder
    return None if found[2] and names_file else (found[1] or found[2]).replace("%2F", "/")
