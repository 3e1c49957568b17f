# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A counter with `sigtrap` warns when it overflows in a task switch
severity: high
trigger: A user who may sample the kernel; or any user, if an interrupt skids so far
crosses_privilege: true
kernels: {from: "6.2"}
seen: [7.3.8, 6.12.117]
cpus: {has: [pmu]}
upstream:
  status: unreported
  links: []
effect: |
  An inherited counter with `sigtrap` overflows while the kernel switches between two of its tasks.
  The kernel warns in `task_work_add()`, and the signal is lost. It takes a PMU that interrupts with
  NMIs, and has been seen on x86-64. `explore` found it.
cause: |
  Such a switch gives the running counters to the next task before that is `current`.
  `__perf_event_overflow()` then asks for `TWA_NMI_CURRENT` on its behalf. Older kernels give the work
  to the task that is leaving, which warns in `perf_sigtrap()`.
symptoms:
  - checks: [explore]
    message: "kernel fault: WARNING: {:text} task_work_add+{}/{}"
    needs: &inherited >-
      any(event.is_counter and {'inherit', 'sigtrap'} <= {*event.flags} for event in
      scenario.events) and scenario.tasks[1:]
    example: "kernel fault: WARNING: kernel/task_work.c:65 at task_work_add+0x1a/0x9b"
    sometimes: true
  - checks: [test_a_sigtrap_is_raised_within_a_task_switch]
    message: "kernel fault: WARNING: {:text} task_work_add+{}/{}"
    example: "kernel fault: WARNING: kernel/task_work.c:65 at task_work_add+0x1a/0x9b"
  - checks: [test_a_sigtrap_is_raised_within_a_task_switch]
    kernels: &older {to: "7.2"}
    message: &warning "kernel fault: WARNING: kernel/events/core.c:{} at {function:word}+{}/{}"
    # The first may be inlined in the second.
    where: &place function in ("perf_sigtrap", "perf_pending_task")
    example: &example "kernel fault: WARNING: kernel/events/core.c:6924 at perf_pending_task+0x44/0x88"
  - checks: [explore]
    kernels: *older
    message: *warning
    where: *place
    needs: *inherited
    example: *example
    sometimes: true
