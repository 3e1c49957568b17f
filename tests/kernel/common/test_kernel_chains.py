# SPDX-License-Identifier: GPL-2.0-only
"""The kernel half of a callchain, for an interrupt that comes deep inside a system call."""

import re

from harness import assert_each

# Each is called by the next, and none can be inlined into it.
CALLERS = ["get_random_bytes_user", "vfs_read", "ksys_read"]


def test_kernel_callchain_of_an_interrupt(guest, imprecise_event):
    """A sample deep inside read() has each kernel caller, out to the entry code."""
    command = (
        "dd",
        "if=/dev/urandom",
        "of=/dev/null",
        "bs=64k",
        f"count={20 * guest.evidence.effort}",
    )
    # The size of the read is among the user registers, and tells dd's calls from others.
    run = guest.record(
        *command, event=imprecise_event, call_graph="fp", user_regs=guest.promises.general
    )
    symbols = guest.kernel_symbols
    functions = symbols.matching("|".join([*CALLERS, "chacha_permute"]))
    entry = guest.architecture.entry_code(symbols)
    outer_path = rf" ksys_read( \w+_sys_read)?{guest.architecture.system_call_path}"
    samples = run.samples.without(
        lambda s: s.ip in functions["chacha_permute"] and 64 << 10 not in s.user.values.values(),
        "the kernel drew random numbers for exec, not for read()",
    ).within(functions["chacha_permute"], at_least=15, label="chacha_permute()")

    def judge(sample):
        chain = sample.kernel_chain
        found = [name for ip in chain for name in CALLERS if ip in functions[name]]
        is_whole = chain[:1] == (sample.ip,) and any(chain[-1] in code for code in entry)
        path = "".join(f" {re.split(r'[.+]', symbols.describe(ip))[0]}" for ip in chain)
        is_whole = is_whole and re.search(f"{outer_path}$", path)
        if is_whole and found == CALLERS and len(set(chain)) == len(chain):
            return None
        names = ", ".join(map(symbols.describe, chain)) or "none"
        return f"kernel callchain: expected the IP, {CALLERS} and the entry path; got {names}"

    assert_each(samples, judge)
