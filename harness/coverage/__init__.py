# SPDX-License-Identifier: GPL-2.0-only
"""Which of the kernel's lines ran, for a patch, for each check, and for --affected."""
