# SPDX-License-Identifier: GPL-2.0-only
"""Packets of Intel PT, written out from Intel's manual; and events on a hybrid CPU."""

import pytest

from harness.guest.event_names import on_each_kind_of_core
from harness.samples.records import BadRecord
from harness.samples.trace import PSB, from_first_psb, packets_in

KERNEL = 0xFFFF_8123_4567_89AB


@pytest.mark.parametrize(
    ("text", "packets"),
    [
        ("00 1a", [("PAD", 0), ("TNT", 1), ("TNT", 0), ("TNT", 1)]),
        ("71 ab89674523 81 2d 0100", [("PGE", KERNEL), ("TIP", KERNEL & ~0xFFFF | 1)]),
        (
            "dd 0807060504030201 4d 00000000",
            [("FUP", 0x0102030405060708), ("TIP", 0x01020304 << 32)],
        ),
        ("2d 3412 01 21 7856", [("TIP", 0x1234), ("PGD", None), ("PGD", 0x5678)]),
        ("fb 0f 03 02", [("CYC", 31), ("CYC", 1 | 1 << 5 | 1 << 12)]),
        (f"4d 00000001 {PSB.hex()} 2d 0100", [("TIP", 1 << 24), ("PSB", 0), ("TIP", 1)]),
    ],
)
def test_packets(text, packets):
    assert packets_in(bytes.fromhex(text)) == packets


@pytest.mark.parametrize("text", ["02 01", "ad 00", "2d 00", "02 82" + "00" * 14])
def test_a_malformed_trace_is_refused(text):
    with pytest.raises(BadRecord):
        packets_in(bytes.fromhex(text))


def test_a_last_packet_may_be_cut():
    assert packets_in(bytes.fromhex("06 2d 00"), may_be_cut=True) == [("TNT", 1)]


def test_a_payload_that_ends_like_a_psb_is_no_part_of_it():
    assert from_first_psb(b"\x2d" + PSB[:2] + PSB + b"\x06") == PSB + b"\x06"
    assert from_first_psb(PSB[:-1]) == b""


@pytest.mark.parametrize(
    ("text", "twins"),
    [
        ("cycles:u,cpu-clock", "cpu_core/cycles/u,cpu_atom/cycles/u,cpu-clock"),
        ("branches/period=5/p", "cpu_core/branches,period=5/p,cpu_atom/branches,period=5/p"),
        ("{cycles,faults}:S", "{cpu_core/cycles/,faults}:S,{cpu_atom/cycles/,faults}:S"),
        ("cpu_atom/cycles/", "cpu_atom/cycles/"),
    ],
)
def test_a_hardware_event_is_one_for_each_kind_of_core(text, twins):
    assert on_each_kind_of_core(text) == twins
