# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: On arm64, a tracepoint's callchain can start in a dead frame
severity: medium
trigger: A user who may sample the kernel
kernels: {}
seen: [7.3.8]
targets: [arm64]
upstream:
  status: unreported
  links: []
effect: |
  With `CONFIG_CC_OPTIMIZE_FOR_SIZE`, recording `power:cpu_idle` with callchains makes the kernel
  warn in `arch_stack_walk()`:

  ```sh
  perfproof run arm64 -- perf record -o perf.data -a -g -e power:cpu_idle sleep 1
  ```
cause: |
  `perf_fetch_caller_regs()` is only `inline`, and at `-Os` GCC 12 keeps it a function in eight
  files. It then saves the address of its own frame, which the next call overwrites. The unwinder
  takes two saved registers for a frame record, and warns if both are 0. This is read from the
  disassembly; no fix has been tried.
symptoms:
  - checks: [perf timechart tests]
    message: >-
      kernel fault: WARNING: arch/arm64/kernel/stacktrace.c:{} at arch_stack_walk+{}/{}, CPU#{}:
      {:text}
    needs: "'CONFIG_CC_OPTIMIZE_FOR_SIZE' in features"
    example: >-
      kernel fault: WARNING: arch/arm64/kernel/stacktrace.c:211 at arch_stack_walk+0x1f4/0x2dc,
      CPU#1: swapper/1/0
    sometimes: true
