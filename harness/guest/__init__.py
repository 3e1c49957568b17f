# SPDX-License-Identifier: GPL-2.0-only
"""What a test sees: a booted machine that records workloads, and the pytest plugin."""

WORKING_FOLDER = "/root"
