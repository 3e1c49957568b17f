# SPDX-License-Identifier: GPL-2.0-only
"""Where a 32-bit task's PC, LR and SP appear, for a 64-bit and for a real 32-bit perf."""

import pytest

from harness import ABI_32, PERF_NAMES_REGISTERS, assert_registers

pytestmark = pytest.mark.parametrize("spin", ["spin-arm32", "spin-thumb2"])

AS_32_BIT_PERF_ASKS = [f"x{n}" for n in range(16)]


def user_mode_windows(run):
    return [(hold, hold.samples(run.samples)) for hold in run.holds("phase", "signal")]


def test_compat_pc_is_copied_to_register_15(record_all, spin, event):
    """A 32-bit consumer finds a 32-bit task's PC at index 15, held against the sample's IP."""
    for _, samples in user_mode_windows(record_all(spin, event=event)):
        assert_registers(samples, x15=samples.ip, pc=samples.ip)


def test_compat_lr_is_copied_to_register_30(record_all, spin, event):
    """A 32-bit task's LR is at index 14, and also at 30, where a 64-bit consumer looks."""
    for hold, samples in user_mode_windows(record_all(spin, event=event)):
        assert_registers(samples, x14=hold.registers["x14"], lr=hold.registers["x14"])


def test_compat_sp_is_copied_to_register_31(record_all, spin, event):
    """A 32-bit task's SP is at index 13, and also at 31, where a 64-bit consumer looks."""
    for hold, samples in user_mode_windows(record_all(spin, event=event)):
        assert_registers(samples, x13=hold.registers["x13"], sp=hold.registers["x13"])


def test_compat_copies_hold_inside_a_system_call(record_all, spin, event):
    """A 32-bit task's PC, LR and SP are at indices 15, 30 and 31 during a system call too."""
    run = record_all(spin, event=event)
    (hold,) = run.holds("syscall")
    copies = {"x15": hold.code.start, "lr": hold.registers["x14"], "sp": hold.registers["x13"]}
    assert_registers(hold.kernel_samples(run.samples, "pc"), copies, source="user")


def record_with_32_bit_perf(guest, spin):
    masks = {"user_regs": AS_32_BIT_PERF_ASKS, "intr_regs": AS_32_BIT_PERF_ASKS}
    return guest.record(spin, perf="perf-arm32", event="cycles", **masks)


@pytest.mark.cpu(has=["pmu"])
@pytest.mark.needs(source=PERF_NAMES_REGISTERS)
def test_32_bit_perf_reads_r0_to_lr(guest, spin):
    """A real 32-bit perf reads the values that a 32-bit task holds in r0 to LR."""
    for hold, samples in user_mode_windows(record_with_32_bit_perf(guest, spin)):
        assert_registers(samples, hold.registers, abi=ABI_32)


@pytest.mark.cpu(has=["pmu"])
@pytest.mark.needs(source=PERF_NAMES_REGISTERS)
def test_32_bit_perf_reads_the_pc(guest, spin):
    """A real 32-bit perf reads a 32-bit task's PC, held against the sample's IP."""
    for _, samples in user_mode_windows(record_with_32_bit_perf(guest, spin)):
        assert_registers(samples, x15=samples.ip)
