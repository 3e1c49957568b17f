# SPDX-License-Identifier: GPL-2.0-only
"""The stable releases of a source that a Debian mirror has, and how their versions relate."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from harness.core.errors import HostError
from harness.core.store import Store
from harness.inputs.sources import Source
from harness.inputs.sources.debian_index import listed_files

# Debian marks a repacked tarball with +ds or +dfsg. Candidates (~rc1) and dated ones do not match.
_TARBALL = re.compile(r".*_([\d.]+?)(?:\+(?:ds|dfsg)\d*)?\.orig\.tar\.(?:xz|gz|bz2)")
# These projects number their development versions and candidates X.Y.50 and up.
_FIRST_UNSTABLE = {"binutils": 50, "qemu": 50}


class Version(NamedTuple):
    series: tuple[int, int]
    update: int


def stable_version(name: str, text: str) -> Version | None:
    """X.Y or X.Y.Z, where X.Y is the series. Anything else is not a stable release."""
    if not (parts := re.fullmatch(r"([0-9]+)\.([0-9]+)(?:\.([0-9]+))?", text)):
        return None
    version = Version((int(parts[1]), int(parts[2])), int(parts[3] or 0))
    return None if version.update >= _FIRST_UNSTABLE.get(name, version.update + 1) else version


def stable_releases(store: Store, pin: Source, mirrors: Iterable[str]) -> dict[Version, Source]:
    """Oldest first, from the first mirror with a signed index. Their only origin is Debian."""
    releases = {}
    package = pin.debian_path.rpartition("/")[2].partition("_")[0]
    for path, sha256 in sorted(_first_listing(store, mirrors, package).items()):
        tarball = _TARBALL.fullmatch(path)
        if tarball and (version := stable_version(pin.name, tarball[1])):
            releases[version] = Source(pin.name, tarball[1], path, sha256, url="")
    return dict(sorted(releases.items()))


def _first_listing(store: Store, mirrors: Iterable[str], package: str) -> dict[str, str]:
    problems = []
    for mirror in mirrors:
        try:
            return listed_files(store, mirror, package)
        except HostError as error:
            problems.append(str(error))
    raise HostError("; ".join(problems) or "apt's configuration names no Debian mirror")
