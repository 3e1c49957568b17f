# SPDX-License-Identifier: GPL-2.0-only
"""x86-64, with i386 tasks."""

import errno
from dataclasses import replace

from harness.arch._record import Architecture
from harness.checks.promises import ALL_ONES, NMI_IN_ENTRY_CODE, Expectations, Promises
from harness.checks.truth import ANY, SKIDDED, Rules, Truth
from harness.samples.holds import Hold
from harness.samples.model import Sample, is_kernel_address
from harness.samples.moments import Kind, Moment, State, is_tagged

_LEGACY = "ax bx cx dx si di bp sp ip flags cs ss"
_ONLY_64_BIT = [f"r{n}" for n in range(8, 16)]


class X86Promises(Promises):
    has_nmi = True
    # The kernel marks a precise IP in this reserved bit of FLAGS.
    EXACT = 1 << 3
    # An NMI cannot tell whether the entry code has saved these yet.
    UNSAVED_IN_NMI = ("bx", "r12", "r13", "r14", "r15")
    CS_64, KERNEL_SS = 0x33, 0x18

    def in_user_mode(self, hold: Hold, sample: Sample) -> Expectations:
        expected = super().in_user_mode(hold, sample)
        if sample.event.precise_ip:
            # A PEBS record has no segment registers. The kernel infers CS from the IP, and takes
            # SS from the interrupt, which may have come in the kernel.
            flags = hold.registers["flags"] | (self.EXACT if sample.event.precise_ip > 1 else 0)
            ss = {hold.registers["ss"], self.KERNEL_SS, 0}
            expected |= {"flags": flags, "cs": self.CS_64, "ss": ss}
        return expected

    def in_system_call(self, hold: Hold, sample: Sample) -> Expectations:
        expected = super().in_system_call(hold, sample)
        # The entry code replaces the call's number, and the result replaces that.
        number = [hold.registers["ax"]] if hold.bits == 32 else []
        expected["ax"] = {*number, ALL_ONES + 1 - errno.ENOSYS, hold.facts["syscall_result"]}
        if sample.event.is_hardware:
            expected |= dict.fromkeys(self.UNSAVED_IN_NMI, ALL_ONES)
        return expected


class X86Rules(Rules):
    # On AMD a 32-bit task enters with SYSCALL too, which the CPU's log takes for a 64-bit one.
    rewriters = Rules.rewriters + (
        r"|exc_general_protection|emulate_vsyscall\w*|shstk_prctl|entry_SYSCALL_compat"
    )
    _KERNEL_CS = 0x10

    def truth(self, moment: Moment, sample: Sample) -> Truth:
        if moment.state.kind == Kind.PEBS:
            return self._precise(moment.state, sample)
        truth = super().truth(moment, sample)
        if truth.user and not truth.in_user and sample.event.is_hardware:
            truth.user |= dict.fromkeys(X86Promises.UNSAVED_IN_NMI, ALL_ONES)
            if any(truth.ip in code for code in self.entry_code):
                truth.user = truth.abi = None
                truth.reasons.append(NMI_IN_ENTRY_CODE)
        if is_tagged(sample.event, moment.state):
            return self._tagged(moment.state.eventing_ip, truth, sample)
        return truth

    def registers(self, state: State) -> Expectations:
        absent = ["ds", "es", "fs", "gs", *(_ONLY_64_BIT if state.bits == 32 else [])]
        return {
            name: value for name, value in super().registers(state).items() if name not in absent
        }

    def saved_registers(self, entry: State) -> Expectations:
        return self.registers(entry) | ({"ax": ANY} if entry.kind == Kind.SYSCALL else {})

    def _tagged(self, ip: int, at_interrupt: Truth, sample: Sample) -> Truth:
        """IBS keeps no registers. Older kernels put its IP among those of the interrupt."""
        in_user = not is_kernel_address(ip)
        if in_user != at_interrupt.in_user:
            return Truth(ip, in_user, None, reasons=["IBS interrupted at another privilege level"])
        sets = (sample.intr, sample.user if in_user else None)
        is_older = any(each and each.values.get("flags", 0) & X86Promises.EXACT for each in sets)
        if is_older and (intr := at_interrupt.intr):
            assert isinstance(intr["flags"], int)
            cs = X86Promises.CS_64 if in_user else self._KERNEL_CS
            intr |= {"ip": ip, "flags": intr["flags"] | X86Promises.EXACT, "cs": cs}
        return replace(at_interrupt, ip=ip)

    def _precise(self, state: State, sample: Sample) -> Truth:
        """A record has no segment registers. With `pp`, the IP is the counted instruction's."""
        values, exact = state.by_name(self.table), sample.event.precise_ip > 1
        ip = state.eventing_ip if exact else values["ip"]
        in_user = not is_kernel_address(ip)
        intr: Expectations = {
            **self.registers(state),
            "ip": ip,
            "flags": values["flags"] | (X86Promises.EXACT if exact else 0),
            "cs": X86Promises.CS_64 if in_user else self._KERNEL_CS,
            "ss": ANY,
        }
        if sample.event.exclude_kernel and not in_user:
            # The record of a system call's own instruction has the kernel's first.
            return Truth(sample.ip, in_user, None, reasons=[SKIDDED])
        if in_user != state.in_user:
            return Truth(ip, in_user, None, reasons=["the counted instruction changed privilege"])
        if in_user:
            return Truth(ip, in_user, intr, intr, state.abi)
        return Truth(
            ip, in_user, intr, reasons=["a PEBS record in the kernel has no user registers"]
        )


ARCHITECTURE = Architecture(
    promises=X86Promises("ip", [*_LEGACY.split(), *_ONLY_64_BIT]),
    rules=X86Rules,
    # The workloads' long system call is getrandom().
    system_call_code=(
        r"(x64|ia32)_sys_call|__(x64|ia32)_(compat_)?sys_\w+|get_random_bytes_user|chacha_permute"
    ),
    system_call_path=r"( x64_sys_call)? do_syscall_64 entry_SYSCALL_64\w*",
    finds_caller_at_entry=True,
    option="CONFIG_X86_64",
    drivers={"shadow-stack": "X86_USER_SHADOW_STACK"}
    | dict.fromkeys(("pmu", "hybrid", "trace", "topdown", "kinds-of-instruction"), "CPU_SUP_INTEL"),
    options_since={
        "CONFIG_X86_USER_SHADOW_STACK": (6, 6),
        # Older kernels act as if it were set.
        "CONFIG_PROC_MEM_ALWAYS_FORCE": (6, 12),
    },
    packed_image="arch/x86/boot/bzImage",
    optional_registers=("ssp",),
    records_with_optional_registers="architectural-pebs",
    has_precise_records=True,
    shadow_stack_selftests={"x86": "test_shadow_stack_64"},
)
