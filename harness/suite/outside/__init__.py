# SPDX-License-Identifier: GPL-2.0-only
"""--suite: tests that we did not write, built from the kernel's source and run in our guests."""
