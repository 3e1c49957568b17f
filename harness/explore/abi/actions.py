# SPDX-License-Identifier: GPL-2.0-only
"""What a step can do. images/explore/steps.h has a function for each."""

import mmap
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from harness.explore.abi.feature import Feature
from harness.explore.abi.misuses import OF_A_RING, OF_AN_EVENT

# By name, with their parents. The tasks start outside all of them.
CGROUPS = {"top": "", "a": "top", "b": "a", "c": "top"}
GROUP = 1


@dataclass(frozen=True, kw_only=True)
class Knob(Feature):
    path: str
    values: tuple[int, ...]
    # These are out of its range.
    refused: tuple[int, ...] = ()


def _sysctl(name: str, *values: int, **more: Any) -> Knob:
    return Knob(path=f"/proc/sys/kernel/perf_{name}", values=values, **more)


_CPU_PMU = "/sys/bus/event_source/devices/cpu"
# The CPU that goes off line.
HOTPLUGGED = 1

KNOBS: dict[str, Knob] = {
    "online": Knob(
        path=f"/sys/devices/system/cpu/cpu{HOTPLUGGED}/online",
        values=(0, 0, 1),
        config="HOTPLUG_CPU",
        share=3,
    ),
    "paranoid": _sysctl("event_paranoid", -1, 0, 1, 2),
    "max_sample_rate": _sysctl(
        "event_max_sample_rate", 1, 250, 500, 1000, 100_000, refused=(0, -1), share=2
    ),
    "cpu_time_max_percent": _sysctl("cpu_time_max_percent", 0, 1, 25, 100, refused=(-1, 101)),
    "max_stack": _sysctl("event_max_stack", 0, 1, 8, 127, 500, refused=(-1, 640 * 1024 + 1)),
    "max_contexts": _sysctl(
        "event_max_contexts_per_stack", 0, 1, 8, 20, refused=(-1, 1001), share=0.5
    ),
    "mlock_kb": _sysctl("event_mlock_kb", 0, 8, 20, 516),
    "user_access": _sysctl("user_access", 0, 1, 1, refused=(2,), arch="arm64", cpu="pmu", share=2),
    "rdpmc": Knob(path=f"{_CPU_PMU}/rdpmc", values=(0, 1, 2), refused=(3,), arch="x86", cpu="pmu"),
    "mux_interval": Knob(
        path=f"{_CPU_PMU}/perf_event_mux_interval_ms",
        values=(1, 2, 50),
        refused=(0,),
        arch="x86",
        cpu="pmu",
    ),
}

FILTERS = {"all": "common_pid >= 0", "none": "common_pid < 0", "nonsense": "nonsense (("}


@dataclass(frozen=True, kw_only=True)
class Action(Feature):
    # Work changes nothing that the model keeps, and a look changes nothing at all.
    kind: Literal["work", "task", "machine", "event", "look", "program"]
    # It is done to an event, and for this to the process's mapping of it.
    takes_event: bool = False
    takes_mapping: bool = False
    # What a step's `other` names.
    other: Literal["", "new task", "task", "event", "cgroup"] = ""
    # A usual amount, around which one is drawn; or all that there are.
    usual: int = 0
    amounts: tuple[int, ...] = (0,)
    # The words for a step's `how`, and the text that each stands for.
    ways: Mapping[str, str] = field(default_factory=lambda: {"": ""})
    is_privileged: bool = False


def _named(*ways: str) -> dict[str, str]:
    return {way: way for way in ways}


def _work(usual: int, share: float = 0.5) -> Action:
    return Action(kind="work", usual=usual, share=share)


def _event(share: float, ioctl: str = "", **more: Any) -> Action:
    usual: dict[str, Any] = {"kind": "event", "header": f"PERF_EVENT_IOC_{ioctl}" if ioctl else ""}
    return Action(takes_event=True, share=share, **usual | more)


def _switch(share: float, ioctl: str) -> Action:
    header = f"PERF_EVENT_IOC_{ioctl} PERF_IOC_FLAG_GROUP"
    return _event(share, header=header, amounts=(0, 0, GROUP))


def _ring(share: float, **more: Any) -> Action:
    return _event(share, takes_mapping=True, **more)


def _program(share: float = 0.12, **more: Any) -> Action:
    usual: dict[str, Any] = {"kind": "program", "config": "BPF_EVENTS", "is_privileged": True}
    return _event(share, "SET_BPF", ways=_named("", "link"), **usual | more)


def _of_a_trace(**more: Any) -> Action:
    return _event(0.1, cpu="trace", is_modelled=False, **more)


def _of_the_module(*amounts: int) -> Action:
    needs: dict[str, Any] = {"cpu": "energy", "config": "MODULE_UNLOAD", "is_privileged": True}
    return Action(kind="machine", amounts=amounts, share=0.1, is_modelled=False, **needs)


# The guest puts the loop of `hold` in the place of each @.
_ADDRESS_FILTERS = {
    "hold": "filter @",
    "stop": "stop @",
    "kernel": "filter 0xffffffff81000000/0x100000",
    "two": "filter @,filter 0xffffffff81000000/0x100000",
    "three": "filter @ stop @ filter @",
    "none": "",
}
_PAGES = (0, 1, 1, 2, 3, 4, 8, 8, 8, 16, 16, 16)
# The flags of a helper that takes a stack. Their low byte is how many frames it skips.
USER_STACK, _REUSE, BUILD_IDS = 1 << 8, 1 << 10, 1 << 11
_STACKS = (0, USER_STACK, USER_STACK, 1, USER_STACK | 2, 125, USER_STACK | 255)
_READ, _EXECUTE = mmap.PROT_READ, mmap.PROT_READ | mmap.PROT_EXEC

ACTIONS: dict[str, Action] = {
    "hold": _work(40_000, 1.5),
    "walk": _work(60, 1.5),
    # The amount is a depth of calls.
    "dive": _work(50, 0.4),
    "call_the_kernel": _work(12),
    "touch_new_pages": _work(8),
    "store_to_watched": _work(5, 0.1),
    "load_from_watched": _work(5, 0.05),
    "let_the_kernel_store": _work(4, 0.05),
    "call_probed": _work(4, 0.1),
    "call_probed_kernel": _work(4, 0.05),
    "raise_signals": _work(3, 0.3),
    "take_turns": _work(5),
    "nap": _work(3, 0.8),
    "sleep_for": _work(5000, 0.8),
    # It keeps its CPU for so many microseconds, with few instructions.
    "linger": _work(9000, 0.4),
    # It sleeps until so many microseconds before the next tick.
    "await_tick": _work(250, 0.8),
    "signal_after": _work(200, 0.1),
    "join": Action(kind="work", share=0),
    # With the amount 1, the child shares the table of descriptors.
    "fork": Action(kind="task", other="new task", amounts=(0, 0, 1), share=2),
    "thread": Action(kind="task", other="new task", share=1.2),
    "fail_to_fork": Action(kind="task", share=0.25),
    # The amount is the new program's bits. A secure exec changes the task's credentials.
    "exec": Action(kind="task", amounts=(64, 64, 32), ways={"": "", "secure": "1"}, share=0.9),
    "exit": Action(kind="task", share=1.2),
    "kill": Action(kind="task", other="task", share=0.6),
    # It leaves a watchpoint in the other task, which the amount turns on or off.
    "debug_task": Action(kind="task", other="task", amounts=(0, 1), share=0.2, is_privileged=True),
    "move_to": Action(kind="task", share=2),
    "move_freely": Action(kind="task", share=0.2),
    # A task can keep CAP_PERFMON, until its next exec.
    "drop_privilege": Action(
        kind="task", ways=_named("", "perfmon"), share=0.1, is_privileged=True
    ),
    "rename_task": Action(kind="task", usual=30, share=0.4),
    "unshare_names": Action(kind="task", config="UTS_NS", share=0.1, is_privileged=True),
    "map_memory": Action(
        kind="task",
        amounts=(_READ, _EXECUTE),
        ways=_named("", "file", "private", "locked", "protected"),
        share=0.3,
    ),
    "enter_cgroup": Action(kind="task", other="cgroup", config="CGROUP_PERF", share=0.3),
    "enable_all": Action(kind="task", share=0.3),
    "disable_all": Action(kind="task", share=0.3),
    "read_pinned": Action(kind="look", share=0.1),
    "try_a_counter": Action(kind="look", cpu="pmu", share=0.15),
    "read_semaphore": Action(kind="look", config="UPROBE_EVENTS", share=0.03),
    # With events of its own, until the kernel refuses one.
    "fill_a_group": Action(kind="look", share=0.001, is_privileged=True),
    "make_cgroup": Action(kind="machine", config="CGROUP_PERF", share=0.05, is_privileged=True),
    "remove_cgroup": Action(
        kind="machine", other="cgroup", config="CGROUP_PERF", share=0.05, is_privileged=True
    ),
    "set_knob": Action(
        kind="machine",
        ways={name: knob.path for name, knob in KNOBS.items()},
        share=0.8,
        is_privileged=True,
    ),
    "open": _event(1.5, header="type config config1 config2"),
    "close_event": _event(1.2),
    "enable": _switch(1.2, "ENABLE"),
    "disable": _switch(1.2, "DISABLE"),
    "reset": _switch(0.5, "RESET"),
    "refresh": _event(0.6, "REFRESH", amounts=(1, 1, 2, 3, 5, 0)),
    "set_period": _event(0.7, "PERIOD"),
    # With no other event, it ends the redirection.
    "set_output": _event(0.4, "SET_OUTPUT", other="event"),
    "set_filter": _event(0.15, "SET_FILTER", ways=FILTERS),
    "pause_output": _event(0.3, "PAUSE_OUTPUT", amounts=(1, 1, 0)),
    # To the attributes of the other event.
    "modify": _event(0.15, "MODIFY_ATTRIBUTES", other="event", config="HAVE_HW_BREAKPOINT"),
    "get_id": _event(0.05, "ID", kind="look"),
    "unknown_ioctl": _event(0.02, kind="look"),
    "misuse": _event(0.3, kind="look", ways=_named(*OF_AN_EVENT)),
    "misuse_mapped": _ring(0.08, kind="look", ways=_named(*OF_A_RING)),
    "ask_for_signals": _event(0.25),
    # The amount is a timeout in milliseconds.
    "poll": _event(0.5, amounts=(0, 0, 2)),
    # The amount is the size of a buffer that is too small.
    "read_counts": _event(2.5, kind="look", amounts=(0,) * 20 + (4, 8, 16)),
    "map": _event(0.3, amounts=_PAGES),
    "map_read_only": _event(0.1, amounts=_PAGES),
    "map_private": _event(0.02, kind="look"),
    "map_aux": _ring(0.05),
    "unmap": _ring(0.5),
    "split": _ring(0.05),
    "remap": _ring(0.08),
    "drain": _ring(1),
    # With the amount 1, the task reads the counter too.
    "read_page": _ring(0.6, kind="look", amounts=(1,)),
    "bpf_drop_half": _program(),
    "bpf_drop_all": _program(0.05),
    "bpf_get_stack": _program(amounts=(*_STACKS, USER_STACK | BUILD_IDS)),
    "bpf_get_stackid": _program(
        amounts=(*_STACKS, _REUSE, USER_STACK | _REUSE, USER_STACK | BUILD_IDS)
    ),
    "bpf_read_value": _program(),
    "bpf_read_branches": _program(0.06),
    "bpf_branch_snapshot": _program(0.06),
    "bpf_get_cookie": _program(0.03),
    "bpf_read_other": _program(0.06, other="event"),
    "bpf_read_others_value": _program(0.08, other="event"),
    "bpf_output": _program(other="event"),
    # What a program has last read of the event.
    "read_bpf_value": _event(0.05, kind="look", config="BPF_EVENTS"),
    # What the helper of its own program has last returned.
    "read_bpf_result": _event(0.02, kind="look", config="BPF_EVENTS"),
    "read_fdinfo": _event(0.03, kind="look"),
    "close_link": _event(0.05, config="BPF_EVENTS"),
    "query_bpf": _event(0.05, "QUERY_BPF", kind="look", config="BPF_EVENTS"),
    "describe_to_bpf": _event(0.05, kind="look", config="BPF_EVENTS"),
    # The amount is the pages of its AUX ring.
    "map_trace": _of_a_trace(
        takes_mapping=True, amounts=(1, 2, 4, 16, 64), ways=_named("", "read-only")
    ),
    "drain_trace": _of_a_trace(takes_mapping=True),
    "unmap_trace": _of_a_trace(),
    "filter_trace": _of_a_trace(ways=_ADDRESS_FILTERS),
    # RAPL's. With the amount 1, its removal is forced.
    "load_module": _of_the_module(0),
    "remove_module": _of_the_module(1, 1, 0),
}
MODELLED = {name: action for name, action in ACTIONS.items() if action.is_modelled}
PROGRAMS = tuple(name for name, action in ACTIONS.items() if action.kind == "program")
DROPPING = ("bpf_drop_half", "bpf_drop_all")
# These keep their helper's result.
ANSWERING = ("bpf_get_stack", "bpf_get_stackid", "bpf_read_branches", "bpf_get_cookie")
# With a usual number of repeats.
REPEATABLE = {"open": 12, "map": 6, "fork": 3, "thread": 4, "move_to": 6, "enter_cgroup": 4}
REPEATABLE |= dict.fromkeys(("enable", "disable", "reset", "enable_all", "set_period"), 20)
REPEATABLE |= dict.fromkeys(("read_counts", "set_output", "pause_output", "refresh"), 20)
REPEATABLE |= {"fail_to_fork": 12, "rename_task": 20}
MAPPINGS = ("map", "map_read_only")
