# SPDX-License-Identifier: GPL-2.0-only
"""perfproof: build Linux, boot it in QEMU, and check what perf samples, value by value.

The names in `__all__` are the public API. Each is imported when it is first used, so that
`perfproof run` stays quick.

PYTEST_DONT_REWRITE: the command imports this package before pytest starts.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.build.artifacts import Artifacts
    from harness.checks.chains import assert_chains
    from harness.checks.mismatch import Mismatch, assert_each
    from harness.checks.registers import assert_registers
    from harness.checks.stack import assert_stack_dump
    from harness.checks.values import (
        Between,
        Each,
        assert_answer,
        assert_records,
        assert_samples,
        assert_value,
    )
    from harness.checks.verification import Verification
    from harness.core.errors import HostError, InputError, KernelError, PerfproofError
    from harness.core.results import CheckResult, RunResult
    from harness.guest.actor import Actor
    from harness.guest.events import PerfEvent, Ring
    from harness.guest.guest import CommandFailed, Guest
    from harness.guest.recording import Recording
    from harness.guest.stage import Stage
    from harness.guest.witness import Witnessed
    from harness.inputs.choice import KernelChoice
    from harness.inputs.request import RunRequest
    from harness.inputs.targets import Target, load_target
    from harness.report.coverage_file import ChangedCode, read_coverage
    from harness.report.results_file import read_results
    from harness.samples.holds import Hold
    from harness.samples.model import Branch, Registers, Sample
    from harness.samples.perfdata import PerfData, read_perf_data
    from harness.samples.selection import Samples, TooFewSamples
    from harness.services.sources import build_request
    from harness.workflows.test import run_tests

__all__ = [
    "Actor",
    "Artifacts",
    "Between",
    "Branch",
    "ChangedCode",
    "CheckResult",
    "CommandFailed",
    "Each",
    "Guest",
    "Hold",
    "HostError",
    "InputError",
    "KernelChoice",
    "KernelError",
    "Mismatch",
    "PerfData",
    "PerfEvent",
    "PerfproofError",
    "Recording",
    "Registers",
    "Ring",
    "RunRequest",
    "RunResult",
    "Sample",
    "Samples",
    "Stage",
    "Target",
    "TooFewSamples",
    "Verification",
    "Witnessed",
    "assert_answer",
    "assert_chains",
    "assert_each",
    "assert_records",
    "assert_registers",
    "assert_samples",
    "assert_stack_dump",
    "assert_value",
    "build_request",
    "load_target",
    "read_coverage",
    "read_perf_data",
    "read_results",
    "run_tests",
]

_HOMES = {
    "harness.build.artifacts": "Artifacts",
    "harness.checks.chains": "assert_chains",
    "harness.checks.mismatch": "Mismatch assert_each",
    "harness.checks.registers": "assert_registers",
    "harness.checks.stack": "assert_stack_dump",
    "harness.checks.values": (
        "Between Each assert_answer assert_records assert_samples assert_value"
    ),
    "harness.checks.verification": "Verification",
    "harness.core.errors": "HostError InputError KernelError PerfproofError",
    "harness.core.results": "CheckResult RunResult",
    "harness.guest.actor": "Actor",
    "harness.guest.events": "PerfEvent Ring",
    "harness.guest.guest": "CommandFailed Guest",
    "harness.guest.recording": "Recording",
    "harness.guest.stage": "Stage",
    "harness.guest.witness": "Witnessed",
    "harness.inputs.choice": "KernelChoice",
    "harness.inputs.request": "RunRequest",
    "harness.inputs.targets": "Target load_target",
    "harness.report.coverage_file": "ChangedCode read_coverage",
    "harness.report.results_file": "read_results",
    "harness.samples.holds": "Hold",
    "harness.samples.model": "Branch Registers Sample",
    "harness.samples.perfdata": "PerfData read_perf_data",
    "harness.samples.selection": "Samples TooFewSamples",
    "harness.services.sources": "build_request",
    "harness.workflows.test": "run_tests",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(importlib.import_module(home), name)
        raise AttributeError(f"module 'harness' has no attribute '{name}'")
