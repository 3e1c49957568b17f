# SPDX-License-Identifier: GPL-2.0-only
"""What a run leaves: the schema, its folder, its baseline, and the rule for the exit code."""
