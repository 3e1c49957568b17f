# SPDX-License-Identifier: GPL-2.0-only
"""What an event can count, as attributes."""

from dataclasses import dataclass

_HARDWARE, _SOFTWARE, TRACEPOINT, _RAW, _BREAKPOINT = 0, 1, 2, 4, 5
# The kinds of access for `breakpoint_at`.
READS, WRITES, EXECUTION = 1, 2, 4


@dataclass(frozen=True)
class Source:
    """What an event counts, for `Stage.open`."""

    # Those of perf_event_attr.
    fields: dict[str, int]
    # For PERF_EVENT_IOC_SET_FILTER.
    filter: str = ""
    # What config1 points to: a probe's function or file.
    text: str = ""


def hardware(config: int) -> Source:
    """In user mode only, unless `exclude_kernel=0` is given."""
    return Source({"type": _HARDWARE, "config": config, "exclude_kernel": 1})


def software(config: int) -> Source:
    return Source({"type": _SOFTWARE, "config": config})


def breakpoint_at(address: int, access: int, size: int) -> Source:
    """A hardware breakpoint or watchpoint, in user mode only."""
    fields = {"bp_type": access, "config1": address, "config2": size, "exclude_kernel": 1}
    return Source({"type": _BREAKPOINT, **fields})


# Hardware events for `Stage.open`, in user mode only unless `exclude_kernel=0` is given.
CYCLES, INSTRUCTIONS, BRANCHES = map(hardware, (0, 1, 4))
ARM_BR_RETIRED = Source({**BRANCHES.fields, "type": _RAW, "config": 0x21})
# Software events for `Stage.open`.
CPU_CLOCK, TASK_CLOCK, PAGE_FAULTS, SWITCHES, MIGRATIONS, MINOR_FAULTS, MAJOR_FAULTS = map(
    software, range(7)
)
# More software events. `DUMMY` counts nothing, and serves for side-band records.
DUMMY, BPF_OUTPUT, CGROUP_SWITCHES = map(software, (9, 10, 11))
