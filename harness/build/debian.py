# SPDX-License-Identifier: GPL-2.0-only
"""The files of Debian's packages for any ABI. Nothing is installed, and none of them is run."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.build.runner import Runner
from harness.core.errors import InputError
from harness.inputs.sources.network import debian_mirrors
from harness.inputs.targets import Abi
from harness.inputs.targets.packages import ensure_packages

# The oldest that perfproof runs on, since a static library cannot be linked with an older glibc.
RELEASE = "bookworm"
_PROXIES = ("http_proxy", "https_proxy", "no_proxy")


@contextlib.contextmanager
def unpacked(runner: Runner, abi: Abi, packages: Sequence[str]) -> Iterator[Path]:
    """A temporary folder with these and what they depend on. apt checks the mirror's signature."""
    if not abi.debian_arch:
        raise InputError(f"the ABI {abi.name} has no `debian_arch`, so it can have no packages")
    ensure_packages(["mmdebstrap", "debian-archive-keyring"])
    with tempfile.TemporaryDirectory(prefix="perfproof-") as folder:
        # That check guards the host against the packages' scripts, and this variant runs none.
        how = ["--variant=extract", "--mode=chrootless", "--skip=check/chrootless"]
        what = [f"--arch={abi.debian_arch}", f"--include={','.join(packages)}", RELEASE]
        proxies = {name: os.environ[name] for name in _PROXIES if name in os.environ}
        runner.run(
            ["mmdebstrap", *how, *what, "root", *debian_mirrors()[:1]], Path(folder), proxies
        )
        yield Path(folder, "root")
