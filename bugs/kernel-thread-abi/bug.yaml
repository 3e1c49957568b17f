# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: x86 calls a kernel thread's registers 32-bit
severity: low
trigger: A user who may watch a whole CPU
kernels: {}
seen: [7.3.8]
targets: [x86-cet]
upstream:
  status: unreported
  links: []
effect: |
  A sample of a kernel thread, such as the idle task, has 64-bit interrupt registers under the ABI
  word `PERF_SAMPLE_REGS_ABI_32`. arm64 gives `PERF_SAMPLE_REGS_ABI_64`.
cause: |
  `perf_reg_abi()` in `arch/x86/kernel/perf_regs.c` asks whether the task's saved user registers
  are in 64-bit mode. A kernel thread has none.
symptoms:
  - checks: [test_a_kernel_threads_registers_are_64_bit]
    message: "intr ABI word: expected 2, got {got}"
    where: got == 1
    example: "intr ABI word: expected 2, got 1"
