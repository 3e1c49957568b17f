# SPDX-License-Identifier: GPL-2.0-only
"""Linux 7.4's register ABI in the readers, with offsets taken from its description."""

import struct

import pytest

from harness import PerfData, read_perf_data
from harness.guest.raw_events import YMM, event_attr
from harness.samples.bulk import batches
from harness.samples.model import SampleType
from harness.samples.perfdata import MalformedData
from harness.samples.registers import load_register_table

X86 = load_register_table("x86")
AX_AND_SSP = 1 | 1 << 40
# The ABI word, AX, SSP, the four counts, two vectors and one predicate.
USER = [6, 0xA, 0x55, 2, 2, 1, 1, 1, 2, 3, 4, 0xFF]


@pytest.fixture
def recording(tmp_path, perf_file):
    def write(*samples):
        attr = bytearray(176)
        struct.pack_into("<II16xQ", attr, 0, 0, 176, SampleType.REGS_USER | SampleType.REGS_INTR)
        struct.pack_into("<Q8xQ", attr, 80, AX_AND_SSP, 1)
        struct.pack_into("<3H2x2I2Q", attr, 144, 1, 1, 2, 0, 0b100, 0, 0b1001)
        head = b"PERFILE2" + struct.pack("<QIHH", 16, 64, 0, 184) + attr
        records = (perf_file.record(9, *words) for words in samples)
        (tmp_path / "perf.data").write_bytes(head + b"".join(records))
        return tmp_path / "perf.data"

    return write


def test_the_block_follows_the_general_registers(recording):
    path = recording([*USER, 5, 0xB, 0, 2, 0, 1], [0, 0])
    _, (whole, empty) = read_perf_data(path, X86)
    vectors = {"xmm0": 2 << 64 | 1, "xmm3": 4 << 64 | 3, "k2": 0xFF}
    assert whole.user == (2, {"ax": 0xA, "ssp": 0x55, **vectors})
    assert (whole.intr, empty.user, empty.intr) == ((1, {"ax": 0xB}), (0, {}), (0, {}))
    (batch,) = batches(PerfData(path, X86))
    assert (list(batch.abi("intr")), batch.registers("user", [0])["ssp"][0]) == ([1, 0], 0x55)


@pytest.mark.parametrize(
    ("place", "word", "complaint"),
    [
        (0, 2, "unknown ABI word 0x2"),
        (0, 4, "unknown ABI word 0x4"),
        (3, 1, "other vectors than were asked for"),
        (4, 4, "other vectors than were asked for"),
    ],
)
def test_both_readers_refuse_a_block_that_is_not_the_one_asked_for(
    recording, place, word, complaint
):
    path = recording([*USER[:place], word, *USER[place + 1 :], 0])
    with pytest.raises(MalformedData, match=complaint):
        read_perf_data(path, X86)
    with pytest.raises(MalformedData, match=complaint):
        list(batches(PerfData(path, X86)))


def test_a_request_for_vectors_lands_at_the_abis_offsets():
    attr = event_attr("cycles:upp", 1000, user=1, vectors=YMM)
    assert len(attr) == struct.unpack_from("<I", attr, 4)[0] == 176
    assert struct.unpack_from("<3H2x2I2Q", attr, 144) == (1, 0, 4, 0, 0, 0, 0xFFFF)
