# SPDX-License-Identifier: GPL-2.0-only
"""Every field of a sample, against what the actor did."""

import errno
import re
import struct
import time
from mmap import MAP_PRIVATE, MAP_SHARED

import pytest

from harness import (
    ABI_32,
    ABI_64,
    CONTEXT_KERNEL,
    CONTEXT_USER,
    DUMMY,
    FIRST_TICK,
    MIGRATIONS,
    MINOR_FAULTS,
    PAGE_FAULTS,
    SWITCHES,
    TASK_CLOCK,
    Between,
    Each,
    KernelError,
    KernelLacks,
    ReadFormat,
    SampleType,
    Stage,
    assert_answer,
    assert_each,
    assert_samples,
    assert_value,
    fail,
)

from .scenes import (
    KERNEL_MODE,
    TICK_ARGUMENTS,
    TIMES,
    USER_MODE,
    Stopwatch,
    child_with_copies,
    every_tick,
    other_abi,
    since,
    take_turns,
    tick_of,
    tick_source,
    ticks_in,
)

MAP_HUGETLB = 0x40000
CLONE_NEWPID = 0x20000000
HUGE_PAGES = "/proc/sys/vm/nr_hugepages"
CLOCKS = (
    time.CLOCK_MONOTONIC,
    time.CLOCK_MONOTONIC_RAW,
    time.CLOCK_REALTIME,
    time.CLOCK_BOOTTIME,
    time.CLOCK_TAI,
)
IDS = SampleType.IDENTIFIER | SampleType.ID | SampleType.STREAM_ID


# PERF_MEM_NA: "not available" for the operation, level, snoop, lock, TLB and level number.
NO_DATA_SOURCE, LEVEL_NUMBER = 0x1E05080021, 0xF << 33


def no_data_source(stage):
    return since(stage, "6.6", NO_DATA_SOURCE, before=NO_DATA_SOURCE & ~LEVEL_NUMBER)


def sampled(stage, source, actor, sample_type, **fields):
    event = stage.open(source, actor, **{"sample_period": 1, "sample_type": sample_type, **fields})
    return event, event.map()


def in_store(ring):
    """Of page faults, those of the instruction that touches the pages."""
    return ring.samples().within("store", at_least=1)


@pytest.mark.parametrize("source", ["tracepoint", "breakpoint"])
def test_a_sample_names_its_task_and_cpu(stage, source):
    """A thread's samples have its process, its own id, and the CPU that it was bound to."""
    thread = stage.actor().thread()
    _, ring = sampled(stage, tick_source(stage, source), thread, SampleType.TID | SampleType.CPU)
    cpus = Each([1, 0, 0, 1])
    for cpu in cpus:
        thread.move_to(cpu)
        thread.tick()
    assert_samples(ring.samples(), 4, pid=thread.pid, tid=thread.tid, cpu=cpus)


def test_a_childs_sample_has_the_id_of_the_event_that_was_opened(stage):
    """ID and IDENTIFIER are those of PERF_EVENT_IOC_ID; only an inherited STREAM_ID differs."""
    parent = stage.actor()
    event, ring = sampled(stage, stage.ticks(), parent, IDS | SampleType.TID, cpu=1, inherit=1)
    parent.tick()
    assert_samples(ring.samples(), 1, stream_id=event.id)
    child = child_with_copies(stage, parent)
    child.tick()
    samples = ring.samples()
    assert_samples(samples, 2, id=event.id, identifier=event.id, tid=Each([parent.tid, child.tid]))
    assert_value("the number of stream ids", len({sample.stream_id for sample in samples}), 2)


@pytest.mark.needs(config="PID_NS")
def test_task_ids_are_those_of_the_openers_namespace(stage):
    """A task that is 1 in its PID namespace is 1 to its own event, and not to one from outside."""
    parent = stage.actor()
    parent.do("unshare", CLONE_NEWPID)
    child = parent.fork()
    _, outside = sampled(stage, stage.ticks(), child, SampleType.TID)
    _, inside = sampled(stage, stage.ticks(), 0, SampleType.TID, by=child)
    child.tick(2)
    assert_samples(outside.samples(), 2, pid=child.pid, tid=child.tid)
    assert_samples(inside.samples(), 2, pid=1, tid=1)


def test_a_samples_time_is_on_the_clock_that_was_asked_for(stage):
    """With each clockid, a sample's time lies between two readings of that clock around it."""
    actor = stage.actor()
    # One at a time: see test_events_on_one_source_keep_their_own_layouts.
    for clock in CLOCKS:
        event, ring = sampled(
            stage, MIGRATIONS, actor, SampleType.TIME, use_clockid=1, clockid=clock
        )
        before = actor.now(clock)
        actor.move_to(0)
        actor.move_to(1)
        assert_samples(ring.samples(), 2, time=Between(before, actor.now(clock)))
        event.disable()


def test_the_default_clock_keeps_pace(stage):
    """On perf's own clock, two samples are as far apart as the actor's clock says."""
    actor = stage.actor()
    _, ring = sampled(stage, stage.ticks(), actor, SampleType.TIME)
    times = []
    for _ in range(2):
        times.append(actor.now())
        actor.tick()
        times.append(actor.now())
        actor.do("nap", 1, 20_000)
    samples = ring.samples()
    low, high = 0.98 * (times[2] - times[1]), 1.02 * (times[3] - times[0])
    assert_value("the number of samples in the ring buffer", len(samples), 2)
    first, last = (sample.time for sample in samples)
    expected = Each([Between(last - high, last - low), Between(first + low, first + high)])
    assert_samples(samples, 2, time=expected)


def test_a_page_faults_sample_has_its_address(stage):
    """A page fault's sample has the very address that was touched, and is marked as user mode."""
    actor, distance = stage.actor(), stage.page_size + 3
    memory = actor.allocate(7 * distance)
    _, ring = sampled(stage, PAGE_FAULTS, actor, SampleType.IP | SampleType.ADDR, exclude_kernel=1)
    actor.do("touch", memory, 6, distance)
    addresses = Each(memory + number * distance for number in range(6))
    assert_samples(in_store(ring), 6, addr=addresses, misc=USER_MODE)


def test_page_sizes_are_those_of_the_mappings(stage):
    """A sample has the page size at its IP and its address, and 0 where no page is mapped yet."""
    actor = stage.actor()
    memory = actor.allocate(stage.page_size)
    actor.tick()
    wanted = SampleType.IP | SampleType.DATA_PAGE_SIZE | SampleType.CODE_PAGE_SIZE
    rings = [
        sampled(stage, s, actor, wanted | SampleType.ADDR)[1] for s in (PAGE_FAULTS, MINOR_FAULTS)
    ]
    actor.do("touch", memory, 1, 0)
    # A fault is counted as minor once it has been handled.
    for ring, size in zip(rings, (0, stage.page_size), strict=True):
        assert_samples(in_store(ring), 1, data_page_size=size, code_page_size=stage.page_size)


def test_a_kernel_sample_has_the_page_size_of_its_code(boot):
    """A sample in the scheduler, which lies late in the kernel's text, has its page's size."""
    # A kernel with page-table isolation can hang here.
    guest = boot()
    stage = Stage(guest, guest.artifacts.target.abi.name)
    actor = stage.actor()
    event, ring = sampled(stage, SWITCHES, actor, SampleType.IP | SampleType.CODE_PAGE_SIZE)
    actor.move_to(0)
    event.disable()
    sizes = Between(stage.page_size, 1 << 30)
    assert_samples(ring.samples(), Between(1, event.count()), code_page_size=sizes)


@pytest.mark.needs(config="HUGETLBFS")
def test_a_huge_page_has_its_own_size(stage):
    """A sample at an address in a huge page has the size of that page."""
    size = 1024 * int(re.search(r"Hugepagesize: *(\d+)", stage.observer.read("/proc/meminfo"))[1])
    stage.set(HUGE_PAGES, 1)
    if stage.observer.read(HUGE_PAGES) != "1":
        raise KernelLacks(f"this kernel has no room for a huge page of {size >> 20} MiB")
    actor = stage.actor()
    memory = actor.allocate(size, MAP_PRIVATE | MAP_HUGETLB)
    wanted = SampleType.IP | SampleType.ADDR | SampleType.DATA_PAGE_SIZE
    _, ring = sampled(stage, MINOR_FAULTS, actor, wanted)
    actor.do("touch", memory + size // 2, 1, 0)
    assert_samples(in_store(ring), 1, addr=memory + size // 2, data_page_size=size)


def test_physical_addresses_tell_pages_apart(stage):
    """Two tasks' samples in one shared page have one physical page, and in another, another."""
    first, page = stage.actor(), stage.page_size
    memory = first.allocate(2 * page, MAP_SHARED)
    second, wanted = first.fork(), SampleType.IP | SampleType.ADDR | SampleType.PHYS_ADDR
    # Without a read, so that the kernel does not map the neighbouring page too.
    rings = [sampled(stage, MINOR_FAULTS, actor, wanted)[1] for actor in (first, second)]
    first.do("touch", memory + 5, 2, page)
    second.do("touch", memory + 9, 2, page)
    samples = in_store(rings[0])
    assert_samples(samples, 2, phys_addr=Between(page, 2**52 - 1))
    places = [sample.phys_addr for sample in samples]
    assert_value("the offsets in the pages", [place % page for place in places], [5, 5])
    assert_value("the number of different pages", len(set(places)), 2)
    assert_samples(in_store(rings[1]), 2, phys_addr=Each(place + 4 for place in places))


def test_a_sample_has_its_tasks_cgroup(stage):
    """A sample's cgroup id is the inode of the cgroup that the task was in at that moment."""
    actor, paths = stage.actor(), [stage.cgroup("first"), stage.cgroup("first/second")]
    _, ring = sampled(stage, stage.ticks(), actor, SampleType.CGROUP)
    for path in paths:
        stage.observer.write(f"{path}/cgroup.procs", actor.pid)
        actor.tick()
    ids = Each(stage.observer.identify(path).inode for path in paths)
    assert_samples(ring.samples(), 2, cgroup=ids)


def test_a_sample_has_its_groups_counts(stage):
    """A leader's sample has every member's count at that moment, with ids and growing times."""
    actor = stage.actor()
    read_format = TIMES | ReadFormat.GROUP | ReadFormat.ID | ReadFormat.LOST
    fields = {"sample_period": 2, "read_format": read_format}
    leader, ring = sampled(stage, stage.ticks(0), actor, SampleType.READ, **fields)
    siblings = [stage.open(source, actor, group=leader) for source in (stage.ticks(1), TASK_CLOCK)]
    watch, burned, clock = Stopwatch(stage), 0, []
    for _ in range(3):
        burned += actor.burn(2)
        actor.tick(5, 1)
        actor.tick(2, 0)
        clock.append(watch.at_least(burned))
    assert_samples(
        ring.samples(),
        3,
        counts__values=Each([2 * n, 5 * n, clock[n - 1]] for n in (1, 2, 3)),
        counts__ids=[member.id for member in (leader, *siblings)],
        counts__lost=[0, 0, 0],
        counts__enabled=Each(clock),
        counts__running=Each(sample.counts.enabled for sample in ring.samples()),
    )


def test_a_single_events_sample_has_its_count(stage):
    """Outside a group, a sample has the event's own count, its id, and current times."""
    actor, read_format = stage.actor(), TIMES | ReadFormat.ID
    fields = {"sample_period": 3, "read_format": read_format}
    event, ring = sampled(stage, stage.ticks(), actor, SampleType.READ, **fields)
    watch, burned = Stopwatch(stage), actor.burn(10)
    actor.tick(7)
    times = Between(0.98 * burned, min(event.read().enabled, watch.most()))
    assert_samples(
        ring.samples(),
        2,
        counts__values=Each([[3], [6]]),
        counts__ids=[event.id],
        counts__enabled=times,
        counts__running=times,
    )


def test_an_inherited_events_sample_has_its_own_threads_count(stage):
    """With inherit, the count in a sample is that of the sampled thread alone."""
    parent = stage.actor()
    wanted, fields = SampleType.READ | SampleType.TID | SampleType.RAW, {"cpu": 1, "inherit": 1}
    if stage.attempt(DUMMY, stage.observer, sample_type=wanted, **fields) == -errno.EINVAL:
        raise KernelLacks("this kernel has no read values in the samples of inherited events")
    _, ring = sampled(stage, stage.ticks(), parent, wanted, **fields)
    first, second = parent.fork(), parent.fork()
    take_turns({first: 10, second: 10})
    first.exit()
    second.tick(2)
    samples = ring.samples()
    assert_samples(samples, 22, count=Each(map(tick_of, samples)))


def test_raw_data_has_the_tracepoints_fields(stage):
    """A raw sample of sys_enter has its tracepoint's id, the task, and the call's arguments."""
    actor, source = stage.actor(), stage.ticks(2)
    _, ring = sampled(stage, source, actor, SampleType.RAW)
    actor.tick(3, 2)
    head = source.fields["config"], actor.tid, FIRST_TICK + 2
    expected = [(*head, tick, *TICK_ARGUMENTS) for tick in (1, 2, 3)]
    samples = ring.samples()
    assert_samples(samples, 3, misc=KERNEL_MODE)
    assert_value("the fields", [struct.unpack_from("<H2xi7q", s.raw) for s in samples], expected)
    assert_value("the padding", [sample.raw[64:] for sample in samples], [bytes(4)] * 3)


@pytest.mark.parametrize("source", ["tracepoint", "page-faults"])
def test_events_on_one_source_keep_their_own_layouts(stage, source):
    """One hit gives each of several events a sample with its own fields, id, period and depth."""
    actor = stage.actor()
    memory = actor.allocate(2 * stage.page_size)
    actor.do("touch", memory, 1, 0)
    actor.tick()
    kind = stage.ticks() if source == "tracepoint" else PAGE_FAULTS
    pc = stage.guest.promises.pc
    common = SampleType.ID | SampleType.TID | SampleType.REGS_USER
    others = [
        {"sample_type": 0},
        {"sample_type": SampleType.CALLCHAIN, "sample_max_stack": 1},
        {"sample_type": SampleType.RAW | SampleType.PERIOD},
        {"sample_type": SampleType.CALLCHAIN | SampleType.RAW, "sample_max_stack": 2},
        {"sample_type": SampleType.STACK_USER | SampleType.CPU, "sample_stack_user": 64},
        {"sample_type": SampleType.TIME},
        {"sample_type": SampleType.TIME, "use_clockid": 1, "clockid": time.CLOCK_MONOTONIC},
    ]
    mask = stage.guest.registers.mask([pc])
    opened = [
        sampled(stage, kind, actor, common | f.pop("sample_type"), sample_regs_user=mask, **f)
        for f in others
    ]
    start = stage.observer.now()
    if source == "tracepoint":
        actor.tick()
    else:
        actor.do("touch", memory + stage.page_size, 1, 0)
    for number, (event, ring) in enumerate(opened):
        attr, hits = event.attr, event.count()
        assert_value("the count", hits, 1 if source == "tracepoint" else Between(1, 4))
        try:
            samples = ring.samples()
        except KernelError as error:
            # The other events are still judged.
            fail(f"event {number}: {error}")
            continue
        expected = {"id": event.id, "tid": actor.tid}
        if attr.use_clockid:
            expected["time"] = Between(start, stage.observer.now())
        assert_samples(samples, hits, **expected)
        if attr.sample_max_stack:
            depth = len(samples[-1].kernel_chain + samples[-1].user_chain)
            assert_value("the depth of a callchain", depth, attr.sample_max_stack)


def test_every_field_at_once(stage):
    """A sample with all the fields of a watchpoint has each in its place."""
    actor, registers = stage.actor(), stage.guest.registers
    actor.tick()
    wanted = sum(SampleType) - SampleType.BRANCH_STACK - SampleType.WEIGHT_STRUCT - SampleType.AUX
    if stage.guest.config.get("CONFIG_CGROUP_PERF") != "y":
        wanted -= SampleType.CGROUP
    mask = registers.mask([stage.guest.promises.pc])
    fields = {"sample_regs_user": mask, "sample_regs_intr": mask, "sample_stack_user": 16}
    event, ring = sampled(stage, tick_source(stage, "watchpoint"), actor, wanted, **fields)
    actor.tick(2)
    samples, step = ring.samples(), stage.elf.extent("step")
    at_its_ip = Each({stage.guest.promises.pc: sample.ip} for sample in samples)
    assert_samples(
        samples,
        2,
        **dict.fromkeys(("identifier", "id", "stream_id"), event.id),
        ip=Between(step.start, step.stop - 1),
        tid=actor.tid,
        addr=stage.elf.address("watched"),
        cpu=1,
        period=1,
        count=Each([1, 2]),
        kernel_chain=(),
        user_chain=Each((s.ip, *actor.returns()[:2], *s.user_chain[3:]) for s in samples),
        raw=bytes(4),
        user__abi=ABI_64 if stage.abi.bits == 64 else ABI_32,
        user__values=at_its_ip,
        weight=0,
        data_src=no_data_source(stage),
        transaction=0,
        intr__values=at_its_ip,
        data_page_size=stage.page_size,
        code_page_size=stage.page_size,
    )


def test_fields_that_an_event_lacks_are_zero(stage):
    """A sample has no address, weight or physical address left over from the one before."""
    actor = stage.actor()
    wanted = SampleType.ADDR | SampleType.WEIGHT_STRUCT | SampleType.PHYS_ADDR
    sampled(stage, PAGE_FAULTS, actor, wanted)
    before = actor.do("switches")
    event, ring = sampled(stage, SWITCHES, actor, wanted | SampleType.DATA_PAGE_SIZE)
    actor.do("touch", actor.allocate(4 * stage.page_size), 4, stage.page_size)
    actor.do("nap", 3, 300)
    event.disable()
    assert_value("the count", event.count(), Between(3, actor.do("switches") - before))
    assert_samples(ring.samples(), event.count(), addr=0, weight=0, phys_addr=0, data_page_size=0)


def test_a_stack_dump_is_cut_to_fit_its_record(native):
    """The largest stack dump shrinks so that the record, with the fields after it, just fits."""
    # A thread's stack is far from the end of the address space, which would cut the dump too.
    actor, largest = native.actor().thread(), 0xFFF8
    wanted = SampleType.STACK_USER | SampleType.RAW | SampleType.TID | SampleType.CODE_PAGE_SIZE
    fields = {"sample_type": wanted | SampleType.DATA_SRC, "sample_stack_user": largest}
    ring = every_tick(native, actor, **fields).map(64)
    actor.tick(2)
    assert_samples(ring.samples(), 2, tid=actor.tid, data_src=no_data_source(native))
    assert_value("the ticks", ticks_in(ring), [1, 2])
    assert_value("the size of the two records", ring.page().data_head, 2 * largest)


def test_a_stack_dump_leaves_room_for_the_interrupt_registers(native):
    """The largest stack dump shrinks for the interrupt registers too."""
    actor, largest = native.actor().thread(), 0xFFF8
    wanted = SampleType.STACK_USER | SampleType.REGS_INTR
    fields = {"sample_type": wanted, "sample_stack_user": largest, "sample_regs_intr": 0b11}
    ring = every_tick(native, actor, **fields).map(64)
    actor.tick()
    assert_value("the size of the record", ring.page().data_head, largest)


def test_a_stack_dump_leaves_room_for_the_size_of_aux_data(native):
    """The largest stack dump shrinks for the word that PERF_SAMPLE_AUX adds."""
    actor, largest = native.actor().thread(), 0xFFF8
    fields = {"sample_type": SampleType.STACK_USER | SampleType.AUX, "sample_stack_user": largest}
    ring = every_tick(native, actor, **fields).map(64)
    actor.tick()
    assert_value("the size of the record", ring.page().data_head, largest)


def test_either_half_of_a_callchain_can_be_left_out(stage):
    """exclude_callchain_kernel and exclude_callchain_user each drop their half and its marker."""
    actor = stage.actor()
    rings = [
        sampled(stage, stage.ticks(), actor, SampleType.CALLCHAIN, **fields)[1]
        for fields in ({}, {"exclude_callchain_kernel": 1}, {"exclude_callchain_user": 1})
    ]
    actor.tick()
    whole, user, kernel = (ring.samples() for ring in rings)
    assert_samples(whole, 1, misc=KERNEL_MODE)
    chain = whole[0].callchain
    assert_value("the markers", [chain[0], CONTEXT_USER in chain], [CONTEXT_KERNEL, True])
    assert_samples(user, 1, callchain=chain[chain.index(CONTEXT_USER) :])
    assert_samples(kernel, 1, callchain=chain[: chain.index(CONTEXT_USER)])


def test_the_callchain_limits_of_the_machine(stage):
    """perf_event_max_stack is the default depth, and cannot change under an open event."""
    path, actor = "/proc/sys/kernel/perf_event_max_stack", stage.actor()
    stage.set(path, 2)
    event, ring = sampled(stage, tick_source(stage, "breakpoint"), actor, SampleType.CALLCHAIN)
    actor.tick()
    samples, busy = ring.samples(), stage.observer.attempt("put", path, "9")
    ring.unmap()
    event.close()
    assert_samples(samples, 1, user_chain=(stage.elf.address("in_step"), actor.returns()[0]))
    assert_answer("changing the limit", busy, "EBUSY")


@pytest.mark.needs(config="COMPAT")
def test_an_empty_stack_dump_is_one_word(native):
    """While exec makes a task 32-bit there is no stack to dump, and later fields stay in place."""
    actor, wanted = native.actor(), SampleType.STACK_USER | SampleType.DATA_SRC
    event = native.open(
        PAGE_FAULTS, actor, sample_period=1, sample_type=wanted, sample_stack_user=64
    )
    ring = event.map()
    actor.do("exec", other_abi(native))
    samples = ring.samples()
    # At least the new program's code, data and stack, and at most all of it.
    assert_value("the page faults", event.count(), Between(3, (4 << 20) // native.page_size))
    assert_value("the number of samples", len(samples), event.count())
    assert_each(
        samples,
        lambda s: (
            no_data_source(native) != s.data_src
            and f"data_src behind a dump of {len(s.stack)} bytes:"
            f" expected {NO_DATA_SOURCE:#x}, got {s.data_src:#x}"
        ),
    )
