# SPDX-License-Identifier: GPL-2.0-only
"""One deed, and several events that ask for its record in different layouts."""

from mmap import MAP_PRIVATE, PROT_EXEC

import pytest

from harness import DUMMY, SWITCHES, SampleType, assert_records, assert_value

from .bpf import PERF_EVENT, Program
from .scenes import PR_SET_NAME, open_path

LAYOUTS = (
    SampleType.TID | SampleType.TIME | SampleType.ID | SampleType.CPU,
    0,
    SampleType.IDENTIFIER,
    SampleType.TID | SampleType.STREAM_ID,
)
CLONE_NEWUTS = 0x04000000


def rename(stage, actor):
    actor.do("prctl", PR_SET_NAME, "renamed")


def map_code(stage, actor):
    file = open_path(actor, stage.program)
    actor.do("mmap", 0, stage.page_size, PROT_EXEC, MAP_PRIVATE, file, 0)


def fork_and_exit(stage, actor):
    actor.fork()
    actor.exit()
    return 2


def unshare(stage, actor):
    stage.guest.require("UTS_NS")
    actor.do("unshare", CLONE_NEWUTS)


def make_cgroup(stage, actor):
    stage.cgroup("reported")


def load_program(stage, actor):
    stage.guest.require("BPF_JIT_DEFAULT_ON")
    Program(actor, PERF_EVENT)


def sleep(stage, actor):
    switches = stage.open(SWITCHES, actor)
    actor.do("nap", 2, 300)
    actor.settle()
    return 2 * max(3, switches.count())


# Each gives the number of its records, where that is not 1.
DEEDS = {
    "comm": rename,
    "mmap": map_code,
    "mmap2": map_code,
    "task_records": fork_and_exit,
    "namespaces": unshare,
    "cgroup": make_cgroup,
    "ksymbol": load_program,
    "bpf_event": load_program,
    "context_switch": sleep,
}


def own_fields(record):
    """Each event takes the time for itself."""
    return {k: v for k, v in vars(record).items() if not k.startswith("sample_") and k != "time"}


@pytest.mark.parametrize("bit", DEEDS)
def test_each_listener_gets_the_same_record(stage, bit):
    """Events with different sample ids get one and the same record, each ending in its own id."""
    actor = stage.observer if bit == "cgroup" else stage.actor()
    if actor is not stage.observer:
        actor.settle()
    fields = {bit: 1, "mmap": 1} if bit == "mmap2" else {bit: 1}
    events = [
        stage.open(DUMMY, actor, sample_type=layout, sample_id_all=bool(layout), **fields)
        for layout in LAYOUTS
    ]
    rings = [event.map() for event in events]
    number = DEEDS[bit](stage, actor) or 1
    first, *others = found = [ring.side_band() for ring in rings]
    assert_value("the number of records", len(first), number)
    for records in others:
        assert_value(
            "another event's records", [*map(own_fields, records)], [*map(own_fields, first)]
        )
    kinds = " ".join(record.kind for record in first)
    assert_records(found[0], kinds, sample_tid=actor.tid, sample_id=events[0].id)
    assert_records(found[2], kinds, sample_identifier=events[2].id)
    assert_records(found[3], kinds, sample_tid=actor.tid, sample_stream_id=events[3].id)
