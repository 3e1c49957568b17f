# SPDX-License-Identifier: GPL-2.0-only
"""What every layer needs: errors, running programs, the store, ELF symbols, and text."""
