# SPDX-License-Identifier: GPL-2.0-only
"""Records of changes to the kernel's own code, which only x86 writes."""

import pytest

from harness import DUMMY, SampleType, Stage, assert_records, assert_value

FUNCTION, BREAKPOINT = "find_task_by_vpid", b"\xcc"


@pytest.mark.needs(config="KPROBE_EVENTS")
def test_a_kprobes_change_to_the_code_is_reported(guest, abi):
    """A TEXT_POKE record has the probed address, the byte that was there, and the breakpoint."""
    stage, symbols = Stage(guest, abi), guest.kernel_symbols
    if guest.config.get("CONFIG_OPTPROBES") == "y":
        stage.set("/proc/sys/debug/kprobes-optimization", 0)
    with_id = {"sample_id_all": 1, "sample_type": SampleType.TID}
    *others, ring = (
        stage.open(DUMMY, stage.observer, text_poke=1, **fields).map()
        for fields in (with_id, {}, with_id, {})
    )
    stage.open(stage.probe("kprobe", FUNCTION), stage.observer).close()
    (function,) = symbols.matching(FUNCTION).values()
    records = [record for record in ring.side_band() if record.addr in function]
    assert_records(records, "TEXT_POKE " * 2)
    for other in others:
        changes = [(r.addr, r.old, r.new) for r in other.side_band() if r.addr in function]
        assert_value("another event's records", changes, [(r.addr, r.old, r.new) for r in records])
    placed, removed = records
    assert_value(
        "the change undone",
        [removed.addr, removed.old, removed.new],
        [placed.addr, placed.new, placed.old],
    )
    assert_value("the new bytes' length", len(placed.new), len(placed.old))
    # Where ftrace has left room for a call, the probe is one.
    assert_value(
        "the first new byte", placed.new[:1], BREAKPOINT if len(placed.new) == 1 else b"\xe8"
    )
