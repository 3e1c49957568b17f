# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: An exiting child's times are added before they are up to date
severity: medium
trigger: Any user who may count their own task
kernels: {to: "6.14.1", backports: [6.1.185, 6.12.23]}
seen: [6.1.176]
upstream:
  status: merged
  links:
    - https://git.kernel.org/linus/a3c3c66670cee11eb13aa43905904bf29cb92d32
  credit: Yeoreum Yun
  tried: Linux 6.12.117 has it, and passes the checks.
  note: A later change brought the effect back, as `exited-child-time`.
fixed_in_source:
  - path: kernel/events/core.c
    has: "#define DETACH_EXIT"
effect: |
  An inherited event for CPU 0 has a child that runs on CPU 1 and exits. The event's `time_enabled`
  does not grow.
cause: |
  `perf_event_exit_event()` gives the child's event its last state, which updates its times, only
  after `perf_child_detach()` has added them to the parent.
symptoms:
  - checks: [test_an_exited_childs_time_counts_where_its_event_never_ran]
    message: "the child's time_enabled: expected {} to {}, got 0"
    example: "the child's time_enabled: expected 29474586 to 58084768, got 0"
  - checks: [explore]
    message: "{:text}time_enabled: expected at least {least}, got {got}"
    where: got < least < 10**12
    needs: >-
      'inherit' in scenario.group_of(event)[0].flags and (event.cpu is not None or
      any(other.is_counter for other in scenario.group_of(event))) and scenario.before(['exit',
      'kill', 'exec']).tasks[1:]
    example: "a task's event: time_enabled: expected at least 17303, got 0"
