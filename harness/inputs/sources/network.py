# SPDX-License-Identifier: GPL-2.0-only
"""Downloads, and the machine's own Debian mirror."""

import contextlib
import errno
import http.client
import re
import shutil
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from harness.core.errors import HostError
from harness.core.process import capture, raise_if_cancelled
from harness.core.progress import step

_SILENCE_LIMIT = 120
_SMALL_LIMIT = 4 << 20
# Mirrors on object stores, and some package caches, answer 403 for a file that they lack.
_ABSENT = (403, 404, 410)


class NotThere(HostError):
    """The server answered that it has no such file, which is more than a failure to ask."""


def debian_mirrors() -> list[str]:
    """The Debian archives in apt's configuration. Ubuntu's do not hold these tarballs."""
    if not shutil.which("apt-get"):
        return []
    # Without release information, this also works before the first `apt-get update`.
    query = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)"]
    mirrors = []
    for line in capture(query, check=False).stdout.decode().splitlines():
        uri, _, suite = line.partition(" ")
        if re.fullmatch(r"bullseye|bookworm|trixie|forky|duke|sid|(old|un)?stable|testing", suite):
            mirrors += _listed_mirrors(uri)
    # Other vendors name their suites after Debian's too, so the likely ones go first.
    return sorted(dict.fromkeys(mirrors), key=lambda uri: not uri.rstrip("/").endswith("/debian"))


def _listed_mirrors(uri: str) -> list[str]:
    if not uri.startswith("mirror+file:"):
        return [uri]
    listing = Path(uri.removeprefix("mirror+file:").rstrip("/"))
    return re.findall(r"^https?://\S+", listing.read_text(), re.M) if listing.is_file() else []


def download(url: str, destination: Path, title: str, *, through_apt_proxy: bool = False) -> None:
    with _open(url, through_apt_proxy) as response, destination.open("wb") as file:
        size = int(response.headers.get("Content-Length") or 0)
        with step(title, size) as advance:
            while block := response.read(1 << 18):
                raise_if_cancelled()
                file.write(block)
                advance(len(block))
            if file.tell() < size:
                raise HostError(f"{url} broke off after {file.tell()} of {size} bytes")


def download_small(url: str, *, through_apt_proxy: bool = False) -> bytes:
    with _open(url, through_apt_proxy) as response:
        return response.read(_SMALL_LIMIT)


@contextlib.contextmanager
def _open(url: str, through_apt_proxy: bool) -> Iterator[http.client.HTTPResponse]:
    proxies = _apt_proxies(url) if through_apt_proxy else None
    opener = urllib.request.build_opener(urllib.request.ProxyHandler(proxies))
    try:
        with opener.open(url, timeout=_SILENCE_LIMIT) as response:
            yield response
    except (OSError, ValueError, http.client.HTTPException) as error:
        # Another origin would not help.
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise
        is_absent = isinstance(error, urllib.error.HTTPError) and error.code in _ABSENT
        raise (NotThere if is_absent else HostError)(f"cannot download {url}: {error}") from error


def _apt_proxies(url: str) -> dict[str, str] | None:
    if not shutil.which("apt-config"):
        return None
    scheme = urllib.parse.urlsplit(url).scheme
    query = ["apt-config", "dump", "--format", "%v%n", f"Acquire::{scheme}::Proxy"]
    proxy = capture(query, check=False).stdout.decode().partition("\n")[0]
    return {scheme: proxy} if proxy.startswith("http") else None
