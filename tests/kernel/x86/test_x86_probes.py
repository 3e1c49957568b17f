# SPDX-License-Identifier: GPL-2.0-only
"""Callchains from uprobes, in the cases that only x86 has."""

import pytest

from harness import DEFERRED_UNWIND, assert_chains, assert_each, fail, record_uprobe

from .steps import assert_deferred

needs_deferred = pytest.mark.needs(source=DEFERRED_UNWIND)

CALLER_MISSING = "the callchain lacks the probed function's caller, and nothing else"
TRAMPOLINES = "the callchain has the trampoline for each pending uretprobe, and no other fault"


def assert_callers(run, known_fault, faulty_callers):
    """KNOWN_FAULT is the message only if every sample has exactly FAULTY_CALLERS."""
    __tracebackhide__ = True
    # A deferred chain starts where the task resumes: after the probed one-byte instruction.
    starts = {run.address, run.address + 1} if run.samples[0].deferred_chain else {run.address}
    assert_each(
        run.samples,
        lambda s: not starts & {*s.user_chain[:1]} and "the callchain does not start at the probe",
    )
    if all(list(sample.user_chain[1:]) == faulty_callers for sample in run.samples):
        fail(known_fault)
    else:
        assert_chains(run.samples, lambda sample: [sample.user_chain[0], *run.returns])


def test_callchain_of_a_uprobe_on_endbr64(guest):
    """The callchain of a uprobe on a function's ENDBR64 has that function's caller."""
    run = record_uprobe(guest, "endbr-probed", "inner", call_graph="fp")
    assert_callers(run, CALLER_MISSING, run.returns[1:])


@needs_deferred
def test_deferred_callchain_of_a_uprobe_at_a_functions_entry(guest):
    """The deferred callchain of a uprobe on a function's first instruction has its caller."""
    run = record_uprobe(guest, "probed-x86-64", "inner", call_graph="fp,defer")
    assert_deferred(run.samples)
    assert_callers(run, CALLER_MISSING, run.returns[1:])


@needs_deferred
def test_deferred_callchain_with_pending_uretprobes(guest):
    """A deferred callchain has the real callers where uretprobes have replaced them."""
    run = record_uprobe(
        guest, "probed-x86-64", "inner_body", call_graph="fp,defer", returns_of=["inner", "outer"]
    )
    assert_deferred(run.samples)
    assert run.probed_returns != run.returns, "the uretprobes were not pending"
    assert_callers(run, TRAMPOLINES, run.probed_returns)
