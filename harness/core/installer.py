# SPDX-License-Identifier: GPL-2.0-only
"""Installing system packages. Standard library only: it runs before .venv exists."""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence

from harness.core.errors import HostError

_APT_INSTALL = ["apt-get", "install", "-y", "--no-install-recommends", "--no-remove"]
_FAMILIES = {"debian": "apt", "ubuntu": "apt", "fedora": "dnf", "rhel": "dnf", "arch": "pacman"}
# Others may name their packages differently, or lack some of our cross compilers.
_TRIED = {("debian", "12"), ("debian", "13")}


def _os_release() -> dict[str, str]:
    try:
        return platform.freedesktop_os_release()
    except OSError:
        return {}


def package_manager() -> str | None:
    release = _os_release()
    names = [release.get("ID", ""), *release.get("ID_LIKE", "").split()]
    return next((_FAMILIES[name] for name in names if name in _FAMILIES), None)


def install_line(packages: Sequence[str]) -> str:
    release = _os_release()
    if (release.get("ID"), release.get("VERSION_ID")) not in _TRIED:
        names = " ".join(packages)
        return f"install your system's equivalents of Debian's {names}, or use our Containerfile"
    return shlex.join([*(["sudo"] if os.geteuid() else []), *_APT_INSTALL, *packages])


def install(packages: Sequence[str]) -> None:
    """Install where there is apt; anywhere else, or without consent, say how to."""
    by_hand = f"some system packages are missing. To get them:\n  {install_line(packages)}"
    if package_manager() != "apt" or (os.geteuid() and not _may_use_sudo(packages)):
        raise HostError(by_hand)
    print(f"installing {' '.join(packages)}", file=sys.stderr, flush=True)
    prefix = [*(["sudo"] if os.geteuid() else []), "env", "DEBIAN_FRONTEND=noninteractive"]
    # An unrelated source that cannot be reached fails the update, and need not fail the install.
    subprocess.run([*prefix, "apt-get", "update", "-qq"], stdout=2, check=False)
    # Another run, or another of a run's jobs, may be installing too.
    argv = [*prefix, *_APT_INSTALL, "-q", "-oDPkg::Lock::Timeout=600", *packages]
    if subprocess.run(argv, stdout=2, check=False).returncode:
        raise HostError(_conflict(packages) or f"apt-get failed, and {by_hand}")


def _conflict(packages: Sequence[str]) -> str:
    argv = ["apt-get", "install", "--simulate", "--no-install-recommends", *packages]
    plan = subprocess.run(argv, capture_output=True, text=True, check=False).stdout
    if not (doomed := re.findall(r"^Remv (\S+)", plan, re.M)):
        return ""
    return (
        f"{' '.join(packages)} cannot be installed beside {' '.join(doomed)}, and perfproof removes"
        " no package. Remove what conflicts yourself, or use our Containerfile"
    )


def _may_use_sudo(packages: Sequence[str]) -> bool:
    if not (shutil.which("sudo") and sys.stdin and sys.stdin.isatty()):
        return False
    question = f"Install {' '.join(packages)} with `sudo apt-get`? [y/N] "
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
