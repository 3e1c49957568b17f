# SPDX-License-Identifier: GPL-2.0-only
"""AMD's IBS, which the emulated CPU has tag the very instruction that ends a period."""

import struct

import pytest

from harness import (
    CYCLES,
    Between,
    Ioctl,
    SampleType,
    Stage,
    assert_answer,
    assert_each,
    assert_samples,
    assert_value,
)

pytestmark = pytest.mark.cpu(has=["ibs", "exact-counts"])

LAPS, USER_MODE, EXACT_IP = 200_000, 2, 1 << 14
SOFTWARE_FILTER = {"config2": 1}
# Of a raw sample: the capabilities, and then the MSRs up to IbsDcPhysAd.
RAW_OP = struct.Struct("<I7Q")
STORE, STORE_TO_RAX, NOBODY = 4, bytes.fromhex("c60001"), 65534


@pytest.fixture
def stage(guest):
    return Stage(guest, "x86-64")


def follow(stage, source, actor, **fields):
    """Before Linux 6.2, IBS could only watch a whole CPU."""
    if stage.guest.is_before("6.2"):
        return stage.open(source, cpu=1, **fields)
    return stage.open(source, actor, **fields)


def in_the_loop(stage, event, laps=LAPS, *, actor, at_least):
    ring = event.map(64)
    actor.do("spin", laps, 1, 0)
    event.disable()
    return ring.samples().within("first_loop", at_least=at_least)


@pytest.mark.parametrize("unit", ["cycles:p", "ibs_op", "ibs_fetch"])
def test_ibs_takes_exact_samples(guest, abi, unit):
    """IBS, which also takes precise cycles, has an exact IP and periods in steps of 16."""
    stage = Stage(guest, abi)
    actor, fields = (
        stage.actor(),
        {"sample_type": SampleType.IP | SampleType.TID | SampleType.PERIOD},
    )
    source = stage.pmu(unit) if unit.startswith("ibs") else CYCLES
    fields |= {"precise_ip": 2, "exclude_kernel": 0} if source is CYCLES else {}
    event = follow(stage, source, actor, sample_period=4007, **fields)
    samples = in_the_loop(stage, event, actor=actor, at_least=50)
    assert_samples(samples, Between(50), tid=actor.tid, period=4000, misc=USER_MODE | EXACT_IP)


@pytest.mark.parametrize("period", [4000, 2**20 + 4000])
@pytest.mark.needs(since="6.15")
def test_ibs_takes_its_period_from_the_config(stage, period):
    """With no sample_period, the MaxCnt fields of the config give it, its upper bits too."""
    actor, config = stage.actor(), period % 2**20 >> 4 | period & ~(2**20 - 1)
    fields = {"sample_type": SampleType.IP | SampleType.PERIOD}
    event = stage.open(stage.pmu("ibs_op", config=config), actor, **fields)
    samples = in_the_loop(stage, event, 10 * period, actor=actor, at_least=5)
    assert_samples(samples, Between(5), period=period)


def test_an_ibs_sample_has_its_stores_address(stage):
    """A sampled store has the address that it wrote to, and says that it is a store."""
    actor, count = stage.actor(), 100_000
    start = actor.allocate(count)
    actor.do("touch", start, count, 1)
    wanted = SampleType.IP | SampleType.ADDR | SampleType.DATA_SRC | SampleType.RAW
    event = follow(stage, stage.pmu("ibs_op"), actor, sample_period=16 * 127, sample_type=wanted)
    ring = event.map(256)
    actor.do("touch", start, count, 1)
    event.disable()
    code = stage.elf.extent("store")
    ip = code.start + actor.peek(code.start, len(code)).index(STORE_TO_RAX)
    samples = ring.samples().within(range(ip, ip + 1), at_least=10, label="the store")
    assert_samples(samples, Between(10), addr=Between(start, start + count - 1))
    assert_each(samples, lambda s: s.addr != RAW_OP.unpack_from(s.raw)[6] and "not the MSR's")
    assert_each(samples, lambda s: s.data_src & 0x1F != STORE and "a store is not called one")
    addresses = [sample.addr for sample in samples]
    assert_value("the addresses, in the order of their stores", addresses, sorted(set(addresses)))


@pytest.mark.needs(since="6.15")
def test_ibs_shows_a_user_nothing_of_the_kernel(stage):
    """With the software filter, a user's samples have no kernel IP and no physical address."""
    stage.set("/proc/sys/kernel/perf_event_paranoid", 2)
    user, source = stage.actor(), stage.pmu("ibs_op", **SOFTWARE_FILTER)
    user.do("become", NOBODY)
    # Longer than the way back from its own NMI, or every period would end in the kernel.
    fields = {"sample_period": 16 * 251, "sample_type": SampleType.IP | SampleType.RAW}
    event = stage.open(source, 0, by=user, exclude_kernel=1, disabled=1, **fields)
    ring = event.map(64)
    event.enable()
    user.do("walk", 10_000)
    user.tick(200)
    event.disable()
    samples = ring.samples().where(bool, at_least=50)
    assert_each(samples, lambda s: s.in_kernel and "a sample is of the kernel")
    assert_each(samples, lambda s: RAW_OP.unpack_from(s.raw)[7] and "it has a physical address")


@pytest.mark.needs(since="6.15")
def test_what_ibs_cannot_do_is_refused(stage):
    """IBS has no filter of privilege or of branches, no short period, and one event in a group."""
    actor, source = stage.actor(), stage.pmu("ibs_op")
    usual = {"sample_period": 4096, "disabled": 1}
    event = stage.open(source, actor, **usual)
    branches = {"sample_type": SampleType.BRANCH_STACK, "branch_sample_type": 8}
    for what, fields in {
        "exclude_kernel with no software filter": {"exclude_kernel": 1},
        "a branch stack": branches,
        "a period of 16": {"sample_period": 16},
        "a period in the config too": {"config": 0x100},
        "a frequency in the config": {"config": 0x100, "freq": 1, "sample_period": 0},
        "a second event in the group": {"group": event},
    }.items():
        refusal = stage.attempt(source, actor, **usual | fields)
        assert_answer(what, refusal, "EINVAL", "EOPNOTSUPP")
    for period, answer in ((16, "EINVAL"), (4097, "EINVAL"), (8192, "OK")):
        result = event.attempt(Ioctl.PERIOD, period.to_bytes(8, "little"))
        assert_answer(f"PERF_EVENT_IOC_PERIOD to {period}", result, answer)


@pytest.mark.parametrize("unit", ["cycles:p", "ibs_fetch//"])
@pytest.mark.nightly
def test_ibs_against_the_cpu(judge_by_the_cpu, unit):
    """Each IBS sample has the instruction that the CPU tagged, and its interrupt's callchain."""
    command = ["random-x86-64", "-c", "1", "50"]
    judge_by_the_cpu(command, event=unit, period=20_000, callchains=True, share=0.5, at_least=50)
