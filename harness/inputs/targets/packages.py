# SPDX-License-Identifier: GPL-2.0-only
"""The system packages that a target needs, and which of them are missing."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from harness.core.errors import HostError
from harness.core.installer import install
from harness.core.process import capture
from harness.core.yamlfile import Node
from harness.inputs.targets import Target, known_packages

_FOR_EVERY_TARGET = (
    "util-linux gcc libc6-dev make git flex bison bc perl bzip2 xz-utils"
    " ninja-build pkgconf libglib2.0-dev zlib1g-dev libfdt-dev"
)


def packages_for(target: Target) -> list[str]:
    cross = [package for abi in target.abis if not abi.is_native for package in abi.packages]
    return [*_FOR_EVERY_TARGET.split(), *cross, *target.packages]


def missing_packages(packages: Iterable[str]) -> list[str]:
    """Those that are not installed."""
    known = known_packages()
    missing = []
    for name in dict.fromkeys(packages):
        if name not in known:
            raise HostError(f"packages.yaml does not say how to find the package '{name}'")
        if not _is_installed(known[name]):
            missing.append(name)
    return missing


def ensure_packages(packages: Iterable[str]) -> None:
    wanted = list(packages)
    if missing := missing_packages(wanted):
        install(missing)
        if missing := missing_packages(wanted):
            raise HostError(f"installed, but still not found: {', '.join(missing)}")


def _is_installed(package: Node) -> bool:
    if "program" in package:
        return shutil.which(package["program"].text()) is not None
    if "file" in package:
        return Path(package["file"].text()).exists()
    if "pkg-config" in package:
        return not capture(["pkg-config", package["pkg-config"].text()], check=False).returncode
    found = capture([package["static-libc"].text(), "-print-file-name=libc.a"], check=False)
    return found.stdout.startswith(b"/")
