# SPDX-License-Identifier: GPL-2.0-only
"""Events as a perf_event_attr, for registers that the kernel's own perf tool may not know."""

import ctypes
import re

from harness.core.errors import InputError
from harness.samples.model import SampleType, Vectors
from harness.samples.simd import with_vectors
from harness.samples.uapi import Attr

# For `event_attr`: a whole class of x86's vector registers.
XMM, YMM, ZMM = Vectors(0xFFFF, 2), Vectors(0xFFFF, 4), Vectors(0xFFFFFFFF, 8)
# For `event_attr`: Linux 7.4's ABI, with general registers alone.
NO_VECTORS = Vectors()

# By type and config.
_EVENTS = {"cycles": (0, 0), "instructions": (0, 1), "cpu-clock": (1, 0), "task-clock": (1, 1)}
_FIELDS = SampleType.IP | SampleType.TID | SampleType.TIME | SampleType.CPU


def event_attr(
    event: str, period: int, *, user: int = 0, intr: int = 0, vectors: Vectors | None = None
) -> bytes:
    """What `perf record -e EVENT` would open. USER and INTR are masks of registers.

    VECTORS asks for Linux 7.4's ABI, and for those vectors in each set that has a mask.
    """
    name, _, modifiers = event.partition(":")
    if name not in _EVENTS or not re.fullmatch("[ukp]*", modifiers):
        raise InputError(f"with these registers, an event is one of {', '.join(_EVENTS)}[:ukp]")
    modes = set(modifiers) - {"p"} or {"u", "k"}
    wanted = _FIELDS | SampleType.REGS_USER * bool(user) | SampleType.REGS_INTR * bool(intr)
    attr = Attr(*(_EVENTS[name][0], ctypes.sizeof(Attr), _EVENTS[name][1], period, wanted))
    attr.disabled = attr.inherit = attr.enable_on_exec = 1
    attr.exclude_user, attr.exclude_kernel = "u" not in modes, "k" not in modes
    attr.precise_ip = modifiers.count("p")
    attr.sample_regs_user, attr.sample_regs_intr = user, intr
    if vectors is None:
        return bytes(attr)
    return with_vectors(bytes(attr), *(vectors if mask else NO_VECTORS for mask in (user, intr)))
