# SPDX-License-Identifier: GPL-2.0-only
"""When samples are taken: periods, frequencies and throttling."""

import itertools
import re
import statistics
import time

import pytest

from harness import (
    BRANCHES,
    CPU_CLOCK,
    CYCLES,
    SWITCHES,
    TASK_CLOCK,
    Between,
    Each,
    EventPlan,
    Ioctl,
    ReadFormat,
    Sample,
    SampleType,
    Step,
    assert_answer,
    assert_records,
    assert_samples,
    assert_value,
)

from .scenes import (
    INTERRUPTING,
    MILLISECOND,
    SLOW,
    SYSCTL,
    TIMES,
    Stopwatch,
    assert_ticks,
    every_tick,
    take_turns,
    ticks_in,
    timer_span,
    words,
)


def limit_the_sample_rate(stage, actor):
    """To 1000 Hz. Gives the bounds of the number of the actor's samples from here on."""
    stage.set_sample_rate(1000)
    watch, switches = Stopwatch(stage), stage.open(SWITCHES, actor)

    def allowed(least, restarts=0):
        # Each timer tick and each start allows a tick's share and one more, at any HZ.
        starts = switches.count() + restarts + 2
        return Between(least, 2 * watch.most() / MILLISECOND + 11 * starts)

    return allowed


def throttles(ring):
    ring.take()
    return sum(getattr(record, "kind", "") == "THROTTLE" for record in ring.records)


def test_a_period_runs_on_across_switches_and_pauses(stage):
    """Every seventh tick is sampled, although the task is switched out and the event disabled."""
    actor, other = stage.actor(), stage.actor()
    event = every_tick(stage, actor, sample_period=7)
    ring = event.map()
    take_turns({actor: 17, other: 17})
    event.disable()
    actor.tick(100)
    event.enable()
    actor.move_to(0)
    actor.tick(12)
    assert_ticks("the ticks that were sampled", ring, [7, 14, 121, 128])
    assert_value("the count", event.count(), 29)


def test_the_periods_of_samples_add_up_to_the_count(stage):
    """A tracepoint that counts many at a hit, sched_stat_runtime, gives each hit as a period."""
    actor, source = stage.actor(), stage.tracepoint("sched/sched_stat_runtime")
    watch = Stopwatch(stage)
    actor.settle()
    event = stage.open(source, actor, sample_period=1, sample_type=SampleType.PERIOD)
    ring = event.map()
    actor.do("nap", 10, 300)
    event.disable()
    samples, count = ring.samples(), event.count()
    # In waking the observer, it can also account for that CPU's time.
    assert_value("the count", count, Between(10, 2 * watch.most()))
    assert_samples(samples, Between(10, count), period=Between(1, count))
    assert_value("the sum of the periods", sum(s.period for s in samples), count)


@pytest.mark.parametrize("clock", ["cpu-clock", "task-clock"])
def test_a_clocks_frequency_is_a_fixed_period(stage, clock):
    """At 1000 Hz a clock's samples have a period of 1 ms, and come no more often than that."""
    actor, source = stage.actor(), INTERRUPTING[clock]
    wanted, start = SampleType.PERIOD | SampleType.TID, actor.now()
    event = stage.open(source, actor, freq=1, sample_period=1000, sample_type=wanted)
    ring = event.map()
    actor.until("the twentieth sample", lambda: actor.burn(25) and len(ring.samples()) >= 20)
    event.disable()
    most = timer_span(event, source, actor.now() - start) / MILLISECOND + 2
    assert_samples(ring.samples(), Between(20, most), period=MILLISECOND, tid=actor.tid)


def test_a_frequency_lengthens_the_period_of_frequent_events(stage):
    """In frequency mode a fast source's period grows, and the periods still add up to its count."""
    actor, wanted = stage.actor(), SampleType.PERIOD | SampleType.RAW | SampleType.READ
    event = every_tick(stage, actor, freq=1, sample_period=100, sample_type=wanted)
    ring = event.map(64)
    actor.tick(5000)
    assert_value("the count", event.count(), 5000)
    samples, ticks = ring.samples(), ticks_in(ring)
    assert_samples(samples, Between(2, 2500), count=Each(ticks))
    # A software event's sample has the period that begins with it.
    sums = [0, *itertools.accumulate(sample.period for sample in samples)]
    for tick, (without, within) in zip(ticks, itertools.pairwise(sums), strict=True):
        assert_value("a sampled tick, by the periods so far", tick, Between(without + 1, within))
    assert_value("the sum of all periods but the last", sums[-2], Between(1, 5000))


@pytest.mark.cpu(has=["pmu"])
def test_a_counter_finds_its_frequency(stage):
    """In frequency mode a counter's period settles at about that rate, and then at a new one."""
    actor, wanted = stage.actor(), SampleType.PERIOD | SampleType.READ
    fields = {"sample_type": wanted, "freq": 1, "sample_period": 200, "read_format": TIMES}
    event, tick = (
        stage.open(CYCLES, actor, **fields),
        SLOW // int(stage.guest.config.get("CONFIG_HZ", 250)),
    )
    # The kernel goes by its timer ticks. A busy host drops some of those, and of this clock's.
    ring, timer = event.map(32), stage.open(CPU_CLOCK, actor, sample_period=tick).map()

    def has_settled(rate):
        before, samples, ticks = event.read(), len(ring.samples()), len(timer.samples())
        actor.until(
            "timer ticks",
            lambda: actor.burn(10) and (len(timer.samples()) - ticks) * tick > 16 * SLOW / rate,
        )
        after, new = event.read(), [*ring.samples()][samples:]
        least, most = (len(timer.samples()) - ticks) * tick, after.running - before.running
        if not 8 < len(new) < 2 * rate * most / SLOW:
            return False
        periods = (after.values[0] - before.values[0]) / statistics.median(s.period for s in new)
        return rate * least / 2 < periods * SLOW < 2 * rate * most

    actor.until("a rate near 200 Hz", lambda: has_settled(200), seconds=60)
    event.ioctl(Ioctl.PERIOD, words(900))
    actor.until("a rate near 900 Hz", lambda: has_settled(900), seconds=60)
    samples, total = ring.samples(), Between(1, event.count())
    assert_samples(samples, Between(18, total.high), period=total, count=total)


@pytest.mark.parametrize("event", ["cpu-clock", "task-clock", "cycles"])
def test_an_event_above_the_rate_limit_is_throttled(stage, event):
    """THROTTLE and UNTHROTTLE records alternate, name the event, and have no samples between."""
    actor, source = stage.actor(), INTERRUPTING[event]
    allowed = limit_the_sample_rate(stage, actor)
    fields = {"use_clockid": 1, "clockid": time.CLOCK_MONOTONIC, "sample_id_all": 1}
    opened = stage.open(
        source, actor, sample_period=50_000, sample_type=SampleType.TID, disabled=1, **fields
    )
    ring, start = opened.map(32), actor.now()
    opened.enable()
    actor.until("the fifth throttle", lambda: actor.burn(20) and throttles(ring) >= 5)
    opened.disable()
    samples = ring.samples()
    assert_samples(samples, allowed(5), tid=actor.tid)
    if source is CPU_CLOCK:
        expected = Between(0.98 * 50_000 * (len(samples) - 1), 1.02 * (actor.now() - start))
        assert_value("the clock", opened.count(), expected)
    records = [record for record in ring.records if not isinstance(record, Sample)][:8]
    assert_records(
        records,
        "THROTTLE UNTHROTTLE " * 4,
        id=opened.id,
        stream_id=opened.id,
        time=Between(start, actor.now()),
        sample_tid=actor.tid,
    )
    # The overflow that is one too many still gets its sample.
    letters = "".join(getattr(record, "kind", "s")[0] for record in ring.records)
    assert_value(
        "the most samples while throttled",
        max(map(len, re.findall("T(s*)", letters))),
        Between(0, 1),
    )


@pytest.mark.cpu(has=["pmu"])
def test_a_group_is_throttled_as_a_whole(stage, cycles_are_instructions):
    """While a leader is throttled its sibling stops too, so their counts stay alike."""
    actor = stage.actor()
    allowed = limit_the_sample_rate(stage, actor)
    fields = {"sample_period": 20_000, "sample_type": SampleType.TID, "disabled": 1}
    leader = stage.open(CYCLES, actor, read_format=ReadFormat.GROUP, **fields)
    stage.open(CYCLES, actor, group=leader)
    ring, apart = leader.map(32), stage.open(CYCLES, actor)
    leader.enable()
    actor.until("the tenth throttle", lambda: actor.burn(40) and throttles(ring) >= 10)
    actor.settle()
    own, sibling = leader.read().values
    # Where cycles are time, the host can stop between two counters.
    factor = 1.02 if cycles_are_instructions else 2
    what = f"the sibling's count, of {apart.count()} cycles in all"
    assert_value(what, sibling, Between(own / factor, own * factor))
    assert_samples(ring.samples(), allowed(10), tid=actor.tid)
    named = {record.id for record in ring.records if not isinstance(record, Sample)}
    assert_value("the events that the throttle records name", named, {leader.id})


@pytest.mark.parametrize(
    "pmu",
    [
        pytest.param("with-pebs", marks=pytest.mark.cpu(has=["exact-counts", "precise"])),
        pytest.param("without", marks=pytest.mark.cpu(has=["exact-counts"], lacks=["precise"])),
    ],
)
def test_a_sibling_samples_on_after_its_group_was_throttled(stage, pmu):
    """A sibling that overflows just as its leader is throttled samples again afterwards."""
    actor = stage.actor()
    limit_the_sample_rate(stage, actor)
    # Every other overflow of the sibling comes with one of the leader's.
    leader = stage.open(BRANCHES, actor, sample_period=2000, disabled=1)
    wanted = SampleType.TID | SampleType.READ
    sibling = stage.open(BRANCHES, actor, group=leader, sample_period=3000, sample_type=wanted)
    throttled, ring = leader.map(32), sibling.map(32)
    leader.enable()
    # For many ticks on end, since a task switch reloads the counters.
    actor.until("the thirtieth throttle", lambda: actor.burn(250) and throttles(throttled) >= 30)
    leader.disable()
    samples, total = ring.samples(), sibling.count()
    counts = [0, *(sample.counts.values[0] for sample in samples), total]
    longest = max(after - before for before, after in itertools.pairwise(counts))
    # A throttle takes one sample, and a task switch in the skid may take the next.
    assert_value("the sibling's longest count without a sample", longest, Between(0, 10_000))
    assert_samples(samples, Between(1, total // 3000), tid=actor.tid)


def test_a_throttled_task_clock_keeps_within_its_time(stage):
    """A sampling task-clock that is being throttled never counts more than the time that passed."""
    actor, period = stage.actor(), 50_000
    allowed, watch = limit_the_sample_rate(stage, actor), Stopwatch(stage)
    fields = {"sample_period": period, "sample_type": SampleType.TID, "read_format": TIMES}
    event = stage.open(TASK_CLOCK, actor, **fields)
    ring = event.map(32)

    def has_been_throttled_often():
        burned = actor.burn(60)
        actor.settle()
        counts, times = event.read(), throttles(ring)
        assert_value("time_enabled", counts.enabled, watch.at_least(burned))
        expected = Between(times * period, 1.1 * counts.enabled)
        assert_value(f"task-clock after {times} throttles", counts.values[0], expected)
        return times >= 40

    actor.until("the fortieth throttle", has_been_throttled_often, seconds=60)
    assert_samples(ring.samples(), allowed(40), tid=actor.tid)


@pytest.mark.cpu(has=["pmu"])
def test_a_throttled_groups_clock_keeps_within_its_time(stage):
    """A task-clock in a throttled group never counts more than the time that passed."""
    actor = stage.actor()
    allowed = limit_the_sample_rate(stage, actor)
    fields = {"sample_period": 20_000, "read_format": ReadFormat.GROUP | TIMES, "disabled": 1}
    leader = stage.open(CYCLES, actor, sample_type=SampleType.TID, **fields)
    stage.open(TASK_CLOCK, actor, group=leader)
    ring = leader.map(32)
    leader.enable()
    for _ in range(5):
        least = throttles(ring) + 1
        actor.until("a throttle", lambda n=least: actor.burn(6) and throttles(ring) >= n)
        actor.settle()
        counts = leader.read()
        assert_value("task-clock", counts.values[1], Between(1, 1.1 * counts.enabled))
    assert_samples(ring.samples(), allowed(5), tid=actor.tid)


@pytest.mark.cpu(has=["pmu"])
def test_slow_interrupts_lower_the_sample_rate(native):
    """Where samples take more than perf_cpu_time_max_percent, the highest rate goes down."""
    actor, observer, rate = native.actor(), native.observer, f"{SYSCTL}event_max_sample_rate"
    native.set(f"{SYSCTL}cpu_time_max_percent", 0)
    before = observer.read(rate)
    assert_answer(
        "a new rate while the limit is off", observer.attempt("put", rate, "777"), "EINVAL"
    )
    assert_value("the rate after that refusal", observer.read(rate), before)
    native.set(f"{SYSCTL}cpu_time_max_percent", 1)
    native.set(rate, 100_000)
    native.stop_events_first()
    event = native.open(CYCLES, actor, sample_period=200_000)
    actor.until("a lower rate", lambda: actor.burn(10) and observer.read(rate) != "100000")
    event.close()
    lowered = int(observer.read(rate))
    assert_value("the lowered rate", lowered, Between(100, 99_999))
    for frequency, answer in ((lowered, "OK"), (lowered + 1, "EINVAL")):
        result = native.attempt(CYCLES, actor, freq=1, sample_period=frequency, disabled=1)
        assert_answer("a frequency at or just above it", result, answer)


@pytest.mark.parametrize("clock", ["cpu-clock", "task-clock"])
def test_a_clocks_period_runs_on_across_sleeps(stage, clock):
    """A task that never runs for a whole period at a time still gets a sample for each period."""
    actor, period = stage.actor(), 15 * MILLISECOND
    source, start = INTERRUPTING[clock], actor.now()
    event = stage.open(source, actor, sample_period=period, sample_type=SampleType.PERIOD)
    ring = event.map()
    for _ in range(25):
        actor.burn(2)
        actor.settle()
    event.disable()
    most = timer_span(event, source, actor.now() - start) // period + 1
    # On a busy host, one late interrupt can stand for several periods.
    assert_samples(ring.samples(), Between(1, most), period=period)


@pytest.mark.parametrize("event", ["cpu-clock", "cycles"])
def test_a_throttled_event_is_changed_while_it_runs(stage, event):
    """After a new period, or a disable and an enable, a throttled event goes on sampling."""
    actor = stage.actor()
    allowed = limit_the_sample_rate(stage, actor)
    opened = stage.open(
        INTERRUPTING[event], actor, sample_period=20_000, sample_type=SampleType.TID
    )
    ring = opened.map(32)
    # It is still at it when the stage closes.
    actor.start("burn", 60 * SLOW)
    for turn in range(6):
        if turn % 2:
            opened.ioctl(Ioctl.PERIOD, words(20_000 + turn))
        else:
            opened.disable()
            opened.enable()
        least = throttles(ring) + 2
        actor.until("the next throttle", lambda n=least: throttles(ring) >= n)
    opened.close()
    assert_samples(ring.samples(), allowed(12, restarts=6), tid=actor.tid)


@pytest.mark.cpu(has=["exact-counts"])
def test_a_tick_ends_the_throttle_of_a_task_that_runs_on(forcing):
    """A throttled counter samples again after a tick, with no task switch to start it."""
    event = EventPlan("e", "instructions", 20_011, flags=("exclude_kernel",), fields=("IP",))
    steps = [Step("set_knob", 250, how="max_sample_rate"), Step("open", event="e")]
    steps += Step("map", 8, "e"), Step("hold", 100_000), Step("drain", event="e")
    forcing.run([event], [*steps, Step("linger", 13_000), Step("hold", 100_000)])
