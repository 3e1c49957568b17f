# SPDX-License-Identifier: GPL-2.0-only
"""XMM and YMM in samples, against images/workloads/hold-vectors.S, and their refusals."""

import pytest

from harness import (
    NO_VECTORS,
    XMM,
    YMM,
    ZMM,
    KernelLacks,
    Vectors,
    assert_registers,
    assert_value,
    event_attr,
    fail,
)

pytestmark = [pytest.mark.may_crash, pytest.mark.cpu(has=["pmu", "avx"])]

PERIOD = 20_011
DX, IP, SSP, R16 = 1 << 3, 1 << 8, 1 << 40, 1 << 24
# Before Linux 7.4, each half of an XMM register had a bit in the mask.
OLD_XMM_BITS = 0xFFFFFFFF << 32
CLASSES = {"xmm": XMM, "ymm": YMM}

for_both_sources = pytest.mark.parametrize("source", ["user", "intr"])
plain_and_precise = pytest.mark.parametrize("event", ["cycles", "cycles:pp"])


def simd_abi(check):
    return pytest.mark.simd_abi(pytest.mark.usefixtures("has_simd_abi")(check))


def simd_samples(check):
    return pytest.mark.cpu(has=["simd-samples"])(simd_abi(check))


@pytest.fixture
def has_simd_abi(guest):
    if not guest.has_simd_abi:
        raise KernelLacks("this kernel has no sample_simd_regs_enabled, which came with Linux 7.4")


def lanes_at(sample, run, task, loop):
    """The four lanes of each register. An exact IP names an instruction that has retired."""
    lanes = [task["lanes"][4 * n : 4 * n + 4] for n in range(16)]
    turns = (sample.user or sample.intr).values["dx"]
    pending = run.elf.address(loop if sample.event.precise_ip > 1 else f"{loop}_add")
    turns -= sample.ip == pending
    lanes[15] = [(base + turns * step) % 2**64 for base, step in zip(*lanes[:13:-1], strict=True)]
    return lanes if loop == "ymm_loop" else [[*register[:2], 0, 0] for register in lanes]


def as_vectors(lanes, kind):
    return {
        f"{kind}{n}": sum(lane << 64 * i for i, lane in enumerate(register[: CLASSES[kind].width]))
        for n, register in enumerate(lanes)
    }


def as_old_bits(lanes):
    return {f"bit{32 + 2 * n + i}": lanes[n][i] for n in range(16) for i in (0, 1)}


def assert_loops(run, as_values):
    for task in run.report:
        for loop in ("ymm_loop", "xmm_loop"):
            own = run.samples.filter(lambda s, task=task: s.tid == task["tid"])
            samples = own.within(loop, at_least=30)
            rows = [as_values(lanes_at(sample, run, task, loop)) for sample in samples]
            assert_registers(samples, {name: [row[name] for row in rows] for name in rows[0]})
    assert_value("the number of processes", len(run.report), 2)


def record(guest, event, source, mask=DX | IP, vectors=None, period=PERIOD):
    attr = event_attr(event, period, **{source: mask}, vectors=vectors)
    return guest.record_attr(attr, "vectors")


def assert_answers(guest, expected, events):
    answers = guest.try_events(list(events.values()))
    for what, answer in zip(events, answers, strict=True):
        if answer != expected:
            fail(f"an event with {what} gave {answer}, and should give {expected}")


@pytest.mark.cpu(has=["precise", "precise-vectors"])
def test_a_precise_sample_has_the_xmm_registers_of_its_record(guest):
    """Bits 32 to 63 of a precise event's interrupt mask give XMM, as at the sample's IP and DX."""
    assert_loops(record(guest, "cycles:pp", "intr", DX | IP | OLD_XMM_BITS), as_old_bits)


@simd_samples
@for_both_sources
@plain_and_precise
@pytest.mark.precise_needs("precise-vectors")
def test_the_old_xmm_bits_work_for_any_hardware_event(guest, event, source):
    """With Linux 7.4's ABI, bits 32 to 63 give XMM for plain events and as user registers too."""
    assert_loops(record(guest, event, source, DX | IP | OLD_XMM_BITS), as_old_bits)


@simd_samples
@for_both_sources
@plain_and_precise
@pytest.mark.precise_needs("precise-vectors")
def test_the_simd_block_has_the_xmm_registers(guest, event, source):
    """A sample's SIMD block has the task's XMM registers, as at the sample's IP and DX."""
    assert_loops(record(guest, event, source, vectors=XMM), lambda lanes: as_vectors(lanes, "xmm"))


@simd_samples
@for_both_sources
@plain_and_precise
@pytest.mark.precise_needs("architectural-pebs")
def test_the_simd_block_has_the_ymm_registers(guest, event, source):
    """A sample's SIMD block has the YMM registers, with high halves of 0 after VZEROUPPER."""
    assert_loops(record(guest, event, source, vectors=YMM), lambda lanes: as_vectors(lanes, "ymm"))


@simd_samples
@plain_and_precise
@pytest.mark.precise_needs("architectural-pebs")
def test_user_vectors_in_the_kernel_are_the_tasks_own(guest, promises, event):
    """In a system call and across task switches, the user's YMM registers are those of the task."""
    run = record(guest, event, "user", IP, YMM, period=3001)
    settled, place = promises.settled(run.samples), run.elf.address("after_yield")
    for task in run.report:
        own = settled.filter(lambda s, task=task: s.tid == task["tid"] and s.in_kernel)
        samples = own.where(
            lambda s: s.user.values.get("ip") == place, at_least=50, label="sched_yield()"
        )
        lanes = [task["lanes"][4 * n : 4 * n + 4] for n in range(16)]
        assert_registers(samples, as_vectors(lanes, "ymm"))


@simd_samples
@for_both_sources
def test_part_of_a_vector_class_is_refused(guest, source):
    """A vector class is asked for whole, at its own width, and bits above SSP get EINVAL."""
    wrong = {
        "XMM0 alone": (IP, Vectors(1, 2)),
        "vectors of three words": (IP, Vectors(0xFFFF, 3)),
        "vectors of no width": (IP, Vectors(0xFFFF, 0)),
        "one opmask register": (IP, Vectors(0, 0, 1, 1)),
        "bit 41": (1 << 41, NO_VECTORS),
        "bit 63": (1 << 63, NO_VECTORS),
    }
    events = {
        what: event_attr("cycles", PERIOD, **{source: mask}, vectors=vectors)
        for what, (mask, vectors) in wrong.items()
    }
    assert_answers(guest, "EINVAL", events)


@simd_samples
@for_both_sources
def test_more_than_a_vector_class_is_refused(guest, source):
    """An event that asks for XMM16 gets EINVAL on a CPU that has 16 XMM registers."""
    attr = event_attr("cycles", PERIOD, **{source: IP}, vectors=Vectors(0x1FFFF, 2))
    assert_answers(guest, "EINVAL", {"17 XMM registers": attr})


@simd_abi
@for_both_sources
@plain_and_precise
def test_registers_that_the_cpu_cannot_give_are_refused(guest, this_cpu, event, source):
    """An event may have just the registers that the CPU has, and that its PEBS records hold."""
    has = this_cpu.has if "simd-samples" in this_cpu.has else frozenset()
    is_plain = event == "cycles"
    in_records = is_plain or "architectural-pebs" in has
    requests = {
        "XMM": (IP, XMM, has and (is_plain or "precise-vectors" in has)),
        "YMM": (IP, YMM, has and in_records),
        "ZMM": (IP, ZMM, False),
        "opmasks": (IP, Vectors(0, 0, 0xFF, 1), False),
        "R16": (R16, NO_VECTORS, False),
    }
    if guest.config.get("CONFIG_X86_USER_SHADOW_STACK") == "y":
        requests["SSP"] = SSP, NO_VECTORS, "shadow-stack" in has and in_records
    for what, (mask, vectors, is_allowed) in requests.items():
        attr = event_attr(event, PERIOD, **{source: mask}, vectors=vectors)
        assert_answers(guest, "OK" if is_allowed else "EINVAL", {what: attr})


@simd_abi
@for_both_sources
def test_software_events_have_no_simd_block(guest, source):
    """A software event that asks for SSP or for vectors gets EOPNOTSUPP."""
    requests = {"SSP": (SSP, NO_VECTORS), "XMM": (IP, XMM), "YMM": (IP, YMM)}
    events = {
        f"{what} for {event}": event_attr(event, PERIOD, **{source: mask}, vectors=vectors)
        for what, (mask, vectors) in requests.items()
        for event in ("cpu-clock", "task-clock")
    }
    assert_answers(guest, "EOPNOTSUPP", events)
