# SPDX-License-Identifier: GPL-2.0-only
"""Intel PT and its AUX ring. A filter keeps the trace to a loop, whose every branch is known."""

import itertools
from mmap import MAP_SHARED, PROT_READ, PROT_WRITE
from select import POLLIN

import pytest

from harness import (
    AUX_OVERWRITE,
    AUX_TRUNCATED,
    DUMMY,
    Between,
    Ioctl,
    SampleType,
    Stage,
    UserPage,
    assert_answer,
    assert_each,
    assert_records,
    assert_samples,
    assert_value,
    trace_of,
)

pytestmark = pytest.mark.cpu(has=["trace"])

PAGE = 4096
# Six branches fill a byte.
LAPS_IN_A_PAGE = 6 * PAGE
START_PAUSED, PAUSE, RESUME = 1, 2, 4
LOOPS = "run_first_loop", "run_second_loop"
NOBODY = 65534


@pytest.fixture
def stage(guest):
    return Stage(guest, "x86-64")


def around(stage, function, action="filter"):
    code = stage.elf.extent(function)
    return f"{action} {stage.elf.file_offset(code.start):#x}/{len(code):#x}@{stage.program}"


def trace(stage, actor, *functions, pages=16, overwrite=False, **fields):
    """The event, its ring of records, and its AUX ring."""
    event = stage.open(stage.pmu("intel_pt"), actor, exclude_kernel=1, disabled=1, **fields)
    event.ioctl(Ioctl.SET_FILTER, ",".join(around(stage, name) for name in functions or LOOPS[:1]))
    ring = event.map()
    aux = ring.aux(pages, overwrite=overwrite)
    event.enable()
    return event, ring, aux


def spin(actor, laps, loop=0):
    """The kernel tells of a task's trace when the task leaves its CPU."""
    actor.do("spin", laps, 1, loop)
    actor.settle()


def laps_in(packets):
    """Of each loop that ends there, with the branch that is not taken."""
    outcomes = "".join(str(value) for kind, value in packets if kind == "TNT")
    return [len(taken) + 1 for taken in outcomes.split("0")[:-1]]


def assert_records_tell_of(ring, aux, last_flags=0):
    """The AUX records follow each other without a gap, up to the head."""
    ring.take()
    records = [record for record in ring.records if record.kind == "AUX"]
    ends = [0, *itertools.accumulate(record.aux_size for record in records)]
    assert_value("the AUX records' offsets", [r.aux_offset for r in records], ends[:-1])
    assert_value("the end of the last AUX record", ends[-1], aux.head)
    flags = [record.flags for record in records]
    assert_value("the AUX records' flags", flags, [0] * (len(records) - 1) + [last_flags])


def test_a_trace_has_each_branch_within_its_filter(guest, abi):
    """A filter by file and offset lets each branch of one function through, and no other."""
    stage = Stage(guest, abi)
    actor = stage.actor()
    _, ring, aux = trace(stage, actor)
    for laps, loop in ((1000, 0), (2000, 1), (30_000, 0)):
        spin(actor, laps, loop)
    packets, code = aux.take(), stage.elf.extent(LOOPS[0])
    assert_value("the laps in the trace", laps_in(packets), [1000, 30_000])
    entries = [value for kind, value in packets if kind == "PGE"]
    assert_value("where the trace begins", entries[0], code.start)
    assert_value("entries outside the filter", [ip for ip in entries if ip not in code], [])
    assert_records(ring.take()[:1], "ITRACE_START", pid=actor.pid, tid=actor.tid)
    assert_records_tell_of(ring, aux)


def test_a_trace_wraps_around_its_ring(stage):
    """A reader that moves aux_tail gets every branch, many times the size of the AUX ring."""
    actor, laps = stage.actor(), LAPS_IN_A_PAGE + 1
    _, ring, aux = trace(stage, actor, pages=8, aux_watermark=PAGE)
    for _ in range(20):
        spin(actor, laps)
        assert_value("the laps in the trace", laps_in(aux.take()), [laps])
    assert_records_tell_of(ring, aux)


def test_a_reader_is_woken_at_the_aux_watermark(stage):
    """poll() reports a trace once aux_watermark is passed, even while its task runs on."""
    actor = stage.actor()
    event, _, aux = trace(stage, actor, pages=1024, aux_watermark=64 * PAGE)
    spin(actor, LAPS_IN_A_PAGE)
    assert_value("what poll() gives below the watermark", event.poll(), 0)
    spin(actor, 300 * LAPS_IN_A_PAGE)
    assert_value("what poll() gives above it", event.poll(), POLLIN)
    assert_value("the bytes of the trace", aux.head, Between(300 * PAGE, 1024 * PAGE))


def test_no_aux_record_is_much_longer_than_the_watermark(stage):
    """The trace unit interrupts at each aux_watermark, so a running task's trace is handed on."""
    actor = stage.actor()
    _, ring, aux = trace(stage, actor, pages=64, aux_watermark=2 * PAGE)
    spin(actor, 16 * LAPS_IN_A_PAGE)
    assert_records_tell_of(ring, aux)
    longest = max(record.aux_size for record in ring.records if record.kind == "AUX")
    assert_value("the longest AUX record", longest, Between(1, 4 * PAGE + 64))
    assert_value("the laps in the trace", laps_in(aux.take()), [16 * LAPS_IN_A_PAGE])


@pytest.mark.parametrize("pages", [1, 4])
def test_a_full_aux_ring_truncates_the_trace(stage, pages):
    """A full ring keeps the oldest data, says so, and stays off until it is enabled again."""
    actor = stage.actor()
    event, ring, aux = trace(stage, actor, pages=pages, aux_watermark=pages * PAGE)
    spin(actor, 2 * pages * LAPS_IN_A_PAGE)
    assert_value("aux_head of the full ring", aux.head, aux.size)
    assert_records_tell_of(ring, aux, AUX_TRUNCATED)
    entries = [value for kind, value in aux.take(may_be_cut=True) if kind == "PGE"]
    assert_value("where the trace begins", entries[0], stage.elf.address(LOOPS[0]))
    spin(actor, 100)
    assert_value("aux_head of the event that the kernel disabled", aux.head, aux.size)
    event.enable()
    spin(actor, 200)
    assert_value("the laps since it was enabled again", laps_in(aux.take()), [200])


@pytest.mark.parametrize("half", ["first", "second"])
def test_a_trace_fills_its_ring_up_to_an_unaligned_tail(stage, half):
    """A reader takes one byte while the head is in one half. The trace stops before the tail."""
    actor = stage.actor()
    _, _, aux = trace(stage, actor, pages=4, aux_watermark=2 * PAGE)
    # Half a page, so that the head is further into its page than the tail.
    spin(actor, LAPS_IN_A_PAGE // 2 + 2 * LAPS_IN_A_PAGE * (half == "second"))
    aux.move_tail(1)
    spin(actor, 8 * LAPS_IN_A_PAGE)
    assert_value("aux_head of the full ring", aux.head, aux.size)


@pytest.mark.parametrize("pages", [1, 4])
def test_a_read_only_aux_ring_is_overwritten(stage, pages):
    """A snapshot ends with the newest branches at aux_head, and is never truncated."""
    actor = stage.actor()
    event, ring, aux = trace(stage, actor, *LOOPS, pages=pages, overwrite=True)
    spin(actor, 10 * LAPS_IN_A_PAGE + 1234)
    spin(actor, 100, loop=1)
    event.disable()
    older, newest = laps_in(aux.snapshot())
    assert_value("the newest laps", newest, 100)
    assert_value("the older ones that are left", older, Between(1, pages * LAPS_IN_A_PAGE))
    flags = {record.flags for record in ring.take() if record.kind == "AUX"}
    assert_value("the AUX records' flags, other than OVERWRITE", [*flags - {AUX_OVERWRITE}], [])


@pytest.mark.parametrize("pages", [1, 4])
def test_a_sample_holds_the_end_of_the_trace(stage, pages):
    """With aux_sample_size, a sample has the last bytes that its group's leader has traced."""
    actor, size = stage.actor(), PAGE - 512
    leader, _, _ = trace(stage, actor, *LOOPS, pages=pages, overwrite=True)
    fields = {"sample_period": 1, "sample_type": SampleType.AUX, "aux_sample_size": size}
    ring = stage.open(stage.ticks(), actor, group=leader, **fields).map()
    lasts = [100, 200, 300, 400, 500]
    for laps in lasts:
        spin(actor, LAPS_IN_A_PAGE)
        spin(actor, laps, loop=1)
        actor.tick()
    samples = ring.samples()
    assert_samples(samples, len(lasts))
    assert_each(samples, lambda s: len(s.aux) != size and f"a sample has {len(s.aux)} bytes of AUX")
    assert_value("the last laps in each", [laps_in(trace_of(s.aux))[-1] for s in samples], lasts)


@pytest.mark.parametrize("how", ["writable", pytest.param("remapped", marks=pytest.mark.nightly)])
def test_only_a_running_snapshot_is_sampled(boot, how):
    """A sample has no AUX data from a writable ring, nor from one that is not yet written to."""
    stage = Stage(boot(), "x86-64")
    # A CPU's trace is never scheduled in again, which would start it on the new ring.
    leader = stage.open(stage.pmu("intel_pt"), cpu=1, exclude_kernel=1, disabled=1)
    records = leader.map()
    aux = records.aux(64, overwrite=how == "remapped")
    fields = {"sample_period": 1, "sample_type": SampleType.AUX, "aux_sample_size": 64}
    ring = stage.open(stage.ticks(), cpu=1, group=leader, **fields).map()
    leader.enable()
    if how == "remapped":
        aux.unmap()
        records.aux(64, overwrite=True)
    stage.actor().tick()
    assert_samples(ring.samples(), 1, aux=b"")


@pytest.mark.needs(since="6.13")
def test_other_events_pause_and_resume_a_trace(stage):
    """With aux_action, a trace holds only what ran between a sibling's resume and its pause."""
    actor = stage.actor()
    leader, ring, aux = trace(stage, actor, aux_action=START_PAUSED)
    for kind, action in enumerate((RESUME, PAUSE)):
        stage.open(stage.ticks(kind), actor, group=leader, sample_period=1, aux_action=action)
    for laps, kind in ((100, 0), (200, 0), (300, 1), (400, 1), (500, 0), (600, 1)):
        spin(actor, laps)
        actor.tick(kind=kind)
    actor.settle()
    assert_value("the laps in the trace", laps_in(aux.take()), [200, 300, 600])
    assert_records_tell_of(ring, aux)


def test_a_sibling_that_uses_a_trace_ends_with_it(stage):
    """When the trace's event is closed, a sibling that samples it goes into the error state."""
    actor = stage.actor()
    leader = stage.open(stage.pmu("intel_pt"), actor, exclude_kernel=1)
    fields = {"sample_period": 1, "sample_type": SampleType.AUX, "aux_sample_size": 64}
    sampler, plain = (stage.open(DUMMY, actor, group=leader, **more) for more in (fields, {}))
    leader.close()
    sizes = [size_of_a_read(stage, event) for event in (sampler, plain)]
    assert_value("the bytes that read() gives for the sampler, and for a plain one", sizes, [0, 8])


def size_of_a_read(stage, event):
    return stage.observer.do("read", event.fd, stage.observer.data_address, 8)


def test_a_child_inherits_the_address_filters(stage):
    """An inherited trace has its filters from the start, and takes later ones too."""
    parent = stage.actor()
    event, _, aux = trace(stage, parent, cpu=1, inherit=1)
    # Or the two would trade their events, and the child would run with the parent's.
    stage.open(DUMMY, parent)
    child = parent.fork()
    for laps, loop in ((100, 0), (200, 1)):
        spin(child, laps, loop)
    event.ioctl(Ioctl.SET_FILTER, around(stage, LOOPS[1]))
    for laps, loop in ((300, 0), (400, 1)):
        spin(child, laps, loop)
    assert_value("the child's laps in the trace", laps_in(aux.take()), [100, 400])


@pytest.mark.needs(config="COMPAT")
def test_a_filter_follows_its_file_through_exec(stage):
    """A filter is void while its file is not mapped, and holds again once it is."""
    actor = stage.actor()
    _, _, aux = trace(stage, actor, mmap=1)
    for laps, program in ((100, "/bin/actor-i386"), (200, stage.program), (300, "/bin/actor-i386")):
        actor.do("exec", program)
        spin(actor, laps)
    assert_value("the laps in the trace", laps_in(aux.take()), [200])


def test_a_filter_follows_its_file_without_mmap_records(stage):
    """A filter holds after an exec, though no event in the system has asked for MMAP records."""
    actor = stage.actor()
    _, _, aux = trace(stage, actor)
    actor.do("exec", stage.program)
    spin(actor, 100)
    assert_value("the laps after the exec", laps_in(aux.take()), [100])


@pytest.mark.parametrize("overwrite", [False, True], ids=["tables", "single-range"])
def test_a_stop_filter_ends_the_trace(stage, overwrite):
    """The trace stops where a "stop" filter's code is entered."""
    actor = stage.actor()
    event, _, aux = trace(stage, actor, pages=1 if overwrite else 4, overwrite=overwrite)
    event.ioctl(Ioctl.SET_FILTER, f"{around(stage, LOOPS[0])} {around(stage, LOOPS[1], 'stop')}")
    spin(actor, 100)
    spin(actor, 200, loop=1)
    event.disable()
    packets = trace_of(aux.bytes_at(0, aux.head))
    assert_value("the laps in the trace", laps_in(packets), [100])
    assert_value("its stops", [kind for kind, _ in packets].count("STOP"), 1)


def test_a_filter_of_kernel_code(stage, guest):
    """A filter by address gives one entry to that kernel function for each call of it."""
    actor = stage.actor()
    line = guest.run("grep", " __x64_sys_getsid$", "/proc/kallsyms").text
    address = int(line.split()[0], 16)
    event = stage.open(stage.pmu("intel_pt"), actor, disabled=1)
    event.ioctl(Ioctl.SET_FILTER, f"filter {address:#x}/1")
    aux = event.map().aux()
    event.enable()
    for _ in range(5):
        actor.do("getsid", 0)
    event.disable()
    # An interrupt can come before its first instruction, which is then entered twice.
    steps = [kind for kind, value in aux.take() if value == address]
    assert_value("the calls in the trace", steps.count("PGE") - steps.count("FUP"), 5)


def test_wrong_address_filters_are_refused(stage):
    """A filter needs a size, a regular file and a task, and no more ranges than the CPU has."""
    actor, right = stage.actor(), around(stage, LOOPS[0])
    event, ring, aux = trace(stage, actor, mmap=1)
    for text, error in {
        "filter": "EINVAL",
        "filter filter 1/1": "EINVAL",
        "1/1": "EINVAL",
        "trace 1/1": "EINVAL",
        "filter 1": "EINVAL",
        "filter 1/x": "EINVAL",
        "filter 1/1@/bin": "EINVAL",
        "filter 1/1@/no/such/file": "ENOENT",
        f"start 1@{stage.program}": "EOPNOTSUPP",
        " ".join([right] * 5): "EOPNOTSUPP",
    }.items():
        assert_answer(f"the filter {text!r}", event.attempt(Ioctl.SET_FILTER, text), error)
    actor.do("exec", stage.program)
    spin(actor, 100)
    assert_value("the laps that the old filter still lets through", laps_in(aux.take()), [100])
    aux.unmap()
    ring.unmap()
    event.close()
    of_a_cpu = stage.open(stage.pmu("intel_pt"), cpu=0, disabled=1)
    assert_answer(
        "a file's filter for a CPU", of_a_cpu.attempt(Ioctl.SET_FILTER, right), "EOPNOTSUPP"
    )


def map_aux(stage, event, ring, offset, size, *, told=None, by=None):
    """TOLD are the offset and the size in the user page, if they differ from mmap()'s."""
    owner = by or stage.observer
    for field, value in zip(
        (UserPage.aux_offset, UserPage.aux_size), told or (offset, size), strict=True
    ):
        owner.do("poke", ring.address + field.offset, value)
    return owner.attempt("mmap", 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, event.fd, offset)


def test_wrong_aux_rings_are_refused(stage):
    """An AUX ring lies behind the data, is a power of two, and is as the user page says."""
    actor = stage.actor()
    event = stage.open(stage.pmu("intel_pt"), actor, exclude_kernel=1)
    ring, size = event.map(), 4 * PAGE
    end = ring.mapped_size
    for what, place, told in (
        ("within the data", (end - PAGE, size), None),
        ("of three pages", (end, 3 * PAGE), None),
        ("at another offset than told", (end, size), (end + PAGE, size)),
        ("of another size than told", (end, size), (end, 2 * size)),
    ):
        assert_answer(f"a ring {what}", map_aux(stage, event, ring, *place, told=told), "EINVAL")
    for what, place, answer in (
        ("the first right one", (end, size), "OK"),
        ("the same again", (end, size), "OK"),
        ("a second one elsewhere", (end + size, size), "EINVAL"),
        ("a second one that is larger", (end, 2 * size), "EINVAL"),
    ):
        assert_answer(what, map_aux(stage, event, ring, *place), answer)
    plain = stage.open(DUMMY, actor)
    refusal = map_aux(stage, plain, plain.map(), end, size)
    assert_answer("a ring for an event with no trace", refusal, "EOPNOTSUPP")


def test_an_aux_ring_counts_as_locked_memory(stage):
    """A user's AUX rings share the allowance of locked pages, and give it back when unmapped."""
    stage.set("/proc/sys/kernel/perf_event_paranoid", 2)
    stage.set("/proc/sys/kernel/perf_event_mlock_kb", 128)
    user, source = stage.actor(), stage.pmu("intel_pt")
    user.do("prlimit64", 0, 8, bytes(16), 0)
    user.do("become", NOBODY)
    event = stage.open(source, 0, by=user, exclude_kernel=1, disabled=1)
    ring = event.map(1)
    refusal = map_aux(stage, event, ring, ring.mapped_size, 1024 * PAGE, by=user)
    assert_answer("a ring beyond the allowance", refusal, "EPERM")
    for _ in range(8):
        ring.aux(32).unmap()


def test_an_aux_ring_is_unmapped_while_it_is_written(stage):
    """munmap() stops the trace of a running task, and a new ring then gets a whole one."""
    actor = stage.actor()
    event, ring, aux = trace(stage, actor, pages=4, overwrite=True)
    actor.start("burn", 50_000_000)
    aux.unmap()
    actor.finish()
    aux = ring.aux(4, overwrite=True)
    spin(actor, LAPS_IN_A_PAGE)
    spin(actor, 100)
    event.disable()
    assert_value("the newest laps in the new ring", laps_in(aux.snapshot())[-1:], [100])


def test_one_trace_at_a_time(stage):
    """A task or a CPU has one trace, and traces of tasks exclude those of CPUs."""
    first, second, source = stage.actor(), stage.actor(), stage.pmu("intel_pt")
    event = stage.open(source, first, disabled=1)
    assert_answer("a second trace of the task", stage.attempt(source, first), "EBUSY")
    assert_answer("a trace of a CPU beside it", stage.attempt(source, cpu=0), "EBUSY")
    stage.open(source, second, disabled=1).close()
    event.close()
    stage.open(source, cpu=0, disabled=1)
    assert_answer("a trace of a task beside a CPU's", stage.attempt(source, first), "EBUSY")


def test_only_a_trace_can_be_sampled_or_written_to(stage):
    """aux_sample_size and aux_output need a group whose leader is a trace that supports them."""
    actor = stage.actor()
    plain = stage.open(DUMMY, actor)
    leader = stage.open(stage.pmu("intel_pt"), actor, exclude_kernel=1)
    samples = {"sample_period": 1, "sample_type": SampleType.AUX, "aux_sample_size": 64}
    for what, group, fields in (
        ("AUX samples with no group", None, samples),
        ("AUX samples of a plain leader", plain, samples),
        ("a software event's output to a trace", leader, {"aux_output": 1}),
        ("a pause of a plain leader", plain, {"sample_period": 1, "aux_action": PAUSE}),
        ("a pause that resumes too", leader, {"sample_period": 1, "aux_action": PAUSE | RESUME}),
    ):
        refusal = stage.attempt(DUMMY, actor, group=group, **fields)
        assert_answer(what, refusal, "EINVAL", "EOPNOTSUPP")


@pytest.mark.nightly
def test_a_decoded_trace_against_the_cpu(witness, abi):
    """perf's own decoder finds exactly the branches that the CPU took, in each of its threads."""
    result = witness.check([f"random-{abi}", "-c", "1", "1"], event="intel_pt/psb_period=0/u")
    result.require(share=0.95)
    assert_value("the branches that were judged", len(result.judged), Between(1000))
