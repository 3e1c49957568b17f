# SPDX-License-Identifier: GPL-2.0-only
"""The packets of Intel's Processor Trace, as far as the emulated CPUs write them."""

from collections.abc import Iterator
from typing import NamedTuple

from harness.samples.records import BadRecord

PSB = b"\x02\x82" * 8
# By their first bytes: the name, and the size of the payload.
_FIXED = {
    b"\x00": ("PAD", 0),
    b"\x19": ("TSC", 7),
    b"\x99": ("MODE", 1),
    b"\x02\x03": ("CBR", 2),
    b"\x02\x23": ("PSBEND", 0),
    b"\x02\x43": ("PIP", 6),
    b"\x02\x82": ("PSB", 14),
    b"\x02\x83": ("STOP", 0),
}
WITH_AN_IP = {0x01: "PGD", 0x0D: "TIP", 0x11: "PGE", 0x1D: "FUP"}
_IP_BYTES, _SIGNED = {0: 0, 1: 2, 2: 4, 3: 6, 4: 6, 6: 8}, 3


class Packet(NamedTuple):
    """One packet of a trace. A TNT of several branches is given as so many packets."""

    # As in Intel's manual, with PGE and PGD for TIP.PGE and TIP.PGD, and STOP for TraceStop.
    kind: str
    # A whole IP, or None if that is suppressed; for TNT, 1 if taken; or else the payload.
    value: int | None = 0


def packets_in(trace: bytes, *, may_be_cut: bool = False) -> list[Packet]:
    """TRACE starts with a packet. With MAY_BE_CUT, a last one in part is left out."""
    found: list[Packet] = []
    try:
        found.extend(_packets(iter(trace)))
    except _Cut:
        if not may_be_cut:
            raise BadRecord("the trace ends within a packet") from None
    return found


def from_first_psb(trace: bytes) -> bytes:
    """Where the start of a trace is overwritten, only a PSB shows where a packet begins."""
    start = trace.find(PSB)
    # The payload before it can end as it begins.
    while start >= 0 and trace.startswith(PSB, start + 2):
        start += 2
    return trace[start:] if start >= 0 else b""


class _Cut(Exception):
    pass


def _packets(rest: Iterator[int]) -> Iterator[Packet]:
    def take(size: int) -> int:
        if len(taken := bytes(byte for _, byte in zip(range(size), rest, strict=False))) < size:
            raise _Cut
        return int.from_bytes(taken, "little")

    last_ip = 0
    for first in rest:
        head = bytes([first, take(1)] if first == 2 else [first])
        if head in _FIXED:
            kind, size = _FIXED[head]
            value = take(size)
            if kind == "PSB" and head + value.to_bytes(size, "little") != PSB:
                raise BadRecord("the trace has a broken PSB")
            last_ip *= kind != "PSB"
            yield Packet(kind, value * (kind != "PSB"))
        elif first != 2 and not first & 1:
            yield from (Packet("TNT", int(bit)) for bit in f"{first:b}"[1:-1])
        elif first & 3 == 3:
            cycles, shift, goes_on = first >> 3, 5, first & 4
            while goes_on:
                byte = take(1)
                cycles, shift, goes_on = cycles | byte >> 1 << shift, shift + 7, byte & 1
            yield Packet("CYC", cycles)
        elif first & 0x1F in WITH_AN_IP and (form := first >> 5) in _IP_BYTES:
            bits = 8 * _IP_BYTES[form]
            low = take(bits // 8)
            high = -(low >> 47) % 2**16 if form == _SIGNED else last_ip >> bits
            last_ip = high << bits | low
            yield Packet(WITH_AN_IP[first & 0x1F], last_ip if bits else None)
        else:
            raise BadRecord(f"no packet of a trace starts with {head.hex(' ')}")
