# SPDX-License-Identifier: GPL-2.0-only
"""perf.data files, register tables, and what workloads say about themselves."""
