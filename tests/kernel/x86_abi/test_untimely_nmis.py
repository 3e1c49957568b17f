# SPDX-License-Identifier: GPL-2.0-only
"""An NMI can come within a trap that counts as one, a task switch, or the writing of a record."""

import pytest

from harness import EACH, EventPlan, Force, Step

pytestmark = pytest.mark.cpu(has=["exact-counts"])
# So long that it overflows only where it is made to.
PERIOD = 100_000_007


@pytest.mark.needs(config="HAVE_HW_BREAKPOINT")
def test_a_traps_callchain_outlasts_a_counters_nmi(forcing):
    """A watchpoint's sample keeps its callchain, although a counter takes one meanwhile."""
    events = [
        EventPlan("counter", "instructions", PERIOD, fields=("CALLCHAIN",)),
        EventPlan("trap", "watchpoint", 1, fields=("CALLCHAIN",)),
    ]
    steps = [*(Step("open", event=event.name) for event in events), Step("map", 8, "trap")]
    steps.append(Step("let_the_kernel_store", 1, force=Force("overflow", "perf_output_sample")))
    forcing.run(events, steps)


def test_a_sigtrap_is_raised_within_a_task_switch(forcing):
    """A counter with sigtrap may overflow while one of its threads hands it on to another."""
    event = EventPlan("e", "instructions", PERIOD, flags=("inherit", "sigtrap", "remove_on_exec"))
    steps = [
        *(Step("move_to", 1), Step("open", event="e"), Step("thread", other="t")),
        Step("take_turns", 9, by="t", early=True),
        # A yield need not switch tasks.
        Step("nap", 1, force=Force("overflow", "__switch_to", EACH)),
    ]
    forcing.run([event], steps)


@pytest.mark.needs(config="CGROUP_PERF")
def test_a_cgroups_last_event_ends_within_a_task_switch(forcing):
    """It uses up its refresh just as its task leaves the CPU, whose other counters go on."""
    events = [
        EventPlan(
            "e", "instructions", PERIOD, flags=("disabled",), cpu=0, any_task=True, cgroup="a"
        ),
        EventPlan("other", "instructions", flags=("exclude_kernel",), cpu=0, any_task=True),
    ]
    steps = [Step("enter_cgroup", other="a"), *(Step("open", event=e.name) for e in events)]
    steps += Step("refresh", 1, "e"), Step("nap", 1, force=Force("overflow", "perf_cgroup_switch"))
    forcing.run(events, [Step("move_to", 0), *steps, Step("hold", 500_000)])


WRITER = EventPlan("e", "instructions", PERIOD, flags=("comm", "sample_id_all"), fields=("ID",))
MAPPED = Step("open", event="e"), Step("map", 8, "e")


def test_a_sample_within_another_record_is_published_with_it(forcing):
    """Both can be read, wherever the NMI comes while the outer writer moves `data_head`."""
    overflow = Force("overflow", "perf_output_put_handle+*", EACH)
    forcing.run([WRITER], [*MAPPED, Step("rename_task", 1, force=overflow)])


def test_a_sample_within_another_record_does_not_publish_half_of_that(forcing):
    """Another CPU reads the ring after the NMI, and before the outer writer has finished."""
    overflow = Force("overflow", "perf_output_copy", task="main")
    steps = [
        *(Step("thread", other="reader"), Step("thread", other="idler"), *MAPPED),
        # A step has one force, so this one lasts while the next two are taken.
        Step("sleep_for", 30_000, by="idler", early=True, force=overflow),
        # A compiler inlines either this function or its helper.
        Step("rename_task", 1, force=Force("hold", "*perf_event__output_id_sample")),
        Step("drain", event="e", by="reader"),
    ]
    forcing.run([WRITER], steps)


@pytest.mark.cpu(has=["precise"])
def test_a_precise_counter_stops_before_its_interrupt_comes(forcing):
    """Its count is right, although the CPU has just written a record and reloaded it."""
    # With a callchain, each record has an interrupt of its own.
    event = EventPlan("e", "cycles", 10_000_019, precise=1, fields=("IP", "CALLCHAIN"))
    late = Force("overflow", "intel_pmu_disable_all", skid=1000)
    # It starts again well into its period, so that a reload takes it back.
    steps = [Step("open", event="e"), Step("hold", 900_000), Step("disable", event="e")]
    forcing.run(
        [event], [*steps, Step("enable", event="e"), Step("disable", event="e", force=late)]
    )
