# SPDX-License-Identifier: GPL-2.0-only
"""Pure functions: samples and expectations in, mismatches out."""
