# SPDX-License-Identifier: GPL-2.0-only
"""Python's collector, for a process that judges samples."""

import gc


def collect_seldom() -> None:
    """Samples are many small objects. It is a waste to look for cycles after every 700."""
    gc.freeze()
    gc.set_threshold(50_000)
