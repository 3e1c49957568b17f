# SPDX-License-Identifier: GPL-2.0-only
"""Running checks: the pytest plugin, the pool of guests, each CPU in turn, and outside suites."""
