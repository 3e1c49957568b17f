# SPDX-License-Identifier: GPL-2.0-only
"""The options that choose a kernel."""

import os
from dataclasses import dataclass
from pathlib import Path

from harness.inputs.kconfig import is_setting


@dataclass(frozen=True)
class KernelChoice:
    kernel: Path | None = None
    patches: tuple[Path, ...] = ()
    with_topics: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    no_fixes: bool = False
    mailed: Path | None = None
    kconfigs: tuple[str, ...] = ()
    rev: str | None = None

    def arguments(self) -> list[str]:
        """The command-line options that choose this kernel again, from any folder."""
        kconfigs = [item if is_setting(item) else os.path.abspath(item) for item in self.kconfigs]
        options: dict[str, list[str]] = {
            "--kernel": [os.path.abspath(self.kernel)] if self.kernel else [],
            "--rev": [self.rev] if self.rev else [],
            "--with": list(self.with_topics),
            "--without": list(self.without),
            "--mailed": [os.path.abspath(self.mailed)] if self.mailed else [],
            "--patch": [os.path.abspath(patch) for patch in self.patches],
            "--kconfig": kconfigs,
        }
        words = [word for flag, values in options.items() for v in values for word in (flag, v)]
        return [*words, *(["--no-fixes"] if self.no_fixes else [])]
