# SPDX-License-Identifier: GPL-2.0-only
"""The emulated CPU's own log, and judging samples by it."""
