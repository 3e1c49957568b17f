# SPDX-License-Identifier: GPL-2.0-only
"""perfproof: build Linux, boot it in QEMU, and check what perf samples, value by value.

The names imported below are the public API, which `as` tells a type checker. Each is really
imported when it is first used, so that `perfproof run` stays quick.

PYTEST_DONT_REWRITE: the command imports this package before pytest starts.
"""

import functools
import importlib
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.build.artifacts import Artifacts as Artifacts
    from harness.checks.branches import Circuit as Circuit
    from harness.checks.branches import Edge as Edge
    from harness.checks.chains import assert_chains as assert_chains
    from harness.checks.chains import assert_reported_chains as assert_reported_chains
    from harness.checks.chains import compare_chains as compare_chains
    from harness.checks.mismatch import Mismatch as Mismatch
    from harness.checks.mismatch import Problem as Problem
    from harness.checks.mismatch import assert_each as assert_each
    from harness.checks.mismatch import fail as fail
    from harness.checks.registers import assert_registers as assert_registers
    from harness.checks.stack import assert_stack_dump as assert_stack_dump
    from harness.checks.values import Between as Between
    from harness.checks.values import Each as Each
    from harness.checks.values import assert_answer as assert_answer
    from harness.checks.values import assert_answers as assert_answers
    from harness.checks.values import assert_records as assert_records
    from harness.checks.values import assert_samples as assert_samples
    from harness.checks.values import assert_value as assert_value
    from harness.commands.test import run_tests as run_tests
    from harness.core.elf import Elf as Elf
    from harness.core.elf import load_elf as load_elf
    from harness.core.errors import HostError as HostError
    from harness.core.errors import InputError as InputError
    from harness.core.errors import KernelError as KernelError
    from harness.core.errors import KernelLacks as KernelLacks
    from harness.core.errors import PerfproofError as PerfproofError
    from harness.explore.force import EACH as EACH
    from harness.explore.force import Force as Force
    from harness.explore.in_a_check import Forcing as Forcing
    from harness.explore.scenario import EventPlan as EventPlan
    from harness.explore.scenario import Step as Step
    from harness.guest.actor import AT_FDCWD as AT_FDCWD
    from harness.guest.actor import Actor as Actor
    from harness.guest.actor import Detour as Detour
    from harness.guest.aux_ring import AuxRing as AuxRing
    from harness.guest.aux_ring import trace_of as trace_of
    from harness.guest.events import PerfEvent as PerfEvent
    from harness.guest.events import Ring as Ring
    from harness.guest.guest import CommandFailed as CommandFailed
    from harness.guest.guest import Guest as Guest
    from harness.guest.needs import DEFERRED_UNWIND as DEFERRED_UNWIND
    from harness.guest.needs import PERF_NAMES_REGISTERS as PERF_NAMES_REGISTERS
    from harness.guest.needs import unmet_need as unmet_need
    from harness.guest.probes import Probed as Probed
    from harness.guest.probes import record_uprobe as record_uprobe
    from harness.guest.raw_events import NO_VECTORS as NO_VECTORS
    from harness.guest.raw_events import XMM as XMM
    from harness.guest.raw_events import YMM as YMM
    from harness.guest.raw_events import ZMM as ZMM
    from harness.guest.raw_events import event_attr as event_attr
    from harness.guest.recording import Recording as Recording
    from harness.guest.sources import BPF_OUTPUT as BPF_OUTPUT
    from harness.guest.sources import BRANCHES as BRANCHES
    from harness.guest.sources import CGROUP_SWITCHES as CGROUP_SWITCHES
    from harness.guest.sources import CPU_CLOCK as CPU_CLOCK
    from harness.guest.sources import CYCLES as CYCLES
    from harness.guest.sources import DUMMY as DUMMY
    from harness.guest.sources import EXECUTION as EXECUTION
    from harness.guest.sources import INSTRUCTIONS as INSTRUCTIONS
    from harness.guest.sources import MAJOR_FAULTS as MAJOR_FAULTS
    from harness.guest.sources import MIGRATIONS as MIGRATIONS
    from harness.guest.sources import MINOR_FAULTS as MINOR_FAULTS
    from harness.guest.sources import PAGE_FAULTS as PAGE_FAULTS
    from harness.guest.sources import READS as READS
    from harness.guest.sources import SWITCHES as SWITCHES
    from harness.guest.sources import TASK_CLOCK as TASK_CLOCK
    from harness.guest.sources import WRITES as WRITES
    from harness.guest.sources import Source as Source
    from harness.guest.sources import breakpoint_at as breakpoint_at
    from harness.guest.stage import FIRST_TICK as FIRST_TICK
    from harness.guest.stage import Stage as Stage
    from harness.inputs.choice import KernelChoice as KernelChoice
    from harness.inputs.request import RunRequest as RunRequest
    from harness.inputs.targets import Target as Target
    from harness.inputs.targets import load_target as load_target
    from harness.results.coverage_file import ChangedCode as ChangedCode
    from harness.results.coverage_file import read_coverage as read_coverage
    from harness.results.results_file import read_results as read_results
    from harness.results.schema import CheckResult as CheckResult
    from harness.results.schema import RunResult as RunResult
    from harness.samples.holds import Hold as Hold
    from harness.samples.model import ABI_32 as ABI_32
    from harness.samples.model import ABI_64 as ABI_64
    from harness.samples.model import ABI_NONE as ABI_NONE
    from harness.samples.model import CONTEXT_KERNEL as CONTEXT_KERNEL
    from harness.samples.model import CONTEXT_USER as CONTEXT_USER
    from harness.samples.model import Branch as Branch
    from harness.samples.model import ReadFormat as ReadFormat
    from harness.samples.model import Registers as Registers
    from harness.samples.model import Sample as Sample
    from harness.samples.model import SampleType as SampleType
    from harness.samples.model import Vectors as Vectors
    from harness.samples.model import is_kernel_address as is_kernel_address
    from harness.samples.perfdata import PerfData as PerfData
    from harness.samples.perfdata import read_perf_data as read_perf_data
    from harness.samples.selection import Samples as Samples
    from harness.samples.selection import TooFewSamples as TooFewSamples
    from harness.samples.side_band import AUX_OVERWRITE as AUX_OVERWRITE
    from harness.samples.side_band import AUX_TRUNCATED as AUX_TRUNCATED
    from harness.samples.trace import Packet as Packet
    from harness.samples.uapi import Attr as Attr
    from harness.samples.uapi import Ioctl as Ioctl
    from harness.samples.uapi import OpenFlag as OpenFlag
    from harness.samples.uapi import UserPage as UserPage
    from harness.vm.prepare import build_request as build_request
    from harness.witness.verification import Verification as Verification
    from harness.witness.witness import Witnessed as Witnessed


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
        if name == "__all__":
            return sorted(_homes())
        if name in _homes():
            return getattr(importlib.import_module(_homes()[name]), name)
        raise AttributeError(f"module 'harness' has no attribute '{name}'")
