# SPDX-License-Identifier: GPL-2.0-only
"""The CPU's own counters: what they count, and reading them directly."""

import pytest

from harness import (
    BRANCHES,
    CYCLES,
    INSTRUCTIONS,
    Between,
    Ioctl,
    ReadFormat,
    SampleType,
    Source,
    assert_answer,
    assert_samples,
    assert_value,
)

from .scenes import (
    FASTEST,
    LAPS,
    MOST_COUNTERS,
    OVERHEAD,
    SLOW,
    TIMES,
    Stopwatch,
    child_with_copies,
    free_counters,
    one_for_each_period,
    since,
    spin_in_turns,
    take_turns,
    together,
    words,
)

pytestmark = pytest.mark.cpu(has=["pmu"])
exact = pytest.mark.cpu(has=["exact-counts"])

CHAIN = 0x1E
# For Arm and for x86: half of a pair, fixed and pseudo counters, and the latency of loads.
SPECIAL = ((CHAIN, 0x00, 0x11), (0x03, 0x300, 0x400, 0x1B00, 0x1CD))
USER_ACCESS = "/proc/sys/kernel/perf_user_access"


@exact
def test_instructions_and_branches_are_exact(stage):
    """Of two tasks that take turns and migrate, each one's counters have its own loop's work."""
    first, second = stage.actor(), stage.actor()
    events = [stage.open(kind, a) for a in (first, second) for kind in (INSTRUCTIONS, BRANCHES)]
    together({first: ("spin", LAPS // 10, 10, 0), second: ("spin", LAPS // 5, 10, 1)})
    first.move_to(0)
    first.do("spin", 2 * LAPS, 1, 0)
    expected = [Between(n * LAPS, n * LAPS + 3 * OVERHEAD) for n in (6, 3, 4, 2)]
    assert_value("the instructions and branches", [event.count() for event in events], expected)


@exact
def test_a_long_loop_counts_as_its_instructions(stage):
    """A loop of 40,000,000 instructions counts as that many."""
    actor = stage.actor()
    event = stage.open(INSTRUCTIONS, actor)
    actor.do("spin", 20_000_000, 1, 0)
    assert_value("the count", event.count(), Between(40_000_000, 40_000_000 + OVERHEAD))


@exact
def test_an_event_that_excludes_guests_counts(stage):
    """Where no virtual machine runs, exclude_guest takes nothing from a count."""
    actor = stage.actor()
    event = stage.open(INSTRUCTIONS, actor, exclude_guest=1)
    actor.do("spin", LAPS // 10, 1, 0)
    assert_value("the count", event.count(), Between(LAPS // 5, LAPS // 5 + OVERHEAD))


@exact
def test_user_and_kernel_counts_add_up(stage):
    """In one group, the user-only and the kernel-only count add up to that of both modes."""
    actor = stage.actor()
    actor.settle()
    both = stage.open(INSTRUCTIONS, actor, exclude_kernel=0, read_format=ReadFormat.GROUP)
    stage.open(INSTRUCTIONS, actor, group=both)
    stage.open(INSTRUCTIONS, actor, group=both, exclude_kernel=0, exclude_user=1)
    watch = Stopwatch(stage)
    actor.do("spin", LAPS // 10, 10, 0)
    actor.settle()
    total, user, kernel = both.read().values
    assert_value("the user-only count", user, Between(2 * LAPS, 2 * LAPS + OVERHEAD))
    assert_value("the kernel-only count", kernel, Between(1000, FASTEST * watch.most()))
    assert_value(
        "the count of both modes", total, Between(user + 0.9 * kernel, user + 1.1 * kernel)
    )


def test_a_counter_stands_still_unless_its_task_runs_in_its_mode(stage, cycles_of):
    """A counter does not move for another task, while disabled, or with every mode excluded."""
    actor, other, watch = stage.actor(), stage.actor(), Stopwatch(stage)
    event = stage.open(CYCLES, actor)
    nowhere = stage.attempt(CYCLES, actor, exclude_user=1, exclude_hv=1)
    actor.do("spin", LAPS, 1, 0)
    actor.settle()
    first = event.count()
    assert_value("the cycles of a million laps", first, cycles_of(LAPS, watch))
    other.do("spin", LAPS, 1, 0)
    assert_value("the count after another task ran", event.count(), first)
    event.disable()
    actor.do("spin", LAPS, 1, 0)
    assert_value("the count after it was disabled", event.count(), first)
    event.ioctl(Ioctl.RESET)
    assert_value("the count after a reset", event.count(), 0)
    if nowhere >= 0:
        stage.observer.do("read", nowhere, stage.observer.data_address, 8, wanted=8)
        assert_value("the count with every mode excluded", stage.observer.data, bytes(8))


@exact
def test_inherited_counters_add_up(stage):
    """An inherited counter has the instructions of children that take turns, and then exit."""
    parent = stage.actor()
    event = stage.open(INSTRUCTIONS, parent, inherit=1)
    first, second = parent.fork(), parent.fork()
    spin_in_turns(first, second, LAPS // 10, 10)
    expected = Between(4 * LAPS, 4 * LAPS + 10 * OVERHEAD)
    assert_value("the count while they live", event.count(), expected)
    first.exit()
    assert_value("the count after one has exited", event.count(), expected)
    child_with_copies(stage, parent).do("spin", LAPS, 1, 0)
    expected = Between(6 * LAPS, 6 * LAPS + 20 * OVERHEAD)
    assert_value("the count with a third", event.count(), expected)


def test_a_counter_joins_a_software_leader(stage, cycles_of):
    """A group of software events still counts in all members once a counter has joined."""
    actor = stage.actor()
    leader = stage.open(stage.ticks(0), actor, read_format=ReadFormat.GROUP)
    stage.open(stage.ticks(1), actor, group=leader)
    actor.tick(2, 0)
    watch = Stopwatch(stage)
    stage.open(CYCLES, actor, group=leader)
    leader.enable(group=True)
    actor.tick(3, 0)
    actor.tick(4, 1)
    actor.do("spin", LAPS, 1, 0)
    counts = leader.read().values
    assert_value("the group's counts", counts, [5, 4, cycles_of(LAPS, watch, 3 * OVERHEAD)])


def test_a_group_stays_enabled_when_a_counter_joins(stage):
    """A software event that an ioctl has enabled counts on when a counter joins its group."""
    actor = stage.actor()
    leader = stage.open(stage.ticks(), actor, disabled=1)
    leader.enable()
    stage.open(CYCLES, actor, group=leader)
    actor.tick(3)
    assert_value("the leader's count", leader.count(), 3)
    leader.enable()
    leader.ioctl(Ioctl.RESET)
    actor.tick(2)
    assert_value("its count after another enable and a reset", leader.count(), 2)


def own_counter(stage, actor, **fields):
    """An event that the actor may read directly once it is mapped."""
    is_arm = stage.abi.kbuild_arch != "x86"
    if is_arm:
        stage.set(USER_ACCESS, 1)
    # On Arm, bit 1 asks for user access.
    return stage.open(CYCLES, 0, by=actor, config1=2 * is_arm, **fields)


@pytest.mark.parametrize("period", [0, 150_001], ids=["counting", "sampling"])
def test_a_task_reads_its_counter_without_a_system_call(stage, period):
    """The count from the user page and the counter itself lies between those of two read()s."""
    actor = stage.actor()
    event = own_counter(stage, actor, sample_period=period)
    ring = event.map(0)
    if stage.abi.name == "arm32":
        assert_value("the page's index", ring.page().index, Between(1, 32))
        return
    for cpu in (1, 0, 0, 1):
        actor.move_to(cpu)
        actor.do("spin", LAPS // 10, 1, 0)
        before, direct = event.count(), actor.do("rdpmc", ring.address)
        assert_value("the count read directly", direct, Between(before, event.count()))
    event.disable()
    page = ring.page()
    assert_value(
        "a disabled event's index and offset", [page.index, page.offset], [0, event.count()]
    )


def test_the_pages_offset_suits_a_signed_counter_after_a_reset(native):
    """A running counter is negative, so the offset is the count and what is left of the period."""
    actor, period, is_arm = native.actor(), 2**30, native.abi.kbuild_arch != "x86"
    if is_arm:
        native.set(USER_ACCESS, 1)
    event = native.open(CYCLES, actor, config1=2 * is_arm, sample_period=period)
    ring = event.map(0)
    actor.start("burn", 60 * SLOW)
    actor.until("the first cycles", event.count)
    # A task switch writes the page anew, so one look could come too late.
    for _ in range(10):
        event.ioctl(Ioctl.RESET)
        page = ring.page()
        what = f"the offset of a counter with {page.pmc_width} bits"
        assert_value(what, page.offset, Between(0, period + event.count()))


def test_only_a_task_with_an_event_may_read_a_counter(native):
    """Reading a counter directly faults before and after an event, and in another task."""
    actor, other = native.actor(), native.actor()
    assert_answer("before there is an event", actor.dare("counter", 0), "EFAULT")
    event = own_counter(native, actor)
    ring = event.map(0)
    for _ in range(2):
        assert_answer("with the event", actor.dare("counter", 0), "OK")
        assert_answer("in another task on that CPU", other.dare("counter", 0), "EFAULT")
    ring.unmap()
    event.close()
    assert_answer("after the event", actor.dare("counter", 0), "EFAULT")


def test_a_closed_event_leaves_no_access_on_a_cpu_that_counts(native):
    """The right to read a counter ends with its event, while a CPU's own event keeps counting."""
    actor, other = native.actor(), native.actor()
    native.open(CYCLES, cpu=0)
    event = own_counter(native, actor)
    ring = event.map(0)
    assert_answer("with the event", actor.dare("counter", 0), "OK")
    ring.unmap()
    event.close()
    assert_answer("in the same task", actor.dare("counter", 0), "EFAULT")
    assert_answer("in the next task", other.dare("counter", 0), "EFAULT")


def test_a_task_cannot_read_what_another_has_counted(native, cycles_of):
    """The counters that a task's event does not use read 0, after another task used them."""
    actor, other = native.actor(), native.actor()
    ring = own_counter(native, actor).map(0)
    watch, events = Stopwatch(native), [native.open(CYCLES, other) for _ in range(4)]
    other.do("spin", LAPS, 1, 0)
    assert_value("the other task's count", events[-1].count(), cycles_of(LAPS, watch))
    # Counter 0 may be the watchdog's or its own.
    numbers = {1, 2} - {ring.page().index - 1}
    assert_value("the unused counters", {actor.do("counter", number) for number in numbers}, {0})


def test_a_counter_starts_at_an_exec(stage, cycles_of):
    """With enable_on_exec, a child's counter stands still until its exec, and then runs."""
    parent = stage.actor()
    event = stage.open(CYCLES, parent, inherit=1, disabled=1, enable_on_exec=1, read_format=TIMES)
    child = parent.fork()
    child.do("spin", LAPS, 1, 0)
    assert_value("the count before the exec", event.count(), 0)
    watch = Stopwatch(stage)
    child.do("exec", stage.program)
    # How long the C library takes to start is up to the toolchain, but it is less than a spin.
    start = event.count()
    assert_value("the count of the program's start", start, cycles_of(1, watch, LAPS))
    child.do("spin", LAPS, 1, 0)
    child.exit()
    counts = event.read()
    assert_value("the count after it", counts.values[0] - start, cycles_of(LAPS, watch))
    assert_value("time_running", counts.running, counts.enabled)


def test_children_inherit_events_of_several_pmus(stage, cycles_of):
    """Related tasks that take turns count on each PMU, whichever was opened first."""
    parent, watch = stage.actor(), Stopwatch(stage)
    cycles = stage.open(CYCLES, parent, inherit=1)
    ticks = stage.open(stage.ticks(), parent, inherit=1, pinned=1)
    first, second = parent.fork(), parent.fork()
    take_turns({parent: 10, first: 20, second: 40})
    spin_in_turns(parent, first, LAPS // 10, 5)
    assert_value(
        "the ticks and the cycles",
        [ticks.count(), cycles.count()],
        [70, cycles_of(LAPS, watch, 20 * OVERHEAD)],
    )


def test_a_running_groups_counters_are_changed_one_by_one(stage):
    """While its task runs, a sibling stops, is reset and starts again, and outlives its leader."""
    actor = stage.actor()
    leader = stage.open(CYCLES, actor)
    sibling = stage.open(CYCLES, actor, group=leader)
    # It is still at it when the stage closes.
    actor.start("burn", 60 * SLOW)

    def await_progress(what, event):
        least = event.count() + LAPS
        actor.until(f"progress of {what}", lambda: event.count() > least)

    await_progress("the sibling", sibling)
    sibling.disable()
    stopped = sibling.count()
    await_progress("the leader by itself", leader)
    assert_value("the disabled sibling's count", sibling.count(), stopped)
    sibling.enable()
    await_progress("the sibling once it is enabled again", sibling)
    before = leader.count()
    sibling.ioctl(Ioctl.RESET)
    count = sibling.count()
    assert_value(
        "the count after a reset", count, Between(0, 1.1 * (leader.count() - before) + 1000)
    )
    leader.close()
    # A sibling that becomes a leader runs from the next task switch on.
    stage.observer.do("sched_setaffinity", actor.tid, 8, words(1))
    await_progress("the sibling without its leader", sibling)


@pytest.mark.parametrize("precise", [0, 2])
def test_a_special_raw_event_leaves_the_pmu_as_it_was(native, precise):
    """After raw events that a driver treats apart, as many counters are free as before."""
    actor, opened = native.actor(), []
    free = free_counters(native, actor)
    for config in SPECIAL[native.abi.kbuild_arch == "x86"]:
        raw, sampling = Source({"type": 4, "config": config}), {"sample_period": 2**30}
        # With one counter taken, the largest group that is accepted finds no room.
        fds = [native.attempt(raw, actor, precise_ip=precise, **sampling) for _ in range(2)]
        if fds[0] >= 0:
            leader = native.open(CYCLES, actor)
            fds += [leader.fd, *(native.attempt(raw, actor, group=leader) for _ in range(free))]
            opened.append(config)
        actor.settle()
        actor.tick()
        for fd in reversed([fd for fd in fds if fd >= 0]):
            native.observer.do("close", fd)
    assert_value("the free counters", free_counters(native, actor), free)
    # Older kernels accept it, and never schedule it.
    is_accepted = since(native, "6.2", False, before=True)
    assert_value("whether Arm's CHAIN was accepted by itself", CHAIN in opened, is_accepted)


def test_a_refused_event_leaves_a_running_one_alone(stage):
    """A counter goes on sampling after the driver has refused other events."""
    actor, period = stage.actor(), stage.guest.periods["cycles"]
    event = stage.open(CYCLES, actor, sample_period=period, sample_type=SampleType.TID)
    ring = event.map()
    # One at a time, since a count of users that goes wrong does harm only at zero.
    for _ in range(3):
        leader = stage.open(CYCLES, actor, disabled=1)
        answers = [leader.fd]
        while answers[-1] >= 0 and len(answers) < MOST_COUNTERS:
            answers.append(stage.attempt(CYCLES, actor, group=leader))
        assert_answer("one sibling too many", answers.pop(), "EINVAL")
        for fd in reversed(answers):
            stage.observer.do("close", fd)
        least = len(ring.samples()) + 5
        actor.until("five more samples", lambda n=least: actor.burn(3) and len(ring.samples()) >= n)
    assert_samples(ring.samples(), one_for_each_period(event, 15), tid=actor.tid)
