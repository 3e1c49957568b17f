# SPDX-License-Identifier: GPL-2.0-only
from harness.commands import main

main()
