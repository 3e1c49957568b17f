# SPDX-License-Identifier: GPL-2.0-only
"""A user's own command in a guest: its files, its root, its streams, and what comes back."""
