# SPDX-License-Identifier: GPL-2.0-only
from pathlib import Path

import pytest

from harness import (
    Mismatch,
    Registers,
    Sample,
    Samples,
    assert_chains,
    assert_each,
    assert_registers,
    assert_samples,
)
from harness.guest.guest import Evidence
from harness.results.schema import Row
from harness.samples.holds import Hold
from harness.samples.model import CONTEXT_USER, Event
from harness.samples.registers import load_register_table
from harness.samples.selection import Context, TooFewSamples

EVENT = Event(*[0] * 11)


def samples(*ips, **fields):
    return Samples(Sample(offset, EVENT, 2, ip=ip, **fields) for offset, ip in enumerate(ips))


def test_a_mismatch_names_the_sample_the_register_and_both_values():
    run = samples(0x10, 0x14, user=Registers(1, {"x15": 0x10}))
    with pytest.raises(Mismatch) as raised:
        assert_registers(run, x15=run.ip)
    assert str(raised.value).splitlines() == [
        "user register x15: expected 0x14, got 0x10",
        "sample at offset 0x1 (ip 0x14); 1 of 2 in the recording are wrong",
    ]
    assert raised.value.rows == [Row("x15", "0x14", "0x10", True)]


@pytest.mark.parametrize(
    ("run", "problem"),
    [
        (samples(), "there is no sample"),
        (samples(1), "has no sampled registers"),
        (samples(1, user=Registers(0, {})), "expected 0x5, got nothing"),
        (samples(1, user=Registers(2, {"x0": 5}), intr=Registers(2, {"x0": 6})), "intr register"),
    ],
)
def test_nothing_passes_by_default(run, problem):
    with pytest.raises(AssertionError, match=problem):
        assert_registers(run, x0=5)


def test_a_window_needs_its_minimum():
    run = samples(1, 2, 9)
    with pytest.raises(TooFewSamples, match=r"2 of 3 samples .* at least 3"):
        run.within(range(5), at_least=3)
    assert run.within(range(5), at_least=2).ip == [1, 2]
    with pytest.raises(TooFewSamples, match=r"^no sample was taken in leaf; the check needs 3$"):
        run.within(range(20, 30), at_least=3, label="leaf")


@pytest.mark.parametrize("nothing", [None, False, 0, "", (), []])
def test_a_judge_may_return_any_false_value(nothing):
    run = samples(1, 2)
    assert_each(run, lambda sample: nothing)
    assert run.context.judged == {0, 1}


def test_samples_are_judged_only_where_a_field_is_compared():
    run = samples(1, 1, 1)
    assert_samples(run, 3)
    assert run.context.judged == set()
    assert run.context.set_aside(run) == {"counted, but no field was compared": 3}
    evidence = Evidence(Path(), rings=[run])
    assert (evidence.samples_judged, evidence.was_ignored) == (0, False)
    assert_samples(run, 3, ip=1)
    assert (evidence.samples_judged, evidence.samples_set_aside) == (3, {})


def test_each_sample_is_compared_or_counted_as_set_aside():
    run = samples(1, 2, 3, 4, 9, user=Registers(2, {"x0": 5}))
    window = run.without(lambda s: s.ip == 4, "a reason").within(range(5), at_least=3)
    assert run.context.judged == set()
    assert_registers(window.filter(lambda s: s.ip < 3), x0=5)
    assert run.context.judged == {0, 1}
    assert run.context.set_aside(run) == {
        "selected, but not given to an assert_* function": 1,
        "a reason": 1,
        "not in the code that the check looks at": 1,
    }


HOLD = Hold(
    "syscall", range(0x20, 0x30), 64, 7, 7, {"sp": 0x900}, {"sp": 0x900, "function": [16, 64]}
)
IN_A_CALL, IN_AN_INTERRUPT = 2**63 + 1, 2**63 + 2


def held(odd_one, misc, ip):
    """Twenty right samples, with one in their middle that has other fields."""
    right = {"misc": misc, "ip": ip, "tid": 7, "user": Registers(2, {"pc": 0x20, "sp": 0x900})}
    found = (Sample(n, EVENT, time=n, **right | (odd_one if n == 9 else {})) for n in range(21))
    return Samples(found, Context(in_system_call=lambda address: address == IN_A_CALL))


@pytest.mark.parametrize(
    ("odd_one", "is_kept"),
    [
        ({"user": Registers(2, {"pc": 0x24, "sp": 0x900})}, True),
        ({"user": Registers(2, {"pc": 0x20, "sp": 0})}, True),
        ({"user": Registers(2, {"pc": IN_A_CALL, "sp": IN_A_CALL})}, True),
        ({"user": Registers(0, {})}, True),
        ({"misc": 2}, True),
        ({"user": Registers(2, {"pc": 0x99, "sp": 0x900}), "ip": IN_AN_INTERRUPT}, True),
        # An interrupt can enter the kernel from anywhere in the window.
        ({"user": Registers(2, {"pc": 0x24, "sp": 0x900}), "ip": IN_AN_INTERRUPT}, False),
        # Another system call.
        ({"user": Registers(2, {"pc": 0x99, "sp": 0x700})}, False),
    ],
)
def test_a_wrong_value_does_not_hide_a_sample_in_a_system_call(odd_one, is_kept):
    assert len(HOLD.kernel_samples(held(odd_one, 1, IN_A_CALL), "pc")) == 20 + is_kept


@pytest.mark.parametrize(
    ("odd_one", "problem"),
    [({"ip": 0x99}, "its IP is not in 0x10..0x40"), ({"tid": 8}, "its thread is 8, not 7")],
)
def test_a_wrong_value_does_not_hide_a_sample_in_a_window(odd_one, problem):
    assert len(HOLD.samples(held({"ip": 0x14}, 2, 0x20))) == 20
    with pytest.raises(AssertionError, match=problem):
        HOLD.samples(held(odd_one, 2, 0x20))


@pytest.mark.parametrize(
    ("expected", "problem"),
    [
        ([1], "entry 1: expected its end, got 0x2"),
        ([1, 2, 3], "entry 2: expected 0x3, got its end"),
    ],
)
def test_a_chain_must_be_whole_and_no_longer(expected, problem):
    with pytest.raises(Mismatch, match=problem):
        assert_chains(samples(1, callchain=(CONTEXT_USER, 1, 2)), lambda sample: expected)


def test_register_numbers_come_from_the_header():
    header = """enum perf_event_x86_regs { PERF_REG_X86_AX, /* a, b */ PERF_REG_X86_BX,
        PERF_REG_X86_32_MAX = PERF_REG_X86_BX + 1, PERF_REG_X86_SSP = 40, PERF_REG_X86_R8 };"""
    bits = load_register_table("x86").bits_in_header(header)
    assert bits == {"ax": 0, "bx": 1, "ssp": 40, "r8": 41}
