# SPDX-License-Identifier: GPL-2.0-only
"""A program that follows the released manual keeps working, and what a release stored opens."""
