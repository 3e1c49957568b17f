# SPDX-License-Identifier: GPL-2.0-only
"""launch.py CUBIN JSON: one launch in a process of its own. JSON has the fields of a Launch."""

import json
import sys
from pathlib import Path

from harness.ubsan.gpu import Launch, run_on_gpu

outcome = run_on_gpu(Path(sys.argv[1]), Launch(**json.loads(sys.argv[2])))
lines = [finding.headline for finding in outcome.findings]
print(json.dumps(vars(outcome) | {"findings": lines, "clean": outcome.clean}))
