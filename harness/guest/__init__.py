# SPDX-License-Identifier: GPL-2.0-only
"""What a check sees: a booted machine that records workloads. Nothing here knows of pytest."""
