# SPDX-License-Identifier: GPL-2.0-only
"""The known kernel bugs, and the one matcher that tells them from news."""
