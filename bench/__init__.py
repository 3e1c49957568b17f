# SPDX-License-Identifier: GPL-2.0-only
"""`make bench`: each goal of docs/performance.md, measured beside what it is compared with."""
