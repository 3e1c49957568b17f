# SPDX-License-Identifier: GPL-2.0-only
"""What an event can count."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from errno import EADDRNOTAVAIL, EFAULT, EILSEQ, EINVAL, EISDIR, ENOENT, ENOSPC, EOPNOTSUPP, EPERM
from typing import Any, Literal

from harness.explore.abi.feature import Feature
from harness.samples.model import SampleType

# As in images/explore/shared.h.
WATCHED = 0x30000000
PROBED_FUNCTION = "si_meminfo"


class Aim(IntEnum):
    """What the guest fills in. As in images/explore/shared.h."""

    AS_IT_IS, TRACEPOINT, KPROBE, UPROBE, UPROBE_AT_NOP, UPROBE_AT_STEP = range(6)
    BAD_UPROBE, INSTRUCTION, PMU, KIND_OF_CORE = range(6, 10)


Kind = Literal[
    "counter", "clock", "software", "tracepoint", "kprobe", "uprobe", "breakpoint", "unit"
]
# What the CPU's log or the scenario holds, against which a count is held.
Measure = Literal[
    "instructions",
    "branches",
    "time",
    "faults",
    "switches",
    "migrations",
    "system calls",
    "steps",
    "nothing",
    "unknown",
]


@dataclass(frozen=True, kw_only=True)
class Source(Feature):
    kind: Kind
    attr: Mapping[str, int] = field(default_factory=dict)
    # By name, other values for some of those fields.
    variants: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    aim: Aim = Aim.AS_IT_IS
    # The tracepoint, the PMU, the kernel's function, or a uprobe's file if that is not the program.
    target: str = ""
    measure: Measure = "unknown"
    # The actions that make it count. For the measure "steps", no other does.
    actions: tuple[str, ...] = ()
    # A usual one.
    period: int = 1
    # It is a probe on the way back from its function.
    is_at_a_return: bool = False
    # One hit can add more than 1.
    is_weighted: bool = False
    # It also counts for the task that it is about, whichever task runs.
    is_directed: bool = False
    # Not every counter of a PMU can count it.
    is_choosy: bool = False
    # The kernel may not know it.
    may_be_refused: bool = False
    # It is mostly opened on a CPU.
    is_for_cpus: bool = False
    # Why it must be refused.
    flaw: str = ""
    # Those for its flaw, or those that it may get beside a driver's.
    errors: tuple[int, ...] = ()

    @property
    def is_traced(self) -> bool:
        return self.kind in ("tracepoint", "kprobe", "uprobe")

    @property
    def is_in_the_kernel(self) -> bool:
        return self.kind in ("tracepoint", "kprobe") or self.measure in ("switches", "migrations")


_BUSY = ("hold", "walk", "walk", "call_the_kernel")


def _counter(config: int, measure: Measure = "unknown", **more: Any) -> Source:
    attr = {"type": 0, "config": config, **more.pop("attr", {})}
    usual: dict[str, Any] = {
        "cpu": "exact-counts",
        "period": 10_000,
        "share": 0.3,
        "actions": _BUSY,
    }
    is_choosy = "header" not in more or more.get("may_be_refused", False)
    return Source(kind="counter", attr=attr, measure=measure, is_choosy=is_choosy, **usual | more)


def _branches(**more: Any) -> Source:
    """Older arm64 kernels take this to mean PC_WRITE_RETIRED, which our CPUs lack."""
    return _counter(4, "branches", period=4000, on_arm64_since="6.4", **more)


def _rare_counter(config: int, header: str, **more: Any) -> Source:
    return _counter(config, header=header, share=0.1, may_be_refused=True, **more)


def _software(number: int, name: str, measure: Measure, *actions: str, **more: Any) -> Source:
    kind: Kind = "clock" if measure == "time" else "software"
    attr, header = {"type": 1, "config": number}, f"PERF_TYPE_SOFTWARE PERF_COUNT_SW_{name}"
    return Source(kind=kind, attr=attr, header=header, measure=measure, actions=actions, **more)


def _tracepoint(target: str, measure: Measure, *actions: str, **more: Any) -> Source:
    usual: dict[str, Any] = {
        "share": 0.35,
        "config": "EVENT_TRACING",
        "header": "PERF_TYPE_TRACEPOINT",
    }
    return Source(
        kind="tracepoint",
        attr={"type": 2},
        aim=Aim.TRACEPOINT,
        target=target,
        measure=measure,
        actions=actions,
        **usual | more,
    )


def _probe(aim: Aim, config: int = 0, share: float = 0.3) -> Source:
    is_the_kernels = aim == Aim.KPROBE
    return Source(
        kind="kprobe" if is_the_kernels else "uprobe",
        attr={"config": config},
        aim=aim,
        target=PROBED_FUNCTION * is_the_kernels,
        measure="steps",
        is_at_a_return=bool(config & _RETURN),
        actions=("call_probed_kernel" if is_the_kernels else "call_probed",),
        config="KPROBE_EVENTS" if is_the_kernels else "UPROBE_EVENTS",
        header="kprobe_func" if is_the_kernels else "uprobe_path probe_offset",
        share=share,
    )


def _with(source: Source, **attr: int) -> Source:
    return replace(source, attr={**source.attr, **attr})


def _flawed(source: Source, flaw: str, *errors: int, **more: Any) -> Source:
    return replace(source, flaw=flaw, errors=errors or (EINVAL,), share=0.04, **more)


def _bad_breakpoint(flaw: str, arch: str = "", **attr: int) -> Source:
    return _flawed(_with(_breakpoint(2, share=0), **attr), flaw, EINVAL, ENOSPC, arch=arch)


def _configs(numbers: Iterable[int], name: str = "config") -> dict[str, dict[str, int]]:
    return {f"{name}={number:#x}": {name: number} for number in numbers}


def _bytes(*places: tuple[int, int]) -> dict[str, dict[str, int]]:
    """Of the watched word and the next, each as an offset and a length."""
    return {f"{n} at {at}": {"config1": WATCHED + at, "config2": n} for at, n in places}


def _unknown(what: str, kind: int, config: int, *others: int) -> Source:
    source = Source(kind="software", attr={"type": kind, "config": config}, measure="nothing")
    errors = EINVAL, ENOENT, EOPNOTSUPP
    return _flawed(source, f"there is no such {what}", *errors, variants=_configs(others))


def _at_each_instruction(arch: str, spacing: int, count: int) -> Source:
    """As images/explore/work.h has them. The kernel emulates some, and mends what others do."""
    probe, offsets = _probe(Aim.UPROBE_AT_STEP), range(2 * spacing, (count + 1) * spacing, spacing)
    variants = _configs(offsets, "config2")
    return replace(_with(probe, config2=spacing), variants=variants, arch=arch, share=0.8)


def _in_tracefs(probe: Source, name: str) -> Source:
    """The guest has defined it, in its 64-bit program."""
    return replace(probe, attr={"type": 2}, aim=Aim.TRACEPOINT, target=f"perfproof/{name}")


def _breakpoint(access: int, *actions: str, share: float, aim: Aim = Aim.AS_IT_IS) -> Source:
    return Source(
        kind="breakpoint",
        attr={"type": 5, "bp_type": access, "config1": WATCHED, "config2": 4},
        aim=aim,
        measure="steps",
        actions=actions,
        config="HAVE_HW_BREAKPOINT",
        header="PERF_TYPE_BREAKPOINT bp_type bp_addr bp_len",
        share=share,
    )


_HW = "PERF_COUNT_HW_"
# The guest adds its semaphore's offset, less 1.
_RETURN, _SEMAPHORE, _ODD_SEMAPHORE = 1, 1 << 32, 2 << 32
# Bits of config1 on arm64.
_LONG, READABLE = 1, 2
# Events for which a driver has code of its own: fixed counters, metrics, loads and stores, further
# registers, and pairs of counters. Then the bits for edges, any thread, and a threshold.
_X86_EVENTS = (
    *(0x3C, 0xC4, 0xC5, 0x76, 0x03, 0x100, 0x300, 0x400, 0x500, 0x700, 0x1B00, 0x8000),
    *(0x1C0, 0x1CD, 0x2CD, 0x5D0, 0x6D0, 0x81D0, 0x82D0, 0x8203, 0x1B7, 0x12A, 0x1C6),
)
_X86_MODIFIERS = (1 << 18, 1 << 21, 1 << 23 | 1 << 24, 1 << 32, 3 << 32)
_X86_RAW = (*_X86_EVENTS, *(0xC4 | bits for bits in _X86_MODIFIERS))
# These take a further register, for which two events with other values compete.
_X86_EXTRAS = {
    f"config={config:#x},config1={bits:#x}": {"config": config, "config1": bits}
    for config in (0x1B7, 0x1BB, 0x1CD, 0x1C6)
    for bits in (0x11, 0x10001, 1 << 63)
}
_ARM_RAW = {
    f"config={config:#x},config1={bits}": {"config": config, "config1": bits}
    for config in (0x00, 0x08, 0x11, 0x21, 0x23, 0x4004, 0xFFFF)
    for bits in range(4)
    # That is long-cycles.
    if not (config == 0x11 and bits & _LONG)
}
_CACHES = (cache | op << 8 | miss << 16 for cache in range(7) for op in range(3) for miss in (0, 1))
_DUMMY = _software(9, "DUMMY", "nothing", "fork", "exec", "rename_task", "map_memory")
_STORES = ("store_to_watched", "let_the_kernel_store")
_A_UPROBE = replace(_probe(Aim.UPROBE), measure="nothing", actions=())

# The kernel finds that out only when it meets a process that has the file mapped.
_BAD_UPROBE = replace(
    _probe(Aim.BAD_UPROBE, share=0.1), measure="nothing", actions=(), may_be_refused=True
)

SOURCES: dict[str, Source] = {
    "cycles": _counter(
        0, "instructions", header=f"PERF_TYPE_HARDWARE {_HW}CPU_CYCLES", cpu="pmu", share=4
    ),
    "instructions": _counter(1, "instructions", header=f"{_HW}INSTRUCTIONS", share=3),
    "branches": _branches(header=f"{_HW}BRANCH_INSTRUCTIONS", share=2),
    "raw-instructions": _counter(
        0xC0, "instructions", attr={"type": 4}, header="PERF_TYPE_RAW", arch="x86"
    ),
    "long-instructions": _counter(1, "instructions", attr={"config1": _LONG}, arch="arm64"),
    "x86-raw": _counter(
        0xC4,
        attr={"type": 4},
        variants=_configs(_X86_RAW) | _X86_EXTRAS,
        arch="x86",
        may_be_refused=True,
        share=1,
    ),
    "arm64-raw": _counter(
        0x08,
        attr={"type": 4},
        variants=_ARM_RAW,
        arch="arm64",
        cpu="pmu",
        may_be_refused=True,
        share=1,
    ),
    # The second of these is chained, and QEMU has no CHAIN event without exact counts.
    "long-cycles": _counter(0, "instructions", attr={"config1": _LONG}, arch="arm64"),
    "long-branches": _branches(attr={"config1": _LONG}, arch="arm64"),
    "readable-instructions": _counter(
        1, "instructions", attr={"config1": READABLE}, arch="arm64", share=0.5
    ),
    "readable-cycles": _counter(
        0, "instructions", attr={"config1": READABLE}, arch="arm64", cpu="pmu", share=0.8
    ),
    "branch-misses": _rare_counter(5, f"{_HW}BRANCH_MISSES", period=1000),
    "ref-cycles": _rare_counter(9, f"{_HW}REF_CPU_CYCLES"),
    "bus-cycles": _rare_counter(6, f"{_HW}BUS_CYCLES"),
    "cache-misses": _rare_counter(3, f"{_HW}CACHE_MISSES"),
    "l1d-read-misses": _rare_counter(
        1 << 16,
        f"PERF_TYPE_HW_CACHE {_HW}CACHE_L1D {_HW}CACHE_OP_READ {_HW}CACHE_RESULT_MISS",
        attr={"type": 3},
        variants=_configs(_CACHES),
    ),
    "cpu-clock": _software(0, "CPU_CLOCK", "time", *_BUSY, "sleep_for", period=200_000, share=3),
    "task-clock": _software(1, "TASK_CLOCK", "time", *_BUSY, period=200_000, share=3),
    "page-faults": _software(2, "PAGE_FAULTS", "faults", "touch_new_pages", period=3, share=2),
    "context-switches": _software(3, "CONTEXT_SWITCHES", "switches", "nap", "take_turns"),
    "cpu-migrations": _software(4, "CPU_MIGRATIONS", "migrations", "move_to", share=0.4),
    "minor-faults": _software(5, "PAGE_FAULTS_MIN", "faults", "touch_new_pages", share=0.5),
    "major-faults": _software(6, "PAGE_FAULTS_MAJ", "nothing", share=0.1),
    "alignment-faults": _software(7, "ALIGNMENT_FAULTS", "nothing", share=0.05),
    "emulation-faults": _software(8, "EMULATION_FAULTS", "nothing", share=0.05),
    "dummy": _DUMMY,
    "bpf-output": _software(10, "BPF_OUTPUT", "nothing", config="BPF_EVENTS", share=0.3),
    "cgroup-switches": _software(
        11, "CGROUP_SWITCHES", "unknown", "enter_cgroup", config="CGROUP_PERF", share=0.2
    ),
    "sys_enter": _tracepoint(
        "raw_syscalls/sys_enter", "system calls", "call_the_kernel", period=3, share=0.8
    ),
    "sched_switch": _tracepoint("sched/sched_switch", "switches", "nap", "take_turns"),
    "sched_waking": _tracepoint("sched/sched_waking", "unknown", "nap", is_directed=True),
    "sched_stat_runtime": _tracepoint(
        "sched/sched_stat_runtime",
        "unknown",
        "nap",
        "hold",
        period=100_000,
        is_weighted=True,
        is_directed=True,
    ),
    "sched_process_fork": _tracepoint("sched/sched_process_fork", "steps", "fork", "thread"),
    "sched_process_exit": _tracepoint("sched/sched_process_exit", "unknown", "exit", share=0.2),
    "task_rename": _tracepoint("task/task_rename", "steps", "rename_task", "exec"),
    "kfree": _tracepoint("kmem/kfree", "unknown", "fork", "exit", period=9),
    "hrtimer_start": _tracepoint("timer/hrtimer_start", "unknown", "nap", period=3, share=0.2),
    "cpu_idle": _tracepoint("power/cpu_idle", "unknown", "nap", period=3, share=0.1),
    "nmi_handler": _tracepoint("nmi/nmi_handler", "unknown", "hold", arch="x86", share=0.2),
    # The PMU's own driver comes by it, in its NMI too.
    "write_msr": _tracepoint(
        "msr/write_msr", "unknown", "hold", "nap", arch="x86", period=9, share=0.2
    ),
    "sys_exit": _tracepoint(
        "raw_syscalls/sys_exit", "unknown", "fork", "exec", period=3, share=0.1
    ),
    "signal_deliver": _tracepoint("signal/signal_deliver", "unknown", "raise_signals", share=0.1),
    "cpuhp_enter": _tracepoint("cpuhp/cpuhp_enter", "unknown", "set_knob", period=3, share=0.05),
    "local_timer": _tracepoint(
        "irq_vectors/local_timer_entry", "unknown", "linger", arch="x86", share=0.1
    ),
    # Its samples would wake a reader by more such work, and so the kernel takes none.
    "irq_work_exit": _tracepoint(
        "irq_vectors/irq_work_exit", "unknown", "hold", arch="x86", errors=(EPERM,), share=0.1
    ),
    "kprobe": _probe(Aim.KPROBE, share=0.5),
    "kretprobe": _probe(Aim.KPROBE, _RETURN),
    "uprobe": _probe(Aim.UPROBE, share=0.6),
    "uretprobe": _probe(Aim.UPROBE, _RETURN, share=0.5),
    "uprobe-at-nop": _probe(Aim.UPROBE_AT_NOP),
    # Older kernels refuse its segment prefix.
    "uprobe-at-long-nop": replace(
        _with(_probe(Aim.UPROBE_AT_NOP, share=0.6), config2=5), arch="x86", since="7.3"
    ),
    "uprobe-stepped": _probe(Aim.UPROBE_AT_STEP),
    "uprobe-in-x86-code": _at_each_instruction("x86", 24, 11),
    "uprobe-in-arm64-code": _at_each_instruction("arm64", 8, 15),
    "uprobe-at-a-literal": replace(
        _with(_BAD_UPROBE, config2=16 * 8),
        aim=Aim.UPROBE_AT_STEP,
        measure="unknown",
        actions=("call_probed",),
        arch="arm64",
    ),
    "uprobe-with-semaphore": _probe(Aim.UPROBE_AT_NOP, _SEMAPHORE, share=0.2),
    "bad-uprobe": _BAD_UPROBE,
    "tracefs-kprobe": _in_tracefs(_probe(Aim.KPROBE), "kprobe"),
    "tracefs-uprobe": _in_tracefs(_probe(Aim.UPROBE), "uprobe"),
    "tracefs-uretprobe": _in_tracefs(_probe(Aim.UPROBE, _RETURN, 0.2), "uretprobe"),
    "tracefs-bad-uprobe": _in_tracefs(_BAD_UPROBE, "bad_uprobe"),
    "watchpoint": _breakpoint(2, *_STORES, share=1.5),
    "byte-watchpoint": replace(
        _with(_breakpoint(2, *_STORES, share=0.4), config2=1),
        variants=_bytes((1, 1), (2, 1), (3, 1), (0, 2), (2, 2)),
    ),
    # A 32-bit task can have only some of these.
    "odd-watchpoint": replace(
        _with(_breakpoint(2, *_STORES, share=0.3), config1=WATCHED + 1, config2=2),
        variants=_bytes((0, 3), (1, 3), (2, 4), (3, 5), (1, 7)),
        arch="arm64",
    ),
    "load-watchpoint": replace(_breakpoint(1, "load_from_watched", share=0.3), arch="arm64"),
    "long-watchpoint": _with(_breakpoint(2, *_STORES, share=0.15), config2=8),
    "nearby-watchpoint": replace(
        _with(_breakpoint(2, share=0.3), config1=WATCHED + 4),
        variants=_bytes((4, 1), (5, 1), (6, 1), (7, 1), (4, 2), (6, 2), (8, 8)),
    ),
    "access-watchpoint": _breakpoint(
        3, "store_to_watched", "load_from_watched", "let_the_kernel_store", share=0.5
    ),
    # Nothing is at its address. arm64 allows it only for a CPU.
    "kernel-watchpoint": replace(
        _breakpoint(2, share=0.7),
        attr={"type": 5, "bp_type": 2, "config1": 0xFFFF_FFFF_0000_1000, "config2": 4},
        may_be_refused=True,
        is_for_cpus=True,
        errors=(EPERM,),
    ),
    "breakpoint": _breakpoint(4, "call_probed", share=0.5, aim=Aim.INSTRUCTION),
    "empty-watchpoint": _bad_breakpoint("it watches no access", bp_type=0),
    "short-watchpoint": _bad_breakpoint("it watches no byte", config2=0),
    "split-watchpoint": _bad_breakpoint("it crosses two words", config1=WATCHED + 7),
    "mixed-breakpoint": _bad_breakpoint("it is for code and for data", bp_type=6),
    "wide-watchpoint": _bad_breakpoint("it watches too many bytes", config2=9),
    "unaligned-watchpoint": replace(
        _bad_breakpoint("it is not aligned", "x86", config1=WATCHED + 2),
        variants=_bytes((1, 2), (4, 8), (0, 3), (8, 16), (0, 24)),
    ),
    "short-breakpoint": _bad_breakpoint("x86 has one length for code", "x86", bp_type=4, config2=1),
    "wrapping-watchpoint": _bad_breakpoint("it passes the end of memory", config1=2**64 - 2),
    "read-watchpoint": _bad_breakpoint("x86 cannot watch reads alone", "x86", bp_type=1),
    "entry-watchpoint": _bad_breakpoint(
        "the CPU needs that memory to take a trap", "x86", config1=0xFFFF_FE00_0000_0000
    ),
    "bad-kprobe": _flawed(
        _probe(Aim.KPROBE), "there is no such function", ENOENT, EINVAL, target="no_such_one"
    ),
    "kprobe-of-no-name": _flawed(
        _with(_probe(Aim.KPROBE), config1=1 << 62), "its name is at no address", EFAULT
    ),
    "kretprobe-within": _flawed(
        _with(_probe(Aim.KPROBE, _RETURN), config2=64), "it is not at an entry", EINVAL, EILSEQ
    ),
    "forbidden-kprobe": _flawed(
        _probe(Aim.KPROBE), "a probe needs that function", target="get_kprobe"
    ),
    "ambiguous-kprobe": _flawed(
        _probe(Aim.KPROBE),
        "several functions have that name",
        EADDRNOTAVAIL,
        target="type_show",
        since="6.6",
    ),
    "uprobe-of-no-path": _flawed(_with(_A_UPROBE, config1=1), "its path is empty", target="/"),
    "uprobe-of-no-name": _flawed(
        _with(_A_UPROBE, config1=1 << 62), "its path is at no address", EFAULT
    ),
    "uprobe-with-odd-semaphore": _flawed(
        _probe(Aim.UPROBE_AT_NOP, _ODD_SEMAPHORE), "its semaphore is not aligned"
    ),
    "uprobe-of-no-file": _flawed(_A_UPROBE, "there is no such file", ENOENT, target="/none"),
    "uprobe-of-a-folder": _flawed(_A_UPROBE, "it is in no file", EINVAL, EISDIR, target="/"),
    "uprobe-beyond-its-file": _flawed(_with(_A_UPROBE, config2=1 << 30), "it is beyond its file"),
    "unaligned-uprobe": _flawed(_with(_A_UPROBE, config2=2), "it is not aligned", arch="arm64"),
    "unknown-type": _unknown("PMU", 0x7777, 0),
    "unknown-counter": _unknown("counter", 0, 10, 255, 2**32 - 1, 1 << 32, 2 << 32),
    "unknown-software": _unknown("software event", 1, 64, 1 << 32 | 2, 2**32 - 1, 2**64 - 1),
    "unknown-tracepoint": _unknown("tracepoint", 2, 0, 0xFFFF, 1 << 32 | 400),
    "unknown-cache": _unknown("cache event", 3, 7, 0xFF, 3 << 8, 0xFF << 8, 2 << 16, 0xFF << 16),
    "precise-without-period": _flawed(
        _counter(0, attr={"precise_ip": 1, "sample_period": 0}, arch="x86"),
        "only samples can be precise",
        *(EINVAL, ENOENT, EOPNOTSUPP),
    ),
    "vectors-of-a-dummy": _flawed(
        _with(_DUMMY, sample_type=SampleType.REGS_INTR, sample_regs_intr=3 << 32),
        "only a precise counter has those registers",
        *(EINVAL, EOPNOTSUPP),
        arch="x86",
    ),
    "chain": _flawed(
        _counter(0x1E, attr={"type": 4}, arch="arm64", cpu="pmu", since="6.2"),
        "it is only half of a pair",
    ),
    "huge-threshold": _flawed(
        _counter(1, attr={"config1": 0xFFF << 5}, arch="arm64", since="6.8"),
        "no emulated PMU has such a threshold",
    ),
}
