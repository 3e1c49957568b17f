# SPDX-License-Identifier: GPL-2.0-only
"""Which names of perf_event.h the description covers, and why it sets the others aside."""

import re

from harness.explore.abi.actions import ACTIONS, KNOBS
from harness.explore.abi.attributes import (
    BRANCH_WORDS,
    FIELDS,
    FLAGS,
    IMPLIED_FIELDS,
    MISTAKES,
    OPEN_FLAGS,
    READ_FORMATS,
    TRAITS,
)
from harness.explore.abi.feature import Feature
from harness.explore.abi.units import EVERY_SOURCE

_TABLES: dict[str, dict[str, Feature]] = {
    "source": {**EVERY_SOURCE},
    "flag": {**FLAGS},
    "field": FIELDS | {name: feature for name, (_, feature) in IMPLIED_FIELDS.items()},
    "format": READ_FORMATS,
    "branches": {**BRANCH_WORDS},
    "open": OPEN_FLAGS,
    "trait": TRAITS,
    "mistake": {**MISTAKES},
    "action": {**ACTIONS},
    "knob": {**KNOBS},
}
# By a name such as "flag:inherit".
FEATURES = {
    f"{kind}:{name}": each for kind, table in _TABLES.items() for name, each in table.items()
}
# The kernel writes these of its own accord.
UNASKED_RECORDS = ("SAMPLE", "LOST", "LOST_SAMPLES", "THROTTLE", "UNTHROTTLE")

# What the model holds against records and against the mapped page.
_JUDGED = (
    "PERF_RECORD_MMAP2 PERF_RECORD_MISC_CPUMODE_MASK PERF_RECORD_MISC_KERNEL PERF_RECORD_MISC_USER"
    " PERF_RECORD_MISC_MMAP_DATA PERF_RECORD_MISC_COMM_EXEC PERF_RECORD_MISC_SWITCH_OUT"
    " PERF_RECORD_MISC_MMAP_BUILD_ID PERF_SAMPLE_REGS_ABI_NONE PERF_SAMPLE_REGS_ABI_32"
    " PERF_SAMPLE_REGS_ABI_64 PERF_CONTEXT_KERNEL PERF_CONTEXT_USER PERF_CONTEXT_USER_DEFERRED"
    " PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER PERF_BPF_EVENT_PROG_LOAD PERF_BR_COND PERF_BR_UNCOND"
    " PERF_BR_IND PERF_BR_CALL PERF_BR_IND_CALL PERF_BR_RET PERF_ATTR_SIZE_VER7"
    " PERF_MAX_STACK_DEPTH PERF_MAX_CONTEXTS_PER_STACK PERF_RECORD_MISC_SWITCH_OUT_PREEMPT"
)
# By reason, a pattern for whole names.
SET_ASIDE = {
    "it ends a list, or is a mask of other names": r"\w+_MAX(_SHIFT)?|\w+_(WEIGHT_TYPE|PLM_ALL)",
    "the kernel refuses any use of it": r"__reserved_[1-4]",
    "the emulated trace unit never has cause for it": (
        r"PERF_AUX_FLAG_(PARTIAL|COLLISION|\w+_FORMAT_\w+)|PERF_RECORD_AUX_OUTPUT_HW_ID"
    ),
    "no emulated CPU counts caches or stalls, so a few such events stand for all": (
        r"PERF_COUNT_HW_(CACHE_\w+|STALLED_CYCLES_\w+)"
    ),
    "no emulated CPU reports where data came from": r"PERF_MEM_\w+",
    "no emulated CPU has transactions": r"PERF_TXN_\w+|PERF_SAMPLE_BRANCH_(ABORT|IN|NO)_TX\w*",
    "no emulated PMU reads it": r"config[34]",
    "a guest has no hypervisor and no guests": (
        r"PERF_CONTEXT_(HV|GUEST\w*)|PERF_RECORD_MISC_(HYPERVISOR|GUEST_\w+|CPUMODE_UNKNOWN)"
    ),
    "only the perf tool writes it": (
        r"PERF_RECORD_MISC_(PROC_MAP_PARSE_TIMEOUT|FORK_EXEC|EXT_RESERVED)"
    ),
    "the CPU's log holds no vectors, so the suites check them": (
        r"sample_simd_\w+|PERF_SAMPLE_REGS_ABI_SIMD"
    ),
    "the CPU's log follows only the user's own branches, so the suites check it": r"PERF_BR_\w+",
    "the model does not predict this value, which the suites check": (
        r"PERF_RECORD_MISC_EXACT_IP|PERF_RECORD_KSYMBOL_TYPE_\w+"
        r"|PERF_BPF_EVENT_(UNKNOWN|PROG_UNLOAD)"
    ),
    "scenarios pass one size, and the suites try others": r"PERF_ATTR_SIZE_VER\d+",
    "a scenario names a kernel function, whose address differs between builds": r"kprobe_addr",
}


def covered_names() -> set[str]:
    records = {*UNASKED_RECORDS, *(kind for flag in FLAGS.values() for kind in flag.records)}
    return {
        *(name for feature in FEATURES.values() for name in feature.header.split()),
        *FLAGS.keys() - {"task_records"},
        *(f"PERF_SAMPLE_{name}" for name in _TABLES["field"]),
        *(f"PERF_RECORD_{kind}" for kind in records),
        *_JUDGED.split(),
    }


def why_set_aside(name: str) -> str | None:
    return next((why for why, names in SET_ASIDE.items() if re.fullmatch(names, name)), None)
