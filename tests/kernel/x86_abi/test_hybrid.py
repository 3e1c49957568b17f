# SPDX-License-Identifier: GPL-2.0-only
"""Two kinds of core, each with a PMU of its own. CPU 0 is a big one, and CPU 1 a small one."""

import pytest

from harness import (
    BRANCHES,
    INSTRUCTIONS,
    Between,
    ReadFormat,
    SampleType,
    Source,
    Stage,
    assert_answer,
    assert_samples,
    assert_value,
)

pytestmark = [pytest.mark.cpu(has=["hybrid", "exact-counts"]), pytest.mark.nightly]

PMUS = "/sys/bus/event_source/devices"
KINDS = "cpu_core", "cpu_atom"
# The instructions that an actor runs in user mode for a few requests.
OVERHEAD = 10_000
USER, ANY = 1, 1 << 3


@pytest.fixture
def stage(guest):
    return Stage(guest, "x86-64")


def on_each_kind(stage, source):
    """A generic event has its PMU's type in the upper half of its config."""
    types = (stage.pmu(kind).fields["type"] for kind in KINDS)
    return [Source(source.fields | {"config": n << 32 | source.fields["config"]}) for n in types]


def spin_on_each(actor, *laps):
    for cpu, count in enumerate(laps):
        actor.move_to(cpu % 2)
        actor.do("spin", count, 1, cpu % 2)


def instructions_of(laps):
    return Between(2 * laps, 2 * laps + OVERHEAD)


def test_each_kind_of_core_counts_its_own_part(guest, abi):
    """A moving task's events count and run only on their own kind. A plain one is the big's."""
    stage = Stage(guest, abi)
    actor, times = stage.actor(), ReadFormat.ENABLED | ReadFormat.RUNNING
    sources = [*on_each_kind(stage, INSTRUCTIONS), INSTRUCTIONS]
    events = [stage.open(source, actor, read_format=times) for source in sources]
    spin_on_each(actor, 100_000, 200_000, 300_000, 500_000)
    actor.settle()
    big, small, plain = (event.read() for event in events)
    counts = [each.values[0] for each in (big, small, plain)]
    assert_value("the counts", counts, [*map(instructions_of, (400_000, 700_000, 400_000))])
    assert_value("the two kinds' running times together", big.running + small.running, big.enabled)


def test_a_child_inherits_the_events_of_both_kinds(stage):
    """A child's counts on each kind of core are added to that kind's event."""
    parent = stage.actor()
    events = [stage.open(each, parent, inherit=1) for each in on_each_kind(stage, INSTRUCTIONS)]
    child = parent.fork()
    spin_on_each(child, 100_000, 200_000)
    child.exit()
    expected = [*map(instructions_of, (100_000, 200_000))]
    assert_value("the counts", [event.count() for event in events], expected)


def test_the_kinds_of_core_do_not_mix(stage):
    """sysfs gives each PMU its CPUs. An event fits no CPU and no group of the other kind."""
    cpus = [stage.observer.read(f"{PMUS}/{kind}/cpus") for kind in KINDS]
    assert_value("each PMU's CPUs", cpus, ["0", "1"])
    actor, (big, small) = stage.actor(), on_each_kind(stage, INSTRUCTIONS)
    assert_answer("a big core's event on CPU 1", stage.attempt(big, cpu=1), "ENOENT")
    assert_answer("a small core's event on CPU 0", stage.attempt(small, cpu=0), "ENOENT")
    clock = stage.open(Source({"type": 1, "config": 1}), actor)
    stage.open(big, actor, group=clock)
    for what, leader in {"a big core's": stage.open(big, actor), "a software": clock}.items():
        refusal = stage.attempt(small, actor, group=leader)
        assert_answer(f"a small core's event in the group of {what} leader", refusal, "EINVAL")


def test_each_kind_of_core_has_its_own_counters(stage):
    """A group holds eight general events on a big core, and six on a small one."""
    actor, sizes = stage.actor(), []
    for source in on_each_kind(stage, BRANCHES):
        leader, size = stage.open(source, actor, disabled=1), 1
        while size < 20 and stage.attempt(source, actor, group=leader) >= 0:
            size += 1
        sizes.append(size)
    assert_value("the events that fit in a group", sizes, [8, 6])


@pytest.mark.parametrize("precise_ip", [0, 2])
def test_each_kind_of_core_samples_its_own_part(stage, precise_ip):
    """A moving task's samples and branches come from the event of the core that it was on."""
    actor = stage.actor()
    wanted = SampleType.IP | SampleType.TID | SampleType.CPU | SampleType.BRANCH_STACK
    fields = {"sample_period": 10_007, "sample_type": wanted, "branch_sample_type": USER | ANY}
    events = [
        stage.open(source, actor, precise_ip=precise_ip, **fields)
        for source in on_each_kind(stage, INSTRUCTIONS)
    ]
    rings = [event.map(32) for event in events]
    spin_on_each(actor, 100_000, 100_000, 100_000, 100_000)
    for cpu, (event, ring, loop) in enumerate(zip(events, rings, ("first", "second"), strict=True)):
        event.disable()
        samples = ring.samples().within(f"{loop}_loop", at_least=30)
        assert_samples(samples, Between(38, 42), tid=actor.tid, cpu=cpu)
        targets = [sample.branches[0].target for sample in samples if sample.branches]
        usual = max(targets, key=targets.count, default=0)
        assert_value("the newest branch's target", usual, stage.elf.address(f"{loop}_loop"))


@pytest.mark.needs(config="HOTPLUG_CPU")
def test_a_kind_of_core_goes_and_comes_back(stage):
    """A PMU whose last CPU was offline has no CPUs meanwhile, and counts again afterwards."""
    online = "/sys/devices/system/cpu/cpu1/online"
    actor, (_, small) = stage.actor(0), on_each_kind(stage, INSTRUCTIONS)
    event = stage.open(small, actor)
    stage.set(online, 0)
    assert_value("the small cores' CPUs", stage.observer.read(f"{PMUS}/cpu_atom/cpus"), "")
    stage.observer.write(online, 1)
    spin_on_each(actor, 100_000, 200_000)
    assert_value("the count on the small core", event.count(), instructions_of(200_000))


def test_both_kinds_of_core_against_the_cpu(judge_by_the_cpu):
    """Each sample of a program that moves between the kinds has its core's own registers."""
    script = "for cpu in 1 2; do taskset $cpu random-x86-64 -c $cpu 30; done"
    judge_by_the_cpu(["sh", "-c", script], event="cycles", period=20_011, share=0.6, at_least=100)
