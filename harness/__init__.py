# SPDX-License-Identifier: GPL-2.0-only
"""perfproof: build Linux, boot it in QEMU, and check what perf samples, value by value.

The names in `__all__` are the public API. Each is imported when it is first used, so that
`perfproof run` stays quick.

PYTEST_DONT_REWRITE: the command imports this package before pytest starts.
"""

import functools
import importlib
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.build.artifacts import Artifacts
    from harness.checks.answers import assert_answers
    from harness.checks.branches import Circuit, Edge
    from harness.checks.chains import assert_chains, assert_reported_chains, compare_chains
    from harness.checks.mismatch import Mismatch, Problem, assert_each, fail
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
    from harness.commands.test import run_tests
    from harness.core.elf import Elf, load_elf
    from harness.core.errors import HostError, InputError, KernelError, KernelLacks, PerfproofError
    from harness.guest.actor import AT_FDCWD, Actor, Detour
    from harness.guest.events import PerfEvent, Ring
    from harness.guest.guest import CommandFailed, Guest
    from harness.guest.needs import DEFERRED_UNWIND, PERF_NAMES_REGISTERS, unmet_need
    from harness.guest.probes import Probed, record_uprobe
    from harness.guest.raw_events import NO_VECTORS, XMM, YMM, ZMM, event_attr
    from harness.guest.recording import Recording
    from harness.guest.sources import (
        BPF_OUTPUT,
        BRANCHES,
        CGROUP_SWITCHES,
        CPU_CLOCK,
        CYCLES,
        DUMMY,
        EXECUTION,
        INSTRUCTIONS,
        MAJOR_FAULTS,
        MIGRATIONS,
        MINOR_FAULTS,
        PAGE_FAULTS,
        READS,
        SWITCHES,
        TASK_CLOCK,
        WRITES,
        Source,
        breakpoint_at,
    )
    from harness.guest.stage import FIRST_TICK, Stage
    from harness.inputs.choice import KernelChoice
    from harness.inputs.request import RunRequest
    from harness.inputs.targets import Target, load_target
    from harness.results.coverage_file import ChangedCode, read_coverage
    from harness.results.results_file import read_results
    from harness.results.schema import CheckResult, RunResult
    from harness.samples.holds import Hold
    from harness.samples.model import (
        ABI_32,
        ABI_64,
        ABI_NONE,
        CONTEXT_KERNEL,
        CONTEXT_USER,
        Branch,
        ReadFormat,
        Registers,
        Sample,
        SampleType,
        Vectors,
        is_kernel_address,
    )
    from harness.samples.perfdata import PerfData, read_perf_data
    from harness.samples.selection import Samples, TooFewSamples
    from harness.samples.uapi import Attr, Ioctl, OpenFlag, UserPage
    from harness.vm.prepare import build_request
    from harness.witness.verification import Verification
    from harness.witness.witness import Witnessed

__all__ = [
    "ABI_32",
    "ABI_64",
    "ABI_NONE",
    "AT_FDCWD",
    "BPF_OUTPUT",
    "BRANCHES",
    "CGROUP_SWITCHES",
    "CONTEXT_KERNEL",
    "CONTEXT_USER",
    "CPU_CLOCK",
    "CYCLES",
    "DEFERRED_UNWIND",
    "DUMMY",
    "EXECUTION",
    "FIRST_TICK",
    "INSTRUCTIONS",
    "MAJOR_FAULTS",
    "MIGRATIONS",
    "MINOR_FAULTS",
    "NO_VECTORS",
    "PAGE_FAULTS",
    "PERF_NAMES_REGISTERS",
    "READS",
    "SWITCHES",
    "TASK_CLOCK",
    "WRITES",
    "XMM",
    "YMM",
    "ZMM",
    "Actor",
    "Artifacts",
    "Attr",
    "Between",
    "Branch",
    "ChangedCode",
    "CheckResult",
    "Circuit",
    "CommandFailed",
    "Detour",
    "Each",
    "Edge",
    "Elf",
    "Guest",
    "Hold",
    "HostError",
    "InputError",
    "Ioctl",
    "KernelChoice",
    "KernelError",
    "KernelLacks",
    "Mismatch",
    "OpenFlag",
    "PerfData",
    "PerfEvent",
    "PerfproofError",
    "Probed",
    "Problem",
    "ReadFormat",
    "Recording",
    "Registers",
    "Ring",
    "RunRequest",
    "RunResult",
    "Sample",
    "SampleType",
    "Samples",
    "Source",
    "Stage",
    "Target",
    "TooFewSamples",
    "UserPage",
    "Vectors",
    "Verification",
    "Witnessed",
    "assert_answer",
    "assert_answers",
    "assert_chains",
    "assert_each",
    "assert_records",
    "assert_registers",
    "assert_reported_chains",
    "assert_samples",
    "assert_stack_dump",
    "assert_value",
    "breakpoint_at",
    "build_request",
    "compare_chains",
    "event_attr",
    "fail",
    "is_kernel_address",
    "load_elf",
    "load_target",
    "read_coverage",
    "read_perf_data",
    "read_results",
    "record_uprobe",
    "run_tests",
    "unmet_need",
]


@functools.cache
def _homes() -> dict[str, str]:
    """The module of each public name, as the imports above give it."""
    import ast

    nodes = ast.walk(ast.parse(Path(__file__).read_text()))
    imports = (node for node in nodes if isinstance(node, ast.ImportFrom))
    return {
        alias.name: node.module
        for node in imports
        if node.module and node.module.startswith("harness.")
        for alias in node.names
    }


if not TYPE_CHECKING:

    def __getattr__(name):
        if name in __all__:
            return getattr(importlib.import_module(_homes()[name]), name)
        raise AttributeError(f"module 'harness' has no attribute '{name}'")
