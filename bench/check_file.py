# SPDX-License-Identifier: GPL-2.0-only
"""python -m bench.check_file PERF_DATA WINDOWS COUNT: the process that reader.py times."""

import json
import sys
from pathlib import Path

from harness import PerfData
from harness.checks.bulk import assert_held_in_bulk
from harness.samples.holds import Hold

path, windows, count = sys.argv[1:]
holds = [Hold.from_report(line) for line in json.loads(Path(windows).read_text())]
if (judged := assert_held_in_bulk(PerfData(Path(path)), holds, at_least=1)) != int(count):
    sys.exit(f"{judged} samples were judged, not {count}")
