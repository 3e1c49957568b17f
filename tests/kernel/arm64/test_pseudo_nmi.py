# SPDX-License-Identifier: GPL-2.0-only
"""Samples where the kernel has turned interrupts off."""

import re

import pytest

from harness import assert_each

# In this workload they run only under the signal lock, which is taken with interrupts off.
MASKED = "__set_task_blocked|recalc_sigpending"
# A function's caller is missing until the function has made its frame. Some may be inlined.
CALLERS = (
    r"( recalc_sigpending)?( __set_task_blocked)?( __set_current_blocked)?( sigprocmask)?"
    r" __arm64_sys_rt_sigprocmask"
)

pytestmark = pytest.mark.cpu(has=["pmu", "pseudo-nmi"])


def in_masked_code(guest, samples):
    functions = guest.kernel_symbols.matching(MASKED).values()
    return samples.where(
        lambda s: any(s.ip in code for code in functions),
        at_least=10,
        label="code with interrupts off",
    )


def test_samples_with_interrupts_off_against_the_cpu(witness):
    """With interrupts off, a sample has the CPU's own registers, and the user's callchain."""
    options = {"event": "cycles", "period": 5003, "callchains": True}
    result, run = witness.witness.verify(witness.guest, ["masked"], **options)
    result.require(share=0.9, chains=True)
    judged = set(result.judged)
    in_masked_code(witness.guest, run.samples.filter(lambda sample: sample.offset in judged))


def test_kernel_callchain_with_interrupts_off(guest):
    """With interrupts off, a sample's kernel callchain leads from its IP out to the entry code."""
    run = guest.record("masked", event="cycles:k", period=5003, call_graph="fp")
    describe = guest.kernel_symbols.describe

    def judge(sample):
        chain = sample.kernel_chain
        path = "".join(f" {re.split(r'[.+]', describe(ip))[0]}" for ip in chain)
        is_whole = re.fullmatch(CALLERS + guest.architecture.system_call_path, path)
        if is_whole and chain[:1] == (sample.ip,):
            return None
        return f"kernel callchain is not the path of sigprocmask(): '{path.strip()}'"

    assert_each(in_masked_code(guest, run.samples), judge)
