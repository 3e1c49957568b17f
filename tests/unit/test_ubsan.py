# SPDX-License-Identifier: GPL-2.0-only
"""The host half alone. tests/system/ubsan holds it against real guests and libubsan."""

import math
import struct

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from harness.build.sanitized import compile_file
from harness.core.errors import InputError
from harness.core.paths import PROJECT_DATA
from harness.core.process import capture
from harness.inputs.targets import load_abi, load_target, target_names
from harness.inputs.targets.packages import ensure_packages
from harness.ubsan.image import Image, Location
from harness.ubsan.kinds import kinds
from harness.ubsan.messages import MESSAGES
from harness.ubsan.reports import BadPacket, Decoder
from harness.ubsan.values import FLOAT, INTEGER, Type, Value
from harness.ubsan.wire import Letter, Mailbox, empty_page

INPUTS = PROJECT_DATA / "tests/system/inputs/ubsan"
LOADED_AT = 0x7000_0000_0000
OBJC_CAST = 15


def link(folder, *options):
    """A file with static data under known names. It is read, never run."""
    ensure_packages(["gcc", "libc6-dev"])
    compile_file(["gcc"], INPUTS / "constructed.c", ["-fno-sanitize=all"], folder / "data.o")
    loose = ["-nostdlib", "-Wl,-e,0,--unresolved-symbols=ignore-all"]
    capture(["gcc", *loose, *options, folder / "data.o", "-o", folder / "program"])
    native = (load_target(name).abi for name in target_names())
    return Image(folder / "program", next((a for a in native if a.is_native), load_abi("x86-64")))


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return link(tmp_path_factory.mktemp("image"), "-pie", "-Wl,--build-id")


def letter(image, *, data=None, kind=OBJC_CAST, fatal=0, values=bytes(40), pc=0, sender=None):
    address = LOADED_AT + (image.elf.address("cast") if data is None else data)
    packet = struct.pack("<QQ40sBB6x", pc, address, values, kind, fatal)
    return Letter(packet, LOADED_AT, sender or image.id, 0)


def test_the_table_has_25_kinds_and_each_has_a_message():
    assert list(kinds()) == list(range(25))
    assert [kind.name for kind in kinds().values()] == list(MESSAGES)
    assert sum(len(kind.handlers) for kind in kinds().values()) == 48


@given(st.floats(allow_nan=False))
@example(999999.5)
@example(0.00009999995)
@example(100000.0)
@example(5e-324)
@example(-0.0)
def test_doubles_print_as_in_c(number):
    raw = int.from_bytes(struct.pack("<d", number), "little")
    assert str(Value(Type(FLOAT, 64, True, "'double'"), raw)) == f"{number:g}"


@pytest.mark.parametrize(
    ("bits", "raw", "text"),
    [
        (16, 0x7BFF, "65504"),
        (32, int.from_bytes(struct.pack("<f", math.pi), "little"), "3.14159"),
        (80, 0xBFFF_C000_0000_0000_0000, "-1.5"),
        (80, 0xAAAA_7FFF_8000_0000_0000_0000, "inf"),
        (80, 1, "3.6452e-4951"),
        (128, 0xBFFF_8 << 108, "-1.5"),
        (128, 1, "6.47518e-4966"),
    ],
)
def test_other_floats(bits, raw, text):
    assert str(Value(Type(FLOAT, bits, True, ""), raw)) == text


def test_an_integer_reads_the_same_however_it_was_extended():
    short = Type(INTEGER, 16, True, "'short'")
    assert int(Value(short, 0xFFFE)) == int(Value(short, 0xFFFF_FFFF_FFFF_FFFE)) == -2


@pytest.mark.parametrize(
    ("location", "text"),
    [(("./a.c", 1, 2), "a.c:1:2"), (("a.c", 1, 0), "a.c:1"), (("", 0, 0), "<unknown>")],
)
def test_locations(location, text):
    assert str(Location(*location)) == text


def test_a_site_is_reported_once_whatever_its_pc_and_values(image):
    decoder = Decoder({image.id: image})
    assert decoder.decode(letter(image)).headline.startswith("made-up.m:1:2: runtime error: ")
    assert decoder.decode(letter(image, pc=LOADED_AT + 8, values=b"other")) is None
    assert decoder.decode(letter(image, fatal=1)).fatal


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        ({"kind": 25}, "there is no kind 25"),
        ({"fatal": 2}, "its last bytes are damaged"),
        ({"data": 1 << 40}, "program has nothing at 0x10000000000"),
        ({"data": -8}, "program has nothing at -0x8"),
        ({"sender": b"\xab" * 16}, "no known program has the build ID abab"),
        ({"kind": 7}, ""),
    ],
)
def test_a_packet_that_makes_no_sense_is_a_finding(image, damage, reason):
    finding = Decoder({image.id: image}).decode(letter(image, **damage))
    assert isinstance(finding, BadPacket)
    assert f"cannot be decoded: {reason}" in str(finding)


@given(st.integers(0, 25), st.integers(-64, 64), st.binary(min_size=40, max_size=40))
def test_no_packet_passes_in_silence(image, kind, offset, values):
    sent = letter(image, kind=kind, data=image.elf.address("cast") + offset, values=values)
    assert Decoder({image.id: image}).decode(sent).headline


def test_a_program_without_a_build_id_is_refused(tmp_path):
    with pytest.raises(InputError, match="--build-id"):
        link(tmp_path, "-pie", "-Wl,--build-id=none")


def test_ports_are_taken_in_order_and_given_back():
    page = bytearray(empty_page(1))
    mailbox = Mailbox(memoryview(page))

    def send(port, ticket):
        struct.pack_into("<I", page, 128 * port + 88, ticket)
        page[128 * port + 92] ^= 1
        struct.pack_into("<I", page, 128 * 31, max(mailbox.tickets, ticket + 1))

    send(port=5, ticket=0)
    send(port=2, ticket=1)
    assert [taken.ticket for taken in mailbox.take()] == [0, 1]
    assert (mailbox.take(), mailbox.newly_lost()) == ([], 0)
    send(port=5, ticket=4)
    assert [taken.ticket for taken in mailbox.take()] == [4]
    assert [mailbox.newly_lost(), mailbox.newly_lost()] == [2, 0]
