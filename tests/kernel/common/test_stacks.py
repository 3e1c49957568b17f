# SPDX-License-Identifier: GPL-2.0-only
"""Frame-pointer callchains and user stack dumps."""

import pytest

from harness import (
    assert_chains,
    assert_each,
    assert_reported_chains,
    assert_stack_dump,
    compare_chains,
)

DUMP_SIZE = 256


def test_frame_pointer_callchain(guest, chain, imprecise_event):
    """A callchain is the sample's IP, then the return addresses that the functions saw."""
    run = guest.record(chain, event=imprecise_event, call_graph="fp")
    assert_reported_chains(run.samples, run.report, ["shallow", "middle"])


def test_callchain_stops_at_the_kernels_depth_limit(guest, chain):
    """A deep callchain is cut at exactly the length that kernel.perf_event_max_stack gives."""
    limit = int(guest.run("cat", "/proc/sys/kernel/perf_event_max_stack").text)
    run = guest.record(chain, call_graph="fp")
    assert len(run.report[-1]["returns"]) > limit, f"no chain is deeper than the limit of {limit}"
    assert_reported_chains(run.samples, run.report, ["deep"], limit=limit)


def test_callchain_stops_at_the_events_depth_limit(guest, chain):
    """A callchain is cut at exactly the length that the event asked for."""
    run = guest.record(chain, call_graph="fp,7")
    assert_reported_chains(run.samples, run.report, ["shallow", "middle", "deep"], limit=7)


def test_user_mode_sample_has_no_kernel_callchain(guest, chain, imprecise_event):
    """A sample in user code has no kernel half in its callchain."""
    run = guest.record(chain, event=imprecise_event, call_graph="fp")
    for line in run.report:
        samples = run.samples.within(
            range(line["begin"], line["end"]), at_least=15, label=f"the {line['chain']} chain"
        )
        assert_chains(samples, lambda sample: [], half="kernel")


@pytest.mark.parametrize("halves", ["both", "user", "kernel"])
def test_callchain_in_a_system_call_has_the_halves_asked_for(guest, promises, artifacts, halves):
    """In a system call a callchain has the halves asked for, from the IP and the call's site."""
    options = [] if halves == "both" else [f"--{halves}-callchains"]
    spin = f"spin-{artifacts.target.abi.name}"
    run = guest.record(spin, "-k", call_graph="fp", user_regs=promises.general, options=options)
    (hold,) = run.holds("syscall")

    def judge(sample):
        tops = {"kernel": sample.kernel_chain[:1], "user": sample.user_chain[:1]}
        expected = {"kernel": (sample.ip,), "user": (hold.code.start,)}
        expected = {half: top * (halves in ("both", half)) for half, top in expected.items()}
        for half, top in expected.items():
            if problem := compare_chains(f"{half} callchain", top, tops[half], run.elf.describe):
                return problem
        return None

    assert_each(promises.in_the_kernel(run.samples, hold), judge)


def test_stack_dump_starts_at_the_sampled_sp(guest, promises, spin):
    """A user stack dump holds the words that the task wrote at its stack pointer."""
    run = guest.record(spin, call_graph=f"dwarf,{DUMP_SIZE}", user_regs=promises.general)
    for hold in run.holds():
        samples = promises.assert_held(run.samples, hold, "user")
        assert_stack_dump(samples, hold, DUMP_SIZE)
