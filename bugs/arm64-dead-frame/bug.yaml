# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: On arm64, a tracepoint's callchain can start in a dead frame
severity: medium
trigger: A user who may sample the kernel
kernels: {}
seen: [7.3.8, 6.18.15]
targets: [arm64]
upstream:
  status: unreported
  links: []
effect: |
  With `CONFIG_CC_OPTIMIZE_FOR_SIZE`, the tracepoints of the scheduler, timers and others have no
  callers in their callchains. With `power:cpu_idle`, the kernel also warns in `arch_stack_walk()`:

  ```sh
  perfproof run arm64 -- perf record -o perf.data -a -g -e power:cpu_idle sleep 1
  ```
cause: |
  `perf_fetch_caller_regs()` is only `inline`, and at `-Os` GCC 12 keeps it a function in eight
  files. It then saves the address of its own frame, which the next call overwrites. The unwinder
  takes two saved registers for a frame record, and warns if both are 0.
symptoms:
  - checks: [test_kernel_callchain_of_a_scheduler_tracepoint]
    message: "kernel callchain does not lead to execve(), and starts in perf_trace_sched_process_exec"
  - checks: [perf timechart tests]
    message: "kernel fault: WARNING: arch/arm64/kernel/stacktrace.c:{} at arch_stack_walk+{}/{}"
    needs: "'CONFIG_CC_OPTIMIZE_FOR_SIZE' in features"
    example: "kernel fault: WARNING: arch/arm64/kernel/stacktrace.c:211 at arch_stack_walk+0x1f4/0x2dc"
    sometimes: true
  - checks: [test_a_tracepoint_for_a_sleeping_task_is_sampled]
    message: "kernel fault: WARNING: arch/arm64/kernel/stacktrace.c:{} at arch_stack_walk+{}/{}"
    example: "kernel fault: WARNING: arch/arm64/kernel/stacktrace.c:211 at arch_stack_walk+0x174/0x270"
    sometimes: true
  - checks: [explore]
    message: "kernel fault: WARNING: {:text} arch_stack_walk+{}/{}"
    needs: >-
      any('CALLCHAIN' in event.fields or scenario.does(['bpf_get_stack', 'bpf_get_stackid'],
      [event]) for event in scenario.events if event.counts.kind in ('tracepoint', 'software'))
    example: "kernel fault: WARNING: arch/arm64/kernel/stacktrace.c:211 at arch_stack_walk+0x1f4/0x2dc"
    sometimes: true
