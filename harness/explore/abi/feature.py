# SPDX-License-Identifier: GPL-2.0-only
"""What each entry of the description has."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Feature:
    # The names in perf_event.h that it covers, with spaces between them.
    header: str = ""
    # How often it is drawn: a chance, or a weight among its like.
    share: float = 1
    # What it takes: a capability of the CPU, a kernel option, a release, or a kbuild architecture.
    cpu: str = ""
    config: str = ""
    since: str = ""
    arch: str = ""
    # Where arm64 got it later.
    on_arm64_since: str = ""
    # Or else the model ends where a scenario first uses it.
    is_modelled: bool = True
