# SPDX-License-Identifier: GPL-2.0-only
"""AArch64, with AArch32 tasks."""

from harness.arch._record import Architecture
from harness.checks.promises import Expectations, Promises
from harness.checks.truth import ANY, Rules
from harness.samples.moments import Kind, State


class Arm64Rules(Rules):
    # A traced system call has x7 or r12 say whether it is starting or ending.
    rewriters = Rules.rewriters + (
        r"|do_el0_(undef|sys|cp15|mops)|do_(undef|sys|cp15)instr|syscall_trace_(enter|exit)"
    )

    def registers(self, state: State) -> Expectations:
        values = super().registers(state)
        if state.bits == 64:
            return values
        held = {f"x{n}": values[f"x{n}"] for n in range(15)}
        return held | {
            "x15": values["pc"],
            "lr": held["x14"],
            "sp": held["x13"],
            "pc": values["pc"],
        }

    def saved_registers(self, entry: State) -> Expectations:
        # The result replaces the first argument at some point in the call.
        return self.registers(entry) | ({"x0": ANY} if entry.kind == Kind.SYSCALL else {})


ARCHITECTURE = Architecture(
    promises=Promises("pc", [*(f"x{n}" for n in range(30)), "lr", "sp", "pc"]),
    rules=Arm64Rules,
    system_call_code=r"(do_)?el0_svc\w*|invoke_syscall|__arm64_(compat_)?sys_\w+",
    system_call_path=(
        r"( invoke_syscall)?( el0_svc_common)? do_el0_svc el0_svc el0t_64_sync_handler el0t_64_sync"
    ),
    # The caller is still in LR, which no frame holds.
    finds_caller_at_entry=False,
    # Linux does not carry its step over a handler: see tools/perf/tests/tests.h.
    watchpoint_precedes_access=True,
    option="CONFIG_ARM64",
    drivers={
        "pmu": "HW_PERF_EVENTS",
        "branch-stack": "ARM64_BRBE",
        "pseudo-nmi": "ARM64_PSEUDO_NMI",
        "shadow-stack": "ARM64_GCS",
        "sve": "ARM64_SVE",
        "sme": "ARM64_SME",
        "pauth": "ARM64_PTR_AUTH",
    },
    options_since={
        # Until then HW_PERF_EVENTS alone built the driver.
        "CONFIG_ARM_PMUV3": (6, 4),
        # Until then it ruled out uprobes.
        "CONFIG_ARM64_GCS": (6, 18),
    },
    shadow_stack_selftests={"arm64/gcs": "*", "arm64/signal": "gcs_*"},
)
